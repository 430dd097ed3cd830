"""An Excel workbook's sheets as rows of cells.

openpyxl reads them, since it alone tells each formula error, and a formula with no saved value,
from an empty cell. Its sheet parser is called directly: the public reader gives formulas or their
values but not both, drops merged ranges, and trusts a sheet's stated size.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl import load_workbook
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange

from heldout.cli.reading.formats.compression import check_expanded
from heldout.cli.reading.formats.unsupported import UNPACK
from heldout.schemas.refusal import Refusal

LARGEST_WORKBOOK = 250_000_000  # bytes of XML
UNCOMPUTED = "a formula with no saved value"


class Cell(NamedTuple):
    text: str
    type: str  # openpyxl's letter: n(umber), s(tring), b(oolean), d(ate) or e(rror)


class Workbook:
    def __init__(self, data: bytes) -> None:
        with _refusing_damage():
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if "xl/workbook.xml" not in archive.namelist():
                    raise Refusal(
                        "this is a zip archive, but not an Excel workbook (.xlsx)",
                        f"{UNPACK}; save another kind of spreadsheet as .xlsx",
                    )
                check_workbook_size(sum(member.file_size for member in archive.infolist()))
                if damaged := archive.testzip():  # which also holds them to their stated sizes
                    raise ValueError(f"its part {damaged} is damaged")
                settings = archive.read("xl/workbook.xml")
            self.book = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
        # XlsxWriter saves 0 for each formula, and asks Excel to compute them all on opening.
        self.zero_is_uncomputed = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
        self.sheets = {sheet.title: sheet for sheet in self.book.worksheets}
        self.merged: dict[str, list[CellRange]] = {}  # known once a sheet is read to its end

    def rows(self, name: str, last: int | None = None) -> Iterator[tuple[int, dict[int, Cell]]]:
        """Excel's number for each row that is not blank, and its cells by position from 0."""
        sheet = self.sheets[name]
        with _refusing_damage(), sheet._get_source() as source:
            parser = _Parser(
                source,
                sheet._shared_strings,
                data_only=True,
                epoch=self.book.epoch,
                date_formats=self.book._date_formats,
                timedelta_formats=self.book._timedelta_formats,
            )
            parser.zero_is_uncomputed = self.zero_is_uncomputed
            for number, cells in parser.parse():
                if last is not None and number > last:
                    return
                row = {
                    cell["column"] - 1: Cell(text, cell["data_type"])
                    for cell in cells
                    if (text := _text(cell["value"])).strip()
                }
                if row:
                    yield number, row
            self.merged[name] = list(parser.merged_cells.mergeCell) if parser.merged_cells else []


def check_workbook_size(size: int) -> None:
    check_expanded(size, LARGEST_WORKBOOK, "save the sheet as CSV")


class _Parser(WorkSheetParser):  # type: ignore[misc]
    zero_is_uncomputed = False

    def parse_cell(self, element: Element) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            saved = element.findtext("{*}v")
            is_empty_text = saved == "" and element.get("t") == "str"
            if not (saved or is_empty_text) or (saved == "0" and self.zero_is_uncomputed):
                cell.update(value=UNCOMPUTED, data_type="e")
        return cell


def _text(value: object) -> str:
    """As exact as the cell: a float's shortest digits give the same float again."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 1e21:
            return str(int(value))
        case datetime() if value.time() == time.min:
            return str(value.date())
    return str(value)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and such that it would not save
            yield
    except MemoryError, Refusal:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        is_cut = str(error) == "File is not a zip file"
        cause = "it is truncated" if is_cut else str(error).partition("\n")[0]
        problem = f"this Excel workbook cannot be read: {cause}"
        raise Refusal(problem, "copy the file again, or save it as CSV") from None
