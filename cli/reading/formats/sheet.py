"""The table in a workbook, read as cells of text."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import zip_longest

import polars as pl
from openpyxl.utils import get_column_letter

from heldout.cli.reading.formats.decimals import NUMERIC_KINDS, Decimals
from heldout.cli.reading.formats.header import HEADER_WITHIN, Header, best_header
from heldout.cli.reading.formats.workbook import UNCOMPUTED, Cell, Workbook, check_workbook_size
from heldout.schemas.cells import infer, is_missing_word, without_missing
from heldout.schemas.refusal import SHOWN, Refusal, did_you_mean, listed, quoted
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, TableSchema, folded

EMPTY = Cell("", "s")
POINTER = 8  # bytes


class Sheet:
    def __init__(self, data: bytes, schema: TableSchema, name: str | None) -> None:
        book = Workbook(data)
        self.name, header = _choose(book, schema, name)
        self.header = header.names
        try:
            self.columns = schema.match(self.header)
        except Refusal as refusal:
            refusal.problem = f"in sheet {quoted(self.name)}, {refusal.problem}"
            raise
        self.numbers: list[int] = []  # Excel's, of each row
        self._cells: dict[int, list[Cell]] = {position: [] for position in self.columns}
        size = 0  # empty cells and repeated text take room here that they did not in the file
        for number, row in book.rows(self.name):
            if number > header.line:
                self.numbers.append(number)
                for position, cells in self._cells.items():
                    cells.append(row.get(position, EMPTY))
                    size += POINTER + len(cells[-1].text)
                check_workbook_size(size)
        self._merged = book.merged[self.name]

    def frame(self, reading: Reading) -> pl.DataFrame:
        self._check_not_merged()
        used = [self._column(position, reading) for position in self.columns]
        self._cells.clear()  # the sheet lives on, to place rows
        return pl.DataFrame(used)

    def places(self, rows: Sequence[int]) -> list[str]:
        return [f"sheet {quoted(self.name)}, row {self.numbers[row]}" for row in rows]

    def _column(self, position: int, reading: Reading) -> pl.Series:
        column, cells = self.columns[position], self._cells[position]
        text = pl.Series([cell.text for cell in cells], dtype=pl.String)
        types = pl.Series([cell.type for cell in cells], dtype=pl.String)
        if column.kind in NUMERIC_KINDS:
            # Only a number that was typed as text has a decimal mark to settle.
            typed = text.clone().scatter((types != "s").arg_true(), "")
            pointed = Decimals(typed.to_frame(), ",", reading).read(typed, column, self.places)
            text = pointed.zip_with(types == "s", text)
        if (errors := types == "e").any():
            uncomputed = errors & (text == UNCOMPUTED)
            fix = "open the workbook in Excel, have it recalculate, and save it"
            self._refuse(position, uncomputed, "a formula that was never computed", fix)
            errors &= ~_may_be_errors(text, column, reading)
            self._refuse(position, errors, "a formula error", "mend the formula, or clear the cell")
        if column.strict:
            problem = "a date or a logical, where text or a number is needed"
            fix = "format the column as text, and type those cells again"
            self._refuse(position, types.is_in(["b", "d"]), problem, fix)
        stored = text if column.kind in NUMERIC_KINDS else text.cast(pl.Categorical)
        return stored.alias(column.name)

    def _refuse(self, position: int, wrong: pl.Series, what: str, fix: str) -> None:
        letter, cells = get_column_letter(position + 1), self._cells[position]
        rows = wrong.arg_true().head(SHOWN)
        if found := [f"cell {letter}{self.numbers[row]}: {cells[row].text}" for row in rows]:
            problem = f"in sheet {quoted(self.name)}, column {self.header[position]} holds {what}"
            raise Refusal(problem, fix, found=found)

    def _check_not_merged(self) -> None:
        """Only the first cell of a merged range has its value, so the rest would seem missing."""
        for merged in self._merged:
            first = bisect_left(self.numbers, merged.min_row)
            numbers = self.numbers[first : bisect_right(self.numbers, merged.max_row)]
            for position in self.columns:
                covered = (
                    (number, position + 1) != (merged.min_row, merged.min_col) for number in numbers
                )
                is_used = self.columns[position].kind != "carried"
                if is_used and merged.min_col <= position + 1 <= merged.max_col and any(covered):
                    raise Refusal(
                        f"in sheet {quoted(self.name)}, column {self.header[position]} has merged "
                        f"cells, {merged.coord}",
                        "unmerge them, and give each row its own value",
                    )


def _may_be_errors(text: pl.Series, column: Column, reading: Reading) -> pl.Series:
    """What `read.missing` lists, and #N/A or #DIV/0! among numbers, are missing as in text."""
    if column.kind == "carried":  # copied as it stands
        return text.is_not_null()
    given = without_missing(text, reading.missing)
    is_text = column.kind == "label" or (
        column.kind == "inferred"
        and infer(given.filter(~given.str.starts_with("#"))).dtype == pl.String
    )
    return given.is_null() | (is_missing_word(text) & (not is_text))


def _choose(book: Workbook, schema: TableSchema, name: str | None) -> tuple[str, Header]:
    names = [own for own in book.sheets if name is None or folded(own) == folded(name)]
    if name is not None and not names:
        problem = f"there is no sheet {quoted(name)}{did_you_mean(name, book.sheets)}"
        raise Refusal(problem, "correct `sheet`", found=[f"its sheets: {listed(book.sheets, 30)}"])
    if name in names:
        names = [name]
    headers = {own: header for own in names if (header := _header(book, own, schema))}
    if not headers:
        what = "the workbook" if name is None else f"sheet {quoted(name)}"
        problem = f"{what} is empty in its first {HEADER_WITHIN} rows"
        raise Refusal(problem, "give it a header row, and then its rows")
    complete = [own for own, header in headers.items() if header.is_complete(schema)]
    if len(complete) > 1:
        raise Refusal(
            f"several sheets have the required columns: {listed(map(quoted, complete), 30)}",
            f"choose one: `{schema.key}: {{path: ..., sheet: {quoted(complete[0])}}}`",
        )
    return max(headers.items(), key=lambda pair: pair[1].holds(schema))


def _header(book: Workbook, name: str, schema: TableSchema) -> Header | None:
    rows = {
        number: [row.get(position, EMPTY).text for position in range(max(row) + 1)]
        for number, row in book.rows(name, HEADER_WITHIN)
    }
    pairs = zip_longest(rows, list(rows.values())[1:])
    return best_header(([Header(rows[line], line, below or [])] for line, below in pairs), schema)
