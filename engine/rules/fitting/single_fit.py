"""The path that any fit can take: exact intercepts, and Newton's method with step halving."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.newton import halve_steps
from heldout.engine.rules.fitting.exponentials import detection_derivatives
from heldout.engine.rules.fitting.model import (
    MissTerms,
    Model,
    Visits,
    group_deviance,
)
from heldout.engine.rules.fitting.results import CONVERGED, ITERATIONS, RUNAWAY, SINGULAR

LARGEST_LEVEL = 15.0
MOST_STEPS = 100
LONGEST_STEP = 4.0  # of a level or the rule, so that no overshoot is taken for a runaway


@dataclass(frozen=True)
class Solution:
    coef: Floats  # (terms, fits)
    intercept: Floats  # (groups, fits)
    deviance: Floats  # (groups, fits)
    reason: Ints  # (fits,): an index into REASONS


def fit_singly(model: Model, inside: Flags, start: Floats, free: Flags, train: Floats) -> Solution:
    """`inside` is (visits, fits); the others are as in `Model.newton_step`."""
    fits = Solution(
        start.copy(), *profile_intercepts(model, inside, start), np.full(start.shape[1], ITERATIONS)
    )
    active = np.arange(start.shape[1])
    for _ in range(MOST_STEPS):
        x, coef, weight = inside[:, active], fits.coef[:, active], train[:, active]
        step, singular = _newton_step(
            model, x, coef, fits.intercept[:, active], free[:, active], weight
        )
        singular |= ~np.isfinite(step).all(axis=0)
        step[:, singular] = 0
        # Convergence is quadratic, so taking a step this short leaves far less than 1e-7.
        arrived = (np.abs(step) <= 1e-7 * np.maximum(1, np.abs(coef))).all(axis=0)
        step /= np.maximum(1, np.abs(step[model.covariates :]).max(axis=0) / LONGEST_STEP)
        _descend(model, fits, active, x, step, weight)
        runaway = (np.abs(fits.coef[model.is_level][:, active]) > LARGEST_LEVEL).any(axis=0)
        fits.reason[active] = np.select(
            [runaway, singular, arrived], [RUNAWAY, SINGULAR, CONVERGED], ITERATIONS
        )
        active = active[fits.reason[active] == ITERATIONS]
        if not len(active):
            break
    return fits


def _descend(
    model: Model, fits: Solution, active: Ints, inside: Flags, step: Floats, train: Floats
) -> None:
    """Move each active fit by its step, halved until the objective does not rise."""

    def objective(coef: Floats, deviance: Floats, which: Ints) -> Floats:
        total: Floats = model.penalty @ coef**2
        total += np.where(train[:, which], deviance, 0).sum(axis=0)
        return total

    ceiling = objective(fits.coef[:, active], fits.deviance[:, active], np.arange(len(active)))

    def try_step(pending: Ints, length: float) -> Flags:
        coef = fits.coef[:, active[pending]] + step[:, pending] * length
        intercept, deviance = profile_intercepts(model, inside[:, pending], coef)
        lower = objective(coef, deviance, pending) <= ceiling[pending] * (1 + 1e-12)
        moved = active[pending[lower]]
        fits.coef[:, moved], fits.intercept[:, moved] = coef[:, lower], intercept[:, lower]
        fits.deviance[:, moved] = deviance[:, lower]
        return lower

    halve_steps(try_step, len(active))


def profile_intercepts(model: Model, inside: Flags, coef: Floats) -> tuple[Floats, Floats]:
    """Each group's best intercept for these coefficients, and its deviance there.

    The intercept is the root of Σ_misses u = Σ_detections u/expm1(u). Each term on the right lies
    between 1 − u/2 and 1, which brackets it.
    """
    misses, detections = model.misses, model.detections
    zero = np.zeros((model.groups, coef.shape[1]))
    eta = detections.predictor(inside.take(detections.rows, 0), coef, zero)
    log_misses = _log_sum_exp(
        misses.predictor(inside.take(misses.rows, 0), coef, zero), misses.group
    )
    log_count = np.log(np.bincount(detections.group))[:, None]
    upper = log_count - log_misses
    lower = log_count - np.logaddexp(log_misses, _log_sum_exp(eta, detections.group) - np.log(2))
    root, last_move = lower, 2 * (upper - lower)
    for _ in range(200):
        pull, curvature = detection_derivatives(eta + root[detections.group])
        total = detections.by_group(pull)
        excess = log_misses + root - np.log(total)
        lower, upper = np.where(excess < 0, root, lower), np.where(excess > 0, root, upper)
        move = -excess / (1 + detections.by_group(curvature) / total)
        found = np.abs(move) <= 1e-11 * (1 + np.abs(root))
        useful = (lower <= root + move) & (root + move <= upper) & (np.abs(move) <= last_move)
        move = np.where(found | useful, move, (lower + upper) / 2 - root)
        root, last_move = root + move, np.abs(move)
        if (found | ~np.isfinite(root)).all():
            break
    return root, group_deviance(np.exp(log_misses + root), detections, eta + root[detections.group])


def _log_sum_exp(eta: Floats, group: Ints) -> Floats:
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    # Unless a covariate is far out, nothing overflows and the shift can be spared.
    top = 0.0 if np.abs(eta).max() < 600 else np.maximum.reduceat(eta, starts, axis=0)
    shifted = eta if isinstance(top, float) else eta - top[group]
    total: Floats = np.log(np.add.reduceat(np.exp(shifted), starts, axis=0)) + top
    return total


def _newton_step(
    model: Model, inside: Flags, coef: Floats, intercept: Floats, free: Flags, train: Floats
) -> tuple[Floats, Flags]:
    # A held-out group has no say in the step, however wild its values.
    def eta(visits: Visits, rule: Flags) -> Floats:
        return np.where(train[visits.group], visits.predictor(rule, coef, intercept), 0)

    misses, detections = model.misses, model.detections
    missed, found = inside.take(misses.rows, 0), inside.take(detections.rows, 0)
    terms = MissTerms.each(misses, missed, eta(misses, missed))
    step = model.newton_step(terms, eta(detections, found), found, coef, free, train)
    return step.coef, step.singular
