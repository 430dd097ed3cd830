"""An artifact's warnings and summary, as a run and `show` both print them."""

from heldout.cli import terminal
from heldout.cli.artifact import Artifact
from heldout.cli.blocks import Block
from heldout.schemas.manifest import Notice


def tell_warnings(warnings: list[Notice]) -> None:
    for warning in warnings:
        terminal.tell(f"warning: {warning.message} [{warning.code}]")


def summary_blocks(artifact: Artifact, name: str) -> list[Block]:
    blocks = artifact.command.load().summarise(artifact)
    tables = ", ".join(artifact.manifest.tables)
    return [*blocks, f"Tables (heldout show {name} TABLE): {tables}"]
