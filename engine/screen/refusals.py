"""Finding the rows at fault, once a quick check has failed."""

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags
from heldout.engine.screen.keys import KeyedTable
from heldout.engine.screen.layout import Layout
from heldout.schemas.cells import to_number
from heldout.schemas.labels import levels, loosened
from heldout.schemas.refusal import SHOWN, Refusal, counted, quoted
from heldout.schemas.screen.spec import KEY


def _trial(table: pl.DataFrame, row: int) -> str:
    return ", ".join(f"{name} {quoted(table[name][row])}" for name in KEY)


def duplicate(table: pl.DataFrame, name: str, repeated: pl.Series) -> Refusal:
    first = int(repeated.arg_true()[0])
    same = table.select(pl.all_horizontal(pl.col(c) == table[c][first] for c in KEY)).to_series()
    return Refusal(
        f"a trial is given more than once: {repeated.sum():,} rows have a duplicate key",
        "keep one row for each trial: remove the earlier output of a job that was run again, or "
        "name the factor or target that tells them apart",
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


def changing_truth(trials: pl.DataFrame, name: str | None) -> Refusal:
    """`name` is that of their table, if the user gave it."""
    rows = trials.with_row_index("row").drop_nulls("affected")
    changing = rows.filter(pl.col("affected").n_unique().over("condition", "target") > 1)
    condition, target = changing["condition"][0], changing["target"][0]
    both = changing.filter(condition=condition, target=target).unique("affected", keep="first")
    return Refusal(
        f"column affected changes for target {quoted(target)} within condition {quoted(condition)}",
        "give a target one truth in each condition; another truth is another condition",
        table=name,
        rows={row: quoted(truth) for row, truth in sorted(both["row", "affected"].rows()) if name},
    )


def unknown_truth(layout: Layout, target: int) -> Refusal:
    condition = layout.conditions[int(layout.targets.condition[target])]
    return Refusal(
        f"no trial tells whether target {quoted(layout.targets.labels[target])} is affected in "
        f"condition {quoted(condition)}",
        "make `affected` a test of the factors and the target alone, or give it in a roster",
        key="affected",
    )


def unplanned(
    found: KeyedTable, roster: pl.DataFrame, stray: Flags, replicates: int | None
) -> Refusal:
    rows, results, plan = np.flatnonzero(stray), found.keys, "in the roster"
    fix = "identifiers match as exact text: write them alike in both tables, or plan these trials"
    planner = "the plan" if replicates else "the roster"
    if replicates:
        plan = f"among the planned conditions and replicates, which are 1 to {replicates:,}"
        fix = "correct `replicates` or `levels`; for replicates with other names, give a roster"
        if "0" in levels(results["replicate"]):
            fix = "add 1 to replicates that count from 0, or list them in a roster"
    if found.is_numbered:
        fix = f"rows were numbered for want of a column replicate, so list every factor, or {fix}"
    return Refusal(
        f"{counted(len(rows), 'result')} {'is' if len(rows) == 1 else 'are'} not {plan}",
        fix,
        table="results",
        rows={
            row: _trial(results, row) + _near(results, roster, row, planner)
            for row in rows[:SHOWN].tolist()
        },
    )


def _near(results: pl.DataFrame, roster: pl.DataFrame, row: int, planner: str) -> str:
    """The roster's labels that the row's would match but for spaces, case or a number's form."""
    hints, own = "", roster.select(KEY)
    for name in KEY:
        known = own[name].unique(maintain_order=True).cast(pl.String)
        label = pl.Series([results[name][row]], dtype=pl.String)
        match = known.filter(known == label)
        if match.is_empty():
            alike = (loosened(known) == loosened(label)) | (to_number(known) == to_number(label))
            match = known.filter(alike).head(1)
            hints += "".join(f" ({planner} has {name} {quoted(other)})" for other in match)
        if name == "condition" and len(match):
            own = own.filter(condition=match[0])
    return hints
