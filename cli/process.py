"""The `heldout` process: its start, its signals, and the exit code for each way that it ends."""

import gc
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType
from typing import NoReturn

STARTED_NS = time.time_ns()
BLAS_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> NoReturn:
    # A threaded BLAS adds in an order that depends on the machine's load and size.
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    # Imports make many objects and no garbage; collecting during them costs a fifth of start-up.
    gc.set_threshold(500_000)
    # Once it has freed a block this large, glibc keeps smaller ones rather than unmapping them,
    # which spares every temporary array its page faults.
    bytes(31 << 20)
    # Arrow's own allocator would hold on to the memory that parsing text has finished with.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    code = exit_code(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # At once: no worker finishes its task, and no time goes to unloading libraries.
    os._exit(code)


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)


def exit_code(arguments: Sequence[str]) -> int:
    """Run a command. However it ends, the user sees a message and no traceback."""
    try:
        from heldout.cli.app import build

        build()(list(arguments), prog_name="heldout")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        return 130
    except BaseException as error:  # a panic in Polars is no Exception
        return _explain(error)
    return 0


def _explain(error: BaseException) -> int:
    from heldout.cli.swap import Busy
    from heldout.cli.terminal import tell
    from heldout.schemas.refusal import Refusal

    if isinstance(error, Refusal):
        first, *rest = error.lines()
        tell(f"error: {first}", *rest)
        return 2
    if isinstance(error, Busy):
        tell(f"error: {error}: another run is writing it", "fix: try again when that run has ended")
        return 75
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        fix = "fix: check the free space and the permissions, then run again"
        tell(f"error: {where}{error.strerror or error}", fix)
    elif isinstance(error, MemoryError):
        tell("error: out of memory", "fix: use fewer --workers, a smaller job or a larger machine")
    elif os.environ.get("HELDOUT_TRACEBACK"):
        raise error
    else:
        fix = "fix: this is a fault in heldout; set HELDOUT_TRACEBACK=1 to get details to report"
        tell(f"error: the computation failed: {type(error).__name__}: {error}", fix)
    return 1
