"""Forked workers, which inherit what their tasks share and do not take turns at the GIL."""

import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import Any

from heldout.engine.parallel.ordering import in_order

_work: Callable[[Any], Any]  # in a worker


class ForkPool(ProcessPoolExecutor):
    def __init__(self, count: int, work: Callable[[Any], Any]) -> None:
        """Raises OSError or RuntimeError if the system refuses the processes or their locks."""
        super().__init__(count, multiprocessing.get_context("fork"), _inherit, (work,))
        others = set(multiprocessing.active_children())
        try:
            # Python warns of the threads left behind. They are Polars', which `work` must not use.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self.submit(int).result()  # the first task starts them all
        except OSError, RuntimeError:
            self.kill_workers()
            raise
        self.children = set(multiprocessing.active_children()) - others

    def outcomes(self, tasks: Iterable[Any], ahead: int) -> Iterator[Any]:
        try:
            submitted = (self.submit(_run_inherited, task) for task in tasks)
            yield from in_order(submitted, ahead, self._result)
        finally:
            self.shutdown(wait=False, cancel_futures=True)

    def _result(self, future: Future[Any]) -> Any:
        """The pool itself would wait for ever for a worker that died while sending."""
        while not wait([future], timeout=1).done:
            if not all(child.is_alive() for child in self.children):
                raise BrokenExecutor
        return future.result()


def _run_inherited(task: Any) -> Any:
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
