"""`heldout init`."""

import shlex
from pathlib import Path

from heldout.cli import new_files, terminal
from heldout.cli.example import Example


def init(name: str, folder: Path) -> None:
    example = Example.named(name)
    files = example.files()
    new_files.check_free(folder, files)
    new_files.create({folder / file: content for file, content in files.items()})
    terminal.emit_blocks([f"Wrote in {folder}: {', '.join(sorted(files))}"])
    first, *rest = (f"  heldout {step}" for step in example.run)
    entering = [] if folder.samefile(".") else [f"  {entering_command(folder)}"]
    lines = ["", "The data are made up, and spec.yaml runs as it stands:", *entering, first]
    terminal.emit_lines([*lines, *(["", "Then, for the whole chain:", *rest] if rest else [])])


def entering_command(folder: Path) -> str:
    prefix = "./" if str(folder).startswith("-") else ""  # or it would be an option
    return f"cd {prefix}{shlex.quote(str(folder))}"
