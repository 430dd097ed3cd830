"""Forked workers, which inherit what their tasks share and do not take turns at the GIL."""

import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Any

_work: Callable[[Any], Any]  # in a worker


def forked(count: int, work: Callable[[Any], Any]) -> Executor | None:
    """A pool whose `run_inherited` is `work`; None if the system will not give one."""
    try:
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _inherit, (work,))
        # Python warns that other threads are lost. Those are Polars', which `work` must not use.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pool.submit(int)  # the first task starts them all
    except (OSError, NotImplementedError):  # no shared memory for its locks, or too many processes
        return None
    return pool


def run_inherited(task: Any) -> Any:
    return _work(task)


def _inherit(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Even one that is killed outright, whose lock we would otherwise hold."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
