"""The mean of paired differences, or of any like units, with its t interval."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.arrays import Floats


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


def mean_interval(values: Floats, level: float = 0.95) -> MeanInterval:
    """A unit whose value is NaN is left out."""
    known = values[~np.isnan(values)]
    count, mean = len(known), float(known.mean()) if len(known) else np.nan
    if count < 2:
        return MeanInterval(mean, np.nan, np.nan, np.nan, count)
    se = float(known.std(ddof=1) / np.sqrt(count))
    reach = t_critical(level, count - 1) * se
    return MeanInterval(mean, se, mean - reach, mean + reach, count)
