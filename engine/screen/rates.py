"""Rates by target and by family, with their Monte Carlo uncertainty."""

import numpy as np
import polars as pl
from scipy.special import betainccinv, betaincinv

from heldout.engine.numerics.arrays import Ints
from heldout.engine.screen.trials import POSITIVE, UNAVAILABLE, Outcomes, Trials, as_flags
from heldout.schemas.labels import as_labels
from heldout.schemas.screen.spec import FAMILY_METRICS, TARGET_METRICS, ScreenSpec


def tally(outcomes: Outcomes) -> Ints:
    """Planned, unavailable and positive, (3, columns)."""
    planned = np.full(outcomes.shape[1], len(outcomes))
    counts = [np.count_nonzero(outcomes == value, axis=0) for value in (UNAVAILABLE, POSITIVE)]
    return np.array([planned, *counts])


def events(members: Outcomes) -> Outcomes:
    """A family's outcome in each replicate, (replicates, 1). With no members there are none."""
    if not members.shape[1]:
        return np.empty((0, 1), np.int8)
    greatest: Outcomes = np.asfortranarray(members).max(axis=1, keepdims=True)
    return greatest


@np.errstate(divide="ignore", invalid="ignore")
def rates(counts: Ints, spec: ScreenSpec) -> pl.DataFrame:
    planned, unavailable, k = counts
    n, tail = planned - unavailable, (1 - spec.level) / 2
    rate = k / n
    # Clopper and Pearson (1934).
    lower = np.select([n == 0, k == 0], [np.nan, 0.0], betaincinv(k, n - k + 1, tail))
    upper = np.select([n == 0, k == n], [np.nan, 1.0], betainccinv(k + 1, n - k, tail))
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


def by_target(trials: Trials, spec: ScreenSpec) -> pl.DataFrame:
    layout = trials.layout
    labels = {
        "condition": layout.conditions[layout.targets.condition],
        "target": layout.targets.labels,
        "affected": trials.affected,
        "metric": pl.Series(TARGET_METRICS)[trials.affected.astype(np.intp)],
    }
    return pl.DataFrame(labels).hstack(rates(np.hstack([tally(o) for o in trials.outcomes]), spec))


def by_family(trials: Trials, spec: ScreenSpec) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rates, and the events that they count."""
    layout = trials.layout
    condition, truth = np.divmod(np.arange(2 * len(layout.conditions)), 2)
    sizes, outcomes, complete = [], [], []
    for index, affected in zip(condition, truth):
        members = trials.family(index, affected)
        sizes.append(members.shape[1])
        outcomes.append(events(members))
        complete.append(events((members == UNAVAILABLE).view(np.int8))[:, 0] == 0)
    metrics = as_labels(pl.Series(FAMILY_METRICS))
    families = pl.DataFrame({"condition": layout.conditions[condition], "metric": metrics[truth]})
    screens = [np.count_nonzero(each) for each in complete]
    rated = families.with_columns(targets=np.array(sizes), complete_screens=np.array(screens))

    lengths = [len(each) for each in outcomes]
    starts = layout.replicates.starts[condition]
    replicate = np.concatenate([start + np.arange(n) for start, n in zip(starts, lengths)])
    family_outcomes = families[np.repeat(np.arange(len(lengths)), lengths)].select(
        "condition",
        replicate=layout.replicates.labels[replicate],
        metric="metric",
        flag=as_flags(np.concatenate(outcomes)[:, 0]),
        complete=np.concatenate(complete),
    )
    return rated.hstack(rates(np.hstack([tally(o) for o in outcomes]), spec)), family_outcomes
