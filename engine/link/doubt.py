"""What doubt about an estimated judge adds to the covariance.

By the law of total variance, each of β and ε adds the outer product of the move in the posterior
mean that one SD of it causes. The mean itself stays that of the judge's estimate.
"""

from copy import copy
from dataclasses import dataclass, replace

from heldout.engine.link import variational
from heldout.engine.link.bound import Approximation
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Limits

# A move matters only squared and beside the variance, so its refits may stop early.
ROUGH_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Doubt:
    """An SD is None where the judge lacks the term, or was given as numbers."""

    beta_sd: float | None
    epsilon_sd: float | None
    stretch: Floats  # the slope in ε of the prior's mean, which under E2 was itself fitted at an ε


def judge_moves(fit: Approximation, doubt: Doubt, limits: Limits) -> dict[str, Floats]:
    """Of the position vector, for each term in doubt."""
    moves = {"beta": _bias_slope(fit) * doubt.beta_sd} if doubt.beta_sd else {}
    if doubt.epsilon_sd:
        slope = _lapse_slope(fit, doubt.epsilon_sd, doubt.stretch, limits)
        moves["epsilon"] = slope * doubt.epsilon_sd
    return moves


def _bias_slope(fit: Approximation) -> Floats:
    """β shifts every margin, and the mean answers through the covariance."""
    comparisons = fit.guess.model.comparisons
    return -fit.covariance.times(
        comparisons.transpose_times(comparisons.count * fit.guess.weight * comparisons.sign)
    )


def _lapse_slope(fit: Approximation, sd: float, stretch: Floats, limits: Limits) -> Floats:
    """From refits either side, since more lapses also mean wider spreads."""
    epsilon, guess = fit.point.epsilon, fit.guess
    rough = replace(limits, gradient_tol=max(limits.gradient_tol, ROUGH_TOLERANCE))

    def mean_at(other: float) -> Floats:
        prior = copy(guess.model.prior)
        prior.mean = prior.mean + (other - epsilon) * stretch
        model = replace(guess.model, prior=prior, epsilon=other)
        return variational.maximise(replace(guess, model=model), rough, near=fit).point.positions

    low, high = max(epsilon - sd, 0.0), min(epsilon + sd, (1 + epsilon) / 2)
    return (mean_at(high) - mean_at(low)) / (high - low)
