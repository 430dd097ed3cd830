"""Finding the rows at fault, once a quick check has failed."""

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags
from heldout.engine.screen.layout import Layout
from heldout.schemas.cells import to_number
from heldout.schemas.labels import loosened
from heldout.schemas.refusal import SHOWN, Refusal, counted, quoted
from heldout.schemas.screen.spec import KEY


def _trial(table: pl.DataFrame, row: int) -> str:
    return ", ".join(f"{name} {quoted(table[name][row])}" for name in KEY)


def duplicate(table: pl.DataFrame, name: str, repeated: pl.Series) -> Refusal:
    first = int(repeated.arg_true()[0])
    same = table.select(pl.all_horizontal(pl.col(c) == table[c][first] for c in KEY)).to_series()
    return Refusal(
        f"a trial is given more than once: {repeated.sum():,} rows have a duplicate key",
        "keep one row for each trial; if a job was run again, remove its earlier output",
        table=name,
        rows={row: _trial(table, row) for row in same.arg_true().head(SHOWN)},
    )


def not_a_grid(layout: Layout) -> Refusal:
    roster = layout.roster
    if (repeated := roster.select(KEY).is_duplicated()).any():
        return duplicate(roster, "roster", repeated)
    rows = roster.group_by("condition", maintain_order=True).len()["len"].to_numpy()
    absent = np.diff(layout.offsets) - rows
    index = int(np.argmax(absent > 0))
    own = roster.filter(pl.col("condition") == layout.conditions[index])
    targets = layout.targets.labels[layout.targets.of(index)]
    sizes = own.group_by("replicate", maintain_order=True).len()
    replicate = sizes.filter(pl.col("len") < len(targets))["replicate"][0]
    present = own.filter(pl.col("replicate") == replicate)["target"]
    target = targets.filter(~targets.is_in(present.implode()))[0]
    return Refusal(
        f"condition {quoted(layout.conditions[index])} is not a full grid of its replicates by "
        f"its targets: it lacks {counted(int(absent[index]), 'trial')}, such as replicate "
        f"{quoted(replicate)}, target {quoted(target)}",
        "list every planned trial in the roster, failed runs included",
        table="roster",
    )


def changing_truth(roster: pl.DataFrame) -> Refusal:
    rows = roster.select(*KEY, "affected").with_row_index("row")
    changing = rows.filter(pl.col("affected").n_unique().over("condition", "target") > 1)
    condition, target = changing["condition"][0], changing["target"][0]
    both = changing.filter(condition=condition, target=target).unique("affected", keep="first")
    return Refusal(
        f"column affected changes for target {quoted(target)} within condition {quoted(condition)}",
        "give a target one truth in each condition; another truth is another condition",
        table="roster",
        rows={row: quoted(truth) for row, truth in sorted(zip(both["row"], both["affected"]))},
    )


def unplanned(results: pl.DataFrame, roster: pl.DataFrame, stray: Flags) -> Refusal:
    rows = np.flatnonzero(stray)
    return Refusal(
        f"{counted(len(rows), 'result')} {'is' if len(rows) == 1 else 'are'} not in the roster",
        "identifiers match as exact text: write them alike in both tables, or plan these trials",
        table="results",
        rows={
            row: _trial(results, row) + _near(results, roster, row) for row in rows[:SHOWN].tolist()
        },
    )


def _near(results: pl.DataFrame, roster: pl.DataFrame, row: int) -> str:
    """The roster's labels that the row's would match but for spaces, case or a number's form."""
    hints, own = "", roster.select(KEY)
    for name in KEY:
        known = own[name].unique(maintain_order=True).cast(pl.String)
        label = pl.Series([results[name][row]], dtype=pl.String)
        match = known.filter(known == label)
        if match.is_empty():
            alike = (loosened(known) == loosened(label)) | (to_number(known) == to_number(label))
            match = known.filter(alike).head(1)
            hints += "".join(f" (the roster has {name} {quoted(other)})" for other in match)
        if name == "condition" and len(match):
            own = own.filter(condition=match[0])
    return hints
