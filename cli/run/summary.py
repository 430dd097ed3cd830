"""An artifact's warnings and summary, as a run and `show` both print them."""

from heldout.cli.console import terminal
from heldout.cli.console.blocks import Block
from heldout.cli.run.analysis import Analysis
from heldout.cli.store.artifact import Artifact
from heldout.schemas.manifest import Notice


def tell_warnings(warnings: list[Notice]) -> None:
    for warning in warnings:
        terminal.tell(f"warning: {warning.message} [{warning.code}]")


def summarised(artifact: Artifact) -> list[Block]:
    """The analysis's summary, and the rows that it never saw."""
    left_out = [
        f"{each.rows_left_out:,} of {each.rows_left_out + (each.rows or 0):,} rows of {key}"
        for key, each in artifact.manifest.inputs.items()
        if each.rows_left_out
    ]
    blocks = Analysis.of(artifact.command).summarise(artifact)
    return [*blocks, f"Left out by `where`: {', '.join(left_out)}."] if left_out else blocks


def summary_blocks(artifact: Artifact, name: str) -> list[Block]:
    tables = ", ".join(artifact.manifest.tables)
    return [*summarised(artifact), f"Tables (heldout show {name} TABLE): {tables}"]
