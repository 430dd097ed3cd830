"""An artifact's warnings and summary, as a run and `show` both print them."""

from heldout.cli import terminal
from heldout.cli.artifact import Artifact
from heldout.schemas.manifest import Notice


def tell_warnings(warnings: list[Notice]) -> None:
    for warning in warnings:
        terminal.tell(f"warning: {warning.message} [{warning.code}]")


def emit_summary(artifact: Artifact, name: str) -> None:
    blocks = artifact.command.load().summarise(artifact)
    tables = ", ".join(artifact.manifest.tables)
    terminal.emit_blocks([*blocks, f"Tables (heldout show {name} TABLE): {tables}"])
