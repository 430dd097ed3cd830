"""`heldout show`."""

from pathlib import Path

from heldout.cli.artifact import Artifact, read_table
from heldout.cli.options import Format
from heldout.cli.summary import emit_summary, tell_warnings


def show(path: Path, table: str | None, form: Format | None) -> None:
    if table is None and form in (None, Format.table):
        artifact = Artifact.open(path)
        tell_warnings(artifact.manifest.warnings)
        return emit_summary(artifact, str(path))
    from heldout.cli.formats import emit_table

    emit_table(read_table(path, table or "summary"), form)
