"""A scale's lapse rate and its SD.

The bound is looser the more lapses there are, so its peak lies at too low a rate. That bias stays
as items are added, while the SD falls. Where it matters, the rate climbs the bound plus its gap.
"""

from dataclasses import dataclass, replace

import numpy as np

from heldout.engine.link import variational
from heldout.engine.link.bound import Approximation, Guess
from heldout.engine.link.gap import WIDEST_MARGIN, gap
from heldout.engine.link.posterior import Point, lapse_rate, log_lapse_prior
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Limits
from heldout.schemas.result import Failure

STEP = 0.05  # in λ, for central differences
NEGLIGIBLE = 0.2  # SDs; an error of this size costs half a point of coverage
LONGEST_MOVE = 1.0  # in λ
MOST_MOVES = 20
FLATTEST = 0.25  # of the bound's curvature at its peak; the gap can bend the other way


@dataclass(frozen=True)
class Lapses:
    fit: Approximation  # at the estimate
    sd: float
    stretch: Floats  # the slope in ε of each point, and then of β

    def bias_sd(self) -> float:
        """β stretches with ε, and with many judgments that outweighs its SD at a given ε."""
        held, move = np.sqrt(self.fit.covariance.variance[-1]), self.stretch[-1] * self.sd
        return float(np.hypot(held, move) if abs(move) > NEGLIGIBLE * held else held)


@dataclass(frozen=True)
class _Profile:
    """One value of λ, with everything else fitted to it."""

    point: Point
    bound: float  # with λ's log prior
    evidence: float  # and with the gap

    @classmethod
    def of(cls, fit: Approximation, logit: float) -> _Profile:
        held = fit.guess.model.epsilon is not None
        bound = fit.bound + (log_lapse_prior(logit) if held else 0.0)
        return cls(fit.point, bound, bound + gap(fit))


def estimate_lapses(fit: Approximation, limits: Limits) -> Lapses:
    """`fit` is the bound's peak. From there, Newton steps in λ until one is negligible."""
    logit = fit.point.x[0]
    low, here, high = _around(fit, logit, limits)
    curvature = (2 * here.bound - low.bound - high.bound) / STEP**2
    if not curvature > 0:
        raise Failure("variational_failure", "the bound has no peak in the lapse rate")
    least = FLATTEST * curvature
    trusted = fit.margin_variance.max(initial=0.0) <= WIDEST_MARGIN**2
    for _ in range(MOST_MOVES):
        move = (high.evidence - low.evidence) / (2 * STEP) / curvature
        if not trusted or abs(move) * np.sqrt(curvature) <= NEGLIGIBLE:
            epsilon, rise = fit.point.epsilon, high.point.epsilon - low.point.epsilon
            stretch = (high.point.positions - low.point.positions) / rise
            return Lapses(fit, float(epsilon * (1 - epsilon) / np.sqrt(curvature)), stretch)
        logit += np.clip(move, -LONGEST_MOVE, LONGEST_MOVE)
        fit = _refit(fit, logit, limits)
        low, here, high = _around(fit, logit, limits)
        curvature = max((2 * here.evidence - low.evidence - high.evidence) / STEP**2, least)
    raise Failure("variational_failure", "the lapse rate did not settle")


def _around(fit: Approximation, logit: float, limits: Limits) -> list[_Profile]:
    low, high = (_Profile.of(_refit(fit, at, limits), at) for at in (logit - STEP, logit + STEP))
    return [low, _Profile.of(fit, logit), high]


def _refit(fit: Approximation, logit: float, limits: Limits) -> Approximation:
    model = replace(fit.guess.model, epsilon=lapse_rate(logit))
    guess = Guess(model, model.w(fit.guess.x), fit.guess.weight, fit.guess.estimated)
    return variational.maximise(guess, limits, near=fit)
