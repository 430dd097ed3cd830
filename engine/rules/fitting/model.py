"""The complementary log-log model with an intercept per group, for many fits at once.

Fits lie on the last axis of every array. Coefficients are the covariates', the levels' and, last,
the rule's. All sums are of half the deviance: u = exp(η) for a miss, −log(1 − exp(−u)) otherwise.
"""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.newton import newton_direction
from heldout.engine.rules.data.survey import Survey
from heldout.engine.rules.fitting import loops
from heldout.engine.rules.fitting.exponentials import detection_derivatives, exp_in_place


@dataclass(frozen=True)
class Visits:
    """Some misses, or some detections."""

    rows: Ints  # in the survey
    group: Ints
    values: loops.Rows
    cells: loops.Cells

    def predictor(self, inside: Flags, coef: Floats, intercept: Floats) -> Floats:
        """η, (rows, fits), from the rule at these visits."""
        coef, intercept = np.ascontiguousarray(coef), np.ascontiguousarray(intercept)
        return loops.predictor(self.cells, self.values, inside, coef, intercept)

    def by_group(self, values: Floats | Flags) -> Floats:
        """Sums, (groups, fits)."""
        return sum_by(self.group, int(self.cells.group[-1]) + 1, values)

    def only(self, which: Flags) -> Visits:
        kept = np.flatnonzero(which)
        cell, z, offset = self.values
        values = loops.Rows(cell[kept], z.take(kept, 0), offset[kept])
        return Visits(self.rows[kept], self.group[kept], values, self.cells)


@dataclass(frozen=True)
class MissTerms:
    """Either u at each miss, or its sums in each cell."""

    rows: tuple[loops.Rows, Flags, Floats]  # with the rule and u
    collapsed: Floats

    @classmethod
    def each(cls, misses: Visits, inside: Flags, eta: Floats) -> MissTerms:
        """`eta` is overwritten."""
        return cls((misses.values, inside, exp_in_place(eta)), np.empty((0, 0, 0, 0)))

    @classmethod
    def summed(cls, collapsed: Floats) -> MissTerms:
        none = loops.Rows(np.empty(0, np.intp), np.empty((0, 0)), np.empty(0))
        return cls((none, np.empty((0, 0), bool), np.empty((0, 0))), collapsed)


@dataclass(frozen=True)
class Step:
    coef: Floats  # (terms, fits)
    intercept: Floats  # (groups, fits)
    singular: Flags  # (fits,)


class Model:
    """What all fits share."""

    def __init__(self, survey: Survey, prior_sd: float) -> None:
        self.groups, self.covariates = survey.groups.height, survey.covariates.shape[1]
        # The intercepts absorb a shift, and at unit scale one tolerance suits every coefficient.
        z = within_groups(survey.covariates, survey)
        spread = np.abs(z).max(axis=0, initial=0.0)
        spread = np.where(spread > 0, spread, 1.0)
        spread *= np.sqrt(np.mean((z / spread) ** 2, axis=0))
        levels = survey.indicators.shape[1]
        self.scale = np.r_[np.where(spread > 0, spread, 1.0), np.ones(levels + 1)]
        self.design = np.column_stack([z, survey.indicators]) / self.scale[:-1]
        self.offset = within_groups(survey.offset[:, None], survey)[:, 0]
        self.is_level = np.repeat([False, True, False], [self.covariates, levels, 1])
        sd = max(prior_sd, 1e-100)
        self.penalty = self.is_level / sd / sd  # its square could overflow

        keys = np.column_stack([survey.group, survey.factors])
        opens_cell = np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)]
        present = survey.indicators[opens_cell]
        places = np.argsort(~present, axis=1, stable=True)[:, : survey.factors.shape[1]]
        places = np.where(np.take_along_axis(present, places, 1), self.covariates + places, -1)
        self.cells = loops.Cells(survey.group[opens_cell], np.ascontiguousarray(places))
        z = np.column_stack([np.ones(len(z)), self.design[:, : self.covariates]])
        values = loops.Rows(np.cumsum(opens_cell) - 1, z, self.offset)
        visits = Visits(np.arange(len(z)), survey.group, values, self.cells)
        self.misses, self.detections = visits.only(~survey.detected), visits.only(survey.detected)

    def newton_step(
        self,
        misses: MissTerms,
        eta: Floats,
        inside: Flags,
        coef: Floats,
        free: Flags,
        train: Floats,
    ) -> Step:
        """Newton's step, with the intercepts eliminated by their Schur complement.

        Held-out groups step their own intercepts, and are masked from the coefficients' equations.

        Args:
            eta, inside: η and the rule at the detections, (detections, fits).
            free: The coefficients that may move, (terms, fits).
            train: 1 for a training group and else 0, (groups, fits).
        """
        found = (self.detections.values, inside, *detection_derivatives(eta))
        train = np.ascontiguousarray(train)
        hessian, gradient, bend, slope = loops.newton_equations(
            self.cells, misses.collapsed, misses.rows, found, train, len(coef)
        )
        diagonal = np.einsum("iif->if", hessian)  # a view
        diagonal += self.penalty[:, None]
        gradient += self.penalty[:, None] * coef
        size = diagonal.copy()
        loops.eliminate_intercepts(hessian, gradient, bend, slope, train)
        step, singular = newton_direction(hessian, gradient, free, size)
        slope += np.einsum("gif,if->gf", bend[:, 1:], step)
        return Step(step, -slope / bend[:, 0], singular)


def group_deviance(misses: Floats, detections: Visits, eta: Floats) -> Floats:
    """From Σu over each group's misses and the detections' η."""
    u = np.exp(eta.clip(-700, 700))
    log_chance = np.log(-np.expm1(-u)) + np.minimum(eta + 700, 0)
    # A perfect rule's deviance is all in terms so near 0 that the form above rounds them.
    sure = u > 5
    log_chance[sure] = np.log1p(-np.exp(-u[sure]))
    return 2 * (misses - detections.by_group(log_chance))


def within_groups(values: Floats, survey: Survey) -> Floats:
    """Columns less their group means; exactly 0 where a group's values are equal."""
    starts = survey.group_starts
    shifted = values - values[starts][survey.group]
    means = np.add.reduceat(shifted, starts, axis=0) / np.bincount(survey.group)[:, None]
    centred: Floats = shifted - means[survey.group]
    return centred


def sum_by(index: Ints, size: int, values: Floats | Flags) -> Floats:
    """The sum of the rows with each `index`, (size, fits)."""
    ones = np.ones((len(index), 1))
    return loops.weighted_sums(index, size, ones, values)[:, 0]
