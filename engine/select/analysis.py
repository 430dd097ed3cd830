"""`heldout select` from its inputs to its tables."""

import numpy as np
import polars as pl

from heldout.engine.select.folds import Folder, Folding
from heldout.engine.select.honest import Holdout, hold_out, pooled
from heldout.engine.select.sample import Sample, build_sample, labels_in
from heldout.engine.select.supplied import identifiers, inner_labels
from heldout.engine.select.sweep import Sweep, sweep
from heldout.engine.select.tables import Tables, evidence, inner_stage
from heldout.engine.select.validation import Context
from heldout.engine.select.variogram import Variogram, estimate_variogram
from heldout.engine.warnings import Warnings
from heldout.engine.workers import Workers
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Result, one_row
from heldout.schemas.select import SelectSpec

NO_SCORES = (np.nan, np.nan)


def compute(spec: SelectSpec, inputs: Inputs, workers: Workers) -> Result:
    points, warnings = inputs.tables["points"], Warnings()
    context, folder = (
        Context(spec, workers, inputs.code.get("learner"), warnings),
        Folder(spec, warnings),
    )
    sample, ids = build_sample(spec, points, warnings), identifiers(spec, points)
    labels = inner_labels(spec, inputs, sample, ids)
    outer_labels = (
        labels_in(points, spec.outer.column) if spec.outer and spec.outer.column else None
    )
    halves = folder.halves(sample) if spec.select_on == "split" else None
    rows = sample[halves.train] if halves else sample
    estimated_fits = _estimated_fits(spec, rows, labels, outer_labels)
    variogram = estimate_variogram(rows)
    reach = _reach(context, variogram)
    folding, outer = folder.inner(rows, labels, reach, 0), None
    if spec.outer and spec.outer.k:
        outer = folder.blocked(sample, spec.outer.k, reach)
    elif outer_labels is not None:
        outer = folder.supplied(sample, outer_labels, "outer")

    main = sweep(context, rows, folding, 0)
    output = Tables(spec, points, ids)
    tables, stages, nested = output.of_sweep(main), {"inner": inner_stage(main)}, {}
    holdout_scores = outer_scores = NO_SCORES
    if halves:
        holdout = hold_out(context, sample, halves, main, 0)
        tables |= output.of_split(sample, holdout, main)
        stages["holdout"], (score, null) = holdout.tested, holdout.tested.scores(spec.metric)
        holdout_scores = (score if main.selected else np.nan, null)
        if holdout.failure:
            warnings.add("holdout_failed", f"there is no holdout score: {holdout.failure}")
    if outer:
        holdouts = _nested(context, sample, outer, labels)
        tables |= output.of_outer(holdouts)
        stages["outer"] = pooled(sample, holdouts)
        score, null = stages["outer"].scores(spec.metric)
        outer_scores = (score if all(each.sweep for each in holdouts) else np.nan, null)
        nested = {f"outer {k}": inner_stage(h.sweep) for k, h in enumerate(holdouts, 1) if h.sweep}
    _warn(context, main, variogram)
    for stage, tested in stages.items():
        if unscored := int((~tested.scored).sum()):
            message = (
                f"{unscored:,} {stage} rows are not scored, as the null model cannot predict them"
            )
            warnings.add("rows_unscored", message)

    blocks = folding.blocks
    summary = one_row(
        metric=(str, spec.metric),
        n_rows=(int, points.height),
        n_dropped=(int, points.height - len(sample)),
        n_scored=(int, main.scorer.scored.sum()),
        n_candidates=(int, len(spec.candidates)),
        n_selected=(int, len(main.selected)),
        score=(float, main.score),
        null_score=(float, main.path[0].score),
        stop_reason=(str, main.stop_reason),
        score_holdout=(float, holdout_scores[0]),
        null_score_holdout=(float, holdout_scores[1]),
        score_outer=(float, outer_scores[0]),
        null_score_outer=(float, outer_scores[1]),
        estimated_fits=(int, estimated_fits),
        k=(int, len(folding.folds)),
        grid_nx=(int, blocks and blocks.shape[0]),
        grid_ny=(int, blocks and blocks.shape[1]),
        range=(float, variogram.range),
        bandwidth=(float, main.path[-1].bandwidth),
    )
    tables |= {"predictions": output.predictions(stages), "variogram": variogram.table}
    return Result(
        {"summary": summary} | tables, evidence(spec, stages | nested), warnings.notices()
    )


def _estimated_fits(
    spec: SelectSpec, sample: Sample, inner: pl.Series | None, outer: pl.Series | None
) -> int:
    def present(labels: pl.Series) -> int:
        return labels.gather(sample.rows).drop_nulls().n_unique()

    k, candidates = spec.k if inner is None else present(inner), len(spec.candidates)
    outer_folds = present(outer) if outer is not None else (spec.outer and spec.outer.k) or 0
    sets = sum(range(candidates, 0, -1)[: spec.max_vars])
    if (fits := k * sets * (1 + outer_folds)) > spec.max_fits:
        raise Refusal(
            f"the run may need {fits} fits ({k} folds, {sets} sets, {1 + outer_folds} sweeps), "
            f"which is more than {spec.max_fits}",
            "raise max_fits, or set max_vars, or use fewer candidates",
            key="max_fits",
        )
    return fits


def _reach(context: Context, variogram: Variogram) -> float:
    if context.spec.auto_range and variogram.range is None:
        message = "auto_range found no range, so it leaves the blocks as they are"
        context.warnings.add("no_range", message)
    return (variogram.range or 0.0) if context.spec.auto_range else 0.0


def _nested(
    context: Context, sample: Sample, outer: Folding, labels: pl.Series | None
) -> list[Holdout]:
    holdouts = []
    for number, fold in enumerate(outer.folds, start=1):
        rows = sample[fold.train]
        found: Sweep | str = "the buffer leaves too few training rows"
        if len(rows) >= 2:
            try:
                reach = _reach(context, estimate_variogram(rows)) if context.spec.auto_range else 0
                folding = Folder(context.spec, context.warnings).inner(rows, labels, reach, number)
                found = sweep(context, rows, folding, number)
            except Refusal as refusal:
                found = refusal.problem
        holdouts.append(hold_out(context, sample, fold, found, number))
        if failure := holdouts[-1].failure:
            context.warnings.add("outer_failed", f"outer fold {number} has no score: {failure}")
    return holdouts


def _warn(context: Context, main: Sweep, variogram: Variogram) -> None:
    spec, warnings, blocks = context.spec, context.warnings, main.folding.blocks
    if spec.method == "random_kfold" and spec.folds is None:
        warnings.add(
            "random_folds",
            "RANDOM FOLDS LEAK: a variable can win merely by marking where a point lies, and an "
            "outer score will hide that choice; use `method: block_kfold`",
        )
    if blocks and variogram.range:
        sides = [
            side / n
            for side, n in zip(np.ptp(main.sample.xy, axis=0), blocks.shape)
            if n > 1 and side
        ]
        if max(min(sides), spec.buffer) < variogram.range:
            warnings.add(
                "blocks_below_range",
                f"blocks are {min(sides):.4g} m across, under the residuals' range of "
                f"{variogram.range:.4g} m, so folds leak; set auto_range, block_size or buffer",
            )
    if not main.selected:
        warnings.add("nothing_selected", f"no variable was selected ({main.stop_reason})")
