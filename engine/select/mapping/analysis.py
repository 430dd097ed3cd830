"""`heldout map` from its inputs to its tables."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.parallel.workers import Workers
from heldout.engine.select.data.grid import Grid
from heldout.engine.select.data.projection import Projection
from heldout.engine.select.data.sample import Sample, sample_of
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.learners.learner import Learner
from heldout.engine.select.mapping.applicability import Dissimilarity
from heldout.engine.select.search.criterion import Criterion
from heldout.engine.select.search.cross_validation import Context, CrossValidation
from heldout.schemas.inputs import Inputs, Parent, Raster
from heldout.schemas.manifest import Manifest
from heldout.schemas.refusal import Refusal, counted, listed, quoted
from heldout.schemas.result import Failure, Result, Warnings, one_row
from heldout.schemas.select.map import MapSpec, mapped_variables, selection_spec
from heldout.schemas.select.spec import SelectSpec

HONEST_SCORES = ("score_holdout", "null_score_holdout", "score_outer", "null_score_outer")


@dataclass(frozen=True)
class Plan:
    spec: MapSpec
    inputs: Inputs
    selection: Parent
    settings: SelectSpec  # the selection's
    training: Sample
    fold: Ints  # of each training row in the main sweep, from 0; −1 if it took no part
    grid: Grid
    warnings: Warnings


def prepare(spec: MapSpec, inputs: Inputs) -> Plan:
    selection = inputs.parents["selection"]
    settings, variables = selection_spec(selection), mapped_variables(selection)
    table = selection.table("training")
    rows, given = np.arange(table.height), table.select("x_given", "y_given").to_numpy()
    projection = Projection.of(given, selection.summary["crs"], rows, Warnings())
    response = table.to_series(table.width - len(variables) - 1).to_numpy()
    training = sample_of(rows, given, projection, response, variables)
    fold = table["fold"].fill_null(0).to_numpy()[training.rows] - 1
    grid, warnings = Grid(settings, inputs, "grid", training), Warnings()
    if identity := inputs.code_identities.get("learner"):
        _check_learner(selection.manifest, identity, warnings)
    return Plan(spec, inputs, selection, settings, training, fold, grid, warnings)


def _check_learner(selection: Manifest, identity: list[str], warnings: Warnings) -> None:
    """The selection's score speaks only for its own. Python knows one by its class name alone."""
    (name, *digest), earlier = identity, selection.environment["code"]["learner"]
    if re.split("[:.]", name)[-1] != re.split("[:.]", earlier)[-1]:
        problem = f"this selection was made with the learner {earlier}, not with {name}"
        raise Refusal(problem, "give that one, or select again with this one", key="selection")
    if digest and (file := selection.inputs.get("--learner")) and digest != [file.sha256]:
        message = f"the file of {name} differs from the one with which the selection was made"
        warnings.add("learner_changed", f"{message}, so its score may not hold for this map")


def compute(plan: Plan, workers: Workers) -> Result:
    settings, training, warnings = plan.settings, plan.training, deepcopy(plan.warnings)
    context = Context(settings, Learner.of(settings, plan.inputs.code), workers, warnings)
    swept = np.flatnonzero(plan.fold >= 0)
    rows, number = training[swept], plan.fold[swept]
    folds = [Fold.of(rows.place, number == k, settings.buffer) for k in range(number.max() + 1)]
    weights = np.ones(len(training.names))
    if (
        plan.spec.weights == "importance"
        and (own := _importance(context, rows, folds, number)).any()
    ):
        weights = own
    dissimilarity = Dissimilarity(training, weights)
    threshold = dissimilarity.threshold([Fold(swept[f.train], swept[f.test]) for f in folds])
    try:
        predictions = _predictions(plan, context, dissimilarity, threshold)
    except Failure as failure:
        problem = f"the learner failed: {failure.reason}"
        raise Refusal(problem, "mend it, or select with another learner", key="selection") from None
    tables = {
        "summary": _summary(plan, predictions, threshold),
        "variables": pl.DataFrame({"variable": training.names, "weight": weights}),
    }
    if raster := plan.inputs.rasters.get("grid"):
        tables["raster"] = _geometry(raster)
    for notice in plan.selection.manifest.warnings:
        if notice.code == "no_skill":
            warnings.add("no_skill", notice.message)
    streamed = {"predictions": _with_positions(predictions, plan.grid)}
    return Result(tables, plan.selection.manifest.evidence, warnings.notices(), streamed)


def _importance(context: Context, rows: Sample, folds: list[Fold], number: Ints) -> Floats:
    """How much the inner score worsens without each variable, or 0."""
    validation, every = CrossValidation(context, rows, folds, 0), range(len(rows.names))
    criterion = Criterion(validation, number)
    whole, *without = (
        criterion.scored(validation.of_set([v for v in every if v != left_out])).trial.score
        for left_out in (None, *every)
    )
    worsening = criterion.scorer.sign * (whole - np.array(without))
    return np.where(worsening > criterion.scorer.tie, worsening, 0.0)


def _predictions(
    plan: Plan, context: Context, dissimilarity: Dissimilarity, threshold: float
) -> pl.DataFrame:
    training, cells = plan.training, plan.grid.cells
    learner = context.learner.at(plan.selection.summary["bandwidth"] or np.nan)
    fitted = learner.fit(training, np.arange(len(training)), context.seed(0, 0))
    predicted, distance = np.full((2, cells), np.nan)
    unseen, complete = np.zeros(cells, bool), np.zeros(len(training.names), int)

    def located() -> Iterator[Sample]:
        for window, own in plan.grid.windows():
            context.workers.progress.advance("Mapping", window.stop, cells)
            yield from [own] if len(own) else []

    def at_cells(own: Sample) -> tuple[Ints, Floats, Floats, Flags]:
        values = learner.bounded(fitted(own)[0])
        return own.rows, values, dissimilarity.of(own), training.unseen(own)

    for rows, values, distances, lacking in context.workers.stream(at_cells, located()):
        predicted[rows], distance[rows], unseen[rows] = values, distances, lacking.any(axis=1)
        complete += np.count_nonzero(~lacking, axis=0)
    _check_grid(plan.grid, complete, unseen, context.warnings)
    if plan.settings.unseen_levels == "fail":
        predicted[unseen] = np.nan
    within = distance <= threshold + dissimilarity.rounding
    applicable = pl.Series(within & ~unseen & ~np.isnan(predicted))
    table = pl.DataFrame({"predicted": predicted, "dissimilarity": distance}, nan_to_null=True)
    return table.with_columns(
        applicable=pl.when(pl.col("dissimilarity").is_not_null()).then(applicable)
    )


def _with_positions(predictions: pl.DataFrame, grid: Grid) -> pl.LazyFrame:
    def positions(cells: pl.Series) -> pl.Series:
        x, y = grid.source.positions(cells.to_numpy()).T
        return pl.DataFrame({"x": x, "y": y}, nan_to_null=True).to_struct()

    cell, xy = pl.col("row").cast(pl.Int64), pl.Struct({"x": pl.Float64, "y": pl.Float64})
    located = cell.map_batches(positions, xy, is_elementwise=True).struct.unnest()
    return predictions.lazy().with_row_index("row").select(cell + 1, located, *predictions.columns)


def _check_grid(grid: Grid, known: Ints, unseen: Flags, warnings: Warnings) -> None:
    """`known` counts, for each variable, the complete cells with no level that training lacks."""
    training = grid.sample
    if not (known.any() or unseen.any()):
        problem = f"no cell has a value for every one of {listed(training.names)}"
        raise Refusal(problem, "check the grid's missing values and its crs", key="grid")
    for name, levels, count in zip(training.names, training.levels, known):
        if not count:
            problem = f"no cell has any level of {name} that the points had: {listed(levels or [])}"
            raise Refusal(problem, "code it alike in the points and in the grid", key="grid")
    if cells := int(unseen.sum()):
        message = f"{counted(cells, 'cell')} with a level that no point had, so not applicable"
        new = (f"{name} {quoted(level)}" for name, own in grid.new_levels.items() for level in own)
        warnings.add("unseen_levels", f"{message}, such as {listed(new)}")


def _summary(plan: Plan, predictions: pl.DataFrame, threshold: float) -> pl.DataFrame:
    settings, selection = plan.settings, plan.selection.summary
    predicted = predictions["predicted"].count()
    return one_row(
        n_cells=(int, predictions.height),
        n_predicted=(int, predicted),
        threshold=(float, threshold),
        share_applicable=(
            float,
            predictions["applicable"].sum() / predicted if predicted else None,
        ),
        response=(str, settings.response),
        family=(str, settings.family),
        learner=(str, settings.learner.kind),
        n_train=(int, len(plan.training)),
        n_always=(int, len(settings.always)),
        crs=(str, plan.grid.source.crs),
        metric=(str, settings.metric),
        **{name: (float, selection[name]) for name in HONEST_SCORES},
    )


def _geometry(raster: Raster) -> pl.DataFrame:
    transform = {name: (float, value) for name, value in zip("abcdef", raster.transform)}
    return one_row(width=(int, raster.width), height=(int, raster.height), **transform)
