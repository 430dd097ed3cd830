"""The analyses as functions.

A spec is a dict with the keys of the YAML spec, or the path of that file. Where the file has a
path, a dict may have a frame or an earlier result. Bad input raises `Refusal`.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from heldout.cli import registry
from heldout.cli.audit import compare_artifacts
from heldout.cli.audit.compare_artifacts import Comparison
from heldout.cli.notebook.inputs import HeldInputs, SpecLike
from heldout.cli.notebook.results import HeldoutWarning as HeldoutWarning
from heldout.cli.notebook.results import Results, StrPath, in_python_terms, warn_caller
from heldout.cli.run import provenance, runner
from heldout.cli.run.job import Job
from heldout.cli.store.artifact import Artifact
from heldout.engine.parallel.workers import Workers
from heldout.schemas.manifest import MANIFEST
from heldout.schemas.refusal import Refusal, did_you_mean


def rules(spec: SpecLike, workers: int = 1) -> Results:
    """Score threshold rules on held-out groups."""
    return analyse("rules", spec, workers)


def select(spec: SpecLike, workers: int = 1, learner: Callable[..., Any] | None = None) -> Results:
    """Select variables on spatially blocked folds. `learner` is an external estimator's class."""
    return analyse("select", spec, workers, {"learner": learner} if learner else {})


def map(spec: SpecLike, workers: int = 1, learner: Callable[..., Any] | None = None) -> Results:
    """Map a selection's predictions, and where they apply."""
    return analyse("select.map", spec, workers, {"learner": learner} if learner else {})


def link(step: Literal["scale", "prepare", "fit", "predict"], spec: SpecLike) -> Results:
    """One step of putting two paired-comparison scales on one ruler."""
    return analyse(f"link.{step}", spec)


def kernels(spec: SpecLike, workers: int = 1) -> Results:
    """Compare event-kernel models."""
    return analyse("kernels", spec, workers)


def screen(spec: SpecLike) -> Results:
    """Rate a screening rule against a roster."""
    return analyse("screen", spec)


def analyse(
    kind: str,
    spec: SpecLike,
    workers: int = 1,
    code: Mapping[str, Callable[..., Any]] | None = None,
) -> Results:
    """Any registered analysis, by a kind such as `rules` or `link.fit`."""
    if kind not in registry.COMMANDS:
        problem = f"there is no analysis {kind}{did_you_mean(kind, registry.COMMANDS)}"
        raise Refusal(problem, "correct it")
    started, inputs = time.time_ns(), HeldInputs.of(spec, code or {})
    names = {option: getattr(each, "__name__", option) for option, each in inputs.code.items()}
    command = registry.COMMANDS[kind]
    job = Job(command, inputs.source, names, inputs.out, Workers(workers), True, started)
    with in_python_terms(), inputs.placing_refusals():
        parsed = job.analysis.parse(job.source.data)
        for key in {key.removesuffix(".path") for key in inputs.held} - parsed.inputs().keys():
            raise Refusal("this key takes neither a table nor a result", "correct it", key=key)
        parsed = runner.read_inputs(job, parsed, inputs)
        plan = job.analysis.prepare(parsed, inputs.values)
        manifest, tables = runner.computed(job, parsed, inputs, plan)
    manifest, files = provenance.with_inputs(manifest, parsed, inputs), tables | inputs.kept
    artifact = Artifact(Path("unsaved"), manifest, files, [MANIFEST, *files])
    return warn_caller(Results(artifact, inputs.origins(), started, job.source.file))


def open(path: StrPath) -> Results:
    """An artifact that a command or `Results.save` wrote, read whole and checked."""
    return warn_caller(Results.read(path))


def compare(reference: Results | StrPath, other: Results | StrPath) -> Comparison:
    """What differs between two results or artifacts, and the other's score less the reference's."""

    def named(given: Results | StrPath, role: str) -> Artifact:
        results = given if isinstance(given, Results) else Results.read(given)
        return results.artifact if results.path else replace(results.artifact, path=Path(role))

    return compare_artifacts.compare(named(reference, "reference"), named(other, "other"))
