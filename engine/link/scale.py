"""`heldout link scale`: one set's items placed by the judgments within it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from heldout.engine.link import judgments
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.items import check_dense, check_drawn, item_table, judged_items, long_draws
from heldout.engine.link.likelihood import Comparisons
from heldout.engine.link.mcmc import require_sampler
from heldout.engine.link.posterior import Model
from heldout.engine.link.prepare import control_warnings
from heldout.engine.link.priors import Exchangeable
from heldout.engine.link.shape import ScaleFit, approximate_scale, sample_scale
from heldout.engine.parallel.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.labels import as_labels
from heldout.schemas.link.spec import ScaleSpec, has_bias, has_lapses
from heldout.schemas.refusal import Refusal, counted, listed
from heldout.schemas.result import Failure, Result, Warnings, one_row

BIAS_PRIOR_SD = 0.3


@dataclass(frozen=True)
class Plan:
    spec: ScaleSpec
    rows: pl.DataFrame
    items: pl.DataFrame


def prepare(spec: ScaleSpec, inputs: Inputs) -> Plan:
    rows = judgments.within_set(inputs.tables["observations"], spec.set_id, "observations")
    items_key = "items" if spec.items else "observations"
    items = item_table(spec.set_id, judged_items(rows), inputs.tables.get("items"), items_key)
    judgments.check_known(rows, items, "observations")
    _check_sizes(spec, items.height)
    if spec.control.mcmc:
        require_sampler()
    return Plan(spec, rows, items)


def compute(plan: Plan, workers: Workers) -> Result:
    spec, rows, items = plan.spec, plan.rows, plan.items
    model, warnings = _model(spec, rows, items), control_warnings(spec.control)
    try:
        with np.errstate(all="ignore"):  # whatever overflows ends as a failure
            mcmc = spec.control.mcmc
            scaled = sample_scale(model, spec, mcmc) if mcmc else approximate_scale(model, spec)
    except Failure as failure:
        unknown = Estimate(Marginals.unknown(items.height + 1), failure=failure)
        scaled = ScaleFit(unknown, np.zeros((0, items.height)))
    if scaled.estimate.failure:
        warnings.add(scaled.estimate.failure.code, scaled.estimate.failure.reason)
    points = items.drop("set_id").with_columns(
        *scaled.estimate.marginals.of_items("theta"), **_records(model.comparisons)
    )
    _warn(points, warnings)
    tables = {
        "summary": _summary(spec, scaled, points, rows.height),
        "points": points,
        "draws": long_draws(as_labels(items["item_id"]), scaled.draws),
        "observations": rows,
    }
    if scaled.stretch is not None:
        tables["stretch"] = items.select("item_id", theta_per_epsilon=scaled.stretch)
    return Result(tables | scaled.estimate.tables, judgments.evidence(rows), warnings.notices())


def _check_sizes(spec: ScaleSpec, items: int) -> None:
    if mcmc := spec.control.mcmc:
        return check_drawn(mcmc.chains * mcmc.iter_sampling, items, "control.mcmc")
    check_dense(items, "observations")
    if (draws := spec.draws_for(items)) <= items:
        problem = f"{draws} draws cannot hold the covariance of {items} items"
        raise Refusal(problem, f"ask for more than {items}, or remove it", key="n_draws")
    check_drawn(draws, items, "n_draws")


def _model(spec: ScaleSpec, rows: pl.DataFrame, items: pl.DataFrame) -> Model:
    bias = np.full(rows.height, float(has_bias(spec.model_variant)))
    a, b = judgments.places(rows, items)
    comparisons = Comparisons.of(a, b, judgments.a_won(rows), bias, 0.0, items.height)
    spread = spec.control.shape_sd if isinstance(spec.control.shape_sd, float | int) else 1.0
    prior = Exchangeable([items.height], np.log([spread]), 0.0, BIAS_PRIOR_SD)
    return Model(comparisons, prior, None if has_lapses(spec.model_variant) else 0.0)


def _records(comparisons: Comparisons) -> dict[str, pl.Series]:
    """Each item's comparisons, wins and component."""
    items, sides = comparisons.size - 1, (comparisons.winner, comparisons.loser)
    wins, losses = (np.bincount(side, comparisons.count, items).astype(int) for side in sides)
    graph = coo_array((comparisons.count, sides), shape=(items, items))
    labels = connected_components(graph, directed=False)[1]
    first_item = np.unique(labels, return_index=True)[1][labels]
    component = pl.Series(first_item).rank("dense").cast(pl.Int64)
    return {
        "n_comparisons": pl.Series(wins + losses),
        "n_wins": pl.Series(wins),
        "component": component,
    }


def _warn(points: pl.DataFrame, warnings: Warnings) -> None:
    if (components := points["component"].n_unique()) > 1:
        message = f"the judgments form {components} components, which only the prior relates"
        warnings.add("disconnected", message)
    judged, wins = points["n_comparisons"], points["n_wins"]
    one_sided = (judged > 0) & ((wins == 0) | (wins == judged))
    for code, which, what in (
        ("one_sided_items", one_sided, "never won or never lost"),
        ("unjudged_items", judged == 0, "had no judgments"),
    ):
        if len(ids := points["item_id"].filter(which)):
            warnings.add(code, f"{counted(len(ids), 'item')} {what}: {listed(ids)}")


def _summary(spec: ScaleSpec, scaled: ScaleFit, points: pl.DataFrame, rows: int) -> pl.DataFrame:
    estimate, variant = scaled.estimate, spec.model_variant
    marginals, statistics, given = estimate.marginals, estimate.statistics, spec.control.shape_sd
    return one_row(
        set_id=(str, spec.set_id),
        trait=(str, spec.trait),
        model_variant=(str, variant),
        engine=(str, spec.control.engine),
        n_items=(int, points.height),
        n_observations=(int, rows),
        n_draws=(int, len(scaled.draws)),
        n_components=(int, points["component"].max()),
        beta=(float, marginals.mean[-1] if has_bias(variant) else 0),
        beta_sd=(float, marginals.sd[-1] if has_bias(variant) else None),
        epsilon=(float, statistics.get("epsilon") if has_lapses(variant) else 0),
        epsilon_sd=(float, statistics.get("epsilon_sd")),
        shape_sd=(float, statistics.get("shape_sd") if given == "estimate" else given),
        fit_valid=(bool, estimate.failure is None),
        failure_code=(str, estimate.failure and estimate.failure.code),
    )
