"""`heldout ANALYSIS SPEC -o OUT`."""

from dataclasses import dataclass
from pathlib import Path

from heldout.cli import commands
from heldout.cli.console import terminal
from heldout.cli.reading.inputs import READING_WARNINGS
from heldout.cli.reading.spec import read_spec
from heldout.cli.registry import Command
from heldout.cli.run import runner
from heldout.cli.run.analysis import Analysis
from heldout.cli.run.deferred_imports import defer_unused_numpy
from heldout.cli.run.depfile import Depfile
from heldout.cli.run.job import Job
from heldout.cli.run.summary import summary_blocks, tell_warnings
from heldout.cli.run.workers import local_workers, on_cluster
from heldout.cli.store.atomic_write import WholeFolder
from heldout.schemas.refusal import Refusal, did_you_mean


@dataclass(frozen=True)
class Options:
    workers: int | None
    scheduler: str | None
    force: bool
    dry_run: bool
    depfile: Path | None
    fail_on: list[str]
    as_json: bool
    quiet: bool


def analyse(
    command: Command,
    spec: str,
    overrides: list[str],
    code: dict[str, str],
    out: Path,
    options: Options,
) -> None:
    defer_unused_numpy()
    _check_codes(command, options.fail_on)
    source = read_spec(spec, overrides)
    target, working_folder = WholeFolder.at(out).path, Path.cwd()
    depfile = Depfile(options.depfile.absolute(), out) if options.depfile else None
    with (
        local_workers(options.workers, options.quiet) as pool,
        on_cluster(pool, options.scheduler, code) as cluster,
    ):
        started = commands.STARTED_NS
        job = Job(command, source, code, target, pool, options.force, started, depfile)
        done = runner.dry_run(job) if options.dry_run else runner.run(job)
    if not isinstance(done, runner.Outcome):
        return _print_dry_run(done, out, options)
    if cluster and not (cluster.used or done.skipped or options.quiet):
        terminal.tell("note: this run has nothing to spread over a cluster, so it ran locally")
    _print_outcome(done, out, target == working_folder, options)
    if fatal := [each for each in done.artifact.manifest.warnings if each.code in options.fail_on]:
        terminal.tell(*(f"error: {out}: --fail-on {each.code}: {each.message}" for each in fatal))
        raise SystemExit(1)


def _check_codes(command: Command, codes: list[str]) -> None:
    """A misspelt code would never fail anything."""
    known = (*Analysis.of(command).warnings, *READING_WARNINGS)
    for code in codes:
        if code not in known:
            problem = f"`heldout {command.words}` has no warning {code}{did_you_mean(code, known)}"
            raise Refusal(problem, f"name one of {', '.join(known)}", where="--fail-on")


def _print_dry_run(found: runner.DryRun, out: Path, options: Options) -> None:
    tell_warnings(found.warnings)
    reasons = found.reasons
    if options.as_json:
        answer = {"would_run": bool(reasons), "reasons": reasons, "run": found.run}
        terminal.emit_json({"artifact": str(out)} | answer)
    elif not options.quiet:
        action = f"would run: {'; '.join(reasons)}" if reasons else "would be skipped: unchanged"
        terminal.emit_lines([f"{out}: {action}"])


def _print_outcome(
    outcome: runner.Outcome, out: Path, is_working_folder: bool, options: Options
) -> None:
    quiet = options.quiet
    if not (quiet and outcome.skipped):
        tell_warnings(outcome.artifact.manifest.warnings)
    if outcome.skipped and not quiet:
        terminal.tell(f"{out} is unchanged, so the run was skipped; --force recomputes it")
    elif is_working_folder and not quiet:
        terminal.tell("note: the working folder was replaced; `cd .` enters the new one")
    if options.as_json:
        terminal.emit(outcome.artifact.manifest.as_text())
    elif not quiet:
        terminal.emit_blocks(summary_blocks(outcome.artifact, str(out)))
