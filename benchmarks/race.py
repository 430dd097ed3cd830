"""Race heldout's whole commands against their peers; docs/speed.md gives the method.

Exits 1 if a target is missed or two workers change a table.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import median

from contestants import PeerRun, missing_parts, our_score, prepare, run_ours, run_peer, table_hashes
from measure import Run
from rows import ROWS, Peer, Row

LONG = 20  # CPU seconds; a longer run is steady enough not to be repeated


@dataclass(frozen=True)
class Line:
    label: str
    figure: str
    target: str = ""
    met: bool | None = None  # None: no target, or not measured

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: "not measured"}[self.met]
        target = f"{self.target}: {verdict}" if self.target else ""
        return f"  {self.label:<21} {self.figure:<13} {target}".rstrip()


def bounded(label: str, value: float, unit: str, side: str, bound: float | None) -> Line:
    figure = f"{value:.2f}{unit}"
    if bound is None:
        return Line(label, figure)
    met = value >= bound if side == "at least" else value <= bound
    return Line(label, figure, f"{side} {bound:.3g}{unit}", met)


def race(row: Row, seed: int, repeats: int, scratch: Path) -> Iterator[Line]:
    peer = row.peer
    if peer and (missing := missing_parts(peer, scratch)):
        yield Line("peer not installed", f"{peer.script} needs {', '.join(missing)}")
        yield Line("to get it", peer.install)
        peer = None
    cpu = {}
    for size in row.sizes:
        folder = scratch / size
        prepare(row, size, seed, folder)
        rival = peer if peer and size in peer.sizes else None
        first = size == row.sizes[0]
        if first and not row.once:
            take_turns(row, rival, folder, 1)  # discarded: it fills the bytecode and file caches
        ours, theirs = take_turns(row, rival, folder, 1 if row.once else repeats)
        cpu[size] = median(run.cpu for run in ours)
        yield Line(f"{size}: ours", f"{cpu[size]:.2f} s")
        yield from against_peer(size, cpu[size], theirs, row.min_ratio.get(size))
        if theirs and theirs[0].score is not None:
            yield from score_gap(size, our_score(folder), theirs[0].score, row.max_score_gap)
        if row.against:
            yield against_our_own(row, size, folder, 1 if row.once else repeats, *row.against)
        peak = max(run.memory_gb for run in ours)
        yield bounded(f"{size}: peak memory", peak, " GB", "at most", row.max_memory_gb.get(size))
        if (first and not (row.once or row.as_given)) or size in row.min_speedup:
            yield from two_workers(row, size, folder, ours)
    if {"usual", "large"} <= cpu.keys():
        growth = cpu["large"] / cpu["usual"]
        yield bounded("growth, usual→large", growth, "×", "at most", row.max_growth)


def take_turns(
    row: Row, peer: Peer | None, folder: Path, repeats: int
) -> tuple[list[Run], list[PeerRun]]:
    """The sides alternate, so that a change in the machine's load falls on both."""
    ours: list[Run] = []
    theirs: list[PeerRun] = []
    for _ in range(repeats):
        if not ours or ours[0].cpu < LONG:
            ours.append(run_ours(row, folder))
        if peer and (not theirs or theirs[0].spent < LONG):
            theirs.append(run_peer(peer, folder))
    return ours, theirs


def against_our_own(
    row: Row, size: str, folder: Path, repeats: int, command: str, most: float
) -> Line:
    other = replace(row, command=command)
    times = median(run_ours(row, folder).cpu / run_ours(other, folder).cpu for _ in range(repeats))
    return bounded(f"{size}: over `{command}`", times, "×", "at most", most)


def against_peer(
    size: str, ours: float, theirs: list[PeerRun], target: float | None
) -> Iterator[Line]:
    if theirs:
        seconds = median(run.seconds for run in theirs)
        sample = f", scaled from {theirs[0].scaled_from}" if theirs[0].scaled_from else ""
        yield Line(f"{size}: peer", f"{seconds:.2f} s ({theirs[0].peer}{sample})")
        yield bounded(f"{size}: ratio", seconds / ours, "×", "at least", target)
    elif target is not None:
        yield Line(f"{size}: ratio", "no peer", f"at least {target:.3g}×")


def score_gap(size: str, ours: float, theirs: float, target: float | None) -> Iterator[Line]:
    yield Line(f"{size}: score", f"{ours:.5g}, and the peer's {theirs:.5g}")
    yield bounded(f"{size}: score gap", 100 * abs(ours / theirs - 1), "%", "at most", target)


def two_workers(row: Row, size: str, folder: Path, alone: list[Run]) -> Iterator[Line]:
    expected = table_hashes(folder)
    walls, same = [], True
    for _ in alone:
        walls.append(run_ours(row, folder, workers=2).wall)
        same &= table_hashes(folder) == expected
    yield Line(f"{size}: 1 worker", f"{median(run.wall for run in alone):.2f} s wall")
    yield Line(f"{size}: 2 workers", f"{median(walls):.2f} s wall", "identical tables", same)
    speedup = median(run.wall for run in alone) / median(walls)
    yield bounded(f"{size}: speed-up", speedup, "×", "at least", row.min_speedup.get(size))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="names of rows, or their starts; by default all")
    parser.add_argument("--seed", type=int, default=1, help="of the workloads (default 1)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs a side (default 3)")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    names = [row.name for row in ROWS]
    for start in args.rows:
        if not any(name.startswith(start) for name in names):
            parser.error(f"no row starts with {start}; the rows are {', '.join(names)}")

    print(f"CPU seconds on one thread, median of up to {args.repeats}; workload seed {args.seed}")
    missed = False
    chosen = [row for row in ROWS if row.name.startswith(tuple(args.rows or [""]))]
    for _, sharing in groupby(chosen, lambda row: row.workload):
        with tempfile.TemporaryDirectory(prefix="heldout-bench-") as scratch:
            for row in sharing:
                print(f"\n{row.name}: heldout {row.command}", flush=True)
                for line in race(row, args.seed, args.repeats, Path(scratch)):
                    print(line, flush=True)
                    missed |= line.met is False
    return int(missed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BrokenPipeError:
        # The scratch folder is gone by now. A normal exit would flush stdout, and fail again.
        os._exit(141)
