"""`heldout stack`."""

from pathlib import Path

import polars as pl

from heldout.cli.commands.options import Format
from heldout.cli.commands.table_output import as_text, emit_table
from heldout.cli.console import terminal
from heldout.cli.store.artifact import read_table

LEADING = "artifact"


def stack(table: str, paths: list[Path], form: Format | None) -> None:
    tables = [read_table(path, table) for path in paths]
    names = [
        pl.repeat(str(path).encode(errors="backslashreplace").decode(), each.height, eager=True)
        for path, each in zip(paths, tables)
    ]
    columns = {LEADING: pl.concat(names)}
    held = [each.to_dict() for each in tables]
    every = dict.fromkeys(name for each in held for name in each)
    for name in every:
        pieces = [each.get(name, pl.Series().clear(len(rows))) for each, rows in zip(held, names)]
        free = name
        while free in columns or (free != name and free in every):
            free += "_input"
        columns[free] = _joined([piece.alias("") for piece in pieces])
    for path, each in zip(paths, tables):
        if each.is_empty():
            terminal.tell(
                f"note: {path} gave no rows of {table}; `heldout show` gives its warnings"
            )
    emit_table(pl.DataFrame(columns), form)


def _joined(pieces: list[pl.Series]) -> pl.Series:
    """Unlike types meet as numbers if all are numbers, and otherwise as text."""
    types = {piece.dtype for piece in pieces if piece.count()}
    types = types or {next((p.dtype for p in pieces if p.dtype != pl.Null), pl.Null())}
    if len(types) == 1:
        (common,) = types
    elif all(dtype.is_numeric() for dtype in types):
        common = pl.Int64() if all(dtype.is_integer() for dtype in types) else pl.Float64()
    else:
        return pl.concat(map(as_text, pieces))
    return pl.concat(
        piece.cast(common) if piece.count() else pl.Series(dtype=common).clear(len(piece))
        for piece in pieces
    )
