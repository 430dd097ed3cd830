"""Decimal commas and thousands separators, settled by the file's own evidence or refused."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from heldout.schemas.cells import GAPS, SIGN, to_number, without_missing, without_missing_words
from heldout.schemas.refusal import SHOWN, Refusal, quoted
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column

NUMERIC_KINDS = ("number", "whole", "inferred")
OTHER = {".": ",", ",": "."}
EITHER_WAY = rf"^{SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}$"  # 1,234: a thousand and more, or one and a bit
PLAIN_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")  # which cannot separate thousands


@dataclass(frozen=True)
class Decimals:
    """How one file writes its numbers."""

    file: pl.DataFrame
    separator: str
    reading: Reading

    def read(
        self, cells: pl.Series, column: Column, places: Callable[[Sequence[int]], list[str]]
    ) -> pl.Series:
        """The text of a numeric column with decimal points, and no commas."""
        try:
            return self._with_points(cells, column)
        except Refusal as refusal:
            refusal.problem = f"column {column.name} {refusal.problem}"
            found = zip(places(list(refusal.rows)), refusal.rows.values())
            refusal.found = [f"{place}: {what}" for place, what in found]
            raise

    def _with_points(self, cells: pl.Series, column: Column) -> pl.Series:
        decimal = self.reading.decimal
        points_in_doubt = decimal == "," or (decimal is None and self.separator == ";")
        if not points_in_doubt and not cells.str.contains(",", literal=True).any():
            if decimal is None:
                self._check_points(cells)
            return cells
        text = without_missing_words(without_missing(cells, self.reading.missing)).str.strip_chars()
        marked = _written_with(text, ".") | _written_with(text, ",")
        if not marked.any():
            return cells
        if column.kind == "inferred" and (~marked & to_number(text).is_null()).any():
            return cells
        ungrouped = text.str.replace_all(OTHER[self._mark(text)], "", literal=True)
        rewritten = ungrouped.str.replace(",", ".", literal=True)
        return rewritten.zip_with(marked.fill_null(False), cells)

    @cached_property
    def _proven(self) -> set[str]:
        return _proven_marks(self.file)

    def _check_points(self, cells: pl.Series) -> None:
        """1.234 may be a thousand and more, if the file's other numbers have decimal commas."""
        # The first rows nearly always settle it, which spares a pass over the column.
        if any(map(PLAIN_POINT.fullmatch, cells.head(100).to_list())):
            return
        doubtful = cells.str.contains(EITHER_WAY)
        if doubtful.any() and _proven_marks([cells]) != {"."} and self._proven == {","}:
            raise _ambiguous(cells, doubtful)

    def _mark(self, text: pl.Series) -> str:
        own, given = _proven_marks([text]), self.reading.decimal
        if len(own) == 2:
            rarer = min((_proves(text, mark) for mark in OTHER), key=lambda rows: rows.sum())
            problem = "mixes decimal points and decimal commas"
            raise _refusal(text, rarer, problem, "use one of them")
        marks = own or ({given} if given else self._proven)
        doubtful = text.str.contains(EITHER_WAY)
        if len(marks) == 1:
            (mark,) = marks
            # A lone 4,172 among 4.17 and 5.2 is as likely a slip as a thousand.
            doubtful &= _grouped(text, mark)
            if not own or mark == given or not doubtful.any():
                return mark
            if (_grouped(text, mark) & ~doubtful).any():
                return mark
        raise _ambiguous(text, doubtful)


def _grouped(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(rf"^{SIGN}[1-9]\d{{0,2}}([{OTHER[mark]}]\d{{3}})+([{mark}]\d*)?$")


def _written_with(text: pl.Series, mark: str) -> pl.Series:
    ungrouped = rf"^{SIGN}[\d{GAPS}]*[{mark}]\d+([eE]{SIGN}\d+)?$"
    return text.str.contains(ungrouped) | _grouped(text, mark)


def _proves(text: pl.Series, mark: str) -> pl.Series:
    return _written_with(text, mark) & ~text.str.contains(EITHER_WAY)


def _proven_marks(columns: Iterable[pl.Series]) -> set[str]:
    texts = (cells.cast(pl.String).str.strip_chars() for cells in columns)
    return {mark for text in texts for mark in OTHER if _proves(text, mark).any()}


def _ambiguous(text: pl.Series, rows: pl.Series) -> Refusal:
    return _refusal(
        text,
        rows,
        "is ambiguous: nothing settles whether its mark is a decimal mark or separates thousands",
        'say which is the decimal mark in the spec: `read: {decimal: ","}` or `{decimal: "."}`',
    )


def _refusal(text: pl.Series, rows: pl.Series, problem: str, fix: str) -> Refusal:
    found = {row: quoted(text[row]) for row in rows.arg_true().head(SHOWN)}
    return Refusal(problem, fix, rows=found)
