"""The complementary log-log model with an intercept per group, for many fits at once.

Fits lie on the last axis of every array. Coefficients are the covariates', the levels' and, last,
the rule's. All sums are of half the deviance: u = exp(η) for a miss, −log(1 − exp(−u)) otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.newton import newton_direction
from heldout.engine.rules.data.survey import Survey


@dataclass(frozen=True)
class Visits:
    """The misses, or the detections."""

    rows: Ints
    group: Ints
    design: Floats  # (rows, nuisance terms)
    offset: Floats  # (rows,)
    to_group: sparse.csr_array  # (groups, rows)

    def predictor(self, coef: Floats, inside: Floats) -> Floats:
        """η less the intercept, (rows, fits)."""
        eta = self.design @ coef[:-1]
        eta += inside * coef[-1]
        if self.offset.any():
            eta += self.offset[:, None]
        return eta


@dataclass(frozen=True)
class MissSums:
    """Σ u·m over each cell's misses, for the monomials m of the covariates: 1, z_j, z_j·z_k."""

    everywhere: Floats  # (monomials, cells, fits)
    inside: Floats  # (1 + covariates, cells, fits): misses that the rule takes in


@dataclass(frozen=True)
class Step:
    coef: Floats  # (terms, fits)
    intercept: Floats  # (groups, fits)
    singular: Flags  # (fits,)


class Model:
    """What all fits share. A cell is the visits of one group with the same factor levels."""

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
        self.misses = self._visits(survey, ~survey.detected)
        self.detections = self._visits(survey, survey.detected)

        keys = np.column_stack([survey.group, survey.factors])
        opens_cell = np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)]
        cell = np.cumsum(opens_cell) - 1
        self.miss_cell, self.cell_group = cell[self.misses.rows], survey.group[opens_cell]
        self.cell_levels = survey.indicators[opens_cell].astype(np.float64)
        self.cell_to_group = sum_matrix(self.cell_group, self.groups)
        self._prepare_sums(cell[self.detections.rows])

    def _visits(self, survey: Survey, which: Flags) -> Visits:
        rows = np.flatnonzero(which)
        group = survey.group[rows]
        to_group = sum_matrix(group, self.groups)
        return Visits(rows, group, self.design[rows], self.offset[rows], to_group)

    def _prepare_sums(self, detection_cell: Ints) -> None:
        """Sparse maps from rows to cells, and from cells to the entries of Newton's equations."""
        cells, count = len(self.cell_group), self.covariates
        left, right = np.triu_indices(1 + count)  # (0, 0), (0, j), then (j, k)

        def to_cells(visits: Visits, cell: Ints) -> sparse.csr_array:
            z = np.vstack([np.ones(len(cell)), visits.design[:, :count].T])
            return sum_matrix(cell, cells, z[left] * z[right])

        self.miss_to_cells = to_cells(self.misses, self.miss_cell)
        self.miss_to_cells_linear = self.miss_to_cells[: (1 + count) * cells]
        # Each column of [1, covariates, levels] is a cell's constant times one of [1, covariates].
        constant = np.column_stack([np.ones((cells, 1 + count)), self.cell_levels]).T
        monomial = np.r_[np.arange(1 + count), np.zeros(self.cell_levels.shape[1], np.intp)]
        column, cell = np.nonzero(constant)
        self.cells_to_groups = _ones(
            column * self.groups + self.cell_group[cell],
            monomial[column] * cells + cell,
            (len(constant) * self.groups, (1 + count) * cells),
        )
        product = np.zeros((1 + count, 1 + count), np.intp)
        product[left, right] = product[right, left] = np.arange(len(left))
        self.upper = first, second = np.triu_indices(len(constant) - 1)
        present = sparse.csr_array(constant[1:])
        pair, cell = present[first].multiply(present[second]).nonzero()
        self.cells_to_pairs = _ones(
            pair,
            product[monomial[1:][first], monomial[1:][second]][pair] * cells + cell,
            (len(first), len(left) * cells),
        )
        detection_to_cells = to_cells(self.detections, detection_cell)
        self.detections_to_groups = self.cells_to_groups @ detection_to_cells[: (1 + count) * cells]
        self.detections_to_pairs = self.cells_to_pairs @ detection_to_cells

    def miss_sums(self, eta: Floats, inside: Floats) -> MissSums:
        """From the misses' η, (misses, fits), which is overwritten."""
        u = np.exp(eta, out=eta)
        shape = (-1, len(self.cell_group), u.shape[1])
        everywhere = (self.miss_to_cells @ u).reshape(shape)
        u *= inside
        return MissSums(everywhere, (self.miss_to_cells_linear @ u).reshape(shape))

    def deviance(self, misses: Floats, eta: Floats) -> Floats:
        """By group, from Σu over each group's misses and the detections' η."""
        u = np.exp(eta.clip(-700, 700))
        log_chance = np.log(-np.expm1(-u)) + np.minimum(eta + 700, 0)
        # A perfect rule's deviance is all in terms so near 0 that the form above rounds them.
        sure = u > 5
        log_chance[sure] = np.log1p(-np.exp(-u[sure]))
        deviance: Floats = 2 * (misses - self.detections.to_group @ log_chance)
        return deviance

    def by_group(self, cell_sums: Floats) -> Floats:
        """Sums against [1, covariates, levels], (1 + nuisance terms, groups, fits)."""
        fits = cell_sums.shape[-1]
        sums: Floats = self.cells_to_groups @ cell_sums[: 1 + self.covariates].reshape(-1, fits)
        return sums.reshape(-1, self.groups, fits)

    def newton_step(
        self,
        misses: MissSums,
        eta: Floats,
        inside: Floats,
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
        terms, fits = coef.shape
        pull, curvature = detection_derivatives(eta)
        shape = (terms, self.groups, fits)
        missed, missed_inside = self.by_group(misses.everywhere), self.by_group(misses.inside)
        slope = missed - (self.detections_to_groups @ pull).reshape(shape)
        bend = missed + (self.detections_to_groups @ curvature).reshape(shape)
        rule_slope = missed_inside[0] - self.detections.to_group @ (pull * inside)
        found_inside = self.detections_to_groups @ (curvature * inside)
        rule_bend = missed_inside + found_inside.reshape(shape)

        hessian = np.empty((terms, terms, fits))
        trained = (misses.everywhere * train[self.cell_group]).reshape(-1, fits)
        curvature *= train[self.detections.group]
        pairs = self.cells_to_pairs @ trained + self.detections_to_pairs @ curvature
        hessian[self.upper] = hessian[self.upper[::-1]] = pairs
        hessian[-1] = hessian[:, -1] = np.roll(np.einsum("igf,gf->if", rule_bend, train), -1, 0)
        diagonal = np.arange(terms)
        hessian[diagonal, diagonal] += self.penalty[:, None]
        size = hessian[diagonal, diagonal]

        coupling = np.concatenate([bend[1:], rule_bend[:1]])
        share = coupling / bend[0]
        coupling *= train
        hessian -= (share.transpose(2, 0, 1) @ coupling.T).transpose(1, 2, 0)
        gradient = np.einsum("igf,gf->if", np.concatenate([slope[1:], rule_slope[None]]), train)
        gradient += self.penalty[:, None] * coef - np.einsum("igf,gf->if", share, slope[0] * train)
        step, singular = newton_direction(hessian, gradient, free, size)
        return Step(step, -slope[0] / bend[0] - np.einsum("igf,if->gf", share, step), singular)


def detection_derivatives(eta: Floats) -> tuple[Floats, Floats]:
    """Minus the first derivative in η of a detection's half deviance, and the second."""
    u = np.exp(eta.clip(-700, 6.5))  # beyond these, neither changes in double precision
    pull = u / np.expm1(u)
    u += pull - 1
    u *= pull
    return pull, u


def within_groups(values: Floats, survey: Survey) -> Floats:
    """Columns less their group means; exactly 0 where a group's values are equal."""
    starts = survey.group_starts
    shifted = values - values[starts][survey.group]
    means = np.add.reduceat(shifted, starts, axis=0) / np.bincount(survey.group)[:, None]
    centred: Floats = shifted - means[survey.group]
    return centred


def sum_matrix(index: Ints, size: int, weights: Floats | None = None) -> sparse.csr_array:
    """The (sets × size, rows) matrix that sums rows by `index`, once for each set of weights."""
    weights = np.ones((1, len(index))) if weights is None else weights
    targets = (np.arange(len(weights))[:, None] * size + index).ravel()
    sources = np.tile(np.arange(len(index)), len(weights))
    shape = (len(weights) * size, len(index))
    return sparse.csr_array((weights.ravel(), (targets, sources)), shape=shape)


def _ones(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
