"""An artifact's warnings and summary, as a run and `show` both print them."""

from heldout.cli.console import terminal
from heldout.cli.console.blocks import Block
from heldout.cli.run.analysis import Analysis
from heldout.cli.store.artifact import Artifact
from heldout.schemas.manifest import Notice


def tell_warnings(warnings: list[Notice]) -> None:
    for warning in warnings:
        terminal.tell(f"warning: {warning.message} [{warning.code}]")


def summary_blocks(artifact: Artifact, name: str) -> list[Block]:
    blocks = Analysis.of(artifact.command).summarise(artifact)
    tables = ", ".join(artifact.manifest.tables)
    return [*blocks, f"Tables (heldout show {name} TABLE): {tables}"]
