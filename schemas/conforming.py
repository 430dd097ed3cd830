"""The step that makes a stored column hold exactly what its schema asks."""

from collections.abc import Sequence

import polars as pl

from heldout.schemas import cells
from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.labels import as_labels, distinct, is_text
from heldout.schemas.refusal import Refusal
from heldout.schemas.table import Column, Kind


def check_stored_type(dtype: pl.DataType, column: Column) -> None:
    accepted = (
        column.kind == "carried"
        or is_text(dtype)
        or dtype.is_numeric()
        or dtype == pl.Null
        or (dtype == pl.Boolean and not column.strict)
        or (
            dtype in (pl.Date, pl.Datetime, pl.Time)
            and column.kind in ("label", "inferred")
            and not column.strict
        )
    )
    if not accepted:
        raise Refusal(
            f"column {column.name} must be {_WANTED[column.kind]}, but is stored as {dtype}",
            "convert the column to text or numbers before saving the table",
        )


_WANTED = {
    "label": "text or a number",
    "logical": "true or false (or yes or no, or 1 or 0)",
    "outcome": "1 or 0 (or true or false), or 0.5 for a tie",
    "number": "a number",
    "whole": "a whole number",
    "inferred": "text, a number or a logical",
}


def conformed(stored: pl.Series, column: Column, missing: Sequence[str]) -> pl.Series:
    """The column as its kind: labels are Enums and numbers are Float64."""
    if column.kind == "carried" and not is_text(stored.dtype):
        return stored.alias(column.name)
    stored = stored.alias("")  # Polars takes a name such as ^a.*$ for a pattern
    if column.kind == "number" and (plain := cells.plain_numbers(stored, missing)) is not None:
        return plain.alias(column.name)
    if stored.dtype == pl.Null:
        stored = stored.cast(pl.String)
    by_value = column.kind == "label" or isinstance(stored.dtype, pl.Categorical | pl.Enum)
    values, index = distinct(stored) if by_value else (stored, None)

    def by_row(per_value: pl.Series) -> pl.Series:
        return (per_value if index is None else per_value.gather(index)).alias(column.name)

    given = cells.without_missing(values, missing)
    if given.dtype == pl.String and column.kind not in ("label", "carried"):
        given = cells.without_sentinels(given, missing)
        if column.kind != "inferred":
            given = cells.without_missing_words(given)
    converted = _convert(given, column.kind)
    wrong = converted.is_null() & given.is_not_null()
    if column.kind == "inferred":
        return by_row(converted)
    if column.kind == "number":
        converted = converted.fill_nan(None)
    if not column.nullable:
        wrong = converted.is_null()
        if column.kind == "number":
            wrong |= ~converted.is_finite()
    if wrong.any() or (stored.has_nulls() and not column.nullable):
        wanted = _WANTED[column.kind]
        if column.kind == "number" and not column.nullable:
            wanted = "a finite number"
        raise bad_cells(
            stored,
            by_row(wrong).fill_null(not column.nullable),
            f"column {column.name} must be {wanted}",
            column.fix or _usual_fix(column),
        )
    return by_row(converted)


def _convert(given: pl.Series, kind: Kind) -> pl.Series:
    if kind == "logical":
        return cells.to_logical(given)
    if kind == "outcome":
        decided, tied = cells.to_logical(given), cells.to_number(given) == 0.5
        return decided.cast(pl.Float64).set(tied.fill_null(False), 0.5) if tied.any() else decided
    if kind == "number":
        return cells.to_measure(given)
    if kind == "whole":
        numbers = cells.to_measure(given)
        whole = (numbers == numbers.floor()) & (numbers.abs() < 2.0**53)
        return pl.select(pl.when(whole).then(numbers).cast(pl.Int64)).to_series()
    if kind == "inferred":
        given = cells.infer(given)
        return as_labels(given) if given.dtype == pl.String else given
    if given.dtype.is_float():
        given = pl.select(pl.when(given.is_finite()).then(given)).to_series()
    return as_labels(cells.to_text(given))


def _usual_fix(column: Column) -> str:
    if column.nullable:
        return "correct those cells or leave them empty; list words for missing in `read.missing`"
    if column.kind == "label":
        return 'fill in those cells; if NA is a real label, set `read: {missing: [""]}`'
    return (
        "correct those cells, or leave out the rows with `{path: ..., where: COLUMN IS NOT NULL}`"
    )
