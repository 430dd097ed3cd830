"""Where heldout may write: it replaces what it wrote, and never a user's files."""

import os
from collections.abc import Iterable
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.cli.store.artifact import Artifact, Damaged, holds_manifest, list_entries
from heldout.cli.store.atomic_write import WholeFolder
from heldout.cli.store.files import check_reachable
from heldout.cli.store.ownership import proven_files
from heldout.schemas.manifest import MANIFEST
from heldout.schemas.refusal import Refusal, listed

ELSEWHERE = "give -o a new or empty folder"


def check_apart(out: Path, inputs: Iterable[Path]) -> None:
    for path in inputs:
        real = WholeFolder.at(path).path
        if real.is_relative_to(out) or WholeFolder.at(path.parent).path.is_relative_to(out):
            problem = f"-o would replace {shown(path)}, an input of this run"
            raise Refusal(problem, ELSEWHERE, where=shown(out))
        if out.is_relative_to(real):
            problem = f"-o lies inside {shown(path)}, an input of this run"
            raise Refusal(problem, "put the output outside it", where=shown(out))


def check_outside_artifacts(path: Path) -> None:
    check_reachable(path)
    for file in filter(Path.is_file, path.parents):
        problem = f"{shown(file)} is a file, so nothing can lie inside it"
        raise Refusal(problem, "choose a path in a folder", where=shown(path))
    for folder in filter(holds_manifest, path.parents):
        problem = f"this lies inside the artifact {shown(folder)}, which holds nothing else"
        raise Refusal(problem, "choose a path outside it", where=shown(path))


def check_free(folder: Path, names: Iterable[str]) -> None:
    where = shown(folder.absolute())
    check_reachable(folder)
    for path in (folder, *folder.parents):
        if os.path.lexists(path) and not path.is_dir():
            problem = f"{'this' if path == folder else path} is not a folder"
            raise Refusal(problem, "name a new or empty folder", where=where)
    for path in filter(holds_manifest, (real := folder.resolve(), *real.parents)):
        problem = f"{shown(path)} is an artifact, which holds nothing else"
        raise Refusal(problem, "name a folder outside it", where=where)
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        problem = f"this folder already holds {listed(taken)}, so nothing was written"
        raise Refusal(problem, "name a new or empty folder, or move those away", where=where)


def replaceable(out: Path, kind: str, force: bool, read: bool = True) -> Artifact | None:
    """Refuse unless `out` may be replaced. Returns what is there, if its manifest is whole.

    Its tables are read only if `read`.
    """
    if not os.path.lexists(out):
        return None
    if not out.is_dir():
        raise Refusal("this is a file, and an artifact is a folder", ELSEWHERE, where=shown(out))
    if out.is_mount():
        problem = "this is a mount point, which cannot be moved aside for the new result"
        raise Refusal(problem, "give -o a folder inside it", where=shown(out))
    try:
        previous = Artifact.open(out, only=None if read else ())
        held, entries = previous.manifest.kind, previous.entries
        ours = {MANIFEST, *previous.manifest.files}
    except Damaged:
        previous, entries = None, list_entries(out)
        proven = proven_files(out, entries)
        held, ours = next((each for each in proven.values() if each != kind), kind), set(proven)
    if foreign := [entry for entry in entries if entry not in ours or (out / entry).is_dir()]:
        problem = f"this folder holds files that are not an artifact's: {listed(foreign)}"
        raise Refusal(problem, f"move them away, or {ELSEWHERE}", where=shown(out))
    if held != kind and not force:
        problem = f"this is a {held} artifact, and the run would write a {kind} one"
        raise Refusal(problem, f"add --force to replace it, or {ELSEWHERE}", where=shown(out))
    WholeFolder(out).check_writable()
    return previous
