"""True items and judges for `link`, and the judgments that they give."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit


@dataclass(frozen=True)
class Kind:
    """Truths are drawn from these ranges, or else from the model's own priors."""

    items: int  # in each set
    sets: int = 2
    judges: int = 1
    comparisons: int = 20  # of each item, within its set
    spread: tuple[float, float] = (0.6, 2.5)
    epsilon: tuple[float, float] = (0, 0.2)
    has_ties: bool = False
    from_priors: bool = False


@dataclass(frozen=True)
class World:
    random: np.random.Generator
    kind: Kind
    theta: np.ndarray  # set by set, the hub first
    offsets: np.ndarray
    beta: np.ndarray  # of each judge
    epsilon: np.ndarray
    nu: float

    @classmethod
    def drawn(cls, random: np.random.Generator, kind: Kind) -> World:
        sets, judges = kind.sets, kind.judges
        if kind.from_priors:
            spreads, offsets = random.lognormal(0, 0.7, sets), random.normal(0, 5, sets)
            beta, epsilon = random.normal(0, 0.3, judges), random.beta(2, 20, judges)
            nu = random.lognormal(0, 2)
        else:
            spreads = np.exp(random.uniform(*np.log(kind.spread), sets))
            offsets, beta = random.uniform(-2, 2, sets), random.uniform(-0.4, 0.4, judges)
            epsilon, nu = random.uniform(*kind.epsilon, judges), random.uniform(0.2, 2)
        offsets[0] = 0
        shapes = random.normal(size=(sets, kind.items)) * spreads[:, None]
        theta = shapes - shapes.mean(axis=1, keepdims=True) + offsets[:, None]
        return cls(random, kind, theta.ravel(), offsets, beta, epsilon, nu * kind.has_ties)

    def judged(self, a: np.ndarray, b: np.ndarray) -> pl.DataFrame:
        """The busiest judge does as many times the work of the idlest as there are judges."""
        share = 1 / np.arange(1, self.kind.judges + 1)
        judge = self.random.choice(len(share), len(a), p=share / share.sum())
        odds = chances(
            self.theta[a] - self.theta[b] + self.beta[judge], self.epsilon[judge], self.nu
        )
        y_a = (self.random.random(len(a)) > odds.cumsum(axis=0)[:2]).sum(axis=0) / 2
        columns = {"judge": names("j", judge), "y_a": y_a}
        for side, at in (("a", a), ("b", b)):
            columns[f"{side}_set"] = names("s", at // self.kind.items)
            columns[f"{side}_item"] = names("i", at)
        return pl.DataFrame(columns)

    def within(self, number: int) -> pl.DataFrame:
        rounds = [self.random.permutation(self.kind.items) for _ in range(self.kind.comparisons)]
        return self.judged(*(np.reshape(rounds, (-1, 2)).T + number * self.kind.items))

    def cross_pairs(self, rows: int, number: int = 1) -> np.ndarray:
        """Between a set and the one before it."""
        pairs = self.random.integers(self.kind.items, size=(rows, 2))
        pairs += self.kind.items * np.array([number - 1, number])
        return self.random.permuted(pairs, axis=1).T

    def cross(self, number: int = 1) -> pl.DataFrame:
        return self.judged(*self.cross_pairs(2 * self.kind.items, number))

    def judgments(self) -> pl.DataFrame:
        sets = range(self.kind.sets)
        return pl.concat([*map(self.within, sets), *map(self.cross, sets[1:])])


def chances(t: np.ndarray, epsilon: np.ndarray, nu: float | np.ndarray) -> np.ndarray:
    """That B wins, of a tie, and that A wins."""
    tie, won = nu / (nu + 2 * np.cosh(t / 2)), (1 - epsilon) * expit(t) + epsilon / 2
    return np.array([(1 - tie) * (1 - won), tie, (1 - tie) * won])


def names(letter: str, values: np.ndarray | range) -> list[str]:
    return [f"{letter}{value:05d}" for value in values]


def numbers(named: pl.Series) -> np.ndarray:
    return named.cast(pl.String).str.slice(1).cast(int).to_numpy()
