"""Bulk ESS and R-hat, as Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) define them.

ArviZ has both, and tests ours, but takes longer to import than most fits take.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches

MOST_RHAT = 1.01  # of a run that has converged


def ess_and_rhat(draws: Floats) -> Floats:
    """From (chains, draws, quantities) to (2, quantities). Each chain's length must be even."""
    chains, length, quantities = draws.shape
    total, inverse = chains * length, NormalDist().inv_cdf
    # Equal draws share a rank, which may then end in a half.
    scores = np.array(
        [inverse((rank / 2 - 3 / 8) / (total + 1 / 4)) for rank in range(2, 2 * total + 1)]
    )

    def normalised(values: Floats) -> Floats:
        ranks = np.array([pl.Series(each).rank().to_numpy() for each in values])
        return np.reshape(scores[(2 * ranks).astype(int) - 2], (len(values), 2 * chains, -1))

    found = np.empty((2, quantities))
    for some in batches(quantities, (1 << 20) // total):
        values = draws[..., some].reshape(total, -1).T
        bulk = normalised(values)
        tails = normalised(np.abs(values - np.median(values, axis=1, keepdims=True)))
        found[:, some] = _ess(bulk), np.maximum(_rhat(bulk), _rhat(tails))
    return found


def _variances(halves: Floats) -> tuple[Floats, Floats]:
    """Within the half chains, and over all. They are (quantities, halves, draws)."""
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / halves.shape[2]) + halves.mean(axis=2).var(axis=1, ddof=1)


def _rhat(halves: Floats) -> Floats:
    within, overall = _variances(halves)
    return np.sqrt(overall / within)


def _ess(halves: Floats) -> Floats:
    """Autocorrelations are summed in pairs, made to fall, for as long as they are positive."""
    (quantities, count, length), (within, overall) = halves.shape, _variances(halves)
    size = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(halves - halves.mean(axis=2, keepdims=True), size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power, size)[:, : (length - 1) // 2 * 2] / length
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1
    pairs = correlation.reshape(quantities, -1, 2).sum(axis=2)
    summed = np.minimum.accumulate(pairs > 0, axis=1)
    summed[:, -1] = False
    last = correlation[np.arange(quantities), 2 * summed.sum(axis=1)].clip(min=0)
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * summed).sum(axis=1) - 1 + last
    ess: Floats = count * length / np.maximum(time, 1 / np.log10(count * length))
    return ess
