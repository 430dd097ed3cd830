"""The mean of paired differences, or of any like units, with its t interval; and the jackknife."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats


@dataclass(frozen=True)
class MeanInterval:
    """NaN where there are too few units."""

    mean: float
    se: float
    lower: float
    upper: float
    count: int


def t_critical(level: float, degrees: float) -> float:
    """Student's two-sided quantile."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + level) / 2))


def mean_and_se(values: Floats) -> tuple[float, float]:
    """A unit whose value is NaN is left out. Either is NaN where too few remain."""
    known = values[~np.isnan(values)]
    mean = known.mean() if len(known) else np.nan
    se = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
    return float(mean), float(se)


def total_se(differences: Floats) -> Floats:
    """The standard error of each row's sum over groups; 0 for one group, which shows no spread."""
    groups = differences.shape[1]
    se: Floats = np.sqrt(groups) * differences.std(axis=1, ddof=min(1, groups - 1))
    return se


def mean_interval(values: Floats, level: float = 0.95) -> MeanInterval:
    mean, se = mean_and_se(values)
    count = int(np.count_nonzero(~np.isnan(values)))
    reach = t_critical(level, count - 1) * se if count > 1 else np.nan
    return MeanInterval(mean, se, mean - reach, mean + reach, count)


def jackknife(estimate: Floats, left_out: Floats) -> tuple[Floats, Floats, Floats]:
    """Tukey's pseudo-values, their mean and its standard error. `left_out` is (units, ...)."""
    pseudo = estimate + (len(left_out) - 1) * (estimate - left_out)
    return pseudo, pseudo.mean(axis=0), pseudo.std(axis=0, ddof=1) / np.sqrt(len(left_out))
