"""Forked workers, which inherit what their tasks share and do not take turns at the GIL."""

import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

_work: Callable[[Any], Any]  # in a worker


class Forks(ProcessPoolExecutor):
    """Its workers' `run_inherited` is `work`."""

    def __init__(self, count: int, work: Callable[[Any], Any]) -> None:
        """Raises OSError or RuntimeError if the system refuses the processes or their locks."""
        super().__init__(count, multiprocessing.get_context("fork"), _inherit, (work,))
        others = set(multiprocessing.active_children())
        try:
            # Python warns of the threads left behind. They are Polars', which `work` must not use.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self.submit(int).result()  # the first task starts them all
        except OSError, RuntimeError:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
                child.join()
            raise
        self.children = set(multiprocessing.active_children()) - others

    def result(self, future: Future[Any]) -> Any:
        """The pool itself would wait for ever for a worker that died while sending."""
        while not wait([future], timeout=1).done:
            if not all(child.is_alive() for child in self.children):
                raise BrokenExecutor
        return future.result()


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
