"""The analyses as functions: a spec and Polars frames in, frames out.

A spec is a dict with the keys of the YAML spec. Where that has a path, this may have a frame, or
an earlier result. Bad input raises `Refusal`, for the same reasons as on the command line.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from heldout.cli import registry
from heldout.cli.reading.code import Code
from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.reading.spec import SpecSource
from heldout.cli.reading.table import read_file
from heldout.cli.run import provenance, runner
from heldout.cli.run.analysis import Analysis
from heldout.cli.run.job import Job
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.parquet import to_parquet
from heldout.engine.parallel.workers import Workers
from heldout.schemas.inputs import ArtifactInput, Input, TableInput
from heldout.schemas.manifest import FILE, Notice
from heldout.schemas.refusal import Refusal, nearest
from heldout.schemas.spec import Reading

IN_MEMORY = "<in memory>"
Given = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Results(Mapping[str, pl.DataFrame]):
    """An analysis's tables, by name."""

    artifact: Artifact

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self.artifact.manifest.tables:
            raise KeyError(name)
        return self.artifact.table(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.artifact.manifest.tables)

    def __len__(self) -> int:
        return len(self.artifact.manifest.tables)

    def __repr__(self) -> str:
        return f"<{self.artifact.manifest.kind} results: {', '.join(self)}>"

    @property
    def summary(self) -> dict[str, Any]:
        return self.artifact.summary

    @property
    def warnings(self) -> list[Notice]:
        return self.artifact.manifest.warnings

    @property
    def evidence(self) -> str:
        """Two results' scores may be subtracted only if this is equal."""
        return self.artifact.manifest.evidence


def rules(spec: Given, workers: int = 1) -> Results:
    return analyse("rules", spec, workers)


def select(spec: Given, workers: int = 1, learner: Callable[..., Any] | None = None) -> Results:
    """`learner` is the estimator's class, for `learner: {kind: external}`."""
    return analyse("select", spec, workers, {"learner": learner} if learner else {})


def link(step: str, spec: Given) -> Results:
    """`step` is scale, prepare, fit or predict."""
    return analyse(f"link.{step}", spec)


def kernels(spec: Given, workers: int = 1) -> Results:
    return analyse("kernels", spec, workers)


def screen(spec: Given) -> Results:
    return analyse("screen", spec)


def analyse(
    kind: str, spec: Given, workers: int = 1, code: Mapping[str, Callable[..., Any]] | None = None
) -> Results:
    if kind not in registry.COMMANDS:
        raise Refusal(
            f"there is no analysis {kind}{nearest(kind, registry.COMMANDS)}", "correct it"
        )
    command, held, code = registry.COMMANDS[kind], dict[str, pl.DataFrame | Results](), code or {}
    source = SpecSource("spec", None, _without_objects(spec, "", held), [])
    names = {option: getattr(target, "__name__", option) for option, target in code.items()}
    job = Job(command, source, names, Path.cwd(), Workers(workers), True, time.time_ns())
    inputs = _HeldInputs(source, job.out, held=held, code=code)
    with inputs.placing_refusals():
        parsed = Analysis.of(command).parse(source.data)
        for key in held.keys() - parsed.inputs().keys():
            raise Refusal("this key takes neither a table nor a result", "correct it", key=key)
        parsed = runner.read_inputs(job, parsed, inputs)
        plan = job.analysis.prepare(parsed, inputs.values)
        manifest, files = runner.computed(job, parsed, inputs, plan)
    manifest = provenance.with_inputs(manifest, parsed, inputs)
    return Results(Artifact(Path(IN_MEMORY), manifest, files, [FILE, *files]))


def _without_objects(value: Any, key: str, held: dict[str, pl.DataFrame | Results]) -> Any:
    """The spec as plain data. Its frames and results go into `held`, by dotted key."""
    if isinstance(value, pl.DataFrame | Results):
        held[key] = value
        return IN_MEMORY
    if isinstance(value, Mapping):
        inner = f"{key}." if key else ""
        return {
            name: _without_objects(each, f"{inner}{name}", held) for name, each in value.items()
        }
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_without_objects(each, f"{key}.{n}", held) for n, each in enumerate(value, start=1)]
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else value


@dataclass
class _HeldInputs(LoadedInputs):
    held: Mapping[str, pl.DataFrame | Results] = field(default_factory=dict)
    code: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    def load_code(self, option: str, name: str) -> Code:
        return Code(self.code[option], None, [name])

    def read_one(self, key: str, item: Input, reading: Reading) -> None:
        given = self.held.get(key)
        if given is None:
            super().read_one(key, item, reading)
        elif isinstance(item, ArtifactInput) and isinstance(given, Results):
            self.add_parent(key, item.kind, given.artifact, IN_MEMORY)
        elif isinstance(item, TableInput) and isinstance(given, pl.DataFrame):
            # By way of Parquet, so that a frame meets the very checks that a file does.
            content = to_parquet(given)
            self.add_table(key, read_file(key, lambda: content, item.schema, reading), IN_MEMORY)
        else:
            wanted = "a result" if isinstance(item, ArtifactInput) else "a table"
            raise Refusal(f"this must be {wanted}", "give that, or its path", key=key)
