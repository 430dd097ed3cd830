"""Rates by target and by family, with their Monte Carlo uncertainty."""

import numpy as np
import polars as pl
from scipy.special import betainccinv, betaincinv

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.screen.trials import POSITIVE, UNAVAILABLE, Families, Outcomes, Trials
from heldout.schemas.screen.spec import FAMILY_METRICS, TARGET_METRICS, ScreenSpec, factor_column


def tally(outcomes: Outcomes) -> Ints:
    """Planned, unavailable and positive, over the last axis: (3, ...)."""
    counts = [count_true(outcomes == value) for value in (UNAVAILABLE, POSITIVE)]
    return np.array([np.full(outcomes.shape[:-1], outcomes.shape[-1]), *counts])


def count_true(flags: Flags) -> Ints:
    """Over the last axis. Eight at a time, which is several times faster than `sum`."""
    counts: Ints = np.bitwise_count(np.packbits(flags, axis=-1)).sum(axis=-1, dtype=np.intp)
    return counts


def clopper_pearson(k: Ints, n: Ints, level: float) -> tuple[Floats, Floats]:
    """The exact interval of Clopper and Pearson (1934)."""
    tail = (1 - level) / 2
    lower = np.select([n == 0, k == 0], [np.nan, 0.0], betaincinv(k, n - k + 1, tail))
    upper = np.select([n == 0, k == n], [np.nan, 1.0], betainccinv(k + 1, n - k, tail))
    return lower, upper


@np.errstate(divide="ignore", invalid="ignore")
def rates(counts: Ints, spec: ScreenSpec) -> pl.DataFrame:
    planned, unavailable, k = counts
    n = planned - unavailable
    rate = k / n
    lower, upper = clopper_pearson(k, n, spec.level)
    worst = np.clip(0.5, lower, upper)
    needed = np.ceil((1 - 1e-12) * worst * (1 - worst) / spec.wanted_mcse**2 * planned / n)
    return pl.DataFrame(
        {
            "planned": planned,
            "available": n,
            "unavailable": unavailable,
            "positive": k,
            "rate": rate,
            "mcse": np.sqrt(rate * (1 - rate) / n),
            "mc_lower": lower,
            "mc_upper": upper,
            "all_trials_lower": k / planned,
            "all_trials_upper": (k + unavailable) / planned,
            "replications_needed": pl.Series(needed, nan_to_null=True).cast(pl.Int64),
        }
    )


@np.errstate(invalid="ignore")
def complete_rates(positive: Ints, screens: Ints, level: float) -> pl.DataFrame:
    lower, upper = clopper_pearson(positive, screens, level)
    columns = {"positive": positive, "rate": positive / screens, "lower": lower, "upper": upper}
    return pl.DataFrame({f"complete_{name}": own for name, own in columns.items()})


def with_factors(
    table: pl.DataFrame, factors: dict[str, pl.Series], spec: ScreenSpec
) -> pl.DataFrame:
    """After its first column."""
    named = (
        levels.alias(factor_column(name))
        for name, levels in factors.items()
        if name in (*spec.factors, *spec.thresholds)
    )
    first, *rest = table.get_columns()
    return pl.DataFrame([first, *named, *rest])


def by_target(trials: Trials, spec: ScreenSpec) -> pl.DataFrame:
    targets, settings = trials.layout.targets, len(trials.suffixes)
    conditions = np.arange(len(trials.conditions))
    condition = np.repeat(conditions, np.repeat(targets.counts, settings))
    own = np.split(np.arange(len(targets.keys)), targets.starts[1:-1])
    target = np.concatenate([np.tile(each, settings) for each in own])
    labels = {
        "condition": trials.conditions[condition],
        "target": targets.labels[target],
        "affected": trials.affected[target],
        "metric": pl.Series(TARGET_METRICS)[trials.affected[target].astype(np.intp)],
    }
    counts = np.hstack([tally(each).mT.reshape(3, -1) for each in trials.outcomes])
    table = pl.DataFrame(labels).hstack(rates(counts, spec))
    return with_factors(table, trials.factors(condition), spec)


def by_family(trials: Trials, families: Families, spec: ScreenSpec) -> pl.DataFrame:
    layout, settings = trials.layout, len(trials.suffixes)
    figures = [
        [*tally(events), count_true(complete), count_true(complete & (events == POSITIVE))]
        for events, complete in families
    ]
    # From (design and family, figure, setting) to a row for each design, setting and family.
    by_row = np.reshape(figures, (-1, 2, 5, settings)).transpose(2, 0, 3, 1).reshape(5, -1)
    screens, positive = by_row[3:]
    condition, truth = np.divmod(np.arange(len(screens)), 2)
    sizes = np.bincount(2 * layout.targets.condition + trials.affected, minlength=len(families))
    labels = {
        "condition": trials.conditions[condition],
        "metric": pl.Series(FAMILY_METRICS)[truth],
        "targets": sizes[2 * (condition // settings) + truth],
        "complete_screens": screens,
    }
    table = pl.DataFrame(labels).hstack(rates(by_row[:3], spec))
    table = table.hstack(complete_rates(positive, screens, spec.level))
    return with_factors(table, trials.factors(condition), spec)
