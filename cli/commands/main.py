"""The `heldout` process: its start, and the exit code for each way that it ends."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from heldout.cli.console import signals

BLAS_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> NoReturn:
    if sys.platform == "win32":
        print("error: on Windows, heldout needs WSL: run `wsl --install`", file=sys.stderr)
        sys.exit(2)
    # A threaded BLAS adds in an order that depends on the machine's load and size.
    os.environ.update(dict.fromkeys(BLAS_THREADS, "1"))
    # Imports make many objects and no garbage; collecting during them costs a fifth of start-up.
    gc.set_threshold(500_000)
    # Once it has freed a block this large, glibc keeps smaller ones rather than unmapping them,
    # which spares every temporary array its page faults.
    bytes(31 << 20)
    # Arrow's own allocator would hold on to the memory that parsing text has finished with.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115 (open until the end)
    signals.listen()
    code = exit_code(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    signals.leave(code)


def exit_code(arguments: Sequence[str]) -> int:
    """Run a command. However it ends, the user sees a message and no traceback."""
    try:
        from heldout.cli.commands.app import build

        _check_working_folder()
        build()(list(arguments), prog_name="heldout")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer would make that exit 1
            return 128 + signal.SIGPIPE
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        return 130
    except BaseException as error:  # a panic in Polars is no Exception
        if signals.received:  # a library has turned the stop into an error of its own
            return 128 + signals.received[0]
        code, lines = _explain(error)
        from heldout.cli.console.terminal import tell

        with suppress(OSError):  # nobody reads stderr, so the code must say it all
            tell(*lines)
        return code
    return 0


def _check_working_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:  # as after `-o .`
        from heldout.schemas.refusal import Refusal

        problem = "the working folder was removed or replaced"
        raise Refusal(problem, "enter it anew with `cd .`, or go to another") from None


def _explain(error: BaseException) -> tuple[int, list[str]]:
    from concurrent.futures import BrokenExecutor

    from heldout.cli.store.lock import Busy
    from heldout.engine.parallel.workers import ClusterLost
    from heldout.schemas.refusal import Refusal

    if isinstance(error, Refusal):
        first, *rest = error.lines()
        return 2, [f"error: {first}", *rest]
    if isinstance(error, Busy):
        code, problem = 75, f"{error}: another run is writing it"
        fix = "try again when that run has ended"
    elif isinstance(error, ClusterLost):
        code, problem = 1, f"the cluster failed: {error}"
        fix = "see its logs and its workers' memory, then run again, or without --scheduler"
    elif isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        code, problem = 1, f"{where}{error.strerror or error}"
        fix = "check the free space and the permissions, then run again"
    elif isinstance(error, MemoryError | BrokenExecutor):
        code, problem = 1, "a worker was killed, perhaps for its memory"
        if isinstance(error, MemoryError):
            problem = "out of memory"
        fix = "use fewer --workers, a smaller job or a larger machine"
    elif os.environ.get("HELDOUT_TRACEBACK"):
        raise error
    else:
        code, problem = 1, f"the computation failed: {type(error).__name__}: {error}"
        fix = "this is a fault in heldout; set HELDOUT_TRACEBACK=1 to get details to report"
    return code, [f"error: {problem}", f"fix: {fix}"]
