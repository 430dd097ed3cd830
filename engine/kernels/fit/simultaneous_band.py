"""How many standard errors a band needs, to cover all of a model's curves at once.

Each function takes the groups' deviations at each point, scaled to unit length: (groups, points).
"""

from statistics import NormalDist

import numpy as np
from scipy.special import stdtr

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.intervals import t_critical
from heldout.engine.numerics.slices import batches
from heldout.schemas.kernels.spec import Uncertainty


def by_multipliers(unit: Floats, wanted: Uncertainty) -> float:
    """Student's quantile, widened as a Gaussian maximum is over one Gaussian.

    With few groups this is too small: the largest of many t ratios also finds the smallest SE.
    """
    groups, points = unit.shape
    random = np.random.default_rng(wanted.seed)
    largest = []
    for batch in batches(wanted.draws, (1 << 20) // (points + groups)):
        multipliers = random.standard_normal((batch.stop - batch.start, groups))
        largest.append(np.abs(multipliers @ unit).max(axis=1, initial=0))
    one_point = NormalDist().inv_cdf((1 + wanted.level) / 2)
    widening = float(np.quantile(np.concatenate(largest), wanted.level) / one_point)
    return t_critical(wanted.level, groups - 1) * max(1.0, widening)


def by_crossings(unit: Floats, curve: Ints, level: float) -> float:
    """The u at which the expected number of exits from ±u is 1 − level, or else Bonferroni's.

    A curve leaves the band at its first point, or by crossing it later. By Rice's formula, a t
    process on ν degrees of freedom crosses ±u (L/π)(1 + u²/ν)^((1 − ν)/2) times on average, where
    L is the length of the path that its unit deviations trace.
    """
    degrees, points = len(unit) - 1, unit.shape[1]
    neighbours = np.sum(unit[:, 1:] * unit[:, :-1], axis=0)[curve[1:] == curve[:-1]]
    length, curves = np.arccos(neighbours.clip(-1, 1)).sum(), points - len(neighbours)
    low, high = 0.0, t_critical(1 - (1 - level) / max(points, 1), degrees)
    for _ in range(60):
        u = (low + high) / 2
        crossings = length / np.pi * (1 + u**2 / degrees) ** ((1 - degrees) / 2)
        exits = 2 * curves * stdtr(degrees, -u) + crossings
        low, high = (u, high) if exits > 1 - level else (low, u)
    return high
