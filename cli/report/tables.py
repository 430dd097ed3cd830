"""An artifact's table as a page shows it."""

from typing import Any

from heldout.cli.blocks import ABSENT, Grid
from heldout.cli.report.parts import Table

MOST_ROWS = 20
MOST_COLUMNS = 16
LONGEST_CELL = 300


def as_grid(table: Table) -> Grid:
    columns = table.rows.head(MOST_ROWS).get_columns()[:MOST_COLUMNS]
    rows = [[cell(value) for value in row] for row in zip(*columns)]
    return Grid([column.name for column in columns], rows)


def what_is_cut(table: Table) -> str:
    sizes = (MOST_ROWS, table.rows.height, "rows"), (MOST_COLUMNS, table.rows.width, "columns")
    cuts = [f"{most} of {size:,} {what}" for most, size, what in sizes if size > most]
    return f"Cut to the first {' and '.join(cuts)}." if cuts else ""


def cell(value: Any) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return _number(value)
    text = str(value)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"


def _number(value: float) -> str:
    if 100 <= abs(value) < 1e15:
        return f"{value:,.0f}" if value == int(value) else f"{value:,.2f}"
    # Neither a rate just above 0 nor one just below 1 may be rounded to it.
    return f"{value:.10g}" if 0.9999 < value < 1 else f"{value + 0:.4g}"
