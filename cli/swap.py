"""The lock and the renames that keep a folder whole or absent, whenever a process dies."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


class Busy(Exception):
    """Another process is writing this folder."""


@dataclass(frozen=True)
class Slot:
    """A folder's place, with its hidden siblings. The path has no links left in it."""

    path: Path

    def _sibling(self, role: str) -> Path:
        return self.path.with_name(f".{self.path.name}.heldout-{role}")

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
            descriptor = self._acquire(lock)
            try:
                self._settle()
                yield
            finally:
                with suppress(OSError):  # the next holder tidies up instead
                    self._settle()
                    lock.unlink()
                os.close(descriptor)
        finally:
            with suppress(OSError):
                for folder in absent:
                    folder.rmdir()

    def _acquire(self, lock: Path) -> int:
        while True:
            lock.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder removes the file, and a lock on a removed file guards nothing.
                if os.path.samestat(os.fstat(descriptor), os.stat(lock)):
                    return descriptor
            except BlockingIOError:
                os.close(descriptor)
                raise Busy(str(self.path)) from None
            except FileNotFoundError:
                pass
            os.close(descriptor)

    def _settle(self) -> None:
        """Undo a swap that stopped halfway, and clear away what any swap left."""
        if self.aside.exists() and not self.path.exists():
            self.aside.rename(self.path)
        if self.staged.exists():
            shutil.rmtree(self.staged)
        if self.aside.exists():
            # Renamed first, so that a half-deleted copy is never taken for the old result.
            self.aside.rename(self.staged)
            shutil.rmtree(self.staged)

    def readable(self) -> Path:
        """Where the whole folder is now: a reader waits out a swap, or undoes a dead one."""
        while self.path.name and not self.path.exists() and self.aside.exists():
            try:
                with self.locked():
                    break
            except Busy:
                time.sleep(0.01)
            except OSError:  # we may not write here
                return self.aside
        return self.path

    def replace(self, files: Mapping[str, bytes], dated: Mapping[str, int]) -> None:
        """Make the folder hold just these files. `dated` gives some a modification time."""
        self.staged.mkdir()
        for name, content in files.items():
            (self.staged / name).parent.mkdir(exist_ok=True)
            _write(self.staged / name, content, dated.get(name))
        for folder in {(self.staged / name).parent for name in files}:
            _sync(folder)
        if self.path.exists():
            shutil.copymode(self.path, self.staged)
            self.path.rename(self.aside)
        self.staged.rename(self.path)
        _sync(self.path.parent)

    def replace_file(self, name: str, content: bytes, modified_ns: int) -> None:
        self.staged.mkdir()
        _write(self.staged / name, content, modified_ns)
        (self.staged / name).replace(self.path / name)
        _sync(self.path)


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
