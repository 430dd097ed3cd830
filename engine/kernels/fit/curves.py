"""The fit to all groups: its coefficients, and its curves with jackknife intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.predictors import Model
from heldout.engine.kernels.fit.band import by_crossings, by_multipliers
from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.kernels.fit.ridge import Ridge
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.intervals import jackknife, t_critical
from heldout.schemas.kernels.spec import Uncertainty


@dataclass(frozen=True)
class Curves:
    intercept: float
    bands: dict[str, float]  # the critical values by their columns, if a band is wanted
    coefficients: pl.DataFrame
    kernels: pl.DataFrame | None  # None for a model of covariates alone


def final_fit(regression: Regression, alpha: float, study: Study, wanted: Uncertainty) -> Curves:
    model = regression.model
    fit = regression.without_folds((), np.array([alpha]))
    covariates = slice(model.width - len(model.covariates), None)
    # The reported covariates are centred, so their means go into the intercept.
    shift = (fit.weights[0] * fit.mean / fit.scale)[covariates].sum()
    intercept = float(study.centres[study.response] - fit.residual[0, 0] + shift)
    coefficients = _coefficients(model, fit, study)
    if not (model.kernels or model.ramps):
        return Curves(intercept, {}, coefficients, None)
    refits = [regression.without_group(group, alpha) for group in range(len(study.groups))]
    points, curves = _curves(model, np.vstack([each.weights for each in (fit, *refits)]), study)
    curve = np.cumsum(points["point"].to_numpy() == 1)
    intervals, bands = _intervals(curves[0], curves[1:], curve, wanted)
    return Curves(intercept, bands, coefficients, points.hstack(intervals))


def _coefficients(model: Model, fit: Ridge, study: Study) -> pl.DataFrame:
    covariates = [study.centres[column] for column in model.covariates.values()]
    centres = np.append(np.full(model.width - len(covariates), np.nan), covariates)
    return pl.DataFrame(
        {
            "predictor": [name for name, width in model.widths.items() for _ in range(width)],
            "component": np.hstack([np.arange(1, width + 1) for width in model.widths.values()]),
            "weight": fit.weights[0],
            "mean": fit.mean + centres,
            "sd": np.where(np.isnan(centres), np.nan, fit.scale),
        }
    )


def _curves(model: Model, weights: Floats, study: Study) -> tuple[pl.DataFrame, Floats]:
    """The points of all the model's curves, and each fit's values there: (fits, points)."""
    own = dict(zip(model.widths, np.split(weights, np.cumsum([*model.widths.values()]), axis=1)))
    curves = []
    for name, kernel in model.kernels.items():
        seconds = (kernel.first + np.arange(kernel.lags)) * study.interval
        curves.append((name, "event", seconds, kernel.curve(own[name])))
    for name, ramp in model.ramps.items():
        progress = np.linspace(0, 1, model.declared.progress[name].points)
        curves.append((name, "progress", progress, own[name] @ ramp.basis(progress).T))
    points = pl.concat(
        pl.DataFrame(
            {"kernel": name, "kind": kind, "point": np.arange(1, len(at) + 1), "position": at}
        )
        for name, kind, at, _ in curves
    )
    return points, np.hstack([values for *_, values in curves])


def _intervals(
    estimate: Floats, left_out: Floats, curve: Ints, wanted: Uncertainty
) -> tuple[pl.DataFrame, dict[str, float]]:
    """`left_out` is (groups, points), and `curve` numbers each point's curve."""
    groups, (pseudo, mean, se) = len(left_out), jackknife(estimate, left_out)
    bands = {}
    if wanted.simultaneous:
        unit = (pseudo - mean)[:, se > 0] / (np.sqrt(groups * (groups - 1)) * se[se > 0])
        least = by_multipliers(unit, wanted)
        widened = max(least, by_crossings(unit, curve[se > 0], wanted.level))
        bands = {"band_critical": least, "band_widened": widened}
    columns = {"estimate": estimate, "jackknife": mean, "se": se}
    pointwise, band = t_critical(wanted.level, groups - 1), bands.get("band_widened", np.nan)
    for prefix, critical in (("", pointwise), ("band_", band)):
        columns |= {f"{prefix}lower": mean - critical * se, f"{prefix}upper": mean + critical * se}
    return pl.DataFrame(columns), bands
