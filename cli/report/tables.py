"""An artifact's table as a page shows it."""

import math
from collections.abc import Sequence
from statistics import median_high
from typing import Any

from heldout.cli.console.blocks import ABSENT, Grid
from heldout.cli.report.content import Table

MOST_ROWS = 20
LONGEST_CELL = 300


def as_grid(table: Table) -> Grid:
    """Less the columns that are wholly empty."""
    filled = [column.head(MOST_ROWS) for column in table.rows if column.count()]
    rows = list(zip(*(cells(column.to_list()) for column in filled)))
    return Grid([column.name for column in filled], rows, labels=0)


def what_is_cut(table: Table) -> str:
    rows = table.rows.height
    return f"Cut to the first {MOST_ROWS} of {rows:,} rows." if rows > MOST_ROWS else ""


def cells(values: Sequence[Any]) -> list[str]:
    """A column. Its numbers share their decimals: enough for four digits of a middling one."""
    sizes = [abs(value) for value in values if isinstance(value, float) and math.isfinite(value)]
    decimals = 0
    if any(size % 1 for size in sizes):
        decimals = min(max(3 - math.floor(math.log10(median_high(filter(None, sizes)))), 2), 6)
    return [_number(v, decimals) if isinstance(v, float) else cell(v) for v in values]


def _number(value: float, decimals: int) -> str:
    rounded = round(value, decimals)
    # No rate just above 0, or just below 1, may pass for it.
    if (value != 0 and rounded == 0) or abs(value) >= 1e15:
        return f"{value:.2g}"
    return f"{value:.10g}" if value < 1 and rounded == 1 else f"{value:z,.{decimals}f}"


def cell(value: object) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
