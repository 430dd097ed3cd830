"""Adding files to a folder of the user's, where nothing may be overwritten."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.cli.store.artifact import holds_manifest
from heldout.cli.store.files import check_reachable
from heldout.schemas.refusal import Refusal, listed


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


def create(files: Mapping[Path, bytes]) -> None:
    """Write all of them or none. Fails if one exists, even if it has only just appeared."""
    with ExitStack() as undo:
        for path, content in files.items():
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(_remove_if_empty, folder)
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(content)
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
