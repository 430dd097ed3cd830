"""The path that nearly all fits take: plain Newton steps, with the misses collapsed to cells.

A batch is every one of some patterns on every one of some training sets: (..., patterns, sets).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.engine.arrays import Flags, Floats, Ints
from heldout.engine.rules.careful import LARGEST_LEVEL
from heldout.engine.rules.model import MissSums, Model, summing

TERMS = 16
REACH = 1.5  # of |b − b₀|·max|z|; the first term left out is then 3e-11 of the sum at most
LONGEST_STEP = 2.0


class Series:
    """With at most one covariate, Σ exp(b·z) = Σ_m (b − b₀)^m/m! · Σ z^m·exp(b₀·z) in each cell."""

    def __init__(self, model: Model, null: Floats) -> None:
        count = model.covariates
        z = model.misses.design[:, :count].sum(axis=1)
        self.centre, self.widest = null[:count].sum(), np.abs(z).max()
        self.terms, self.monomials = (TERMS, 3) if count else (1, 1)
        powers = np.vander(z, self.terms + self.monomials - 1, increasing=True).T
        self.cells = len(model.cell_group)
        self.inner = summing(model.miss_cell, self.cells, powers * np.exp(self.centre * z))
        self.total = self.inner @ np.ones((len(z), 1))

    def inner_sums(self, inside: Floats) -> Floats:
        """(patterns, out and in, cells, powers), from the rule at the misses."""
        taken_in = self.inner @ inside
        sums = np.stack([self.total - taken_in, taken_in]).reshape(
            2, -1, self.cells, inside.shape[1]
        )
        return np.ascontiguousarray(sums.transpose(3, 0, 2, 1))

    def miss_sums(self, model: Model, inner: Floats, coef: Floats, intercept: Floats) -> MissSums:
        _, patterns, sets = coef.shape
        shift = coef[: model.covariates].sum(axis=0) - self.centre
        shift[np.abs(shift) * self.widest > REACH] = np.nan  # left to the careful path
        powers = np.ones((patterns, self.terms, sets))
        np.cumprod(shift[:, None] / np.arange(1, self.terms)[:, None], axis=1, out=powers[:, 1:])
        weights = np.zeros((2, self.monomials, patterns, inner.shape[-1], sets))
        for monomial in range(self.monomials):
            weights[0, monomial, :, monomial : monomial + self.terms] = powers
        weights[1] = weights[0] * np.exp(coef[-1])[:, None]
        sums = np.empty((2, self.monomials, self.cells, patterns, sets))
        np.matmul(inner.transpose(1, 0, 2, 3)[:, None], weights, out=sums.transpose(0, 1, 3, 2, 4))
        out, inside = sums.reshape(2, self.monomials, self.cells, -1)
        cell_eta = model.cell_levels @ _flat(coef[model.covariates : -1])
        cell_eta += _flat(intercept)[model.cell_group]
        factor = np.exp(cell_eta, out=cell_eta)
        out += inside
        out *= factor
        inside = inside[: 1 + model.covariates]
        inside *= factor
        return MissSums(out, inside)


@dataclass(frozen=True)
class Batch:
    """Some patterns, ready for any training set."""

    model: Model
    series: Series | None
    misses: Floats  # the series' inner sums; without one, the rule at the misses (patterns, rows)
    detections: Floats  # the rule at the detections, (rows, patterns)

    @classmethod
    def of(cls, model: Model, series: Series | None, inside: Floats) -> "Batch":
        missed = inside[model.misses.rows]
        misses = series.inner_sums(missed) if series else missed.T
        return cls(model, series, misses, inside[model.detections.rows])

    def only(self, patterns: Ints | Flags) -> "Batch":
        return replace(self, misses=self.misses[patterns], detections=self.detections[:, patterns])

    def evaluate(self, coef: Floats, intercept: Floats) -> tuple[MissSums, Floats, Floats]:
        """The misses' sums, then η and the rule at the detections."""
        model, sets = self.model, coef.shape[2]
        found = np.repeat(self.detections, sets, axis=1)
        eta = model.detections.predictor(_flat(coef), found)
        eta += _flat(intercept)[model.detections.group]
        if self.series:
            return self.series.miss_sums(model, self.misses, coef, intercept), eta, found
        missed = np.repeat(self.misses.T, sets, axis=1)
        miss_eta = model.misses.predictor(_flat(coef), missed)
        miss_eta += _flat(intercept)[model.misses.group]
        return model.miss_sums(miss_eta, missed), eta, found

    def deviance(self, coef: Floats, intercept: Floats) -> Floats:
        sums, eta, _ = self.evaluate(coef, intercept)
        deviance = self.model.deviance(self.model.by_group(sums.everywhere)[0], eta)
        return deviance.reshape(intercept.shape)


def iterate(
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
        coef, free: (terms, patterns, sets). A fit whose rule is not free is not waited for.
        intercept: (groups, patterns, sets).
        train: (sets, groups).
    """
    model, sets = batch.model, len(train)
    done = np.zeros(coef.shape[1:], bool)
    live, waiting = np.arange(len(done)), free[-1].any(axis=1)
    for _ in range(most_steps):
        if not waiting.all():
            live, batch = live[waiting], batch.only(waiting)
        if not len(live):
            break
        now, base, movable = coef.take(live, 1), intercept.take(live, 1), free.take(live, 1)
        weight = np.tile(train.T.astype(np.float64), len(live))
        step = model.newton_step(*batch.evaluate(now, base), _flat(now), _flat(movable), weight)
        longest = np.abs(step.coef).max(axis=0)
        damping = np.maximum(1, longest / LONGEST_STEP)
        coef[:, live] = now + (step.coef / damping).reshape(now.shape)
        moves = (step.intercept / damping).clip(-LONGEST_STEP, LONGEST_STEP)
        intercept[:, live] = base + moves.reshape(base.shape)
        size = np.maximum(longest, np.abs(step.intercept).max(axis=0))
        size = np.where(step.singular, np.nan, size).reshape(-1, sets)
        done[live] = size < tolerance
        waiting = (movable[-1] & (size >= tolerance)).any(axis=1)
    done &= free[-1] & (np.abs(coef[model.is_level]) <= LARGEST_LEVEL).all(axis=0)
    return done


def _flat(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(len(array), array.shape[1] * array.shape[2])
