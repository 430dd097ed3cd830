"""How each side of a race is started: our command, and the peer's script."""

import importlib.util
import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Run, run
from rows import Peer, Row

HERE = Path(__file__).resolve().parent
HELDOUT = str(Path(sys.executable).with_name("heldout"))
OUT = "timed"


@dataclass(frozen=True)
class PeerRun:
    spent: float  # CPU seconds that its script took
    peer: str  # name and version
    seconds: float
    scaled_from: str | None  # the sample, if not all of the job ran
    score: float | None = None  # if it rescores


def prepare(row: Row, size: str, seed: int, folder: Path) -> None:
    """A folder that exists already holds the row's workload."""
    if not folder.exists():
        folder.mkdir()
        script = HERE / "workloads" / row.workload
        run([sys.executable, str(script), size, ".", "--seed", str(seed)], folder)
    for command in row.setup:
        run([HELDOUT, *shlex.split(command)], folder)


def run_ours(row: Row, folder: Path, workers: int = 1) -> Run:
    options = [] if row.as_given else ["-o", OUT, "--workers", str(workers), "--force"]
    return run([HELDOUT, *shlex.split(row.command), *options], folder)


def table_hashes(folder: Path) -> dict[str, str]:
    """Of our latest run."""
    tables = json.loads((folder / OUT / "manifest.json").read_text())["tables"]
    return {name: table["sha256"] for name, table in tables.items()}


def our_score(folder: Path) -> float:
    """Of our latest run."""
    (summary,) = json.loads(
        run([HELDOUT, "show", OUT, "summary", "--format", "json"], folder).stdout
    )
    return float(summary["score"])


def run_peer(peer: Peer, folder: Path) -> PeerRun:
    program = "Rscript" if peer.script.endswith(".R") else sys.executable
    command = [program, str(HERE / "peers" / peer.script), "."]
    if peer.rescores:
        command.append(OUT)
    done = run(command, folder)
    return PeerRun(done.cpu, **json.loads(done.stdout.splitlines()[-1]))


def missing_parts(peer: Peer, folder: Path) -> list[str]:
    """What the peer needs and this machine lacks."""
    if peer.variable and peer.variable not in os.environ:
        return [f"${peer.variable}"]
    if not peer.script.endswith(".R"):
        return [module for module in peer.needs if not importlib.util.find_spec(module)]
    if not shutil.which("Rscript"):
        return ["Rscript on the PATH"]
    installed = run(["Rscript", "-e", "cat(.packages(TRUE))"], folder).stdout.split()
    return [f"the R package {package}" for package in peer.needs if package not in installed]
