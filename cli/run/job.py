"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from heldout.cli.reading.spec import SpecSource
from heldout.cli.registry import Command
from heldout.cli.run.analysis import Analysis
from heldout.cli.run.depfile import Depfile
from heldout.engine.parallel.workers import Workers


@dataclass(frozen=True)
class Job:
    command: Command
    source: SpecSource
    code: dict[str, str]  # what each code option named
    out: Path  # with no links left in it
    workers: Workers
    force: bool
    started_ns: int
    depfile: Depfile | None = None

    @property
    def analysis(self) -> Analysis:
        return Analysis.of(self.command)
