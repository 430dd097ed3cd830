"""The bytes of a file or pipe that a user named, or a refusal that says why there are none."""

import errno
import os
import sys
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.schemas.refusal import Refusal, did_you_mean

STDIN = "-"


def is_pipe(path: Path) -> bool:
    """A named pipe, /dev/stdin or a shell's `<(...)`: no later command can read it again."""
    return path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd", "/proc/self/fd")


def check_reachable(path: Path) -> None:
    """Refuse what `exists` and `is_dir` would pass off as absent, or a walk as empty."""
    try:
        path.stat()
        if path.is_dir():
            os.stat(os.path.join(path, "."))  # needs the right to enter it
    except OSError as error:
        if error.errno == errno.ELOOP:
            problem = "this path runs into a loop of symbolic links"
            raise Refusal(problem, "remove or correct the link", where=shown(path)) from None
        if isinstance(error, PermissionError):
            raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> Refusal:
    problem = f"cannot be read: {error.strerror}"
    return Refusal(problem, "check the path and its permissions", where=shown(path))


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except FileNotFoundError:
        siblings = os.listdir(path.parent) if os.access(path.parent, os.R_OK) else []
        raise Refusal(
            f"there is no such file{did_you_mean(path.name, siblings)}",
            "check the path: in a spec it is relative to the spec, in --set to the working folder",
            where=shown(path),
        ) from None
    except OSError as error:
        check_reachable(path)
        raise unreadable(path, error) from None


def read_stdin(most: int = -1) -> bytes:
    data = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(most)
    if not data:
        raise Refusal(
            "nothing was piped in",
            "pipe it in, or give a path; if a command was to supply it, check that command",
            where="stdin",
        )
    return data
