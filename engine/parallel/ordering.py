"""`Executor.map(buffersize=)`, for pools whose futures must be watched while they are awaited."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator


def in_order[Pending, Outcome](
    submitted: Iterable[Pending], ahead: int, result: Callable[[Pending], Outcome]
) -> Iterator[Outcome]:
    """`submitted` is lazy, so that few results wait at a time, which bounds memory."""
    running: deque[Pending] = deque()
    for pending in submitted:
        running.append(pending)
        if len(running) > ahead:
            yield result(running.popleft())
    while running:
        yield result(running.popleft())
