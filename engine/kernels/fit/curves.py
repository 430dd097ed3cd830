"""The fit to all groups: its coefficients, and its curves with jackknife intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.kernels.fit.ridge_solver import Ridge
from heldout.engine.kernels.fit.simultaneous_band import by_crossings, by_multipliers
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.intervals import jackknife, t_critical
from heldout.schemas.kernels.spec import KernelsSpec


@dataclass(frozen=True)
class Curves:
    intercept: float  # NaN where each recording has its own
    bands: dict[str, float]  # the critical values by their columns, if a band is wanted
    coefficients: dict[str, Any]  # the table's columns
    intervals: dict[str, Floats]  # by their columns, at the points of all the curves
    singular: bool


def jackknife_fits(regression: Regression, alpha: float, unit: str) -> list[Ridge]:
    """The fit to everything, then the fit without each unit."""
    units = regression.study.units(unit)[regression.cells.group_of]
    return [regression.without(units == each, alpha) for each in range(-1, units.max() + 1)]


def final_fit(
    regression: Regression, fits: list[Ridge], response: int, name: str, spec: KernelsSpec
) -> Curves:
    """Of the response with that index and that folded name."""
    model, fit, covariates = regression.model, fits[0], regression.covariates
    weights = model.in_given_units(np.array([each.weights[response, 0] for each in fits]))
    mean, sd = np.full((2, model.width), np.nan)
    mean[covariates], sd[covariates] = fit.mean[covariates], fit.scale[covariates]
    intercept = np.nan
    if spec.validation.baseline == "shared":
        centres = regression.study.recordings[0].centres
        # The reported covariates are centred, so their means go into the intercept.
        shift = (weights[0] * mean / sd)[covariates].sum()
        intercept = float(centres[name] + fit.intercept[response, 0] + shift)
        mean[covariates] += [centres[column] for column in model.covariates.values()]
    coefficients = {
        "predictor": np.repeat([*model.widths], [*model.widths.values()]),
        "component": np.hstack([np.arange(1, width + 1) for width in model.widths.values()]),
        "weight": weights[0],
        "mean": mean,
        "sd": sd,
    }
    singular = any(len(each.null_space) for each in fits)
    if not (curves := [*model.curves(weights).values()]):
        return Curves(intercept, {}, coefficients, {}, singular)
    curve = np.repeat(np.arange(len(curves)), [each.shape[1] for each in curves])
    intervals, bands = _intervals(np.hstack(curves), curve, spec)
    return Curves(intercept, bands, coefficients, intervals, singular)


def _intervals(
    fits: Floats, curve: Ints, spec: KernelsSpec
) -> tuple[dict[str, Floats], dict[str, float]]:
    """`fits` is (1 + units, points), and `curve` numbers each point's curve."""
    wanted, estimate, units = spec.uncertainty, fits[0], len(fits) - 1
    pseudo, mean, se = jackknife(estimate, fits[1:])
    bands = {}
    if wanted.simultaneous:
        unit = (pseudo - mean)[:, se > 0] / (np.sqrt(units * (units - 1)) * se[se > 0])
        least = by_multipliers(unit, wanted)
        widened = max(least, by_crossings(unit, curve[se > 0], wanted.level))
        bands = {"band_critical": least, "band_widened": widened}
    columns = {"estimate": estimate, "jackknife": mean, "se": se}
    centre = mean if spec.curves == "ridge" else estimate
    pointwise, band = t_critical(wanted.level, units - 1), bands.get("band_widened", np.nan)
    for prefix, critical in (("", pointwise), ("band_", band)):
        columns[f"{prefix}lower"] = centre - critical * se
        columns[f"{prefix}upper"] = centre + critical * se
    return columns, bands
