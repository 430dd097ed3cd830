"""`heldout show`."""

from pathlib import Path

from heldout.cli import registry, terminal
from heldout.cli.artifact import Artifact
from heldout.cli.options import Format


def show(path: Path, table: str | None, form: Format | None) -> None:
    if table is None and form in (None, Format.table):
        artifact = Artifact.open(path)
        tell_warnings(artifact)
        return emit_summary(artifact, str(path))
    from heldout.cli.formats import emit_table

    name = (table or "summary").removesuffix(".parquet")
    emit_table(Artifact.open(path, only=[f"{name}.parquet"]).table(name), form)


def tell_warnings(artifact: Artifact) -> None:
    for warning in artifact.manifest.warnings:
        terminal.tell(f"warning: {warning.message} [{warning.code}]")


def emit_summary(artifact: Artifact, name: str) -> None:
    blocks = registry.COMMANDS[artifact.manifest.kind].load().summarise(artifact)
    tables = ", ".join(artifact.manifest.tables)
    terminal.emit_blocks([*blocks, f"Tables (heldout show {name} TABLE): {tables}"])
