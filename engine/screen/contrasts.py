"""Differences between conditions whose replicates are paired."""

import numpy as np
import polars as pl
from scipy.special import betainc, ndtri

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.screen.pairing import Pairing, shared_members
from heldout.engine.screen.rates import count_true, with_factors
from heldout.engine.screen.trials import NEGATIVE, POSITIVE, UNAVAILABLE, Families, Outcomes, Trials
from heldout.schemas.screen.spec import FAMILY_METRICS, TARGET_METRICS, ScreenSpec

# Those of a family's figures that are also given over its complete screens.
COMPLETE = {
    "available": "complete_pairs",
    "difference": "complete_difference",
    "mc_lower": "complete_lower",
    "mc_upper": "complete_upper",
    "p_value": "complete_p_value",
}


def contrasts(
    trials: Trials, families: Families, pairings: list[Pairing], spec: ScreenSpec
) -> pl.DataFrame:
    found = [_rows(trials, families, pairing) for pairing in pairings]
    found = found or [(np.empty((4, 0), np.intp), np.empty((0, 2, 3, 3), np.intp))]
    condition, baseline, metric, target = np.hstack([labels for labels, _ in found])
    tables = np.concatenate([tables for _, tables in found])
    is_family = pl.Series(target < 0)
    labels = {
        "condition": trials.conditions[condition],
        "baseline": trials.conditions[baseline],
        "metric": pl.Series([*FAMILY_METRICS, *TARGET_METRICS])[metric],
        "target": trials.layout.targets.labels[target].cast(pl.String).set(is_family, None),
    }
    complete = complete_differences(tables[target < 0, 1], spec.level)
    place = (is_family.cum_sum().cast(pl.Int64) - 1).set(~is_family, None)
    columns = [*_differences(tables[:, 0], spec.level), *(own.gather(place) for own in complete)]
    table = pl.DataFrame(labels).hstack(columns)
    if any(each.factor for each in spec.contrasts):
        names = pl.Series("factor", [pairing.factor for pairing in pairings], pl.String)
        lengths = [len(tables) for _, tables in found]
        table.insert_column(1, names.gather(np.repeat(np.arange(len(names)), lengths)))
    # A factor has a level where both sides have the same.
    others, held = trials.factors(baseline), {}
    for name, own in trials.factors(condition).items():
        if (same := own.alias("") == others[name].alias("")).any():
            held[name] = own.alias("").zip_with(same, own.alias("").clear(len(own)))
    return with_factors(table, held, spec)


def _rows(trials: Trials, families: Families, pairing: Pairing) -> tuple[Ints, Ints]:
    """Each row's condition, baseline, metric and target, (4, rows); and its paired outcomes.

    Those are (rows, 2, 3, 3): of all the replicates, and for a family of its complete screens.
    """
    targets = trials.layout.targets
    sides = list(zip(pairing.designs, pairing.settings, pairing.rows))
    columns = shared_members(targets, *pairing.designs)
    truths = [
        trials.affected[targets.of(design)][own] for design, own in zip(pairing.designs, columns)
    ]
    alike = truths[0] == truths[1]
    pairs = pairing.settings.shape[1]
    tables = np.zeros((pairs, 2 + alike.sum(), 2, 3, 3), np.intp)
    for truth in (0, 1):
        own = [families[2 * design + truth] for design in pairing.designs]
        if all(events.size for events, _ in own):
            both = [
                np.array([events, np.where(complete, events, UNAVAILABLE)])
                for events, complete in own
            ]
            one, other = (
                each[:, at].take(rows, axis=2) for each, (_, at, rows) in zip(both, sides)
            )
            tables[:, truth] = cross_tabulated(one, other).swapaxes(0, 1)
    one, other = (
        trials.outcomes[design][members[alike, None], at].take(rows, axis=2)
        for (design, at, rows), members in zip(sides, columns)
    )
    tables[:, 2:, 0] = cross_tabulated(one, other).swapaxes(0, 1)
    conditions = np.array(pairing.designs)[:, None] * len(trials.suffixes) + pairing.settings
    metric = np.r_[0, 1, 2 + truths[0][alike]]
    target = np.r_[-1, -1, targets.starts[pairing.designs[0]] + columns[0][alike]]
    labels = [*np.repeat(conditions, len(metric), axis=1), *np.tile([metric, target], pairs)]
    return np.array(labels), tables.reshape(-1, 2, 3, 3)


def cross_tabulated(one: Outcomes, other: Outcomes) -> Ints:
    """Replicates, on the last axis, by the condition's outcome and the baseline's: (..., 3, 3)."""
    cell = 3 * one + other
    counts = np.stack([count_true(cell == each) for each in range(9)], axis=-1)
    return counts.reshape(*cell.shape[:-1], 3, 3)


def complete_differences(tables: Ints, level: float) -> pl.DataFrame:
    """From the cross tables in which an incomplete screen is unavailable."""
    return _differences(tables, level).select(*COMPLETE).rename(COMPLETE)


@np.errstate(divide="ignore", invalid="ignore")
def _differences(tables: Ints, level: float) -> pl.DataFrame:
    both, neither = tables[:, POSITIVE, POSITIVE], tables[:, NEGATIVE, NEGATIVE]
    b, c = tables[:, POSITIVE, NEGATIVE], tables[:, NEGATIVE, POSITIVE]
    planned, n = tables.sum(axis=(1, 2)), both + b + c + neither
    condition, baseline = tables.sum(axis=2), tables.sum(axis=1)
    known_difference = condition[:, POSITIVE] - baseline[:, POSITIVE]
    # The exact McNemar test: twice the binomial tail, as an incomplete beta function.
    tail = np.where(b == c, 0.5, betainc(np.maximum(b, c), np.minimum(b, c) + 1, 0.5))
    lower, upper = tango_interval(b, c, n, level)
    return pl.DataFrame(
        {
            "planned": planned,
            "available": n,
            "unavailable": planned - n,
            "both": both,
            "condition_only": b,
            "baseline_only": c,
            "neither": neither,
            "difference": (b - c) / n,
            "mcse": np.sqrt(b + c - (b - c) ** 2 / n) / n,
            "mc_lower": lower,
            "mc_upper": upper,
            "p_value": np.where(n > 0, np.minimum(1, 2 * tail), np.nan),
            "all_trials_lower": (known_difference - baseline[:, UNAVAILABLE]) / planned,
            "all_trials_upper": (known_difference + condition[:, UNAVAILABLE]) / planned,
        }
    )


def tango_interval(b: Ints, c: Ints, n: Ints, level: float) -> Floats:
    """Tango's (1998) score interval for (b − c)/n, by bisection towards −1 and 1: (2, rows)."""
    z = -ndtri((1 - level) / 2)
    inside, outside = np.tile((b - c) / n, (2, 1)), np.array([[-1.0], [1.0]])
    for _ in range(45):
        delta = (inside + outside) / 2
        spread, linear = delta * (1 - delta), (2 * n - b + c) * delta - b - c
        r = (np.sqrt(np.maximum(linear**2 + 8.0 * n * c * spread, 0)) - linear) / (4 * n)
        within = np.abs(b - c - n * delta) <= z * np.sqrt(np.maximum(n * (2 * r + spread), 0))
        inside, outside = np.where(within, delta, inside), np.where(within, outside, delta)
    return inside
