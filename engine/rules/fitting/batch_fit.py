"""The path that nearly all fits take: plain Newton steps, with the misses collapsed to cells.

A batch is some patterns, which are fitted together on one training set at a time.
"""

from dataclasses import dataclass, replace

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.rules.fitting import loops
from heldout.engine.rules.fitting.exponentials import exp_in_place
from heldout.engine.rules.fitting.model import MissTerms, Model, Step, group_deviance
from heldout.engine.rules.fitting.single_fit import LARGEST_LEVEL

TERMS = 15  # odd, since those after the first are added in pairs
REACH = 1.5  # of |b − b₀|·max|z|; the first term left out is then 3e-10 of the sum at most
NEGLIGIBLE = 1e-9  # of a term; only the steps use the series, and the scores do not
LONGEST_STEP = 2.0


class TaylorSeries:
    """With at most one covariate, Σ exp(b·z) = Σ_m (b − b₀)^m/m! · Σ z^m·exp(b₀·z) in each cell."""

    def __init__(self, model: Model, null: Floats) -> None:
        self.count, self.cells = model.covariates, model.cells
        self.cell, z, offset = model.misses.values
        z = z[:, 1:].sum(axis=1)
        self.centre, self.widest = null[: self.count].sum(), np.abs(z).max()
        self.terms, self.monomials = (TERMS, 3) if self.count else (1, 1)
        self.powers = np.vander(z, self.terms + self.monomials - 1, increasing=True)
        self.powers *= np.exp(self.centre * z + offset)[:, None]
        total = self.inner_sums(np.ones((len(z), 1), bool))[..., 0]
        windows = np.lib.stride_tricks.sliding_window_view(total, self.terms, axis=1)
        self.total = np.ascontiguousarray(windows).reshape(-1, self.terms)
        cells = len(total)
        self.bare_cells = loops.Rows(np.arange(cells), np.ones((cells, 1)), np.zeros(cells))

    def inner_sums(self, inside: Flags) -> Floats:
        """Over the misses that each rule takes in, (cells, powers, patterns)."""
        return loops.weighted_sums(self.cell, len(self.cells.group), self.powers, inside)

    def miss_terms(self, inner: Floats, coef: Floats, intercept: Floats) -> MissTerms:
        cells, _, fits = inner.shape
        shift = coef[: self.count].sum(axis=0) - self.centre
        reach, orders = np.abs(shift) * self.widest, np.arange(1, self.terms)
        shift[reach > REACH] = np.nan  # left to the single fit
        sizes = np.cumprod(reach.max(where=reach <= REACH, initial=0) / orders)
        terms = min(self.terms, max(3, 1 + int((sizes > NEGLIGIBLE).sum())) | 1)
        powers = np.ones((terms, fits))
        np.cumprod(shift / orders[: terms - 1, None], axis=0, out=powers[1:])
        total = (self.total[:, :terms] @ powers).reshape(cells, -1, fits)
        outside = np.zeros((cells, fits), bool)
        eta = loops.predictor(self.cells, self.bare_cells, outside, coef, intercept)
        u, lift = exp_in_place(eta), np.exp(coef[-1])
        return MissTerms.summed(loops.series_sums(inner, powers, total, u, lift))


@dataclass(frozen=True)
class Batch:
    """Some patterns, ready for any training set."""

    model: Model
    series: TaylorSeries | None
    misses: Floats | Flags  # the series' inner sums; without one, the rule at the misses
    detections: Flags  # the rule at the detections, (rows, patterns)

    @classmethod
    def of(cls, model: Model, series: TaylorSeries | None, inside: Flags) -> Batch:
        missed, found = (inside.take(each.rows, 0) for each in (model.misses, model.detections))
        return cls(model, series, series.inner_sums(missed) if series else missed, found)

    def only(self, patterns: Flags) -> Batch:
        misses, found = (each.compress(patterns, -1) for each in (self.misses, self.detections))
        return replace(self, misses=misses, detections=found)

    def newton_step(self, coef: Floats, intercept: Floats, free: Flags, train: Flags) -> Step:
        model = self.model
        if self.series:
            misses = self.series.miss_terms(np.asarray(self.misses, np.float64), coef, intercept)
        else:
            missed = np.asarray(self.misses, np.bool_)
            eta = model.misses.predictor(missed, coef, intercept)
            misses = MissTerms.each(model.misses, missed, eta)
        eta = model.detections.predictor(self.detections, coef, intercept)
        weight = np.repeat(1.0 * train[:, None], coef.shape[1], axis=1)
        return model.newton_step(misses, eta, self.detections, coef, free, weight)


def held_out_deviance(
    model: Model, inside: Flags, coef: Floats, intercept: Floats, train: Flags
) -> Floats:
    """(groups, patterns), with 0 for the training groups."""
    missed, found = (each.only(~train[each.group]) for each in (model.misses, model.detections))
    at_misses, eta = (
        each.predictor(inside.take(each.rows, 0), coef, intercept) for each in (missed, found)
    )
    return group_deviance(missed.by_group(exp_in_place(at_misses)), found, eta)


def take_steps(
    batch: Batch,
    coef: Floats,
    intercept: Floats,
    free: Flags,
    train: Flags,
    tolerance: float,
    most_steps: int,
) -> Flags:
    """Step `coef` and `intercept` in place, and say which fits took a step under `tolerance`.

    Args:
        coef, free: (terms, patterns). A fit whose rule is not free is not waited for.
        intercept: (groups, patterns).
        train: (groups,).
    """
    done = np.zeros(coef.shape[1], bool)
    live, waiting = np.arange(len(done)), free[-1]
    for _ in range(most_steps):
        if not waiting.any():
            break
        if 4 * waiting.sum() <= len(live):  # copying a fit costs about as much as stepping it
            live, batch, waiting = live[waiting], batch.only(waiting), waiting[waiting]
        now, base = coef.take(live, 1), intercept.take(live, 1)
        step = batch.newton_step(now, base, free.take(live, 1), train)
        longest = np.abs(step.coef).max(axis=0)
        damping = np.maximum(1, longest / LONGEST_STEP)
        coef[:, live] = np.where(waiting, now + step.coef / damping, now)
        moves = (step.intercept / damping).clip(-LONGEST_STEP, LONGEST_STEP)
        intercept[:, live] = np.where(waiting, base + moves, base)
        size = np.maximum(longest, np.abs(step.intercept).max(axis=0))
        size[step.singular] = np.nan
        done[live] |= waiting & (size < tolerance)
        waiting = waiting & (size >= tolerance)
    done &= (np.abs(coef[batch.model.is_level]) <= LARGEST_LEVEL).all(axis=0)
    return done
