"""The fits' compiled loops. Each innermost loop runs over the fits, and so is vectorised.

Newton's equations have the columns [intercept, covariates, levels, rule]. Within a cell each
level's column is 0 or the intercept's, so a cell's sums need only [1, covariates, rule].
"""

from typing import NamedTuple

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.compiled import compiled, vectorised


class Cells(NamedTuple):
    """A cell is the visits of one group with the same factor levels. They are sorted by group."""

    group: Ints
    levels: Ints  # (cells, factors): the levels' coefficients, ascending; -1 fills the rest


class Rows(NamedTuple):
    """Some of the visits, sorted by cell."""

    cell: Ints
    z: Floats  # (rows, 1 + covariates): 1, then the covariates
    offset: Floats


@vectorised
def weighted_sums(index: Ints, size: int, weights: Floats, values: Floats | Flags) -> Floats:
    """Of the rows of `values` by `index`, for each column of `weights`: (size, columns, fits)."""
    fits = values.shape[1]
    sums, value = np.zeros((size, weights.shape[1], fits)), np.empty(fits)
    for row, target in enumerate(index):
        for f in range(fits):
            value[f] = values[row, f]
        for j in range(weights.shape[1]):
            weight = weights[row, j]
            for f in range(fits):
                sums[target, j, f] += weight * value[f]
    return sums


@compiled
def predictor(cells: Cells, rows: Rows, inside: Flags, coef: Floats, intercept: Floats) -> Floats:
    """η, (rows, fits)."""
    eta, fits, rule = np.empty(inside.shape), inside.shape[1], len(coef) - 1
    base, previous = np.empty(fits), -1
    for row in range(len(eta)):
        cell = rows.cell[row]
        if cell != previous:
            group, previous = cells.group[cell], cell
            for f in range(fits):
                base[f] = intercept[group, f]
            for factor in range(cells.levels.shape[1]):
                level = cells.levels[cell, factor]
                if level >= 0:
                    for f in range(fits):
                        base[f] += coef[level, f]
        offset = rows.offset[row]
        for f in range(fits):
            eta[row, f] = base[f] + offset + inside[row, f] * coef[rule, f]
        for j in range(1, rows.z.shape[1]):
            z = rows.z[row, j]
            for f in range(fits):
                eta[row, f] += z * coef[j - 1, f]
    return eta


@vectorised
def series_sums(inner: Floats, powers: Floats, total: Floats, u: Floats, lift: Floats) -> Floats:
    """Each cell's Σ u·z^j over all its misses, then over those inside: (cells, 2, j, fits).

    Args:
        inner, powers: The series of the misses inside, (cells, terms + j, fits) and (terms, fits).
        total: Its sum over all the misses, (cells, j, fits).
        u, lift: exp(η) without the covariate and the rule, (cells, fits), and exp(β), (fits,).
    """
    cells, monomials, fits = total.shape
    sums, inside = np.empty((cells, 2, monomials, fits)), np.empty(fits)
    for cell in range(cells):
        for j in range(monomials):
            for f in range(fits):
                inside[f] = inner[cell, j, f]
            for m in range(1, len(powers), 2):
                for f in range(fits):
                    inside[f] += (
                        inner[cell, j + m, f] * powers[m, f]
                        + inner[cell, j + m + 1, f] * powers[m + 1, f]
                    )
            for f in range(fits):
                lifted = inside[f] * lift[f]
                sums[cell, 0, j, f] = (total[cell, j, f] - inside[f] + lifted) * u[cell, f]
                sums[cell, 1, j, f] = lifted * u[cell, f]
    return sums


@compiled
def newton_equations(
    cells: Cells,
    collapsed: Floats,
    misses: tuple[Rows, Flags, Floats],
    detections: tuple[Rows, Flags, Floats, Floats],
    train: Floats,
    terms: int,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The training groups' Hessian (its upper triangle) and gradient, and every group's own.

    Args:
        collapsed: From `series_sums`, with no `misses`; or else empty.
        misses: The rows, the rule and u.
        detections: The rows, the rule, and the two of `detection_derivatives`.

    Returns:
        (terms, terms, fits) and (terms, fits); then the intercepts' rows of the Hessian,
        (groups, 1 + terms, fits), and their gradient, (groups, fits).
    """
    missed, missed_in, u = misses
    found, found_in, pull, curvature = detections
    groups, fits = train.shape
    rule = found.z.shape[1]
    hessian, gradient = np.zeros((terms, terms, fits)), np.zeros((terms, fits))
    bend, slope = np.zeros((groups, 1 + terms, fits)), np.zeros((groups, fits))
    second, first = np.empty((rule + 1, rule + 1, fits)), np.empty((rule + 1, fits))
    # The cell's terms in order, and the column of its sums that each has.
    term, column = np.empty(terms, np.intp), np.empty(terms, np.intp)
    miss = detection = 0
    for cell, group in enumerate(cells.group):
        for i in range(rule):
            for j in range(i, rule + 1):
                if len(collapsed):
                    side, power = (1, i) if j == rule else (0, i + j)
                    for f in range(fits):
                        second[i, j, f] = collapsed[cell, side, power, f]
                else:
                    for f in range(fits):
                        second[i, j, f] = 0.0
        while miss < len(missed.cell) and missed.cell[miss] == cell:
            _add_row(second, missed.z, missed_in, u, miss)
            miss += 1
        for j in range(rule + 1):
            for f in range(fits):
                first[j, f] = second[0, j, f]
        while detection < len(found.cell) and found.cell[detection] == cell:
            _add_row(second, found.z, found_in, curvature, detection)
            for j in range(rule):
                z = found.z[detection, j]
                for f in range(fits):
                    first[j, f] -= z * pull[detection, f]
            for f in range(fits):
                first[rule, f] -= found_in[detection, f] * pull[detection, f]
            detection += 1

        count = rule - 1
        for j in range(count):
            term[j], column[j] = j, j + 1
        for factor in range(cells.levels.shape[1]):
            if cells.levels[cell, factor] >= 0:
                term[count], column[count] = cells.levels[cell, factor], 0
                count += 1
        term[count], column[count] = terms - 1, rule
        for f in range(fits):
            slope[group, f] += first[0, f]
            bend[group, 0, f] += second[0, 0, f]
        for a in range(count + 1):
            one, own = term[a], column[a]
            for f in range(fits):
                bend[group, 1 + one, f] += second[0, own, f]
            for f in range(fits):
                gradient[one, f] += train[group, f] * first[own, f]
            for b in range(a, count + 1):
                i, j, other = min(own, column[b]), max(own, column[b]), term[b]
                i = 0 if i == rule else i  # the rule is its own square
                for f in range(fits):
                    hessian[one, other, f] += train[group, f] * second[i, j, f]
    return hessian, gradient, bend, slope


@compiled
def _add_row(second: Floats, z: Floats, inside: Flags, weight: Floats, row: int) -> None:
    rule, fits = z.shape[1], weight.shape[1]
    for i in range(rule):
        left = z[row, i]
        for j in range(i, rule):
            product = left * z[row, j]
            for f in range(fits):
                second[i, j, f] += product * weight[row, f]
        for f in range(fits):
            second[i, rule, f] += left * inside[row, f] * weight[row, f]


@compiled
def eliminate_intercepts(
    hessian: Floats, gradient: Floats, bend: Floats, slope: Floats, train: Floats
) -> None:
    """Leave their Schur complement in `hessian` and `gradient`."""
    terms, fits = gradient.shape
    share = np.empty(fits)
    for group in range(len(train)):
        for i in range(terms):
            for f in range(fits):
                share[f] = train[group, f] * bend[group, 1 + i, f] / bend[group, 0, f]
            for f in range(fits):
                gradient[i, f] -= share[f] * slope[group, f]
            for j in range(i, terms):
                for f in range(fits):
                    hessian[i, j, f] -= share[f] * bend[group, 1 + j, f]
