"""The lock that lets only one process at a time write a folder."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.schemas.refusal import Refusal

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


class Busy(Exception):
    """Another process is writing this folder."""


def acquire(lock: Path, folder: Path) -> int:
    """The descriptor of the file `lock`, which holds `folder` until it is closed."""
    import fcntl  # which Windows lacks, and only writing needs

    with suppress(FileNotFoundError):
        if not stat.S_ISREG((found := lock.lstat()).st_mode) or found.st_size:  # ours is empty
            raise in_the_way(lock)
    while True:
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except FileNotFoundError:
            if lock.parent.exists():
                raise
            continue  # a run beside this one had made the parent, and has taken it back
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder removes the file, and a lock on a removed file guards nothing.
            if os.path.samestat(os.fstat(descriptor), os.stat(lock)):
                return descriptor
        except BlockingIOError:
            os.close(descriptor)
            raise Busy(str(folder)) from None
        except FileNotFoundError:
            pass
        except OSError as error:
            os.close(descriptor)
            if error.errno not in NO_LOCKS:
                raise
            if error.errno != errno.ENOLCK:  # which may pass, while another run holds the lock
                lock.unlink(missing_ok=True)
            raise Refusal(
                f"this file system gives no locks (flock: {error.strerror}), "
                "so two runs could overwrite each other",
                "give -o a folder on another disk, and copy the result; or have locks "
                "turned on (Lustre's flock mount option, NFS's lock service)",
                where=shown(folder),
            ) from None
        os.close(descriptor)


def in_the_way(path: Path) -> Refusal:
    problem = "heldout needs this name while it writes, but what is there is not its own"
    return Refusal(problem, "move it away, or give -o another folder", where=shown(path))
