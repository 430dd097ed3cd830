"""`heldout show`."""

from pathlib import Path

import polars as pl

from heldout.cli import registry, terminal
from heldout.cli.artifact import Artifact
from heldout.cli.options import Format
from heldout.schemas.manifest import Notice


def show(path: Path, table: str | None, form: Format | None) -> None:
    if table is None and form in (None, Format.table):
        artifact = Artifact.open(path)
        tell_warnings(artifact.manifest.warnings)
        return emit_summary(artifact, str(path))
    from heldout.cli.formats import emit_table

    emit_table(read_table(path, table or "summary"), form)


def read_table(path: Path, table: str) -> pl.DataFrame:
    name = table.removesuffix(".parquet")
    return Artifact.open(path, only=[f"{name}.parquet"]).table(name)


def tell_warnings(warnings: list[Notice]) -> None:
    for warning in warnings:
        terminal.tell(f"warning: {warning.message} [{warning.code}]")


def emit_summary(artifact: Artifact, name: str) -> None:
    blocks = registry.COMMANDS[artifact.manifest.kind].load().summarise(artifact)
    tables = ", ".join(artifact.manifest.tables)
    terminal.emit_blocks([*blocks, f"Tables (heldout show {name} TABLE): {tables}"])
