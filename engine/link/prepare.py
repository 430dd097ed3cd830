"""`heldout link prepare`: the evidence checked, ordered, counted and fingerprinted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from heldout.engine.link import judgments
from heldout.engine.link.items import check_dense, check_drawn, long_draws
from heldout.engine.link.payloads import Judged, Payload, Placed, read_payload, valid_summary
from heldout.engine.numerics.arrays import Floats
from heldout.engine.parallel.workers import Workers
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.inputs import Inputs, Parent
from heldout.schemas.link.control import E1, E2, Control, DeltaPrior
from heldout.schemas.link.spec import (
    COUNTS,
    PAYLOADS,
    ROLES,
    Judge,
    PrepareSpec,
    Source,
    recorded_control,
)
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.result import Result, Warnings, one_row

KEPT = ("summary", "items", "observations", "sources", "fingerprints")


@dataclass(frozen=True)
class Prepared:
    """All that a fit needs, the same whether it was just made or read back."""

    tables: dict[str, pl.DataFrame]  # those in KEPT, and perhaps `stretch`
    draws: list[Floats]  # E2: each set's, centred, as (draws, items)
    control: Control
    given: Sequence[Placed] = ()  # the points or draws before centring; none once read back

    @classmethod
    def stored(cls, parent: Parent) -> Prepared:
        summary, draws = parent.summary, []
        if summary["estimator"] == E2:
            values = parent.table("draws", ["theta"]).to_series().to_numpy()
            hub_draws = (parent.table("centering")["set_id"] == summary["hub_set_id"]).sum()
            parts = np.split(values, [int(hub_draws) * summary["n_hub"]])
            draws = [part.reshape(-1, summary[f"n_{role}"]) for part, role in zip(parts, ROLES)]
        names = [*KEPT, "stretch"] if "stretch" in parent.manifest.tables else KEPT
        return cls({name: parent.table(name) for name in names}, draws, recorded_control(parent))

    @property
    def summary(self) -> dict[str, Any]:
        return self.tables["summary"].row(0, named=True)

    @property
    def evidence(self) -> str:
        """Of the two payloads and the cross rows."""
        return json_digest(self.tables["fingerprints"]["fingerprint"].head(3).to_list())


def compute(prepared: Prepared, workers: Workers) -> Result:
    tables = dict(prepared.tables)
    if prepared.given:
        tables["centering"] = pl.concat(map(_centering, prepared.given))
    if prepared.draws:
        tables["draws"] = _draws(prepared.given, prepared.draws)
    return Result(tables, prepared.evidence, control_warnings(prepared.control).notices())


def control_warnings(control: Control) -> Warnings:
    warnings = Warnings()
    if control.initial:
        message = "control.initial is recorded but not used: a fit depends on its evidence alone"
        warnings.add("initial_ignored", message)
    return warnings


def prepare(spec: PrepareSpec, inputs: Inputs) -> Prepared:
    judge, kind = _judge(spec.judge, inputs), PAYLOADS[spec.estimator]
    payloads = [
        read_payload(role, side, kind, inputs, judge["model_variant"])
        for role, side in spec.sides.items()
    ]
    _check_traits(*payloads)
    placed = [each for each in payloads if isinstance(each, Placed)]
    centred = [each.values - each.means for each in placed]
    items = _items(payloads, np.hstack(centred)[0] if spec.estimator == E1 else None)
    _check_limits(spec, items.height)
    cross = judgments.across_sets(inputs.tables["cross"], items, "cross")
    counts = _counts(payloads, cross)
    fingerprints = _fingerprints(spec, payloads, cross, items, judge)
    if expected := spec.provenance and spec.provenance.expected:
        _reconcile("counts", expected.counts, counts)
        _reconcile("fingerprints", expected.fingerprints, fingerprints)
    tables = {
        "summary": _summary(spec, payloads, counts, judge),
        "items": items,
        "observations": _observations(payloads, cross),
        "sources": _sources(payloads),
        "fingerprints": pl.DataFrame(
            {"name": [*fingerprints], "fingerprint": fingerprints.values()}
        ),
    }
    if any(each.stretch is not None for each in placed):
        slopes = [np.zeros(p.items.height) if p.stretch is None else p.stretch for p in placed]
        tables["stretch"] = items.select("position", theta_per_epsilon=np.hstack(slopes))
    return Prepared(tables, centred if spec.estimator == E2 else [], spec.control, placed)


def _judge(judge: Judge, inputs: Inputs) -> dict[str, Any]:
    """A scale's judge also brings the SD of each term that it has."""
    values = judge.model_dump(exclude={"artifact"})
    if not judge.artifact:
        return values
    scale = valid_summary(inputs.parents["judge.artifact"], "judge.artifact")
    names = ("model_variant", "beta", "epsilon", "beta_sd", "epsilon_sd")
    values |= {name: scale[name] for name in names if scale[name] is not None}
    return values | {"source": f"the scale of {scale['set_id']}"}


def _check_traits(hub: Payload, spoke: Payload) -> None:
    traits = hub.source["trait"], spoke.source["trait"]
    if all(traits) and traits[0] != traits[1]:
        problem = f"the hub's trait is {quoted(traits[0])}, but the spoke's is {quoted(traits[1])}"
        raise Refusal(problem, "link only sets that were judged on one trait")


def _check_limits(spec: PrepareSpec, items: int) -> None:
    if mcmc := spec.control.mcmc:
        check_drawn(mcmc.chains * mcmc.iter_sampling, items, "control.mcmc")
    elif spec.estimator != E1:
        check_dense(items, "estimator")


def _items(payloads: list[Payload], points: Floats | None) -> pl.DataFrame:
    items = pl.concat(
        each.items.select(pl.lit(role).alias("role"), pl.all())
        for role, each in zip(ROLES, payloads)
    )
    given = items["global_item_id"].drop_nulls()
    if len(repeated := given.filter(given.is_duplicated())):
        problem = f"the global_item_id {quoted(repeated[0])} is in both sets"
        raise Refusal(problem, "an item belongs to one set; give each its own global id")
    theta = pl.lit(None, pl.Float64) if points is None else pl.Series(points)
    return items.select(pl.int_range(1, pl.len() + 1).alias("position"), pl.all(), theta=theta)


def _observations(payloads: list[Payload], cross: pl.DataFrame) -> pl.DataFrame:
    own = [
        (role, each.key, each.observations)
        for role, each in zip(ROLES, payloads)
        if isinstance(each, Judged)
    ]
    blocks, used = [], dict[str, pl.Series]()
    for block, key, rows in [*own, ("cross", "cross", cross)]:
        judgments.check_unused(rows, key, used, "give each judgment its own id over all tables")
        used[f"the {block}'s judgments"] = rows["observation_id"]
        blocks.append(rows.select(pl.lit(block).alias("block"), pl.all()))
    return pl.concat(blocks)


def _counts(payloads: list[Payload], cross: pl.DataFrame) -> dict[str, int | None]:
    used = [each.observations.height if isinstance(each, Judged) else 0 for each in payloads]
    behind = [
        each.observations.height if isinstance(each, Judged) else each.source["n_observations"]
        for each in payloads
    ]
    return dict(zip(COUNTS, [*used, cross.height, *behind]))


def _fingerprints(
    spec: PrepareSpec,
    payloads: list[Payload],
    cross: pl.DataFrame,
    items: pl.DataFrame,
    judge: dict[str, Any],
) -> dict[str, str]:
    control = spec.control.model_dump()
    control["initial"] = sorted((control["initial"] or {}).items())
    parts = {f"phase_a_{role}": each.fingerprint() for role, each in zip(ROLES, payloads)} | {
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
    spec: PrepareSpec, payloads: list[Payload], counts: dict[str, int | None], judge: dict[str, Any]
) -> pl.DataFrame:
    prior = spec.control.delta_prior or DeltaPrior()
    return one_row(
        estimator=(str, spec.estimator),
        **{f"{role}_set_id": (str, each.set_id) for role, each in zip(ROLES, payloads)},
        **{f"n_{role}": (int, each.items.height) for role, each in zip(ROLES, payloads)},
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
    )


def _sources(payloads: list[Payload]) -> pl.DataFrame:
    schema = dict.fromkeys(["set_id", *Source.model_fields], str) | {"n_observations": int}
    return pl.DataFrame([{"set_id": each.set_id} | each.source for each in payloads], schema)


def _centering(payload: Placed) -> pl.DataFrame:
    draw = payload.draw_numbers
    if draw is None:
        draw = pl.Series([None], dtype=pl.Int64)
    means = payload.means[:, 0]
    return pl.DataFrame({"set_id": payload.set_id, "draw": draw, "removed_mean": means})


def _draws(payloads: Sequence[Placed], centred: list[Floats]) -> pl.DataFrame:
    sets = pl.Enum([each.set_id for each in payloads])
    ids = pl.Enum(pl.concat(each.items["item_id"] for each in payloads).unique().sort())
    return pl.concat(
        long_draws(each.items["item_id"].cast(ids), values, each.draw_numbers).select(
            pl.lit(each.set_id, sets).alias("set_id"), pl.all()
        )
        for each, values in zip(payloads, centred)
    )
