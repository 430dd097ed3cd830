"""The path that nearly all fits take: plain Newton steps, with the misses collapsed to cells.

A batch is every one of some patterns on every one of some training sets: (..., patterns, sets).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.rules.fitting.model import MissSums, Model
from heldout.engine.rules.fitting.single_fit import LARGEST_LEVEL

TERMS = 16
REACH = 1.5  # of |b − b₀|·max|z|; the first term left out is then 3e-11 of the sum at most
LONGEST_STEP = 2.0


class TaylorSeries:
    """With at most one covariate, Σ exp(b·z) = Σ_m (b − b₀)^m/m! · Σ z^m·exp(b₀·z) in each cell."""

    def __init__(self, model: Model, null: Floats) -> None:
        count = model.covariates
        z = model.misses.design[:, :count].sum(axis=1)
        self.centre, self.widest = null[:count].sum(), np.abs(z).max()
        self.terms, self.monomials = (TERMS, 3) if count else (1, 1)
        self.powers = np.vander(z, self.terms + self.monomials - 1, increasing=True)
        self.powers *= np.exp(self.centre * z + model.misses.offset)[:, None]
        self.cells, self.cell = len(model.cell_group), model.miss_cell.astype(np.int32)
        self.total = self.inner_sums(np.ones((len(z), 1), bool))[0]

    def inner_sums(self, inside: Flags) -> Floats:
        """Over the misses that each rule takes in, (patterns, cells, powers)."""
        misses, patterns = inside.shape
        slots = self.cell[:, None] + self.cells * np.arange(patterns, dtype=np.int32)
        taken = slots.reshape(-1).compress(inside.reshape(-1))
        starts = np.zeros(misses + 1, np.int32)
        np.cumsum(np.einsum("mp->m", inside, dtype=np.int32), out=starts[1:])
        # By columns, so that the powers are read once for all the patterns.
        sum_matrix = sparse.csc_array(
            (np.ones(len(taken)), taken, starts), shape=(patterns * self.cells, misses)
        )
        sums: Floats = sum_matrix @ self.powers
        return sums.reshape(patterns, self.cells, -1)

    def miss_sums(
        self, model: Model, inner: Floats, coef: Floats, intercept: Floats, monomials: int
    ) -> MissSums:
        _, patterns, sets = coef.shape
        shift = coef[: model.covariates].sum(axis=0) - self.centre
        shift[np.abs(shift) * self.widest > REACH] = np.nan  # left to the single fit
        powers = np.ones((self.terms, patterns, sets))
        np.cumprod(shift / np.arange(1, self.terms)[:, None, None], axis=0, out=powers[1:])
        cell_eta = model.cell_levels @ _flat(coef[model.covariates : -1])
        cell_eta += _flat(intercept)[model.cell_group]
        factor, lift = np.exp(cell_eta, out=cell_eta), np.exp(coef[-1]).reshape(-1)
        everywhere, inside = np.empty((2, monomials, *factor.shape))
        for monomial, (every, taken) in enumerate(zip(everywhere, inside)):
            own = slice(monomial, monomial + self.terms)
            by_pattern = taken.reshape(-1, patterns, sets).transpose(1, 0, 2)
            np.matmul(inner[..., own], powers.transpose(1, 0, 2), out=by_pattern)
            np.matmul(self.total[:, own], _flat(powers), out=every)
            every -= taken
            taken *= lift
            every += taken
            every *= factor
            if monomial <= model.covariates:
                taken *= factor
        return MissSums(everywhere, inside[: 1 + model.covariates])


@dataclass(frozen=True)
class Batch:
    """Some patterns, ready for any training set."""

    model: Model
    series: TaylorSeries | None
    misses: Floats  # the series' inner sums; without one, the rule at the misses (patterns, rows)
    detections: Floats  # the rule at the detections, (rows, patterns)

    @classmethod
    def of(cls, model: Model, series: TaylorSeries | None, inside: Flags) -> Batch:
        missed, found = (inside.take(each.rows, 0) for each in (model.misses, model.detections))
        misses = series.inner_sums(missed) if series else missed.T.astype(np.float64)
        return cls(model, series, misses, found.astype(np.float64))

    def only(self, patterns: Ints | Flags) -> Batch:
        return replace(self, misses=self.misses[patterns], detections=self.detections[:, patterns])

    def evaluate(
        self, coef: Floats, intercept: Floats, derivatives: bool = True
    ) -> tuple[MissSums, Floats, Floats]:
        """The misses' sums, then η and the rule at the detections."""
        model, sets = self.model, coef.shape[2]
        found = np.repeat(self.detections, sets, axis=1)
        eta = model.detections.predictor(_flat(coef), found)
        eta += _flat(intercept)[model.detections.group]
        if self.series:
            monomials = self.series.monomials if derivatives else 1
            return self.series.miss_sums(model, self.misses, coef, intercept, monomials), eta, found
        missed = np.repeat(self.misses.T, sets, axis=1)
        miss_eta = model.misses.predictor(_flat(coef), missed)
        miss_eta += _flat(intercept)[model.misses.group]
        return model.miss_sums(miss_eta, missed), eta, found

    def deviance(self, coef: Floats, intercept: Floats) -> Floats:
        sums, eta, _ = self.evaluate(coef, intercept, derivatives=False)
        deviance = self.model.deviance(self.model.cell_to_group @ sums.everywhere[0], eta)
        return deviance.reshape(intercept.shape)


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
