"""Progress on stderr."""

import sys
import time
from typing import TYPE_CHECKING

from heldout.cli.console.terminal import tell
from heldout.engine.parallel.workers import Progress

if TYPE_CHECKING:
    import rich.progress


class StderrProgress(Progress):
    """Lines always; a live bar only on a terminal, once the work has taken a moment."""

    def __init__(self) -> None:
        self.bar_after = time.monotonic() + 0.3
        self.bar: rich.progress.Progress | None = None

    def say(self, line: str) -> None:
        self.close()
        tell(line)

    def advance(self, label: str, done: int, total: int) -> None:
        if done == total:
            self.close()
        elif sys.stderr.isatty() and time.monotonic() > self.bar_after:
            bar = self.bar = self.bar or _started_bar()
            bar.update(bar.task_ids[0], description=label, completed=done, total=total)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None


def _started_bar() -> rich.progress.Progress:
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True)
    bar.add_task("")
    bar.start()
    return bar
