"""Decimal commas and thousands separators, settled by the file's own evidence or refused."""

from collections.abc import Iterable

import polars as pl

from heldout.schemas.cells import to_number, without_missing
from heldout.schemas.refusal import SHOWN, Refusal, quoted
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column

OTHER = {".": ",", ",": "."}
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a thousand and more, or one and a bit


def with_decimal_points(
    cells: pl.Series, column: Column, file: pl.DataFrame, separator: str, reading: Reading
) -> pl.Series:
    """The text of a numeric column as Python writes numbers."""
    points_in_doubt = reading.decimal == "," or (reading.decimal is None and separator == ";")
    if not points_in_doubt and not cells.str.contains(",", literal=True).any():
        if reading.decimal is None:
            _check_points(cells, file)
        return cells
    text = without_missing(cells, reading.missing).str.strip_chars()
    marked = _written_with(text, ".") | _written_with(text, ",")
    words = ~marked & to_number(text).is_null()
    if not marked.any() or (column.kind == "inferred" and words.any()):
        return cells
    mark = _mark(text, file, reading)
    ungrouped = text.str.replace_all(OTHER[mark], "", literal=True)
    rewritten = ungrouped.str.replace(",", ".", literal=True)
    return pl.select(pl.when(marked).then(rewritten).otherwise(cells)).to_series().alias(cells.name)


def _check_points(cells: pl.Series, file: pl.DataFrame) -> None:
    """1.234 may be a thousand and more, if the file's other numbers have decimal commas."""
    # The first rows nearly always settle it, which spares a pass over the column.
    if _proves(cells.head(100), ".").any() or not cells.str.contains(".", literal=True).any():
        return
    doubtful = cells.str.contains(EITHER_WAY)
    if doubtful.any() and _proven_marks([cells]) != {"."} and _proven_marks(file) == {","}:
        raise _ambiguous(cells, doubtful)


def _grouped(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{OTHER[mark]}]\d{{3}})+([{mark}]\d*)?$")


def _written_with(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$") | _grouped(text, mark)


def _proves(text: pl.Series, mark: str) -> pl.Series:
    return _written_with(text, mark) & ~text.str.contains(EITHER_WAY)


def _proven_marks(columns: Iterable[pl.Series]) -> set[str]:
    texts = (cells.cast(pl.String).str.strip_chars() for cells in columns)
    return {mark for text in texts for mark in OTHER if _proves(text, mark).any()}


def _mark(text: pl.Series, file: pl.DataFrame, reading: Reading) -> str:
    own = _proven_marks([text])
    if len(own) == 2:
        rarer = min((_proves(text, mark) for mark in OTHER), key=lambda rows: rows.sum())
        raise _refusal(text, rarer, "mixes decimal points and decimal commas", "use one of them")
    marks = own or ({reading.decimal} if reading.decimal else _proven_marks(file))
    doubtful = text.str.contains(EITHER_WAY)
    if len(marks) == 1:
        (mark,) = marks
        # A lone 4,172 among 4.17 and 5.2 is as likely a slip as a thousand.
        doubtful &= _grouped(text, mark)
        shows_grouping = (_grouped(text, mark) & ~doubtful).any()
        if not own or mark == reading.decimal or shows_grouping or not doubtful.any():
            return mark
    raise _ambiguous(text, doubtful)


def _ambiguous(text: pl.Series, rows: pl.Series) -> Refusal:
    return _refusal(
        text,
        rows,
        "is ambiguous: nothing settles whether its mark is a decimal mark or separates thousands",
        'say which is the decimal mark in the spec: `read: {decimal: ","}` or `{decimal: "."}`',
    )


def _refusal(text: pl.Series, rows: pl.Series, problem: str, fix: str) -> Refusal:
    found = {row: quoted(text[row]) for row in rows.arg_true().head(SHOWN)}
    return Refusal(f"column {text.name} {problem}", fix, rows=found)
