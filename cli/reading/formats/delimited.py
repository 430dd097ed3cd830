"""Delimited text, as R, Excel and people save it, read as cells of text."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv

from heldout.cli.reading.formats.decimals import NUMERIC_KINDS
from heldout.cli.reading.formats.header import HEADER_WITHIN, Header, best_header
from heldout.cli.reading.text import decode
from heldout.schemas.refusal import Refusal, counted, listed
from heldout.schemas.table import Column, TableSchema

SEPARATORS = ",;\t|"
LARGEST_BLOCK = 1 << 30  # bytes
LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
LINE_END = r"\r\n?|\n"
ENCODING_FIX = (
    "save the table as CSV UTF-8, or name its encoding in the spec: `read: {encoding: cp1252}`"
)

csv.field_size_limit(sys.maxsize)


@dataclass(frozen=True)
class Delimited:
    utf8: bytes
    separator: str
    header: list[str]
    header_lines: int  # the header's and any above it
    spaced: bool  # typed as `a, b, c` or aligned, so spaces belong to the separator

    @classmethod
    def open(cls, data: bytes, schema: TableSchema, encoding: str) -> Delimited:
        utf8 = decode(data, encoding, ENCODING_FIX).encode()
        lines = list(islice(_lines(utf8), HEADER_WITHIN))
        best = _find_header(lines, schema)
        separator, header = best.separator, best.names
        if separator == " ":
            while not header[-1]:
                header = header[:-1]
            spaced = "" in header and not lines[best.line - 1].startswith('"" ')
            header = [name for name in header if name] if spaced else header
            utf8 = _unescaped(utf8.decode()).encode()
        else:
            spaced = {name[0] for name in header[1:] if name} == {" "}
            header = [name.lstrip(" ") for name in header] if spaced else header
        found = cls(utf8, separator, header, best.line, spaced)
        return replace(found, header=["", *header]) if found._has_bare_row_names() else found

    def cells(self, columns: dict[int, Column]) -> pl.DataFrame:
        """Every column, by position, less the blank rows."""
        start = sum(len(line[0]) for line in islice(LINE.finditer(self.utf8), self.header_lines))
        numeric = {at for at, column in columns.items() if column.kind in NUMERIC_KINDS}
        # Each block gives each column a piece, so a wide table needs large blocks.
        block = max(1 << 22, len(self.header) << 12)
        body = self._squared() if self.spaced else memoryview(self.utf8)[start:]
        try:
            frame = self._parse(body, numeric, block)
        except pa.ArrowInvalid:  # a ragged row, or one longer than a block
            frame = self._parse(self._squared(), numeric, LARGEST_BLOCK)
        else:
            # Arrow lets a quote that is never closed swallow the rows after it.
            if b'"' in self.utf8 and any(_spans_lines(cells) for cells in frame):
                self._squared()
        return _without_blank_rows(frame)

    def lines_of(self, rows: Sequence[int]) -> list[int]:
        """The line on which each row starts, as an editor counts them."""
        records = self._records(strict=False)  # as Arrow has read them
        starts = [line for line, _ in islice(records, max(rows, default=-1) + 1)]
        return [starts[row] for row in rows]

    def _parse(self, body: bytes | memoryview, numeric: set[int], block: int) -> pl.DataFrame:
        names = [str(position) for position in range(len(self.header))]
        if not body:
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        repeated = pa.dictionary(pa.int32(), pa.string())
        types = {name: pa.string() if int(name) in numeric else repeated for name in names}
        block = min(len(body) + 1, block, LARGEST_BLOCK)
        table = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
            arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
        )
        return pl.DataFrame(pl.from_arrow(table, rechunk=False))

    def _records(self, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        lines = islice(_lines(self.utf8), self.header_lines, None)
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict
        )
        line = self.header_lines + 1
        try:
            for cells in reader:
                if strict and self.header_lines + reader.line_num > line:
                    self._check_no_rows_quoted(line, cells)
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = self.header_lines + reader.line_num + 1
        except csv.Error:
            raise Refusal(
                f"the row on line {line} has a quotation mark that is not closed properly",
                'close the quotes; inside a quoted cell, write " as ""',
            ) from None

    def _check_no_rows_quoted(self, line: int, cells: list[str]) -> None:
        """Two lone quotes, such as ditto marks, make one cell of all the rows between them."""
        for position, cell in enumerate(cells):
            widths = [text.count(self.separator) + 1 for text in re.split(LINE_END, cell)]
            widths[0] += position
            widths[-1] += len(cells) - position - 1
            # The first line proves little: a note in the last column always completes it.
            fit = [width == len(cells) for width in widths if width > 1 or len(cells) == 1]
            if len(widths) > 1 and sum(fit) > max(1, len(fit) / 2):
                raise Refusal(
                    f"the quotation mark on line {line} opens a cell that takes in the rows up to "
                    f"line {line + len(widths) - 1}",
                    'write out what a ditto mark stands for; a lone " in a cell is written """"',
                )
            line += len(widths) - 1

    def _squared(self) -> bytes:
        """The rows again, at one width. Only unnamed, empty cells at the end may differ."""
        width, named = len(self.header), self._named
        squared = io.StringIO()
        writer = csv.writer(squared, delimiter=self.separator)
        for line, cells in self._records():
            if len(cells) < named or any(cell.strip() for cell in cells[width:]):
                raise Refusal(
                    f"line {line} has {counted(len(cells), 'cell')}, but the header has {named}",
                    "give every row a cell for each column, and quote cells that hold the "
                    f"separator {self.separator!r}; check that the file was not cut short",
                )
            writer.writerow((cells + [""] * width)[:width])
        return squared.getvalue().encode()

    def _has_bare_row_names(self) -> bool:
        """R's write.table starts each row with its name, and gives that column no header."""
        records = islice(self._records(), HEADER_WITHIN)
        line, first = next(records, (0, []))
        if not self._is_one_longer(first):
            return False
        sample = [first, *(cells for _, cells in records)]
        names = {cells[0] for cells in sample if cells[0] and self._is_one_longer(cells)}
        if len(names) < len(sample):
            return False
        # A separator that is doubled, or ends each row, leaves a column of empty cells.
        ends = (1, self._named) if self.separator == " " else (self._named,)
        if not all(any(cells[at].strip() for cells in sample) for at in ends):
            return False
        # A stray separator in each row, such as a decimal comma, also makes a cell too many.
        top = list(islice(_lines(self.utf8), self.header_lines - 1, line))
        is_quoted = top[0].startswith('"') and top[-1].startswith('"')
        if is_quoted and self.separator == " ":
            return True
        is_like_r = is_quoted or self.separator in " \t" or all(map(str.isdigit, names))
        return is_like_r and len(sample) > 1

    def _is_one_longer(self, cells: list[str]) -> bool:
        width = len(self.header) + 1
        if self.separator == " " and not any(cells[width:]):  # spaces at the end of a line
            return len(cells) >= width
        return len(cells) == width

    @property
    def _named(self) -> int:
        """The header's width, up to its last name."""
        return max(position for position, name in enumerate(self.header) if name.strip()) + 1


def _lines(utf8: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8", newline="")


def _unescaped(text: str) -> str:
    """write.table puts a backslash before a quotation mark, where CSV doubles it."""
    return text.replace('\\"', '""')


def _find_header(lines: list[str], schema: TableSchema) -> Header:
    best = best_header(_splits(lines, SEPARATORS), schema)
    if best is None:
        raise Refusal("the table is empty", "give it a header row, and then its rows")
    # Spaces come last, as they also lie within titles and names.
    if not best.is_complete(schema) or len(best.names) == 1:
        by_spaces = best_header(_splits(list(map(_unescaped, lines)), " "), schema)
        if by_spaces and _is_better(by_spaces, best, schema, lines):
            best = by_spaces
    if len(best.names) == 1 and len(best.required(schema)) > 1:
        raise Refusal(
            f"none of the first {HEADER_WITHIN} lines is a header with several columns",
            f"separate the columns ({listed(schema.required_in_file([]))}) by commas, semicolons, "
            "tabs, bars or spaces",
        )
    return best


def _splits(lines: list[str], separators: str) -> Iterator[list[Header]]:
    def split(start: int, separator: str) -> Header:
        reader = csv.reader(lines[start:], delimiter=separator)
        names, end = next(reader), start + reader.line_num
        below = next((row for row in reader if "".join(row).strip()), [])
        return Header(names, end, below, separator)

    for start, line in enumerate(lines):
        if line.strip() and not re.fullmatch(r'"?sep=."?\s*', line):
            yield [split(start, separator) for separator in separators]


def _is_better(by_spaces: Header, other: Header, schema: TableSchema, lines: list[str]) -> bool:
    if by_spaces.holds(schema) != other.holds(schema):
        is_plausible = by_spaces.is_over_data or len(other.names) == 1
        return is_plausible and by_spaces.holds(schema) > other.holds(schema)
    if len(other.names) > 1 or len(by_spaces.below) < 2:
        return False
    # A single column's cells may hold spaces, so it takes R's quotes, or numbers, to split them.
    if re.match(r'"[^"]*" \S', "".join(lines[by_spaces.line : by_spaces.line + 1])):
        return True
    return len(by_spaces.names) > 1 and by_spaces.is_over_data and by_spaces.has_number_below


def _spans_lines(cells: pl.Series) -> bool:
    text = cells if cells.dtype == pl.String else cells.unique().cast(pl.String)
    return bool(text.str.contains(r"[\r\n]").any())


def _without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    blank = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    for cells in frame:
        if len(blank) == frame.height and cells.dtype != pl.String and not _any_blank(cells):
            return frame
        blank = blank.filter(cells.gather(blank).cast(pl.String).str.strip_chars() == "")
        if blank.is_empty():
            return frame
    return frame.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(blank.implode()))


def _any_blank(repeated: pl.Series) -> bool:
    return bool((repeated.unique().cast(pl.String).str.strip_chars() == "").any())
