"""The task map: the one way in which an engine spreads work and reports progress."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from time import monotonic
from typing import Protocol, TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# In seconds. Threads that pass the GIL back and forth would slow a short map of brief tasks.
BRIEF_TASK, SHORT_MAP = 0.02, 0.1


class Progress:
    """Hears how the work is going, and by default tells nobody."""

    def advance(self, label: str, done: int, total: int) -> None:
        pass

    def say(self, line: str) -> None:
        pass


class Cluster(Protocol):
    """Other machines. A function, what it shares and its tasks must then be picklable."""

    def outcomes(
        self, function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[Outcome]: ...


class ClusterLost(Exception):
    """The cluster stopped working midway."""


@dataclass
class Workers:
    """Threads, which cost nothing to start and share memory; the numerics release the GIL."""

    count: int = 1
    progress: Progress = field(default_factory=Progress)
    cluster: Cluster | None = None  # which then works in their place

    def map(
        self,
        label: str,
        function: Callable[[Shared, Task], Outcome],
        shared: Shared,
        tasks: Sequence[Task],
    ) -> Iterator[Outcome]:
        """`function(shared, task)` for each task, in order.

        Results are the same for any number of workers only if `tasks` is.
        """
        self.progress.advance(label, 0, len(tasks))
        outcomes = self.cluster.outcomes if self.cluster and tasks else self._outcomes
        for done, outcome in enumerate(outcomes(function, shared, tasks), start=1):
            self.progress.advance(label, done, len(tasks))
            yield outcome

    def _outcomes(
        self, function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        if min(self.count, len(tasks)) <= 1:
            yield from (function(shared, task) for task in tasks)
            return
        pool, waiting = ThreadPoolExecutor(self.count), deque(tasks)
        alone_until = monotonic() + SHORT_MAP
        try:
            running = deque([pool.submit(function, shared, waiting.popleft())])
            if wait(running, BRIEF_TASK).done:
                yield running.popleft().result()
                while waiting and monotonic() < alone_until:
                    yield function(shared, waiting.popleft())
            for task in waiting:
                running.append(pool.submit(function, shared, task))
                # Few results wait at a time, which bounds memory.
                if len(running) > 2 * self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
