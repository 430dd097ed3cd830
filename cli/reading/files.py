"""Reading what a user named, and naming it back to them."""

import os
import sys
from pathlib import Path

from heldout.schemas.refusal import Refusal, nearest

STDIN = "-"


def shown(path: Path) -> str:
    """Relative to the working folder, unless that is the longer way to say it."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except OSError:  # the working folder is gone
        return str(path)


def is_pipe(path: Path) -> bool:
    """A named pipe, /dev/stdin or a shell's `<(...)`: no later command can read it again."""
    return path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd", "/proc/self/fd")


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except FileNotFoundError:
        siblings = os.listdir(path.parent) if os.access(path.parent, os.R_OK) else []
        raise Refusal(
            f"there is no such file{nearest(path.name, siblings)}",
            "check the path: in a spec it is relative to the spec, in --set to the working folder",
            where=shown(path),
        ) from None
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
        raise Refusal(problem, "check the path and its permissions", where=shown(path)) from None


def read_stdin(most: int = -1) -> bytes:
    data = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(most)
    if not data:
        raise Refusal(
            "nothing was piped in",
            "pipe it in, or give a path; if a command was to supply it, check that command",
            where="stdin",
        )
    return data
