"""What every engine reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from heldout.engine.link.model import Model
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.result import Failure

TAILS = (0.025, 0.975)
NORMAL_QUANTILE = NormalDist().inv_cdf(TAILS[1])


@dataclass(frozen=True)
class Marginals:
    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def normal(cls, mean: Floats, sd: Floats) -> Self:
        return cls(mean, sd, mean - NORMAL_QUANTILE * sd, mean + NORMAL_QUANTILE * sd)

    @classmethod
    def of_draws(cls, draws: Floats) -> Self:
        """From (quantities, draws)."""
        ordered, last = np.sort(draws), draws.shape[1] - 1
        mean = ordered.mean(axis=1)
        sd = ordered.std(axis=1, ddof=1) if last else mean * np.nan
        ends = []
        for tail in TAILS:
            below, share = int(tail * last), tail * last % 1
            ends.append((1 - share) * ordered[:, below] + share * ordered[:, min(below + 1, last)])
        return cls(mean, sd, *ends)

    @classmethod
    def unknown(cls, size: int) -> Self:
        return cls(*np.full((4, size), np.nan))

    @classmethod
    def joined(cls, parts: Iterable[Marginals]) -> Self:
        return cls(*np.hstack([list(vars(each).values()) for each in parts]))

    def __getitem__(self, part: slice) -> Marginals:
        return Marginals(*(values[part] for values in vars(self).values()))

    def columns(self, prefix: str) -> dict[str, pl.Series]:
        return {
            f"{prefix}_{name}": pl.Series(values, nan_to_null=True)
            for name, values in vars(self).items()
        }


@dataclass(frozen=True)
class Estimate:
    items: Marginals
    offsets: Marginals  # of each set from each earlier one, in the order of `set_pairs`
    statistics: dict[str, float] = field(default_factory=dict)  # for the summary, by its columns
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    failure: Failure | None = None
    # From a sampler only.
    spreads: Floats | None = None
    rank_ends: Floats | None = None  # (2, items)
    judges: tuple[Marginals, Marginals] | None = None  # β and ε

    @classmethod
    def failed(cls, model: Model, failure: Failure) -> Self:
        pairs = len(set_pairs(model)[0])
        return cls(Marginals.unknown(len(model.set_of)), Marginals.unknown(pairs), failure=failure)

    def item_columns(self, mean_name: str) -> pl.DataFrame:
        table = pl.DataFrame(self.items.columns("theta")).rename({"theta_mean": mean_name})
        return table.with_columns(
            rank=(pl.col(mean_name).round(8) + 0.0).rank("average", descending=True)
        )

    def rank_columns(self) -> pl.DataFrame:
        unknown = np.full((2, len(self.items.mean)), np.nan)
        lower, upper = unknown if self.rank_ends is None else self.rank_ends
        ends = pl.DataFrame({"rank_lower": lower, "rank_upper": upper}, nan_to_null=True)
        return ends.cast(pl.Int64)


def set_pairs(model: Model) -> tuple[Ints, Ints]:
    """The reference of each pair, and the other set."""
    reference, other = np.triu_indices(len(model.set_sizes), 1)
    return reference, other
