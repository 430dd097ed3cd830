"""Files and folders that are whole or absent, whenever a process dies."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.cli.store.lock import Busy, acquire, in_the_way
from heldout.schemas.manifest import MANIFEST, MEMBER
from heldout.schemas.refusal import Refusal


def write_files(files: Mapping[Path, bytes], overwrite: bool = True) -> None:
    """No file is replaced until every one is on the disk, and a failure leaves nothing behind."""
    drafts = {path: path.with_name(f".heldout-{os.getpid()}-{n}") for n, path in enumerate(files)}
    with ExitStack() as undo:
        for path, content in files.items():
            with _named_in_errors(path):
                for folder in filterfalse(Path.is_dir, reversed(path.parents)):
                    folder.mkdir(exist_ok=True)
                    undo.callback(_remove_if_empty, folder)
                if not overwrite:
                    path.touch(exist_ok=False)  # fails even if the file has only just appeared
                    undo.callback(path.unlink)
                undo.callback(drafts[path].unlink, missing_ok=True)
                _write(drafts[path], content, None)
        for path, draft in drafts.items():
            with _named_in_errors(path):
                draft.replace(path)
        undo.pop_all()


@dataclass(frozen=True)
class WholeFolder:
    """A folder's place, with its hidden siblings. The path has no links left in it."""

    path: Path

    @classmethod
    def at(cls, path: Path) -> WholeFolder:
        return cls(Path(os.path.realpath(path)))  # `resolve` fails on a loop of links

    def _sibling(self, role: str) -> Path:
        return self.path.parent / f".{self.path.name}.heldout-{role}"

    @property
    def staged(self) -> Path:
        return self._sibling("new")

    @property
    def aside(self) -> Path:
        return self._sibling("old")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder. Unless it was then written, nothing is left behind."""
        absent = [folder for folder in self.path.parents if not folder.exists()]
        lock = self._sibling("lock")
        try:
            with _named_in_errors(self.path):
                descriptor = acquire(lock, self.path)
            try:
                self._settle()
                for kept in filter(os.path.lexists, (self.staged, self.aside)):
                    raise in_the_way(kept)
                yield
            finally:
                with suppress(OSError):  # the next holder tidies up instead
                    self._settle()
                    lock.unlink()
                os.close(descriptor)
        finally:
            for folder in absent:
                _remove_if_empty(folder)

    def _halfway(self) -> bool:
        """Between the two renames. With no staged copy, the swap ended and the user removed it."""
        return not self.path.exists() and self.aside.exists() and self.staged.exists()

    def _settle(self) -> None:
        """Undo a swap that stopped halfway, and clear away what any swap left."""
        if self._halfway():
            self.aside.rename(self.path)
        for leftover in filter(_is_leftover, (self.staged, self.aside)):
            shutil.rmtree(leftover)

    def readable(self) -> Path:
        """Where the whole folder is now. A reader undoes a dead swap, and waits for nobody."""
        if self._halfway():
            try:
                with self.locked():
                    pass
            except Busy, OSError, Refusal:  # the writer is alive, or we may not write here
                return self.aside
        return self.path

    def read[Found](self, look: Callable[[Path], Found]) -> Found:
        """What `look` finds in the folder, or raises, with no swap in the meantime."""
        while True:
            folder = self.readable()
            before = _identity(folder)
            try:
                found = look(folder)
            except Exception:
                if self._still(folder, before):
                    raise
            else:
                if self._still(folder, before):
                    return found

    def _still(self, folder: Path, identity: tuple[int, int] | None) -> bool:
        return self.readable() == folder and _identity(folder) == identity

    def check_writable(self) -> None:
        """A read-only folder could be moved aside, against its owner's wish, but never cleared."""
        for folder, _, _ in self.path.walk():
            if not os.access(folder, os.W_OK):
                raise OSError(errno.EACCES, "this folder is read-only", str(folder))

    def replace(self, files: Mapping[str, bytes], dated: Mapping[str, int]) -> None:
        """Make the folder hold just these files. `dated` gives some a modification time."""
        with _named_in_errors(self.path):
            self._stage()
            for name, content in files.items():
                (self.staged / name).parent.mkdir(exist_ok=True)
                _write(self.staged / name, content, dated.get(name))
            for folder in {self.staged, *((self.staged / name).parent for name in files)}:
                _sync(folder)
            if self.path.exists():
                self.path.rename(self.aside)
            self.staged.rename(self.path)
            _sync(self.path.parent)

    def replace_file(self, name: str, content: bytes, modified_ns: int) -> None:
        with _named_in_errors(self.path):
            self._stage()
            _write(self.staged / name, content, modified_ns)
            (self.staged / name).replace(self.path / name)
            _sync(self.path)

    def _stage(self) -> None:
        self.staged.mkdir()
        if self.path.exists():  # before any content, so that a private result stays private
            shutil.copymode(self.path, self.staged)


def is_litter(path: Path) -> bool:
    """What a desktop leaves in any folder. macOS adds `._NAME` on disks that are not its own."""
    named = path.name in (".DS_Store", "Thumbs.db") or path.name.startswith("._")
    return named and not path.is_dir()


def _is_leftover(folder: Path) -> bool:
    """Half written or half removed, it has no contents to go by; but it holds nothing else."""
    if folder.is_symlink() or not folder.is_dir():
        return False
    names = (
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if not is_litter(path)
    )
    return all(name in (MANIFEST, "inputs") or MEMBER.fullmatch(name) for name in names)


@contextmanager
def _named_in_errors(path: Path) -> Iterator[None]:
    """A failed write names no file, or a hidden one that the user never asked for."""
    try:
        yield
    except OSError as error:
        error.filename = shown(path)
        raise


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _write(path: Path, content: bytes, modified_ns: int | None) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        if modified_ns is not None:
            os.utime(file.fileno(), ns=(modified_ns, modified_ns))
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
