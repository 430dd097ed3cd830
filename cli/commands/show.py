"""`heldout show`."""

from pathlib import Path

from heldout.cli.commands.options import Format
from heldout.cli.console import terminal
from heldout.cli.run.summary import summary_blocks, tell_warnings
from heldout.cli.store.artifact import Artifact, read_table


def show(path: Path, table: str | None, form: Format | None) -> None:
    if table is None and form in (None, Format.table):
        warnings, blocks = Artifact.consult(
            path, lambda artifact: (artifact.manifest.warnings, summary_blocks(artifact, str(path)))
        )
        tell_warnings(warnings)
        return terminal.emit_blocks(blocks)
    from heldout.cli.commands.table_output import emit_binary, emit_table

    if form is Format.geotiff and table == "predictions":
        from heldout.cli.commands.raster_output import as_geotiff

        return emit_binary("A GeoTIFF", Artifact.consult(path, as_geotiff))
    emit_table(read_table(path, table or "summary"), form)
