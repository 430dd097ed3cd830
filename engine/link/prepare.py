"""`heldout link prepare`: the evidence checked, ordered, counted and fingerprinted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from heldout.engine.link.data import judgments, refusals
from heldout.engine.link.data.items import items_in_sets
from heldout.engine.link.data.judge import KnownJudge, judge_values, known_judge
from heldout.engine.link.data.payloads import (
    JudgedSet,
    Payload,
    ScaledSet,
    check_claimed_count,
    read_payload,
)
from heldout.engine.link.data.points_and_draws import long_draws
from heldout.engine.link.data.prepared import Prepared, law_table
from heldout.engine.link.warnings import evidence_warnings
from heldout.engine.numerics.arrays import Floats
from heldout.engine.parallel.workers import Workers
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.inputs import Inputs
from heldout.schemas.link.control import E1, E2, E3, SAMPLERS, WIDEST, DeltaPrior
from heldout.schemas.link.spec import COUNTS, PAYLOADS, ROLES, PrepareSpec, Source
from heldout.schemas.link.tables import JUDGMENT_COLUMNS
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.result import Result, one_row


def prepare(spec: PrepareSpec, inputs: Inputs) -> Prepared:
    variant = judge_values(spec, inputs)["model_variant"]
    if spec.judgments:
        payloads, given = _from_one_table(spec, inputs)
    else:
        payloads, given = _from_two_sets(spec, inputs, variant)
    for role, payload in zip(ROLES, payloads):
        check_claimed_count(role, payload)
    placed = [each for each in payloads if isinstance(each, ScaledSet)]
    centred = [each.values - each.means for each in placed]
    items = _items(payloads, np.hstack(centred)[0] if spec.estimator == E1 else None)
    _check_limits(spec, payloads, centred)
    rows = _observations(given)
    judge = known_judge(spec, inputs, rows)
    refusals.check_order(given, variant, judge.is_estimated, is_all=spec.estimator == E3)
    if spec.estimator != E3 or spec.control.engine not in SAMPLERS:
        refusals.check_no_ties(given, "map_laplace" if spec.estimator == E3 else spec.estimator)
    if spec.per_judge:
        refusals.check_judges(given)

    cross = rows.filter(judgments.IS_CROSS)
    counts = _counts(payloads, cross)
    judges = judge.values | _judges_fingerprint(spec, rows)
    fingerprints = _fingerprints(spec, payloads, cross, items, judges)
    if expected := spec.provenance and spec.provenance.expected:
        _reconcile("counts", expected.counts, counts)
        _reconcile("fingerprints", expected.fingerprints, fingerprints)
    tables = {
        "summary": _summary(spec, payloads, counts, judge),
        "items": items,
        "observations": rows,
        "sources": _sources(payloads),
        "fingerprints": pl.DataFrame(
            {"name": [*fingerprints], "fingerprint": fingerprints.values()}
        ),
    }
    if judge.law:
        tables["judge_prior"] = law_table(judge.law)
    if judge.draws:
        tables["judge_draws"] = pl.concat(
            draws.with_row_index("draw", 1).select(pl.lit(each.set_id).alias("set_id"), pl.all())
            for each, draws in zip(placed, judge.draws)
        )
    draws = centred if spec.estimator == E2 else []
    return Prepared(tables, draws, spec.control, judge.needs_rescaling, placed)


def compute(prepared: Prepared, workers: Workers) -> Result:
    tables = dict(prepared.tables)
    if prepared.given:
        tables["centering"] = pl.concat(map(_centering, prepared.given))
    if prepared.draws:
        tables["draws"] = _draws(prepared.given, prepared.draws)
    return Result(tables, prepared.evidence, evidence_warnings(prepared).notices())


def _from_two_sets(
    spec: PrepareSpec, inputs: Inputs, variant: str
) -> tuple[list[Payload], refusals.Tables]:
    """Each set's payload, and each table of judgments that is in the likelihood."""
    kind = PAYLOADS[spec.estimator]
    payloads = [
        read_payload(role, side, kind, inputs, variant) for role, side in spec.sides.items()
    ]
    _check_traits(*payloads)
    items = pl.concat(each.items for each in payloads)
    own = {each.key: each.observations for each in payloads if isinstance(each, JudgedSet)}
    cross = judgments.across_sets(judgments.read(inputs, "cross"), items, "cross")
    return payloads, own | {"cross": cross}


def _from_one_table(spec: PrepareSpec, inputs: Inputs) -> tuple[list[Payload], refusals.Tables]:
    rows = judgments.read(inputs, "judgments")
    sets = items_in_sets(rows, inputs.tables.get("items"), spec.hub.set_id)
    rows = judgments.among_sets(rows, pl.concat(sets), "judgments")
    within = rows.filter(~judgments.IS_CROSS).partition_by("a_set", as_dict=True)
    payloads: list[Payload] = []
    for items in sets:
        source = Source() if payloads else spec.hub.source
        own = within.get((items["set_id"][0],), rows.clear())
        payloads.append(JudgedSet("judgments", items, source.model_dump(), own))
    return payloads, {"judgments": rows}


def _check_traits(hub: Payload, spoke: Payload) -> None:
    traits = hub.source["trait"], spoke.source["trait"]
    if all(traits) and traits[0] != traits[1]:
        problem = f"the hub's trait is {quoted(traits[0])}, but the spoke's is {quoted(traits[1])}"
        raise Refusal(problem, "link only sets that were judged on one trait")


def _check_limits(spec: PrepareSpec, payloads: list[Payload], centred: list[Floats]) -> None:
    items, control = sum(each.items.height for each in payloads), spec.control
    if control.engine == "map_laplace":
        refusals.check_dense(items, "control.engine")
        if len(payloads) != len(ROLES):
            problem = f"map_laplace links two sets, but there are {len(payloads)}"
            raise Refusal(problem, "use the default engine", key="control.engine")
    elif control.mcmc:
        refusals.check_drawn(
            control.mcmc.chains * control.mcmc.iter_sampling, items, "control.mcmc"
        )
    elif control.engine:
        refusals.check_drawn(1, items, "estimator")
        limit = 3 * WIDEST
        for each, values in zip(payloads, centred):
            if (widest := max(values.max(), -values.min())) > limit:
                problem = f"a draw lies {widest:g} from its set's mean, past the limit of {limit}"
                raise Refusal(problem, "give the draws in logits", table=each.key)


def _items(payloads: list[Payload], points: Floats | None) -> pl.DataFrame:
    items = pl.concat(
        each.items.select(pl.lit("spoke" if number else "hub").alias("role"), pl.all())
        for number, each in enumerate(payloads)
    )
    given = items["global_item_id"].drop_nulls()
    if len(repeated := given.filter(given.is_duplicated())):
        problem = f"the global_item_id {quoted(repeated[0])} is in both sets"
        raise Refusal(problem, "an item belongs to one set; give each its own global id")
    theta = pl.lit(None, pl.Float64) if points is None else pl.Series(points)
    return items.select(pl.int_range(1, pl.len() + 1).alias("position"), pl.all(), theta=theta)


def _observations(given: refusals.Tables) -> pl.DataFrame:
    blocks, used = [], dict[str, pl.Series]()
    for key, rows in given.items():
        block = key.partition(".")[0]
        judgments.check_unused(rows, key, used, "give each judgment its own id over all tables")
        used[f"the {block}'s judgments"] = judgments.given_ids(rows)
        blocks.append(rows.select(pl.lit(block).alias("block"), pl.all()))
    return pl.concat(blocks, how="diagonal_relaxed")


def _by_role[T](values: Sequence[T]) -> dict[str, T | None]:
    """With other than two sets, none is the spoke."""
    return {"hub": values[0], "spoke": values[1] if len(values) == len(ROLES) else None}


def _counts(payloads: list[Payload], cross: pl.DataFrame) -> dict[str, int | None]:
    used = [each.observations.height if isinstance(each, JudgedSet) else 0 for each in payloads]
    behind = [
        each.observations.height if isinstance(each, JudgedSet) else each.source["n_observations"]
        for each in payloads
    ]
    return dict(zip(COUNTS, [*_by_role(used).values(), cross.height, *_by_role(behind).values()]))


def _judges_fingerprint(spec: PrepareSpec, rows: pl.DataFrame) -> dict[str, str]:
    """Who judged what, where that changes the fit."""
    if not spec.per_judge or rows.is_empty():
        return {}
    names = [*JUDGMENT_COLUMNS[1:], "judge"]
    return {"per_judge": fingerprint(rows.select(names).sort(names))}


def _fingerprints(
    spec: PrepareSpec,
    payloads: list[Payload],
    cross: pl.DataFrame,
    items: pl.DataFrame,
    judge: dict[str, Any],
) -> dict[str, str]:
    control = spec.control.model_dump(exclude=set() if spec.control.max_draws else {"max_draws"})
    control["initial"] = sorted((control["initial"] or {}).items())
    hub, *spokes = (each.fingerprint() for each in payloads)
    parts = {
        "phase_a_hub": hub,
        "phase_a_spoke": spokes[0] if len(spokes) == 1 else json_digest(spokes),
        "cross": judgments.evidence(cross),
        "judge": json_digest(judge),
        "config": json_digest([spec.estimator, fingerprint(items.drop("theta")), control]),
    }
    return parts | {"input": json_digest(parts)}


def _reconcile(block: str, expected: dict[str, Any], found: dict[str, Any]) -> None:
    for name, value in expected.items():
        if value != found[name]:
            wanted, got = ("null" if each is None else each for each in (value, found[name]))
            fix = "supply the evidence that was meant, or update the expected value"
            key = f"provenance.expected.{block}.{name}"
            raise Refusal(f"expected {wanted}, but found {got}", fix, key=key)


def _summary(
    spec: PrepareSpec, payloads: list[Payload], counts: dict[str, int | None], known: KnownJudge
) -> pl.DataFrame:
    prior, judge = spec.control.delta_prior or DeltaPrior(), known.values
    names = _by_role([each.set_id for each in payloads])
    sizes = _by_role([each.items.height for each in payloads])
    return one_row(
        estimator=(str, spec.estimator),
        **{f"{role}_set_id": (str, name) for role, name in names.items()},
        **{f"n_{role}": (int, size) for role, size in sizes.items()},
        **{name: (int, count) for name, count in counts.items()},
        model_variant=(str, judge["model_variant"]),
        beta=(float, judge["beta"]),
        epsilon=(float, judge["epsilon"]),
        judge_source=(str, judge["source"]),
        prior_mean=(float, prior.mean),
        prior_sd=(float, prior.sd),
        source_commit=(str, spec.provenance and spec.provenance.source_commit),
        beta_sd=(float, judge.get("beta_sd")),
        epsilon_sd=(float, judge.get("epsilon_sd")),
        n_sets=(int, len(payloads)),
        judge_estimated=(bool, known.is_estimated),
        per_judge=(bool, spec.per_judge),
    )


def _sources(payloads: list[Payload]) -> pl.DataFrame:
    schema = dict.fromkeys(["set_id", *Source.model_fields], str) | {"n_observations": int}
    return pl.DataFrame([{"set_id": each.set_id} | each.source for each in payloads], schema)


def _centering(payload: ScaledSet) -> pl.DataFrame:
    draw = payload.draw_numbers
    if draw is None:
        draw = pl.Series([None], dtype=pl.Int64)
    means = payload.means[:, 0]
    return pl.DataFrame({"set_id": payload.set_id, "draw": draw, "removed_mean": means})


def _draws(payloads: Sequence[ScaledSet], centred: list[Floats]) -> pl.DataFrame:
    sets = pl.Enum([each.set_id for each in payloads])
    ids = pl.Enum(pl.concat(each.items["item_id"] for each in payloads).unique().sort())
    return pl.concat(
        long_draws(each.items["item_id"].cast(ids), values, each.draw_numbers).select(
            pl.lit(each.set_id, sets).alias("set_id"), pl.all()
        )
        for each, values in zip(payloads, centred)
    )
