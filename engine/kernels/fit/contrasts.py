"""The difference between two conditions' curves, with subjects as the units.

`p_adjusted` is the permutation test of the greatest |t| (Nichols and Holmes 2002).
"""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import combinations, product
from math import comb

import numpy as np
from scipy.special import stdtrit

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches
from heldout.schemas.kernels.spec import Uncertainty

RELABELLINGS = 10_000
TIE = 1e-9
BATCH = 1 << 15  # relabellings times points, to stay in the cache


def determined(level: Floats, baseline: Floats, paired: bool) -> tuple[Floats, Floats]:
    """Each side's curves, (subjects, points), without the subjects that have none."""
    first, second = ~np.isnan(level[:, 0]), ~np.isnan(baseline[:, 0])
    if paired:
        first = second = first & second
    return level[first], baseline[second]


def contrast(
    level: Floats, baseline: Floats, paired: bool, wanted: Uncertainty
) -> dict[str, Floats]:
    """Columns of `curve_contrasts`, from two or more curves on each side."""
    samples = [level - baseline] if paired else [level, baseline]
    variances = np.array([each.var(axis=0, ddof=1) / len(each) for each in samples])
    difference, total = level.mean(axis=0) - baseline.mean(axis=0), variances.sum(axis=0)
    # Welch and Satterthwaite's degrees of freedom, which for one sample are n − 1.
    shares = np.divide(variances, total, out=np.ones_like(variances), where=total > 0)
    degrees = 1 / sum(share**2 / (len(each) - 1) for share, each in zip(shares, samples))
    reach = stdtrit(degrees, (1 + wanted.level) / 2) * np.sqrt(total)
    statistic = partial(_paired_t if paired else _welch_t, np.vstack(samples))
    labels = relabellings(len(level), len(baseline), paired, wanted.seed)
    return {
        "difference": difference,
        "se": np.sqrt(total),
        "lower": difference - reach,
        "upper": difference + reach,
        "p_adjusted": _adjusted_p(statistic, labels, len(difference)),
    }


@lru_cache(maxsize=8)
def relabellings(level: int, baseline: int, paired: bool, seed: int) -> Floats:
    """(relabellings, subjects): signs if paired, else 1 at `level`. The observed one is first.

    Of two mirror images, which have the same |t|, only one is enumerated.
    """
    random, subjects = np.random.default_rng(seed), level + baseline
    if paired and 2**level <= RELABELLINGS:
        return np.array([(1.0, *signs) for signs in product((1.0, -1.0), repeat=level - 1)])
    if paired:
        return np.vstack([np.ones(level), random.choice([1.0, -1.0], (RELABELLINGS - 1, level))])
    if comb(subjects, level) <= RELABELLINGS:
        chosen = [c for c in combinations(range(subjects), level) if level != baseline or c[0] == 0]
        labels = np.zeros((len(chosen), subjects))
        np.put_along_axis(labels, np.array(chosen), 1.0, axis=1)
        return labels
    observed = np.repeat([1.0, 0.0], [level, baseline])
    return np.vstack([observed, random.permuted(np.tile(observed, (RELABELLINGS - 1, 1)), axis=1)])


def _adjusted_p(statistic: Callable[[Floats], Floats], labels: Floats, points: int) -> Floats:
    observed, greatest = statistic(labels[:1])[0], np.empty(len(labels))
    for batch in batches(len(labels), BATCH // points):
        greatest[batch] = statistic(labels[batch]).max(axis=1)
    greatest[0] = observed.max()  # it counts itself, whatever the rounding
    below = np.searchsorted(np.sort(np.sqrt(greatest)), np.sqrt(observed) - TIE)
    share: Floats = (len(labels) - below) / len(labels)
    return share


def _paired_t(differences: Floats, signs: Floats) -> Floats:
    """Squared, (relabellings, points)."""
    count = len(differences)
    squared_mean = (signs @ differences / count) ** 2
    return _ratio(squared_mean, (np.mean(differences**2, axis=0) - squared_mean) / (count - 1))


def _welch_t(curves: Floats, at_level: Floats) -> Floats:
    """Squared, (relabellings, points)."""
    centred, means, variances = curves - curves.mean(axis=0), [], []
    for side in (at_level, 1 - at_level):
        count = side[0].sum()
        means.append(side @ (centred / count))
        variances.append((side @ (centred**2 / count) - means[-1] ** 2) / (count - 1))
    return _ratio((means[0] - means[1]) ** 2, variances[0] + variances[1])


def _ratio(squared: Floats, variance: Floats) -> Floats:
    """Where the subjects agree exactly: 0 if there is no difference, and otherwise vast."""
    ratio: Floats = squared / np.maximum(variance, 1e-30 * squared + np.finfo(float).tiny)
    return ratio
