"""What every engine reports."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.schemas.result import Failure

TAILS = (0.025, 0.975)
NORMAL_QUANTILE = NormalDist().inv_cdf(TAILS[1])


@dataclass(frozen=True)
class Marginals:
    """Each item, and then the extra value."""

    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def normal(cls, mean: Floats, sd: Floats) -> Self:
        return cls(mean, sd, mean - NORMAL_QUANTILE * sd, mean + NORMAL_QUANTILE * sd)

    @classmethod
    def of_draws(cls, draws: Floats) -> Self:
        mean = draws.mean(axis=0)
        sd = draws.std(axis=0, ddof=1) if len(draws) > 1 else mean * np.nan
        return cls(mean, sd, *np.quantile(draws, TAILS, axis=0))

    @classmethod
    def unknown(cls, size: int) -> Self:
        return cls(*np.full((4, size), np.nan))

    def of_items(self, mean_name: str) -> list[pl.Series]:
        names = (mean_name, "theta_sd", "theta_lower", "theta_upper")
        values = (self.mean, self.sd, self.lower, self.upper)
        columns = [
            pl.Series(name, each[:-1], nan_to_null=True) for name, each in zip(names, values)
        ]
        rank = (columns[0].round(8) + 0.0).rank("average", descending=True)
        return [*columns, rank.alias("rank")]


@dataclass(frozen=True)
class Estimate:
    marginals: Marginals
    statistics: dict[str, float] = field(default_factory=dict)  # for the summary, by its columns
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    failure: Failure | None = None
