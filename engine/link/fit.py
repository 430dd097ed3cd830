"""`heldout link fit`: the offsets between sets, and every item on the common ruler."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from heldout.engine.link.data.judgments import judge_names
from heldout.engine.link.data.prepared import Prepared
from heldout.engine.link.deterministic.fixed_shapes import by_quadrature
from heldout.engine.link.estimates import Estimate, Marginals, set_pairs
from heldout.engine.link.model import Model
from heldout.engine.link.prepare import prepare as prepare_evidence
from heldout.engine.link.residuals import Residuals
from heldout.engine.link.sampling.estimate import require_nutpie, sampled
from heldout.engine.link.warnings import evidence_warnings, warn_of_fit
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.parallel.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.link.control import E1, E3
from heldout.schemas.link.spec import ROLES, FitSpec, PrepareSpec, stored_draws
from heldout.schemas.result import Failure, Result, Warnings, one_row

COPIED = ("observations", "sources", "fingerprints", "judge_prior")


@dataclass(frozen=True)
class Plan:
    prepared: Prepared
    seed: int
    stored: bool  # by `link prepare`, whose spec then holds the controls


def prepare(spec: FitSpec | PrepareSpec, inputs: Inputs) -> Plan:
    if isinstance(spec, FitSpec):
        prepared = Prepared.stored(inputs.parents["prepared"])
    else:
        prepared = replace(prepare_evidence(spec, inputs), given=())  # which frees their memory
    if prepared.control.mcmc:
        require_nutpie()
    return Plan(prepared, spec.seed or 0, stored=isinstance(spec, FitSpec))


def compute(plan: Plan, workers: Workers) -> Result:
    prepared, statistics = plan.prepared, dict[str, float]()
    model, warnings = prepared.model(), evidence_warnings(prepared)
    try:
        with np.errstate(all="ignore"):  # whatever overflows ends as a failure
            estimate = _estimate(plan, model, statistics, warnings, workers)
    except Failure as failure:
        estimate = Estimate.failed(model, failure)
    estimate = replace(estimate, statistics=statistics | estimate.statistics)
    if estimate.failure:
        reason = estimate.failure.reason
        if plan.stored and "`control." in reason:
            reason += "; controls go in the spec of `link prepare`"
        warnings.add(estimate.failure.code, reason)
    warn_of_fit(prepared.sets["set_id"], model, estimate, warnings)

    offsets, sets = _offsets(prepared, model, estimate), _sets(prepared, model, estimate)
    items = prepared.tables["items"].hstack(estimate.item_columns("theta_mean"))
    tables = {name: prepared.tables[name] for name in COPIED if name in prepared.tables}
    tables |= estimate.tables
    items = items.hstack(estimate.rank_columns())
    if prepared.summary["estimator"] == E3:
        residuals = Residuals.of(model, estimate)
        items = items.hstack(residuals.of_items())
        tables |= residuals.of_judges(tables["observations"], prepared.summary["per_judge"])
    else:
        items = items.with_columns(infit=pl.lit(None, pl.Float64), outfit=pl.lit(None, pl.Float64))
    summary = _summary(prepared, estimate, offsets, sets)
    tables = {"summary": summary, "offsets": offsets, "sets": sets, "items": items} | tables
    return Result(tables, prepared.evidence, warnings.notices())


def _estimate(
    plan: Plan, model: Model, statistics: dict[str, float], warnings: Warnings, workers: Workers
) -> Estimate:
    tables, control = plan.prepared.tables, plan.prepared.control
    if control.engine is None:
        return by_quadrature(model, tables["items"]["theta"].to_numpy(), control)
    if control.engine == "map_laplace":
        from heldout.engine.link.deterministic.laplace import by_laplace  # which imports SciPy

        return by_laplace(model, control, statistics, warnings)
    judges = judge_names(tables["observations"], plan.prepared.summary["per_judge"])
    wanted = stored_draws(len(model.set_of))
    estimate, theta, chain = sampled(model, control, plan.seed, wanted, judges, workers)
    return replace(estimate, tables={"draws": _draws(theta, chain)} | estimate.tables)


def _draws(theta: Floats, chain: Ints) -> pl.DataFrame:
    """From (draws, items), and each draw's chain. Draws are numbered within their chain."""
    count, items = theta.shape
    numbers = {"chain": chain + 1, "draw": np.arange(count) - chain.searchsorted(chain) + 1}
    columns = {name: values.astype(np.int32).repeat(items) for name, values in numbers.items()}
    position = np.tile(np.arange(1, items + 1, dtype=np.int32), count)
    return pl.DataFrame(columns | {"position": position, "theta": theta.ravel()})


def _offsets(prepared: Prepared, model: Model, estimate: Estimate) -> pl.DataFrame:
    reference, other = set_pairs(model)
    names = prepared.sets["set_id"]
    # A set that no judgment ties to any other has its prior, exactly.
    alone = np.bincount(model.set_components, minlength=len(names))[model.set_components] == 1
    from_hub = reference == 0
    is_prior = alone[other] & (from_hub | alone[reference]) & ~np.isnan(estimate.offsets.mean)
    prior = Marginals.normal(
        np.where(from_hub, model.offset_mean, 0), model.offset_sd * np.where(from_hub, 1, 2**0.5)
    )
    pairs = zip(vars(prior).values(), vars(estimate.offsets).values())
    offsets = Marginals(*(np.where(is_prior, exact, found) for exact, found in pairs))
    return pl.DataFrame(
        {"set_id": names.gather(other), "reference": names.gather(reference)}
        | offsets.columns("delta")
        | {"n_cross": pl.Series((model.between + model.between.T)[reference, other])}
    )


def _sets(prepared: Prepared, model: Model, estimate: Estimate) -> pl.DataFrame:
    spreads, given = estimate.spreads, prepared.control.shape_sd
    if spreads is None:
        fixed = given if isinstance(given, float | int) else np.nan
        spreads = np.full(len(model.set_sizes), fixed, float)
    return prepared.sets.with_columns(
        n_within=model.between.diagonal().copy(), shape_sd=spreads, joined=model.joined
    )


def _summary(
    prepared: Prepared, estimate: Estimate, offsets: pl.DataFrame, sets: pl.DataFrame
) -> pl.DataFrame:
    given, statistics, is_pair = prepared.summary, estimate.statistics, len(sets) == len(ROLES)
    if np.isnan(estimate.items.mean).all():
        identification = "failed"
    elif not sets["joined"].all():
        identification = "prior_only"
    elif given["epsilon"] == 1 and "nu" not in statistics:
        identification = "unidentified"
    else:
        identification = "cross_set"
    fixed = given["estimator"] == E1
    scope = "offset_only_conditional_on_fixed_shapes" if fixed else "joint_shapes_and_offset"
    judge: dict[str, float | None] = {}
    if given["judge_estimated"]:
        # A term that the variant lacks is 0. One that a failed fit lacks is unknown.
        absent = None if identification == "failed" else 0.0
        for name in ("beta", "epsilon"):
            judge[name] = statistics.get(name, absent)
            judge[f"{name}_sd"] = statistics.get(f"{name}_sd")
    delta = [name for name in offsets.columns if name.startswith("delta_")]
    found = one_row(
        engine=(str, prepared.control.engine or "quadrature"),
        **{name: (float, offsets[name][0] if is_pair else None) for name in delta},
        delta_mode=(float, statistics.get("delta_mode")),
        identification=(str, identification),
        uncertainty_scope=(str, scope),
        fit_valid=(bool, estimate.failure is None),
        failure_code=(str, estimate.failure and estimate.failure.code),
        n_modes=(int, statistics.get("n_modes")),
        gradient_norm=(float, statistics.get("gradient_norm")),
        **{f"{role}_rank": (int, statistics.get(f"{role}_rank")) for role in ROLES},
        **{
            f"{role}_shape_sd": (float, sets["shape_sd"][at] if is_pair else None)
            for at, role in enumerate(ROLES)
        },
        **{name: (float, statistics.get(name)) for name in ("nu", "nu_sd")},
    )
    known = (pl.lit(value, pl.Float64).alias(name) for name, value in judge.items())
    return prepared.tables["summary"].with_columns(known).hstack(found)
