"""Where a command's work runs: on this machine, or on a cluster."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from heldout.cli.console.progress import StderrProgress
from heldout.engine.parallel.workers import Progress, Workers

if TYPE_CHECKING:
    from heldout.cli.run.cluster import DaskCluster


@contextmanager
def local_workers(count: int | None, quiet: bool) -> Iterator[Workers]:
    # Whatever the user's code prints is no result.
    with closing(StderrProgress()) as progress, redirect_stdout(sys.stderr):
        heard = Progress() if quiet else progress
        # Elsewhere the system's own libraries may not survive a fork.
        yield Workers(count or os.process_cpu_count() or 1, heard, may_fork=sys.platform == "linux")


@contextmanager
def on_cluster(
    pool: Workers, address: str | None, code: dict[str, str]
) -> Iterator[DaskCluster | None]:
    if address is None:
        yield None
        return
    from heldout.cli.run.cluster import DaskCluster

    with closing(DaskCluster(address, pool.progress, list(code.values()))) as cluster:
        pool.cluster = cluster
        yield cluster
