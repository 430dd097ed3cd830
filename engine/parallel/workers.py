"""The task map: the one way in which an engine spreads work and reports progress."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from time import monotonic
from typing import Protocol

# In seconds. Threads that pass the GIL back and forth would slow a short map of brief tasks.
BRIEF_TASK, SHORT_MAP = 0.02, 0.1
TASKS_PER_FORK = 10  # fewer would not repay its start


class Progress:
    """Hears how the work is going, and by default tells nobody."""

    def advance(self, label: str, done: int, total: int) -> None:
        pass

    def say(self, line: str) -> None:
        pass


class Cluster(Protocol):
    """Other machines. A function, what it shares and its tasks must then be picklable."""

    def outcomes[Shared, Task, Outcome](
        self, function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[Outcome]: ...


class ClusterLost(Exception):
    """The cluster stopped working midway."""


@dataclass
class Workers:
    """Threads, which cost nothing to start and share memory; most numerics release the GIL."""

    count: int = 1
    progress: Progress = field(default_factory=Progress)
    cluster: Cluster | None = None  # which then works in their place
    may_fork: bool = False

    def map[Shared, Task, Outcome](
        self,
        label: str,
        function: Callable[[Shared, Task], Outcome],
        shared: Shared,
        tasks: Sequence[Task],
        prefer_forks: bool = False,
    ) -> Iterator[Outcome]:
        """`function(shared, task)` for each task, in order.

        Results are the same for any number of workers only if `tasks` is. `prefer_forks` suits
        tasks that make many short calls into NumPy, and none into Polars.
        """
        self.progress.advance(label, 0, len(tasks))
        if self.cluster and tasks:
            outcomes = self.cluster.outcomes(function, shared, tasks)
        else:
            local = self._in_forks if prefer_forks and self.may_fork else self._in_threads
            outcomes = local(partial(function, shared), tasks)
        for done, outcome in enumerate(outcomes, start=1):
            self.progress.advance(label, done, len(tasks))
            yield outcome

    def stream[Task, Outcome](
        self, work: Callable[[Task], Outcome], tasks: Iterable[Task]
    ) -> Iterator[Outcome]:
        """In order, on this machine, for tasks so large that only a few may be held at once.

        The threads last throughout, as each new one may keep a heap of freed memory.
        """
        if self.count == 1:
            yield from map(work, tasks)
            return
        pool = ThreadPoolExecutor(self.count)
        try:
            yield from pool.map(work, tasks, buffersize=self.count)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _in_forks[Task, Outcome](
        self, work: Callable[[Task], Outcome], tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        if (count := min(self.count, len(tasks) // TASKS_PER_FORK)) > 1:
            from heldout.engine.parallel.forks import ForkPool

            with suppress(OSError, RuntimeError):  # threads may still be had
                return ForkPool(count, work).outcomes(tasks, 2 * count)
        return self._in_threads(work, tasks)

    def _in_threads[Task, Outcome](
        self, work: Callable[[Task], Outcome], tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        if min(self.count, len(tasks)) <= 1:
            yield from map(work, tasks)
            return
        pool, waiting = ThreadPoolExecutor(self.count), deque(tasks)
        alone_until = monotonic() + SHORT_MAP
        try:
            first = [pool.submit(work, waiting.popleft())]
            if wait(first, BRIEF_TASK).done:
                yield first.pop().result()
                while waiting and monotonic() < alone_until:
                    yield work(waiting.popleft())
            rest = pool.map(work, waiting, buffersize=2 * self.count)
            yield from chain(map(Future.result, first), rest)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
