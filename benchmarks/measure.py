"""Run one process on one thread, and report what it cost.

A child's peak memory starts at its parent's, so the harness imports no numerical library.
"""

import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
ENVIRONMENT = os.environ | dict.fromkeys(THREADS, "1")
# Compiling every import afresh can double a short run, and no user's machine does it.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    cpu: float  # seconds, user and system
    wall: float
    memory_gb: float  # peak resident
    stdout: str


def run(command: list[str], folder: Path) -> Run:
    """Stops the benchmark if the command fails: a failed run has no time worth reporting."""
    log = folder / "stderr.log"
    started = time.perf_counter()
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=stderr, text=True
        ) as child,
    ):
        assert child.stdout is not None
        stdout = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - started
    if child.returncode:
        sys.exit(f"`{shlex.join(command)}` ended with {child.returncode}:\n{log.read_text()}")
    return Run(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * MAXRSS_BYTES / 1e9, stdout)
