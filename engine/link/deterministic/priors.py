"""Normal priors on a position vector, as y = mean + Tw with w standard Normal.

For the dense inverse, each also gives coordinates z in which Xᵀ diag(k) X stays sparse: y = z but
for a few *dependent* entries, which are Dz. A set's last item is one, as its shape sums to zero.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import consecutive_slices


class Prior(ABC):
    """The last entry of w belongs to the offset alone."""

    mean: Floats
    variance: Floats  # of each position; only a guide
    sets: list[slice]  # each set's positions
    whitened_size: int
    dependent: Ints
    dependence: Floats  # D, (dependent, positions)
    # T, (positions, whitened size). It stands in for z and D where many entries would be dependent.
    factor: Floats | None = None

    @abstractmethod
    def forward(self, w: Floats) -> Floats:
        """Tw."""

    @abstractmethod
    def back(self, gradient: Floats) -> Floats:
        """Tᵀg."""

    @abstractmethod
    def whiten_diagonal(self, diagonal: Floats) -> Floats:
        """Roughly the diagonal of Tᵀ diag(d) T."""

    @abstractmethod
    def fill_precision(self, zeros: Floats) -> None:
        """Write the upper triangle of the precision of z."""

    def positions(self, w: Floats) -> Floats:
        return self.mean + self.forward(w)


@dataclass
class Exchangeable(Prior):
    """A set's items are alike, with one spread. w has a value per item, which T centres."""

    sizes: list[int]
    spread: float
    offset_mean: float
    offset_sd: float

    def __post_init__(self) -> None:
        self.sets, self.whitened_size = consecutive_slices(self.sizes), sum(self.sizes) + 1
        self.sd = np.append(np.full(sum(self.sizes), self.spread), self.offset_sd)
        self.variance = self.sd**2
        self.mean = np.zeros(self.whitened_size)
        self.mean[-1] = self.offset_mean
        self.dependent = np.array([items.stop - 1 for items in self.sets])
        self.dependence = np.zeros((len(self.sets), self.whitened_size))
        for row, items in zip(self.dependence, self.sets):
            row[items.start : items.stop - 1] = -1.0

    def forward(self, w: Floats) -> Floats:
        y: Floats = self.sd * w
        for items, size in zip(self.sets, self.sizes):
            y[items] -= y[items].sum() / size
        return y

    def back(self, gradient: Floats) -> Floats:
        return self.forward(gradient)

    def whiten_diagonal(self, diagonal: Floats) -> Floats:
        return self.variance * diagonal

    def fill_precision(self, zeros: Floats) -> None:
        for items in self.sets:
            free = slice(items.start, items.stop - 1)
            zeros[free, free] = 1 / self.variance[items.start]
        diagonal = np.einsum("ii->i", zeros)
        diagonal += 1 / self.variance
