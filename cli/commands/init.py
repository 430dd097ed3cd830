"""`heldout init`."""

from pathlib import Path

from heldout.cli.commands.examples import Example, entering_command
from heldout.cli.console import terminal
from heldout.cli.store.atomic_write import write_files
from heldout.cli.store.output_guard import check_free


def init(name: str, folder: Path) -> None:
    example = Example.named(name)
    files = example.files()
    check_free(folder, files)
    write_files({folder / file: content for file, content in files.items()}, overwrite=False)
    terminal.emit_blocks([f"Wrote in {folder}: {', '.join(sorted(files))}"])
    first, *rest = (f"  heldout {step}" for step in example.run)
    entering = [] if folder.samefile(".") else [f"  {entering_command(folder)}"]
    lines = ["", "The data are made up, and spec.yaml runs as it stands:", *entering, first]
    terminal.emit_lines([*lines, *(["", "Then, for the whole chain:", *rest] if rest else [])])
