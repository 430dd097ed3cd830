"""`heldout link fit`: the offset between two sets, and every item on the common ruler."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from heldout.engine.link import judgments
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.fixed_shapes import fit_offset
from heldout.engine.link.likelihood import Comparisons
from heldout.engine.link.mcmc import require_sampler
from heldout.engine.link.posterior import Model
from heldout.engine.link.prepare import Prepared, control_warnings
from heldout.engine.link.prepare import prepare as prepare_evidence
from heldout.engine.link.priors import Exchangeable, Prior
from heldout.engine.link.quadrature import OffsetDensity
from heldout.engine.link.sampled import fit_sampled
from heldout.engine.parallel.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.link.control import E1, E2
from heldout.schemas.link.spec import ROLES, FitSpec, PrepareSpec
from heldout.schemas.result import Failure, Result, Warnings, one_row

COPIED = ("observations", "sources", "fingerprints")


@dataclass(frozen=True)
class Plan:
    prepared: Prepared
    stored: bool  # by `link prepare`, whose spec then holds the controls


def prepare(spec: FitSpec | PrepareSpec, inputs: Inputs) -> Plan:
    if isinstance(spec, FitSpec):
        prepared = Prepared.stored(inputs.parents["prepared"])
    else:
        prepared = replace(prepare_evidence(spec, inputs), given=())  # which frees their memory
    if prepared.control.mcmc:
        require_sampler()
    return Plan(prepared, stored=isinstance(spec, FitSpec))


def compute(plan: Plan, workers: Workers) -> Result:
    prepared = plan.prepared
    warnings, items = control_warnings(prepared.control), prepared.tables["items"]
    statistics: dict[str, float] = {}
    if isinstance(spread := prepared.control.shape_sd, float | int):
        statistics = {f"{role}_shape_sd": spread for role in ROLES}
    try:
        with np.errstate(all="ignore"):  # whatever overflows ends as a failure
            estimate = _estimate(prepared, statistics, warnings)
    except Failure as failure:
        estimate = Estimate(Marginals.unknown(items.height + 1), failure=failure)
    estimate = replace(estimate, statistics=statistics | estimate.statistics)
    if estimate.failure:
        reason = estimate.failure.reason
        if plan.stored and "`control." in reason:
            reason += "; controls go in the spec of `link prepare`"
        warnings.add(estimate.failure.code, reason)
    if (modes := estimate.statistics.get("n_modes", 1)) > 1:
        warnings.add("multimodal", f"the posterior has {modes} competing modes; add cross rows")
    tables = {
        "summary": prepared.tables["summary"].hstack(_summary(prepared, estimate)),
        "items": items.with_columns(estimate.marginals.of_items("theta_mean")),
    }
    tables |= {name: prepared.tables[name] for name in COPIED} | estimate.tables
    return Result(tables, prepared.evidence, warnings.notices())


def _estimate(prepared: Prepared, statistics: dict[str, float], warnings: Warnings) -> Estimate:
    """What is known before any engine runs is added to `statistics`, so that a failure keeps it."""
    summary, control, items = prepared.summary, prepared.control, prepared.tables["items"]
    rows, epsilon = prepared.tables["observations"], summary["epsilon"]
    moved = np.append((items["role"] == "spoke").to_numpy(), True)
    a, b = judgments.places(rows, items)
    offset = moved[a] * 1.0 - moved[b]
    comparisons = Comparisons.of(a, b, judgments.a_won(rows), offset, summary["beta"], items.height)
    delta_prior = summary["prior_mean"], summary["prior_sd"]
    if summary["estimator"] == E1:
        shapes = np.append(items["theta"].to_numpy(), 0.0)
        density = OffsetDensity(comparisons, shapes, epsilon, *delta_prior)
        return fit_offset(density, moved, control)
    if summary["estimator"] == E2:
        prior = _bridge(prepared, statistics, warnings)
    else:
        spreads = np.log([statistics.get(f"{role}_shape_sd", 1.0) for role in ROLES])
        prior = Exchangeable([summary["n_hub"], summary["n_spoke"]], spreads, *delta_prior)
    model = Model(comparisons, prior, epsilon)
    if control.mcmc:
        identified = _identification(prepared) == "cross_set"
        return fit_sampled(model, moved, control.shape_sd == "estimate", control.mcmc, identified)
    from heldout.engine.link.doubt import Doubt
    from heldout.engine.link.normal import fit_normal

    stretch = np.zeros(items.height + 1)
    if "stretch" in prepared.tables:
        stretch[:-1] = prepared.tables["stretch"]["theta_per_epsilon"]
    doubt = Doubt(summary["beta_sd"], summary["epsilon_sd"], stretch)
    return fit_normal(model, moved, doubt, control, warnings)


def _bridge(prepared: Prepared, statistics: dict[str, float], warnings: Warnings) -> Prior:
    from heldout.engine.link.bridge import Bridge, Shape

    shapes = [Shape.of(draws) for draws in prepared.draws]
    for role, shape in zip(ROLES, shapes):
        statistics[f"{role}_rank"] = shape.rank
        if shape.rank < len(shape.mean) - 1:
            warnings.add(
                "rank_deficient_bridge",
                f"the {role}'s draws span {shape.rank} of its {len(shape.mean) - 1} directions, "
                "so uncertainty is understated: supply more draws than items",
            )
    return Bridge(shapes, prepared.summary["prior_mean"], prepared.summary["prior_sd"])


def _identification(prepared: Prepared) -> str:
    if not prepared.summary["cross"]:
        return "prior_only"
    return "unidentified" if prepared.summary["epsilon"] == 1 else "cross_set"


def _summary(prepared: Prepared, estimate: Estimate) -> pl.DataFrame:
    given, delta, statistics = prepared.summary, estimate.marginals, estimate.statistics
    identification = "failed" if np.isnan(delta.mean[-1]) else _identification(prepared)
    if identification in ("prior_only", "unidentified"):
        delta = Marginals.normal(np.array([given["prior_mean"]]), np.array([given["prior_sd"]]))
    fixed = given["estimator"] == E1
    scope = "offset_only_conditional_on_fixed_shapes" if fixed else "joint_shapes_and_offset"
    return one_row(
        engine=(str, prepared.control.engine or "quadrature"),
        **{f"delta_{name}": (float, values[-1]) for name, values in vars(delta).items()},
        delta_mode=(float, statistics.get("delta_mode")),
        identification=(str, identification),
        uncertainty_scope=(str, scope),
        fit_valid=(bool, estimate.failure is None),
        failure_code=(str, estimate.failure and estimate.failure.code),
        n_modes=(int, statistics.get("n_modes")),
        gradient_norm=(float, statistics.get("gradient_norm")),
        **{f"{role}_rank": (int, statistics.get(f"{role}_rank")) for role in ROLES},
        **{f"{role}_shape_sd": (float, statistics.get(f"{role}_shape_sd")) for role in ROLES},
    )
