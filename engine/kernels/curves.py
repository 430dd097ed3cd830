"""The fit to all groups: its coefficients, and its curves with jackknife intervals."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from heldout.engine.arrays import Floats
from heldout.engine.kernels.predictors import Model
from heldout.engine.kernels.regression import Regression
from heldout.engine.kernels.ridge import Ridge
from heldout.engine.kernels.study import Study
from heldout.engine.paired import t_critical
from heldout.engine.workers import batches
from heldout.schemas.kernels.spec import Uncertainty


@dataclass(frozen=True)
class Curves:
    intercept: float
    band_critical: float  # NaN without a band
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
        return Curves(intercept, np.nan, coefficients, None)
    refits = [regression.without_group(group, alpha) for group in range(len(study.groups))]
    points, curves = _curves(model, np.vstack([each.weights for each in (fit, *refits)]), study)
    intervals, band_critical = _jackknife(curves[0], curves[1:], wanted)
    return Curves(intercept, band_critical, coefficients, points.hstack(intervals))


def _coefficients(model: Model, fit: Ridge, study: Study) -> pl.DataFrame:
    centres = np.full(model.width, np.nan)
    centres[model.width - len(model.covariates) :] = [
        study.centres[c] for c in model.covariates.values()
    ]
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
    curves = [
        (
            name,
            "event",
            (kernel.first + np.arange(kernel.lags)) * study.interval,
            kernel.curve(own[name]),
        )
        for name, kernel in model.kernels.items()
    ]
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


def _jackknife(
    estimate: Floats, left_out: Floats, wanted: Uncertainty
) -> tuple[pl.DataFrame, float]:
    """`left_out` is (groups, points)."""
    groups = len(left_out)
    pseudo = estimate + (groups - 1) * (estimate - left_out)
    mean, se = pseudo.mean(axis=0), pseudo.std(axis=0, ddof=1) / np.sqrt(groups)
    critical, band = t_critical(wanted.level, groups - 1), np.nan
    if wanted.simultaneous:
        unit = (pseudo - mean)[:, se > 0] / (np.sqrt(groups * (groups - 1)) * se[se > 0])
        band = critical * max(1.0, _widening(unit, wanted))
    columns = {"estimate": estimate, "jackknife": mean, "se": se}
    for prefix, reach in (("", critical * se), ("band_", band * se)):
        columns |= {f"{prefix}lower": mean - reach, f"{prefix}upper": mean + reach}
    return pl.DataFrame(columns), band


def _widening(unit: Floats, wanted: Uncertainty) -> float:
    """How much further the largest of all points strays than one point, by Gaussian multipliers."""
    random, (groups, points) = np.random.default_rng(wanted.seed), unit.shape
    largest = [
        np.abs(random.standard_normal((batch.stop - batch.start, groups)) @ unit).max(
            axis=1, initial=0
        )
        for batch in batches(wanted.draws, (1 << 20) // (points + groups))
    ]
    one_point = NormalDist().inv_cdf((1 + wanted.level) / 2)
    return float(np.quantile(np.concatenate(largest), wanted.level) / one_point)
