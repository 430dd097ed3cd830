"""What is to be fitted, as every engine is given it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats, Ints

BIAS_PRIOR_SD = 0.3


@dataclass(frozen=True)
class Judgments:
    """Each array is (rows,). Items and judges are numbered from 0."""

    a: Ints
    b: Ints
    y_a: Floats  # 0.5 for a tie
    judge: Ints  # all 0, unless each judge has a β and an ε of their own


@dataclass(frozen=True)
class JudgeLaw:
    """A Normal law for β and logit ε. With no precision for the second, ε has its Beta prior."""

    mean: Floats = field(default_factory=lambda: np.zeros(2))
    precision: Floats = field(default_factory=lambda: np.diag([BIAS_PRIOR_SD**-2, 0.0]))


@dataclass(frozen=True)
class Model:
    judgments: Judgments
    set_sizes: list[int]  # the hub's first; items are numbered set by set
    beta: float | None  # None if it is estimated, here and below
    epsilon: float | None
    spread: float | None = 1.0
    offset_mean: float = 0.0
    offset_sd: float = 1.0
    judge_law: JudgeLaw = field(default_factory=JudgeLaw)
    # E2: each set's centred draws, (draws, items), which then stand in for a spread.
    draws: list[Floats] = field(default_factory=list)
    judge_draws: list[Floats] = field(default_factory=list)  # with them: (draws, 2), β and ε

    @cached_property
    def set_of(self) -> Ints:
        return np.repeat(np.arange(len(self.set_sizes)), self.set_sizes)

    @property
    def judges(self) -> int:
        return int(self.judgments.judge.max(initial=0)) + 1

    @cached_property
    def between(self) -> Ints:
        """(sets, sets): the judgments with A from one set and B from the other."""
        sets, rows = len(self.set_sizes), self.judgments
        cell = self.set_of[rows.a] * sets + self.set_of[rows.b]
        return np.bincount(cell, minlength=sets**2).reshape(sets, sets)

    @property
    def joined(self) -> Flags:
        """Whether a chain of judgments joins each set to the hub."""
        return np.equal(components(len(self.set_sizes), *np.nonzero(self.between)), 0)

    @cached_property
    def set_components(self) -> Ints:
        """For each set, the first that a chain of telling judgments joins it to."""
        is_telling = self.epsilon != 1 or (self.judgments.y_a == 0.5).any()
        return components(len(self.set_sizes), *np.nonzero(self.between * is_telling))


def components(size: int, a: Ints, b: Ints) -> Ints:
    """The least node that each is connected to. SciPy's would cost a tenth of a run to import."""
    least = np.arange(size)
    while (apart := least[a] != least[b]).any():
        ends = least[a[apart]], least[b[apart]]
        np.minimum.at(least, np.maximum(*ends), np.minimum(*ends))
        while ((further := least[least]) != least).any():
            least = further
    return least
