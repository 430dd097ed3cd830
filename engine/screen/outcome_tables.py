"""The tables with a row for each trial, or for each replication of a family."""

import numpy as np
import polars as pl

from heldout.engine.screen.matching import Matching
from heldout.engine.screen.trials import Families, Trials, as_flags
from heldout.schemas.labels import as_labels
from heldout.schemas.screen.spec import FAMILY_METRICS, KEY, ScreenSpec
from heldout.schemas.table import clear_of


def by_trial(spec: ScreenSpec, matching: Matching, trials: Trials) -> list[pl.DataFrame]:
    """The outcomes, the roster and the results. Each setting adds a column, and never rows."""
    layout, reported = trials.layout, matching.result_row >= 0
    truth = [
        np.tile(trials.affected[layout.targets.of(design)], count)
        for design, count in enumerate(layout.replicates.counts)
    ]
    roster = matching.roster.keys.with_columns(
        affected=np.concatenate(truth).take(matching.planned)
    )
    flags = [own.alias(f"flag{suffix}") for own, suffix in zip(trials.row_flags, trials.suffixes)]
    outcomes = roster.hstack([*flags, pl.Series("reported", reported)])
    results = outcomes.drop("affected").filter("reported").drop("reported")
    keys = KEY[1:] if spec.factors else KEY
    rows = pl.Series(matching.result_row[reported].view(np.uint32))
    further = matching.results.given.drop(keys if spec.flag else [*keys, "flag"], strict=False)
    used = keys if spec.affected else (*keys, "affected")
    planned = matching.roster.given.drop(used, strict=False)
    # Gathered as a frame: a Series would take its own name, if like ^a.*$, for a pattern.
    return [
        outcomes,
        _joined(roster, planned),
        _joined(results, further[rows] if further.width else further),
    ]


def _joined(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    names = [*ours.columns, *theirs.columns]
    renamed = {name: clear_of(name, names) for name in theirs.columns if name in ours.columns}
    return ours.hstack([each.alias(renamed.get(each.name, each.name)) for each in theirs])


def family_outcomes(trials: Trials, families: Families) -> pl.DataFrame:
    layout, lengths = trials.layout, [events.shape[1] for events, _ in families]
    design, truth = np.divmod(np.arange(len(families)), 2)
    starts = layout.replicates.starts[design]
    replicate = np.concatenate([start + np.arange(n) for start, n in zip(starts, lengths)])
    names = {
        "condition": layout.conditions[design],
        "metric": as_labels(pl.Series(FAMILY_METRICS))[truth],
    }
    table = pl.DataFrame(names)[np.repeat(np.arange(len(lengths)), lengths)]
    columns: dict[str, pl.Series] = {}
    for setting, suffix in enumerate(trials.suffixes):
        events, complete = (
            np.concatenate([each[setting] for each in own]) for own in zip(*families)
        )
        columns |= {f"flag{suffix}": as_flags(events), f"complete{suffix}": pl.Series(complete)}
    table.insert_column(1, layout.replicates.labels[replicate].alias("replicate"))
    return table.hstack(pl.DataFrame(columns))
