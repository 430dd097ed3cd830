"""The Normal law in which the chains move, learnt from their draws and gradients in warm-up.

A diagonal mass is not enough. More lapses, wider spreads and a larger offset explain the judgments
nearly as well, so they form a ridge, with each set's shape stretched along its own mean.
"""

import numpy as np
from numpy.typing import NDArray

from heldout.engine.link.sampling.kernel import Tuning
from heldout.engine.link.sampling.target import Target
from heldout.engine.numerics.arrays import Floats

RIDGE = 0.02  # added to both covariances, so that a direction with no evidence is left as it is


def first_tuning(target: Target, mode: Floats) -> Tuning:
    posterior, size = target.posterior, len(mode)
    first = size - target.parameters
    shapes = posterior.set_starts[:-1] if not target.ranks else [0]
    singles = np.arange(first, size - 2 * posterior.judges + 1)
    starts = np.unique([*shapes, *singles, size - posterior.judges, size])
    none = np.zeros((len(starts) - 1, len(starts) - 1))
    return Tuning(mode, target.sd, starts, np.zeros(size), none, none, 0.3, 2.0)


def retuned(tuning: Tuning, path: NDArray[np.float32], parameters: int) -> Tuning:
    """`path` is (draws, 2, unknowns). The noise in draws and in gradients largely cancels."""
    means, free, starts = path.mean(axis=0, dtype=float), tuning.sd > 0, tuning.block_starts
    path -= means.astype(np.float32)
    sd = np.sqrt(np.divide(*np.sqrt(np.einsum("dki,dki->ki", path, path), dtype=float)))
    sd = np.where(free & np.isfinite(sd) & (sd > 0), sd, tuning.sd)
    centre = tuning.centre + free * (means[0] + np.clip(sd**2 * means[1], -sd, sd))

    per_sd = np.divide(1, sd, out=np.zeros(len(sd)), where=free)
    unit = np.append(centre[:-parameters], sd[-parameters:]) * per_sd
    lengths = np.sqrt(np.add.reduceat(unit**2, starts[:-1]))
    unit /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(starts))
    draws, gradients = (
        _covariance(
            np.add.reduceat(values * (unit * scale).astype(np.float32), starts[:-1], axis=1)
        )
        for values, scale in ((path[:, 0], per_sd), (path[:, 1], sd))
    )
    # The geometric mean of the draws' covariance and the inverse of the gradients'.
    root, inverse_root = _power(gradients, 0.5), _power(gradients, -0.5)
    covariance = inverse_root @ _power(root @ draws @ root, 0.5) @ inverse_root
    moving = np.outer(lengths > 0, lengths > 0)
    mix, unmix = ((_power(covariance, p) - np.eye(len(draws))) * moving for p in (0.5, -0.5))
    # What is still wider than this law says needs a longer trajectory.
    widest = np.linalg.eigvalsh(root @ draws @ root).max() ** 0.25
    duration = float(np.clip(1.6 * widest, 1.6, 3))
    return Tuning(centre, sd, starts, unit, mix, unmix, tuning.step, duration)


def _covariance(centred: NDArray[np.float32]) -> Floats:
    values = centred.astype(float)
    return np.asarray(values.T @ values / len(values) + RIDGE * np.eye(values.shape[1]))


def _power(symmetric: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    result: Floats = vectors * values**power @ vectors.T
    return result
