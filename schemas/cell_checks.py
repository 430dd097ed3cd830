"""Refusals that name the rows at fault."""

import polars as pl

from heldout.schemas.refusal import SHOWN, Refusal, quoted

LARGEST_VALUE = 1e100  # sums of squares must not overflow


def bad_cells(
    values: pl.Series, wrong: pl.Series, rule: str, fix: str, table: str | None = None
) -> Refusal:
    """The refusal for the rows where `wrong` is true. `rule` reads "column x must be ..."."""
    rows = wrong.arg_true()
    verb = "is" if len(rows) == 1 else "are"
    return Refusal(
        f"{rule}, but {len(rows):,} of {len(values):,} rows {verb} not",
        fix,
        table=table,
        rows={row: quoted(values[row]) for row in rows.head(SHOWN)},
    )


def check_magnitude(values: pl.Series, table: str) -> None:
    if (vast := values.is_finite() & (values.abs() > LARGEST_VALUE)).any():
        rule = f"column {values.name} must be within ±{LARGEST_VALUE:g}"
        fix = "if that value marks missing data, list it in `read.missing`; else rescale the column"
        raise bad_cells(values, vast, rule, fix, table)


def check_unique(values: pl.Series, table: str, fix: str) -> None:
    """Refuse the first value that is given twice, with both its rows."""
    if values.n_unique() - values.has_nulls() == values.count():
        return
    repeated = values.filter(values.is_duplicated() & values.is_not_null())[0]
    rows = (values == repeated).arg_true().head(SHOWN)
    raise Refusal(
        f"column {values.name} must be unique, but {quoted(repeated)} is repeated",
        fix,
        table=table,
        rows={row: quoted(repeated) for row in rows},
    )
