"""The tables of a fitted model's curves and predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from heldout.engine.kernels.fit.alternatives import LaneResult, ModelFit
from heldout.engine.kernels.fit.contrasts import contrast, determined
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Schema, floats, integers, texts

POINT: Schema = {"kernel": str, "point": int, "position": float}
CONTRAST = texts("factor", "level", "baseline")
DIFFERENCE = floats("difference", "se", "lower", "upper", "p_adjusted")
COMPARED: Schema = integers("n_level", "n_baseline") | {"paired": bool}
SCHEMAS: dict[str, Schema] = {
    "kernels": texts("kernel", "kind")
    | POINT
    | floats("estimate", "jackknife", "se", "lower", "upper", "band_lower", "band_upper"),
    "coefficients": {"predictor": str, "component": int} | floats("weight", "mean", "sd"),
    "subject_curves": texts("subject") | POINT | floats("estimate"),
    "curve_contrasts": CONTRAST | POINT | DIFFERENCE | COMPARED,
    "condition_curves": CONTRAST | texts("condition") | POINT | floats("estimate", "se"),
    "event_averages": POINT | floats("observed", "predicted"),
}

type TablePart = tuple[str, dict[str, Any]]  # a table's name, and the columns of some rows


def parts(entry: LaneResult, fit: ModelFit, spec: KernelsSpec) -> Iterator[TablePart]:
    study, model = entry.mask.study, entry.model
    yield "coefficients", fit.curves.coefficients
    if positions := model.positions(study.interval):
        points, events = _points(positions), len(fit.lags)
        kinds = ["event"] * events + ["progress"] * (len(points["point"]) - events)
        yield "kernels", points | {"kind": kinds} | fit.curves.intervals
        estimates = np.hstack([*fit.subjects.overall.values()])
        subjects = pl.Series(study.subjects).gather(np.indices(estimates.shape)[0].ravel())
        repeated = {name: pl.concat([own] * len(estimates)) for name, own in points.items()}
        yield "subject_curves", repeated | {"subject": subjects, "estimate": estimates.ravel()}
        means = {"observed": fit.held_out.observed, "predicted": fit.held_out.predicted}
        averages = {name: values[fit.lags] for name, values in means.items()}
        yield "event_averages", {name: own[:events] for name, own in points.items()} | averages
        yield from _contrasts(entry, fit, positions, spec)


def _points(positions: dict[str, Floats]) -> dict[str, pl.Series]:
    return {
        "kernel": pl.Series([name for name, at in positions.items() for _ in range(len(at))]),
        "point": pl.Series(np.hstack([np.arange(1, len(at) + 1) for at in positions.values()])),
        "position": pl.Series(np.hstack([*positions.values()])),
    }


def _contrasts(
    entry: LaneResult, fit: ModelFit, positions: dict[str, Floats], spec: KernelsSpec
) -> Iterator[TablePart]:
    for sides, fitted in zip(entry.mask.study.contrasts, fit.subjects.sides):
        labels = sides.contrast.level, sides.contrast.baseline
        for name, at in positions.items():
            leading = sides.contrast.model_dump() | _points({name: at})
            level, baseline = determined(fitted[0][name], fitted[1][name], sides.paired)
            counts = {"n_level": len(level), "n_baseline": len(baseline), "paired": sides.paired}
            if min(len(level), len(baseline)) < 2:
                yield "curve_contrasts", leading | dict.fromkeys(DIFFERENCE, np.nan) | counts
                continue
            columns = contrast(level, baseline, sides.paired, spec.uncertainty)
            yield "curve_contrasts", leading | columns | counts
            for label, own in zip(labels, (level, baseline)):
                se = own.std(axis=0, ddof=1) / np.sqrt(len(own))
                mean = {"condition": label, "estimate": own.mean(axis=0), "se": se}
                yield "condition_curves", leading | mean
