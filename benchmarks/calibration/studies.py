"""What a simulated study is: a design, run many times, and the rating of its flags and measures."""

import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.stats import chisquare

from heldout.cli.notebook import HeldoutWarning, screen
from heldout.engine.numerics.intervals import mean_interval
from heldout.schemas.refusal import Refusal

warnings.simplefilter("ignore", HeldoutWarning)  # the studies read them from each result


@dataclass
class Trial:
    """A claim that a failed fit leaves undecided is simply absent."""

    flags: dict[str, bool] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)
    tenths: dict[str, int] = field(default_factory=dict)  # each 0 to 9, and all equally likely


@dataclass(frozen=True)
class Design:
    analysis: str
    name: str
    replications: int
    claims: tuple[str, ...]  # every flag that a trial is planned to give
    run: Callable[[np.random.Generator], Trial]

    @property
    def condition(self) -> str:
        return f"{self.analysis}: {self.name}"


def covers(row: dict, truth: float, prefix: str = "") -> bool:
    return bool(row[f"{prefix}lower"] <= truth <= row[f"{prefix}upper"])


def replicate(design: Design, number: int) -> tuple[Trial, float]:
    """With its CPU seconds."""
    start = time.process_time()
    try:
        trial = design.run(np.random.default_rng([zlib.crc32(design.condition.encode()), number]))
    except Refusal:
        trial = Trial()
    return trial, time.process_time() - start


def rated(design: Design, trials: list[Trial]) -> pl.DataFrame:
    """Flags are rated by `heldout screen`, measures by a t interval, and tenths by a χ² test."""
    assert all(each.flags.keys() <= set(design.claims) for each in trials)
    flags = [
        (design.name, claim, float(each.flags.get(claim, np.nan)))
        for each in trials
        for claim in design.claims
    ]
    results = pl.DataFrame(flags, ["condition", "target", "flag"], orient="row")
    spec = {"replicates": len(trials), "affected": True, "rule": "the claim holds"}
    rates = screen(spec | {"results": results})["by_target"]
    columns = rates["target", "rate", "mc_lower", "mc_upper", "unavailable"]
    rows = [
        (name, True, *(100 * x for x in values), failed) for name, *values, failed in columns.rows()
    ]
    for name in dict.fromkeys(name for each in trials for name in each.measures):
        found = mean_interval(np.array([each.measures.get(name, np.nan) for each in trials]))
        rows.append((name, False, found.mean, found.lower, found.upper, len(trials) - found.count))
    for name in dict.fromkeys(name for each in trials for name in each.tenths):
        seen = [each.tenths[name] for each in trials if name in each.tenths]
        p_value = chisquare(np.bincount(seen, minlength=10)).pvalue
        rows.append((name, False, p_value, None, None, len(trials) - len(seen)))
    table = pl.DataFrame(
        rows, ["claim", "is_rate", "value", "lower", "upper", "failed"], orient="row"
    )
    return table.with_columns(design=pl.lit(design.name), studies=len(trials))
