"""The posterior of the offset when both shapes are fixed, integrated over the whole line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.engine.link.deterministic.likelihood import Comparisons, terms
from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import batches
from heldout.schemas.result import Failure

NEGLIGIBLE = 50.0  # log units below the highest density
FLAT_BEYOND = 40.0  # logits from a judgment's midpoint, where its curvature is lost in rounding
MOST_CELLS = 100_000
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


@dataclass(frozen=True)
class OffsetDensity:
    cross: Comparisons
    shapes: Floats  # a position vector with δ = 0
    epsilon: float
    prior_mean: float
    prior_sd: float

    def log_and_slope(self, delta: Floats) -> Floats:
        """The log density, less its constant, and its derivative: (2, *delta.shape)."""
        cross, flat = self.cross, delta.ravel()
        z = (flat - self.prior_mean) / self.prior_sd
        result = np.array([-(z**2) / 2, -z / self.prior_sd])
        margins = cross.margins(self.shapes)
        for batch in batches(len(flat), (1 << 14) // (len(margins) + 1)):
            found = terms(margins + flat[batch, None] * cross.crossing, self.epsilon)
            result[0, batch] += found.log_p @ cross.count
            result[1, batch] += found.slope @ (cross.count * cross.crossing)
        return result.reshape(2, *delta.shape)

    def cells(self) -> tuple[Floats, Floats]:
        """The left ends and widths of cells that hold all the mass, however narrow or distant.

        With curvature at most K, the log density on a cell of width Δ exceeds its larger end by at
        most KΔ²/8. A cell is split until Δ ≤ 2/√K, or dropped once that bound is negligible.
        """
        best = float(self.log_and_slope(np.array([self.prior_mean]))[0, 0])
        # With lapses the density levels off, and a plateau's share of the variance grows as the
        # cube of its width over the peak's.
        widths = self.prior_sd * np.sqrt(self.cross.count.sum())
        depth = NEGLIGIBLE + 3 * np.log(max(1.0, widths / 1000))
        reach = self.prior_sd * np.sqrt(2 * (depth - best))
        left, width = np.array([self.prior_mean - reach]), 2 * reach
        ends = self.log_and_slope(np.array([left, left + width]))[0]
        done = [np.zeros((3, 0))]
        while len(left):
            if len(left) > MOST_CELLS or not np.isfinite(ends).all():
                raise Failure("quadrature_failure", "the posterior is spread too widely to cover")
            curvature = self._most_curvature(left, width)
            ceiling = ends.max(axis=0) + curvature * width**2 / 8
            fine = width**2 * curvature <= 4
            done.append(np.array([left, np.full(len(left), width), ceiling])[:, fine])
            split = ~fine & (ceiling >= best - depth)
            left, ends, width = left[split], ends[:, split], width / 2
            middle = self.log_and_slope(left + width)[0]
            best = middle.max(initial=best)
            left = np.append(left, left + width)
            ends = np.hstack([[ends[0], middle], [middle, ends[1]]])
        found = np.hstack(done)
        found = found[:, found[2] >= best - depth]
        left, widths, _ = found[:, np.argsort(found[0])]
        return left, widths

    def _most_curvature(self, left: Floats, width: float) -> Floats:
        """At least 4 wherever any pair's probability bends, so that cells serve predictions too."""
        lapse = np.log(2) - np.log(self.epsilon) if self.epsilon else 0.0
        reach = 2 * np.abs(self.shapes).max() + abs(self.cross.beta) + lapse + FLAT_BEYOND
        bends = (left < reach) & (left + width > -reach)
        return self.prior_sd**-2 + np.where(bends, max(self.cross.count.sum() / 4, 4.0), 0.0)


@dataclass(frozen=True)
class QuadratureRule:
    """Eight Gauss–Legendre nodes on each cell."""

    density: OffsetDensity
    left: Floats
    width: Floats

    @cached_property
    def nodes(self) -> Floats:
        nodes: Floats = self.left[:, None] + self.width[:, None] * (NODES + 1) / 2
        return nodes

    @cached_property
    def _log_and_slope(self) -> Floats:
        return self.density.log_and_slope(self.nodes)

    @cached_property
    def log_mass(self) -> float:
        logs = self._log_and_slope[0] + np.log(self.width[:, None] * WEIGHTS / 2)
        return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))

    @cached_property
    def heights(self) -> Floats:
        heights: Floats = np.exp(self._log_and_slope[0] - self.log_mass)
        return heights

    @cached_property
    def masses(self) -> Floats:
        masses: Floats = self.heights * self.width[:, None] * WEIGHTS / 2
        masses /= masses.sum()
        return masses

    def moments(self) -> tuple[float, float]:
        mean = np.vdot(self.masses, self.nodes)
        return float(mean), float(np.sqrt(np.vdot(self.masses, (self.nodes - mean) ** 2)))

    def peaks(self, within: float) -> Floats:
        """The nodes next to the peaks that come `within` so many log units of the highest."""
        logs, slopes = (values.ravel() for values in self._log_and_slope)
        turns = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
        turns += logs[turns + 1] > logs[turns]
        peaks: Floats = self.nodes.ravel()[turns[logs[turns] >= logs.max() - within]]
        return peaks

    def refined(self, tolerance: float, most_splits: int) -> QuadratureRule:
        """This rule if halving its cells changes too little to matter, or else a finer one."""
        half = np.repeat(self.width / 2, 2)
        left = np.repeat(self.left, 2) + half * (np.arange(len(half)) % 2)
        finer = QuadratureRule(self.density, left, half)
        mean, sd = self.moments()
        finer_mean, finer_sd = finer.moments()
        errors = [self.log_mass - finer.log_mass, (mean - finer_mean) / sd, finer_sd / sd - 1]
        # A sum of many logs, or a narrow peak far from zero, carries this much rounding.
        rounding = 8 * np.finfo(float).eps * np.array([abs(self.log_mass), *[abs(mean) / sd] * 2])
        if np.all(np.abs(errors) <= tolerance + rounding):
            return self
        if len(self.left) > min(most_splits, MOST_CELLS):
            raise _out_of_steps("the tolerances were not met")
        return finer.refined(tolerance, most_splits - len(self.left))

    def quantile(self, level: float, tolerance: float, most_steps: int) -> float:
        """Newton's method on the mass within one cell, kept inside a shrinking bracket."""
        masses = self.masses.sum(axis=1)
        cell = int(np.searchsorted(masses.cumsum(), level))
        left, wanted = self.left[cell : cell + 1], level - masses[:cell].sum()
        low, high = 0.0, self.width[cell]
        part = high * np.clip(wanted / masses[cell], 0.01, 0.99)
        for _ in range(most_steps):
            below = QuadratureRule(self.density, left, np.array([part]))
            excess = np.exp(below.log_mass - self.log_mass) - wanted
            height = np.exp(self.density.log_and_slope(left + part)[0, 0] - self.log_mass)
            low, high = (low, part) if excess > 0 else (part, high)
            step = -excess / height
            if min(abs(step), high - low) <= tolerance + 4 * np.spacing(abs(left[0]) + part):
                return float(left[0] + np.clip(part + step, low, high))
            part = part + step if low < part + step < high else (low + high) / 2
        raise _out_of_steps("an interval's end was not found")


def _out_of_steps(what: str) -> Failure:
    return Failure("quadrature_failure", f"{what} within `control.subdivisions`")
