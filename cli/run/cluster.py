"""The task map on a Dask cluster.

The scheduler sees only bytes and standard functions, so it needs no heldout of its own.
"""

import logging
import operator
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cached_property, lru_cache, partial
from pathlib import Path
from sysconfig import get_python_version
from typing import Any

from heldout.cli.run.provenance import source_digest
from heldout.engine.parallel.ordering import in_order
from heldout.engine.parallel.workers import ClusterLost, Progress
from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 120
QUEUED_PER_THREAD = 4
SAME_VERSION = "install this very version of heldout[dask] on every worker, then restart them"
SAME_PYTHON = f"start every worker with Python {get_python_version()}, which this run uses"


class DaskCluster:
    """It connects at the first task, so a skipped or refused run needs no cluster."""

    def __init__(self, address: str, progress: Progress, code: Sequence[str] = ()) -> None:
        """`code` has the `module:Name` of the user's own code."""
        self.address, self.progress, self.code = address, progress, code
        self.sent: dict[str, Any] = {}

    @property
    def used(self) -> bool:
        return "client" in vars(self)

    def _refusal(self, problem: str, fix: str) -> Refusal:
        return Refusal(problem, fix, where=f"--scheduler {self.address}")

    @cached_property
    def client(self) -> Any:
        try:
            import distributed
        except ImportError:
            problem = "this needs Dask, which comes with the extra heldout[dask]"
            raise self._refusal(
                problem, "in heldout's folder, run: pip install '.[dask]'"
            ) from None
        # Dask would print a traceback for each fault that it mends, or that we explain.
        logging.disable()
        warnings.filterwarnings("ignore", module="distributed")
        try:
            client = distributed.Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError, ValueError, RuntimeError:
            fix = "start one with `dask scheduler`, and give the tcp://HOST:PORT that it prints"
            raise self._refusal("no Dask scheduler answers at this address", fix) from None
        self._check_workers(client)
        self._send_local_code()
        return client

    def _check_workers(self, client: Any) -> None:
        # Dask's own report comes first, as another Python may be unable to load our functions.
        for worker, versions in client.get_versions()["workers"].items():
            python = ".".join(versions["host"]["python"].split(".")[:2])
            if python != get_python_version():
                raise self._refusal(f"the worker {worker} has Python {python}", SAME_PYTHON)
        for worker, digest in client.run(source_digest, on_error="return").items():
            if digest != source_digest():
                found = "another version of" if isinstance(digest, str) else "no working"
                raise self._refusal(f"the worker {worker} has {found} heldout", SAME_VERSION)

    def _send_local_code(self) -> None:
        """A module in the working folder is not installed on the workers, so it travels whole."""
        import cloudpickle

        for module in (sys.modules[name.partition(":")[0]] for name in self.code):
            if Path(getattr(module, "__file__", None) or "/").parent == Path.cwd():
                cloudpickle.register_pickle_by_value(module)

    def outcomes[Shared, Task, Outcome](
        self, function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        work, threads = self._work(function, shared), sum(self.client.nthreads().values())
        submitted = (
            self.client.submit(operator.call, work, pickle.dumps(task), pure=False)
            for task in tasks
        )
        yield from in_order(submitted, QUEUED_PER_THREAD * max(threads, 8), self._result)

    def _work(self, function: Callable[..., Any], shared: object) -> Any:
        """What all tasks share, which each worker fetches once.

        It is a task's result rather than scattered data, so it outlives the worker that holds it.
        """
        client = self.client
        import cloudpickle

        content = cloudpickle.dumps(
            partial(_run, get_python_version(), source_digest(), function, shared)
        )
        if (key := sha256(content)) not in self.sent:
            self.sent = {key: client.submit(pickle.loads, content, pure=False)}
        return self.sent[key]

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        alone_since = None
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                alone_since = self._without_workers(alone_since)
            except (KilledWorker, CancelledError, OSError) as error:
                raise ClusterLost(f"{self.address}: {str(error).splitlines()[0]}") from None
            except Exception as error:
                # A worker that joined late may fail in any way, before it can check itself.
                self._check_workers(self.client)
                if isinstance(error, ImportError | pickle.UnpicklingError):
                    problem = f"a worker cannot load a task: {error}"
                    raise self._refusal(problem, SAME_VERSION) from None
                raise

    def _without_workers(self, since: float | None) -> float | None:
        """Since when the cluster has had no worker."""
        try:
            if self.client.nthreads():
                return None
        except OSError, AttributeError:
            raise ClusterLost(f"{self.address}: the scheduler has gone") from None
        if since is None:
            self.progress.say(f"waiting up to {NO_WORKER_SECONDS} s for a worker")
        elif time.monotonic() - since > NO_WORKER_SECONDS:
            raise ClusterLost(f"{self.address}: it has had no worker for {NO_WORKER_SECONDS} s")
        return since or time.monotonic()

    def close(self) -> None:
        if self.used:
            self.client.close(timeout=CONNECT_SECONDS)


def _run(
    python: str, digest: str, function: Callable[..., Any], shared: object, task: bytes
) -> Any:
    """On a worker, which may have joined after the others were checked."""
    if get_python_version() != python:
        problem = f"a worker has Python {get_python_version()}"
        raise Refusal(problem, f"start every worker with Python {python}", where="--scheduler")
    if source_digest() != digest:
        raise Refusal("a worker has another version of heldout", SAME_VERSION, where="--scheduler")
    _one_blas_thread(len(sys.modules))
    return function(shared, pickle.loads(task))


@lru_cache(1)
def _one_blas_thread(modules: int) -> None:
    """As in a local run, so that sums are the same. A new import may have loaded another BLAS."""
    import threadpoolctl

    threadpoolctl.threadpool_limits(1)
