"""Where a report and its figures may be written."""

import os
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.cli.store.files import read_bytes
from heldout.cli.store.output_guard import check_outside_artifacts
from heldout.schemas.refusal import Refusal

# On the second line of every file that `report` writes, and so may replace.
MARK = "<!-- written by heldout report -->"


def replaceable(path: Path, option: str) -> Path:
    """Refuse unless `path` is new, empty or an earlier report's. Returns where it leads."""
    real, fix = Path(os.path.realpath(path)), f"move it away, or give {option} another path"
    check_outside_artifacts(real)
    if not os.path.lexists(real) and not path.exists():
        return real
    if not real.is_file():
        problem = f"this is {'a folder' if real.is_dir() else 'a device, pipe or broken link'}"
        raise Refusal(f"{problem}, and a file is to be written", fix, where=shown(path))
    opening = read_bytes(real, 200).splitlines()
    if opening and opening[1:2] != [MARK.encode()]:
        problem = "this file was not written by heldout report, so it is not replaced"
        raise Refusal(problem, fix, where=shown(path))
    return real


def check_figures_folder(folder: Path, out: Path) -> None:
    real = Path(os.path.realpath(folder))
    if real.is_relative_to(out):
        problem = "-o is a file, so the figures cannot go at or inside it"
        raise Refusal(problem, "give --figures another folder", where=shown(folder))
    check_outside_artifacts(real / "*.svg")
