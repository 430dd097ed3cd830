"""Differences between conditions whose replicates are paired."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import betainc, ndtri

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.screen.layout import Layout, Members
from heldout.engine.screen.rates import events
from heldout.engine.screen.trials import NEGATIVE, POSITIVE, UNAVAILABLE, Outcomes, Trials
from heldout.schemas.refusal import Refusal, listed, nearest, quoted
from heldout.schemas.result import Warnings, texts
from heldout.schemas.screen.spec import FAMILY_METRICS, TARGET_METRICS, ScreenSpec

LABELS = texts("condition", "baseline", "metric", "target")


@dataclass(frozen=True)
class Pairing:
    """Each field holds the condition's, and then the baseline's."""

    names: tuple[str, str]
    sides: list[int]  # places among the conditions
    rows: tuple[Ints, Ints]  # places of the shared replicates


def pair_replicates(layout: Layout, spec: ScreenSpec) -> list[Pairing]:
    known = {name: index for index, name in enumerate(layout.conditions)}
    pairings = []
    for number, contrast in enumerate(spec.contrasts, start=1):
        key, names = f"contrasts.{number}", (contrast.condition, contrast.baseline)
        for role, name in contrast:
            if name not in known:
                problem = f"the roster has no condition {quoted(name)}{nearest(name, known)}"
                raise Refusal(problem, "name it as the roster does", key=f"{key}.{role}")
        sides = [known[name] for name in names]
        rows = _shared(layout.replicates, *sides)
        if not len(rows[0]):
            problem = f"{quoted(names[0])} and {quoted(names[1])} have no shared replicate"
            raise Refusal(problem, "give paired replicates the same name in both", key=key)
        pairings.append(Pairing(names, sides, rows))
    return pairings


def contrasts(
    trials: Trials, pairings: list[Pairing], level: float, warnings: Warnings
) -> pl.DataFrame:
    replicates, targets = trials.layout.replicates, trials.layout.targets
    labels: list[tuple[str, str, str, str | None]] = []
    tables, partial = [np.empty((0, 3, 3), np.intp)], []
    for pairing in pairings:
        names, sides, rows = pairing.names, pairing.sides, pairing.rows
        if len(rows[0]) < replicates.counts[sides].max():
            partial.append(f"{names[0]} against {names[1]} ({len(rows[0]):,} shared)")
        for affected, metric in zip((False, True), FAMILY_METRICS):
            one, other = (events(trials.family(c, affected)[r]) for c, r in zip(sides, rows))
            paired = min(len(one), len(other))
            tables.append(_cross_tabulated(one[:paired], other[:paired]))
            labels.append((*names, metric, None))
        columns = _shared(targets, *sides)
        truths = [trials.affected[targets.of(c)][own] for c, own in zip(sides, columns)]
        alike = truths[0] == truths[1]
        one, other = (
            trials.outcomes[c][r][:, own[alike]] for c, r, own in zip(sides, rows, columns)
        )
        tables.append(_cross_tabulated(one, other))
        shown = targets.labels[targets.starts[sides[0]] + columns[0][alike]]
        labels += [
            (*names, TARGET_METRICS[int(t)], name) for t, name in zip(truths[0][alike], shown)
        ]
    if partial:
        message = f"only the replicates planned in both conditions are compared: {listed(partial)}"
        warnings.add("contrast_partial", message)
    table = pl.DataFrame(labels, LABELS, orient="row")
    return table.hstack(_differences(np.concatenate(tables), level))


def _shared(members: Members, one: int, other: int) -> tuple[Ints, Ints]:
    """The positions in each condition of the members that both have, in the first's order."""
    own = members.codes[members.of(one)], members.codes[members.of(other)]
    _, first, second = np.intersect1d(*own, assume_unique=True, return_indices=True)
    order = np.argsort(first)
    return first[order], second[order]


def _cross_tabulated(one: Outcomes, other: Outcomes) -> Ints:
    """Replicates by the condition's outcome and the baseline's, (columns, 3, 3)."""
    cell = 3 * one + other + 9 * np.arange(one.shape[1])
    return np.bincount(cell.ravel(), minlength=9 * one.shape[1]).reshape(-1, 3, 3)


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
