"""Fits of a submodel, which come almost free with the wider model's.

A model that `extends` another starts with that one's columns, so its Cholesky factors start with
that one's too.
"""

from heldout.engine.kernels.fit.ridge_solver import Ridge
from heldout.engine.numerics.arrays import Flags, Floats, Ints

ROOM = 10_000_000  # weights; past that, the narrower models are fitted on their own


class SubmodelFits:
    """Each is kept until its model asks for it."""

    def __init__(self, models: list[Ints]) -> None:
        """Takes each model's columns in the layout."""
        self._unclaimed, self._room = {each.tobytes(): each for each in models}, ROOM
        self._fits: dict[tuple[bytes, ...], Ridge] = {}

    def claim(self, columns: Ints) -> list[Ints]:
        """The narrower models that these columns start with, and that no other has claimed."""
        keys = (columns[:width].tobytes() for width in range(len(columns) - 1, 0, -1))
        return [self._unclaimed.pop(key) for key in keys if key in self._unclaimed]

    def keep(self, columns: Ints, cells: Flags, alphas: Floats, fit: Ridge) -> None:
        self._room -= fit.weights.size
        if self._room >= 0:
            self._fits[columns.tobytes(), cells.tobytes(), alphas.tobytes()] = fit

    def take(self, columns: Ints, cells: Flags, alphas: Floats) -> Ridge | None:
        return self._fits.pop((columns.tobytes(), cells.tobytes(), alphas.tobytes()), None)
