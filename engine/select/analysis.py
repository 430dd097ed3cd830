"""`heldout select` from its inputs to its tables."""

from copy import deepcopy

import numpy as np
import polars as pl

from heldout.engine.parallel.workers import Workers
from heldout.engine.select.data.distances import nearest_distance
from heldout.engine.select.learners.learner import Learner
from heldout.engine.select.plan import Plan, prepare
from heldout.engine.select.search.cross_validation import Context
from heldout.engine.select.search.forward import Sweep, sweep
from heldout.engine.select.search.nested import HeldOutRows, hold_out, outer_fold, pooled
from heldout.engine.select.spatial_cv.matching import held_out_gaps, match_distance
from heldout.engine.select.spatial_cv.variogram import Variogram, estimate_variogram
from heldout.engine.select.tables import TableBuilder, distances, evidence, inner_stage
from heldout.engine.select.warnings import warn_of_no_skill, warn_of_selection
from heldout.schemas.result import Result, one_row
from heldout.schemas.select.spec import SelectSpec

__all__ = ["compute", "prepare"]


def compute(plan: Plan, workers: Workers) -> Result:
    spec, points, warnings = plan.spec, plan.inputs.tables["points"], deepcopy(plan.warnings)
    context = Context(spec, Learner.of(spec, plan.inputs.code), workers, warnings)
    variogram = plan.variogram or estimate_variogram(plan.rows)
    main = sweep(context, plan.rows, plan.partition, 0)
    output = TableBuilder(spec, points, plan.ids)
    gaps, matched = held_out_gaps(plan.rows.place, plan.partition.folds), np.nan
    tables = output.of_sweep(main, gaps)
    if plan.domain is not None:
        to_domain = nearest_distance(plan.domain, plan.rows.place)
        tables["distances"], matched = distances(gaps, to_domain), match_distance(gaps, to_domain)
    stages, inside_outer = {"inner": inner_stage(main)}, {}
    if plan.halves:
        holdout = hold_out(context, plan.sample, plan.halves, main, 0)
        tables |= output.of_split(plan.sample, holdout, main)
        stages["holdout"] = holdout.tested
        if holdout.failure:
            warnings.add("holdout_failed", f"there is no holdout score: {holdout.failure}")
    complete = bool(main.n_selected)
    if plan.outer:
        holdouts = []
        for number, fold in enumerate(plan.outer.folds, start=1):
            holdouts.append(outer_fold(context, plan, fold, number))
            if failure := holdouts[-1].failure:
                warnings.add("outer_failed", f"outer fold {number} has no score: {failure}")
        tables |= output.of_outer(holdouts)
        stages["outer"] = pooled(plan.sample, holdouts)
        inside_outer = {
            f"outer {k}": inner_stage(each.sweep)
            for k, each in enumerate(holdouts, 1)
            if each.sweep
        }
        complete = len(inside_outer) == len(holdouts)
    warn_of_selection(context, main, variogram, stages)
    validated = _validated_scores(spec, stages, complete)
    warn_of_no_skill(context, main, validated)
    summary = _summary(plan, main, variogram, validated, matched)
    tables["training"] = output.training(plan.sample, main)
    tables |= {"predictions": output.predictions(stages), "variogram": variogram.table}
    scored_on = evidence(spec, stages | inside_outer)
    return Result({"summary": summary} | tables, scored_on, warnings.notices())


def _validated_scores(
    spec: SelectSpec, stages: dict[str, HeldOutRows], complete: bool
) -> dict[str, float]:
    """Not `complete`: a split selected nothing, or an outer fold's sweep could not be run."""
    scores: dict[str, float] = {}
    for stage in ("holdout", "outer"):
        own, null, every = stages[stage].scores(spec.criterion) if stage in stages else [np.nan] * 3
        scores |= {f"score_{stage}": own if complete else np.nan, f"null_score_{stage}": null}
    return scores | {"score_outer_all": every}


def _summary(
    plan: Plan, main: Sweep, variogram: Variogram, validated: dict[str, float], matched: float
) -> pl.DataFrame:
    spec, blocks, rows_read = plan.spec, plan.partition.blocks, plan.inputs.tables["points"].height
    return one_row(
        metric=(str, spec.metric),
        n_rows=(int, rows_read),
        n_dropped=(int, rows_read - len(plan.sample)),
        n_scored=(int, main.scorer.scored.sum()),
        n_candidates=(int, len(spec.candidates)),
        n_selected=(int, main.n_selected),
        score=(float, main.score),
        null_score=(float, main.path[0].score),
        stop_reason=(str, main.stop_reason),
        **{name: (float, score) for name, score in validated.items()},
        estimated_fits=(int, plan.estimated_fits),
        k=(int, len(plan.partition.folds)),
        grid_nx=(int, blocks and blocks.shape[0]),
        grid_ny=(int, blocks and blocks.shape[1]),
        range=(float, variogram.range),
        bandwidth=(float, main.path[-1].bandwidth),
        family=(str, spec.family),
        score_all=(float, main.with_all and main.with_all.score),
        match_distance=(float, matched),
        random_folds=(bool, plan.partition.is_random),
        crs=(str, plan.sample.projection.crs),
    )
