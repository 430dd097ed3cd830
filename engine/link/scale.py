"""`heldout link scale`: one set's items placed by the judgments within it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.link.data import judgments, refusals
from heldout.engine.link.data.items import item_table, judged_items
from heldout.engine.link.data.points_and_draws import long_draws
from heldout.engine.link.estimates import Estimate
from heldout.engine.link.model import Model, components
from heldout.engine.link.residuals import Residuals
from heldout.engine.link.sampling.estimate import require_nutpie, sampled
from heldout.engine.link.warnings import control_warnings, warn_of_scale
from heldout.engine.parallel.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.labels import as_labels
from heldout.schemas.link.spec import ScaleSpec, has_bias, has_lapses
from heldout.schemas.result import Failure, Result, one_row


@dataclass(frozen=True)
class Plan:
    spec: ScaleSpec
    rows: pl.DataFrame
    items: pl.DataFrame


def prepare(spec: ScaleSpec, inputs: Inputs) -> Plan:
    key, mcmc = "observations", spec.control.mcmc
    rows = judgments.within_set(judgments.read(inputs, key), spec.set_id, key)
    set_id = rows["a_set"][0] if len(rows) else spec.set_id
    items_key = "items" if spec.items else key
    items = item_table(set_id, judged_items(rows), inputs.tables.get("items"), items_key)
    judgments.check_known(rows, items, key)
    refusals.check_order({key: rows}, spec.model_variant, is_estimated=True)
    if spec.per_judge:
        refusals.check_judges({key: rows})
    if mcmc:
        refusals.check_drawn(mcmc.chains * mcmc.iter_sampling, items.height, "control.mcmc")
        require_nutpie()
    else:
        refusals.check_drawn(1, items.height, key)
        refusals.check_drawn(spec.draws_for(items.height), items.height, "n_draws")
    return Plan(spec, rows, items)


def compute(plan: Plan, workers: Workers) -> Result:
    spec, rows, items = plan.spec, plan.rows, plan.items
    spread, warnings = spec.control.shape_sd, control_warnings(spec.control)
    model = Model(
        judgments.as_numbers(rows, items, spec.per_judge),
        [items.height],
        beta=None if has_bias(spec.model_variant) else 0.0,
        epsilon=None if has_lapses(spec.model_variant) else 0.0,
        spread=None if spread == "estimate" else spread,
    )
    judges = judgments.judge_names(rows, spec.per_judge)
    try:
        with np.errstate(all="ignore"):  # whatever overflows ends as a failure
            wanted = spec.draws_for(items.height)
            estimate, draws, _ = sampled(model, spec.control, spec.seed, wanted, judges, workers)
    except Failure as failure:
        estimate, draws = Estimate.failed(model, failure), np.zeros((0, items.height))
    if estimate.failure:
        warnings.add(estimate.failure.code, estimate.failure.reason)
    residuals = Residuals.of(model, estimate)
    points = items.drop("set_id").hstack(estimate.item_columns("theta")).hstack(_records(model))
    points = points.hstack(estimate.rank_columns()).hstack(residuals.of_items())
    warn_of_scale(points, warnings)
    tables = {
        "summary": _summary(plan, model, estimate, points, len(draws)),
        "points": points,
        **residuals.of_judges(rows, spec.per_judge),
        "draws": long_draws(as_labels(items["item_id"]), draws),
        "observations": rows,
    }
    return Result(tables | estimate.tables, judgments.evidence(rows), warnings.notices())


def _records(model: Model) -> pl.DataFrame:
    """Each item's comparisons, wins, component and ties."""
    rows, items = model.judgments, len(model.set_of)
    item, score = np.append(rows.a, rows.b), np.append(rows.y_a, 1 - rows.y_a)
    return pl.DataFrame(
        {
            "n_comparisons": np.bincount(item, minlength=items),
            "n_wins": np.bincount(item[score == 1], minlength=items),
            "component": pl.Series(components(items, rows.a, rows.b)).rank("dense").cast(pl.Int64),
            "n_ties": np.bincount(item[score == 0.5], minlength=items),
        }
    )


def _summary(
    plan: Plan, model: Model, estimate: Estimate, points: pl.DataFrame, draws: int
) -> pl.DataFrame:
    spec, statistics, spreads = plan.spec, estimate.statistics, estimate.spreads
    spread = pl.col("theta").var()
    reliability = points.select(spread / (spread + pl.col("theta_sd").pow(2).mean())).item()
    return one_row(
        set_id=(str, plan.items["set_id"][0]),
        trait=(str, spec.trait),
        model_variant=(str, spec.model_variant),
        engine=(str, spec.control.engine),
        n_items=(int, points.height),
        n_observations=(int, plan.rows.height),
        n_draws=(int, draws),
        n_components=(int, points["component"].max()),
        beta=(float, statistics.get("beta", model.beta)),
        beta_sd=(float, statistics.get("beta_sd")),
        epsilon=(float, statistics.get("epsilon", model.epsilon)),
        epsilon_sd=(float, statistics.get("epsilon_sd")),
        shape_sd=(float, model.spread if spreads is None else spreads[0]),
        fit_valid=(bool, estimate.failure is None),
        failure_code=(str, estimate.failure and estimate.failure.code),
        **{name: (float, statistics.get(name)) for name in ("nu", "nu_sd")},
        reliability=(float, reliability),
        per_judge=(bool, spec.per_judge),
    )
