"""A table on stdout."""

import sys

import polars as pl

from heldout.cli.commands.options import Format
from heldout.cli.console import terminal
from heldout.cli.console.blocks import Grid
from heldout.cli.store.parquet import to_parquet
from heldout.schemas.cells import printed
from heldout.schemas.refusal import Refusal, counted, listed

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def emit_table(table: pl.DataFrame, form: Format | None) -> None:
    on_terminal = sys.stdout.isatty()
    form = form or (Format.table if on_terminal else Format.csv)
    if form is Format.table:
        return terminal.emit_blocks([as_grid(table)])
    if form is Format.parquet:
        return emit_binary("Parquet", to_parquet(table))
    if form is Format.geotiff:
        fix = "use `heldout show MAP predictions --format geotiff`, or another format"
        raise Refusal("only the predictions of one map can be a GeoTIFF", fix)
    if form is Format.csv:
        text = _without_formulas(_flat(table)).write_csv()
    else:
        table = _json_ready(table)
        text = table.write_json() + "\n" if form is Format.json else table.write_ndjson()
    terminal.emit(terminal.plain(text, keep="\n") if on_terminal else text)


def emit_binary(what: str, content: bytes) -> None:
    if sys.stdout.isatty():
        raise Refusal(f"{what} is not for a terminal", "redirect it to a file or a pipe")
    terminal.emit(content)


def as_grid(table: pl.DataFrame) -> Grid:
    if table.height == 1:
        pairs = [[name, _cell(value)] for name, value in zip(table.columns, table.row(0))]
        return Grid(["column", "value"], pairs, labels=2)
    rows = [[_cell(value) for value in row] for row in table.iter_rows()]
    return Grid(table.columns, rows, labels=0)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([printed(values) if _has_no_cell(values) else values for values in table])


def as_text(values: pl.Series) -> pl.Series:
    return printed(values) if _has_no_cell(values) else values.cast(pl.String)


def _has_no_cell(values: pl.Series) -> bool:
    """Carried columns can be of types that CSV has no cell for."""
    return values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration)


def _json_ready(table: pl.DataFrame) -> pl.DataFrame:
    beyond = [values.name for values in table if _is_beyond_json(values)]
    if beyond:
        terminal.tell(f"note: JSON has no infinity or bytes, so written as text: {listed(beyond)}")
    return pl.DataFrame([printed(values) if values.name in beyond else values for values in table])


def _is_beyond_json(values: pl.Series) -> bool:
    """Polars would write an infinity as null, and cannot write bytes."""
    values = values.alias("")  # it would read some names as patterns
    if values.dtype == pl.Struct:
        return any(map(_is_beyond_json, values.struct.unnest()))
    if values.dtype.is_nested():
        return _is_beyond_json(values.explode())
    return values.dtype == pl.Binary or (values.dtype.is_float() and values.is_infinite().any())


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    names, changed = _defused(pl.Series(table.columns, dtype=pl.String))
    columns = []
    for name, values in zip(names, table):
        if values.dtype == pl.String:
            values, count = _defused(values.alias(""))
            changed += count
        columns.append(values.alias(name))
    if changed:
        terminal.tell(
            f"note: put an apostrophe before {counted(changed, 'cell')} that a spreadsheet would "
            "run as a formula; --format parquet, json and ndjson are exact"
        )
    return pl.DataFrame(columns)


def _defused(text: pl.Series) -> tuple[pl.Series, int]:
    risky = (text.str.contains(FORMULA) & ~text.str.contains(NUMBER)).fill_null(False)
    return (("'" + text).zip_with(risky, text) if risky.any() else text), int(risky.sum())
