"""`heldout verify`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout.cli.audit.input_status import InputStatus, check_inputs
from heldout.cli.console import terminal
from heldout.cli.store.artifact import Artifact, Damaged
from heldout.cli.store.files import STDIN, is_pipe
from heldout.schemas.refusal import Refusal, did_you_mean


@dataclass(frozen=True)
class Checks:
    inputs: bool
    recompute: bool
    moved: Mapping[str, Path]
    code: Mapping[str, str]
    workers: int | None
    quiet: bool


@dataclass
class Finding:
    artifact: str
    faults: list[str] = field(default_factory=list)
    statuses: list[InputStatus] | None = None
    reproduced: bool | None = None
    refused: bool = False
    retired: str | None = None  # why it cannot be recomputed

    def as_json(self, checks: Checks) -> dict[str, Any]:
        entry = {"artifact": self.artifact, "ok": not self.faults, "faults": self.faults}
        if checks.inputs:
            entry["inputs"] = [status.as_json() for status in self.statuses or []]
        return entry | ({"reproduced": self.reproduced} if checks.recompute else {})

    def lines(self, quiet: bool) -> list[str]:
        # A refusal, which comes last, has gone to stderr.
        said = self.faults[:-1] if self.refused else self.faults
        if not quiet:
            notes = [
                f"note: {status}"
                for status in self.statuses or []
                if status.detail and not status.stale
            ]
            said = notes + (said if self.faults else [self._passed()])
        return [f"{self.artifact}: {line}" for line in said]

    def _passed(self) -> str:
        if self.statuses is None:
            return "ok"
        if self.retired:
            return f"ok (intact, current; not recomputed, as {self.retired})"
        return "ok (intact, current, reproduced)" if self.reproduced else "ok (intact, current)"


def verify(paths: list[Path], checks: Checks, as_json: bool) -> None:
    _check_usage(paths, checks)
    findings = []
    for path in paths:
        findings.append(finding := Finding(str(path)))
        try:
            _examine(path, checks, finding)
        except Refusal as refusal:
            first, *rest = refusal.lines()
            terminal.tell(f"error: {first}", *rest)
            finding.faults.append(refusal.problem)
            finding.refused = True
        if not as_json:
            terminal.emit_lines(finding.lines(checks.quiet))
    if as_json:
        terminal.emit_json([finding.as_json(checks) for finding in findings])
    if any(finding.faults for finding in findings):
        raise SystemExit(2 if any(finding.refused for finding in findings) else 1)


def moved_inputs(assignments: list[str]) -> dict[str, Path]:
    moved = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        where = f"--input {assignment}"
        if not (name and path):
            raise Refusal("this is not NAME=PATH", "write, say, visits=data/a.csv", where=where)
        if path == STDIN or is_pipe(Path(path).absolute()):
            raise Refusal("a pipe cannot be read twice", "save it to a file first", where=where)
        moved[name.strip()] = Path(path).absolute()
    return moved


def _check_usage(paths: list[Path], checks: Checks) -> None:
    if checks.code and not checks.recompute:
        option = next(iter(checks.code))
        raise Refusal(f"--{option} serves only --recompute", "add --recompute, or remove it")
    if not checks.moved:
        return
    names: dict[str, object] = {}
    for path in paths:
        try:
            names |= Artifact.open(path, only=[]).manifest.inputs
        except Refusal, OSError:  # reported in its turn; the name could be one of its inputs
            return
    for name in checks.moved.keys() - names.keys():
        problem = f"there is no input {name}{did_you_mean(name, names)}"
        raise Refusal(problem, "`heldout lineage ARTIFACT` names the inputs", where="--input")


def _examine(path: Path, checks: Checks, finding: Finding) -> None:
    try:
        artifact = Artifact.open(path)
    except Damaged as damage:
        return finding.faults.append(damage.problem)
    except OSError as error:
        return finding.faults.append(f"{error.filename} cannot be read: {error.strerror}")
    damage_found = artifact.faults()
    finding.faults += [f"{file} is {fault}" for file, fault in damage_found.items()]
    if not checks.inputs:
        return
    statuses = finding.statuses = check_inputs(artifact, checks.moved)
    finding.faults += [str(status) for status in statuses if status.stale]
    if not checks.recompute:
        return
    if any(status.stale for status in statuses) or set(damage_found.values()) - {"foreign"}:
        is_lost = any(status.state == "missing" for status in statuses)
        hint = "; --input NAME=PATH finds a moved input" if is_lost else ""
        return finding.faults.append(f"not recomputed, for the above{hint}")
    from heldout.cli.audit.recomputation import Retired, not_reproduced
    from heldout.cli.run.workers import local_workers

    places = {status.name: status.path for status in statuses}
    with local_workers(checks.workers, checks.quiet) as workers:
        differences = not_reproduced(artifact, places, checks.code, workers)
    if isinstance(differences, Retired):
        finding.retired = differences.reason
        return
    finding.faults += differences
    finding.reproduced = not differences
