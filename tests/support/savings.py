"""The ways in which a table gets saved. Each takes rows of text, the header first."""

import csv
import gzip
import io
from compression import zstd
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from support.small_jobs import NUMBER, as_csv


def numbers(rows, change):
    return [rows[0], *([change(c) if NUMBER.fullmatch(c) else c for c in row] for row in rows[1:])]


def commas(rows):
    return numbers(rows, lambda cell: cell.replace(".", ","))


def numbered(rows, corner, first=1):
    return [[*corner, *rows[0]], *([str(n), *row] for n, row in enumerate(rows[1:], first))]


def as_r(rows, separator=","):
    def cell(text):
        if text.lower() in ("true", "false", ""):
            return text.upper() or "NA"
        return text if NUMBER.fullmatch(text.replace(",", ".")) else f'"{text}"'

    header = separator.join(f'"{name}"' for name in rows[0])
    body = (separator.join([f'"{row[0]}"', *map(cell, row[1:])]) for row in rows[1:])
    return "\n".join([header, *body]) + "\n"


def titled(rows, padded):
    padding = [""] * (len(rows[0]) - 1) * padded
    return [["Field season 2024", *padding], ["Exported 3 May", *padding], ["", *padding], *rows]


def with_blank_rows(rows):
    empty = [""] * len(rows[0])
    return [[], rows[0], empty, *rows[1:3], [], ["  "], *rows[3:], empty, []]


def is_wide_draws(rows):
    return rows[0][0] == "h01"


def shouted(rows):
    # The names of wide draws are item ids, which are never changed.
    return rows if is_wide_draws(rows) else [[f" {n.upper()} " for n in rows[0]], *rows[1:]]


def measures(rows, change):
    """Change the numbers with a point. A whole number may be a label, whose text counts."""
    return numbers(rows, lambda cell: change(cell) if "." in cell else cell)


def typed(cells):
    given = [cell for cell in cells if cell not in ("", "NA")]
    if not given:
        return pa.nulls(len(cells))
    convert = str
    if all(cell.lower() in ("true", "false") for cell in given):
        convert = lambda cell: cell.lower() == "true"  # noqa: E731
    elif all(map(NUMBER.fullmatch, given)):
        convert = int if all(cell.lstrip("-").isdigit() for cell in given) else float
    return pa.array([None if cell in ("", "NA") else convert(cell) for cell in cells])


def as_arrow(rows, change=lambda column: column):
    return pa.table({name: change(typed(cells)) for name, *cells in zip(*rows)})


def as_parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def stored_as(change):
    return lambda rows: as_parquet(as_arrow(rows, change))


def is_number(column):
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type)


def float32(column):
    """Only where seven digits hold every value."""
    values = column.drop_null().to_pylist()
    fits = is_number(column) and all(float(str(np.float32(value))) == value for value in values)
    return column.cast(pa.float32()) if fits else column


def unsigned(column):
    fits = pa.types.is_integer(column.type) and min(column.drop_null().to_pylist()) >= 0
    return column.cast(pa.uint64()) if fits else column


def decimal(column):
    if not is_number(column):
        return column
    digits = [None if value is None else Decimal(repr(value)) for value in column.to_pylist()]
    return pa.array(digits, pa.decimal128(38, 22))


def with_pandas_index(rows):
    table = as_arrow(rows)
    return as_parquet(table.append_column("__index_level_0__", [np.arange(len(table)) * 3]))


TEXT = {
    "tabs": lambda rows: as_csv(rows, "\t"),
    "bars and CR": lambda rows: as_csv(rows, "|", "\r"),
    "Excel UTF-8": lambda rows: as_csv(rows, end="\r\n").encode("utf-8-sig"),
    "Excel Unicode text": lambda rows: as_csv(rows, "\t", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda rows: ("\ufeff" + as_csv(rows).rstrip()).encode("utf-16-be"),
    "sep= line": lambda rows: "sep=;\r\n" + as_csv(rows, ";", "\r\n"),
    "decimal commas": lambda rows: as_csv(commas(rows), ";"),
    "quoted decimal commas": lambda rows: as_csv(commas(rows), quoting=csv.QUOTE_ALL),
    "title lines": lambda rows: as_csv(titled(rows, padded=False)),
    "title cells": lambda rows: as_csv(titled(rows, padded=True), ";"),
    "title with a comma": lambda rows: "Field season 2024, all sites\n" + as_csv(rows),
    "title with a quote": lambda rows: '"Final" version, 6" cores\n"Unchecked\n' + as_csv(rows),
    "blank rows": lambda rows: as_csv(with_blank_rows(rows)),
    "empty columns": lambda rows: as_csv([[*row, "", ""] for row in rows]),
    "rows that end in a separator": lambda rows: as_csv([rows[0], *([*r, ""] for r in rows[1:])]),
    "write.csv": lambda rows: as_r(numbered(rows, [""])),
    "write.csv2": lambda rows: as_r(numbered(commas(rows), [""]), ";"),
    "write.table": lambda rows: as_r(numbered(rows, []), "\t"),
    "write.table's spaces": lambda rows: as_r(numbered(rows, []), " "),
    "write.table with no row names": lambda rows: as_r(rows, " "),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "zstd": lambda rows: zstd.compress(as_csv(rows).encode()),
    "pandas to_csv": lambda rows: as_csv(numbered(rows, [""], first=0)),
    "header case and spaces": lambda rows: as_csv(shouted(rows)),
    "a space after each comma": lambda rows: "".join(", ".join(row) + "\n" for row in rows),
    "spaces round numbers": lambda rows: as_csv(measures(rows, " {}\u00a0".format)),
    "typeset minus": lambda rows: as_csv(measures(rows, lambda c: c.replace("-", "\u2212"))),
}
PARQUET = {
    "parquet": lambda rows: as_parquet(as_arrow(rows), row_group_size=50, compression="gzip"),
    "dictionaries": stored_as(lambda c: c if c.null_count == len(c) else c.dictionary_encode()),
    "float32": stored_as(float32),
    "unsigned": stored_as(unsigned),
    "decimal": stored_as(decimal),
    "all text": stored_as(lambda column: column.cast(pa.string())),
    "pandas index": with_pandas_index,
}
OTHERS = {
    "Arrow": lambda rows: as_ipc(as_arrow(rows), compression="lz4"),
    "workbook": lambda rows: as_workbook(
        {"Sheet1": [["A title"], [], rows[0], *zip(*as_arrow(rows).to_pydict().values())]}
    ),
}


def as_ipc(table, new=pa.ipc.new_file, compression=None):
    file = io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=1000)
    return file.getvalue()


def as_workbook(sheets, merged=()):
    """openpyxl saves text such as #REF! as an error, and a formula without its value."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
