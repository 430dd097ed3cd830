"""What an analysis returns to Python: its tables, its views, and its way to the disk."""

import html
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from heldout.cli.audit.input_status import input_path
from heldout.cli.console.terminal import blocks_text, plain
from heldout.cli.run import runner
from heldout.cli.run.summary import summarised
from heldout.cli.store import output_guard
from heldout.cli.store.artifact import Artifact, holds_manifest
from heldout.cli.store.atomic_write import WholeFolder
from heldout.schemas.manifest import MANIFEST, Manifest, Notice
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import with_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type StrPath = str | os.PathLike[str]

PYTHON_TERMS = {
    "-o": "save()",
    "--force": "force=True",
    "--learner pkg.module:Name": "learner=ItsClass",
    "--learner": "learner=",
}
# A frame of its own keeps the page's style out of the notebook's.
FRAME = (
    '<iframe sandbox title="heldout report" srcdoc="{}" '
    'style="width: 100%; height: 40rem; border: 0; resize: vertical"></iframe>'
)


class HeldoutWarning(UserWarning):
    """A run's warning. Its text ends with its stable code, in brackets."""


@dataclass(repr=False)
class Results(Mapping[str, pl.DataFrame]):
    """An analysis's tables, by name."""

    artifact: Artifact
    _origins: Mapping[str, Path | Results] = field(compare=False)  # of the inputs not kept in it
    _started_ns: int = field(compare=False)
    _spec_file: Path | None = field(default=None, compare=False)
    path: Path | None = field(default=None, compare=False)  # where it was opened, or last saved

    @classmethod
    def read(cls, path: StrPath) -> Self:
        artifact = Artifact.open(Path(path).expanduser())
        for file in artifact.manifest.files:
            artifact.content(file)  # refuses a damaged one
        inputs = artifact.manifest.inputs
        origins = {key: input_path(artifact, key) for key in inputs if not inputs[key].kept}
        folder = WholeFolder.at(artifact.path)
        started = folder.read(lambda at: (at / MANIFEST).stat().st_mtime_ns)
        return cls(artifact, origins, started, path=folder.path)

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self.artifact.manifest.tables:
            raise KeyError(name)
        return self.artifact.table(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.artifact.manifest.tables)

    def __len__(self) -> int:
        return len(self.artifact.manifest.tables)

    def __repr__(self) -> str:
        summary = summarised(self.artifact)
        return blocks_text([*summary, f"Tables: {', '.join(self)}"])

    def _repr_html_(self) -> str:
        from heldout.cli.report.figures import FigureSet
        from heldout.cli.report.page import render

        return FRAME.format(html.escape(render([self.artifact], FigureSet(detail=False))))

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

    def figures(self, detail: bool = False) -> dict[str, Figure]:
        """The report's plots, by name. `detail` is as in `heldout report --detail`."""
        from heldout.cli.report.figures import matplotlib_figures

        return matplotlib_figures(self.artifact, detail)

    def save(self, path: StrPath, force: bool = False) -> None:
        """Write the artifact that the command would. `force` replaces one of another kind."""
        given = Path(path).expanduser()
        folder = WholeFolder.at(given)
        places = {key: _place(key, origin) for key, origin in self._origins.items()}
        paths = {key: os.path.relpath(place, folder.path) for key, place in places.items()}
        manifest, files = _with_paths(self.artifact.manifest, paths), self.artifact.contents
        with in_python_terms():
            output_guard.check_apart(folder.path, filter(None, [self._spec_file, *places.values()]))
            output_guard.check_outside_artifacts(folder.path)
            with folder.locked():
                runner.write_artifact(folder, manifest, files, force, self._started_ns)
        self.artifact = replace(self.artifact, path=given, manifest=manifest)
        self.path = folder.path


def warn_caller(results: Results) -> Results:
    for each in results.warnings:
        text = plain(f"{each.message} [{each.code}]")
        warnings.warn(text, HeldoutWarning, skip_file_prefixes=(os.path.dirname(__file__),))
    return results


@contextmanager
def in_python_terms() -> Iterator[None]:
    """A refusal names arguments, where the command's names options."""
    option = re.compile(rf"(?<!\S)({'|'.join(PYTHON_TERMS)})(?![\w-])")
    try:
        yield
    except Refusal as refusal:
        refusal.problem, refusal.fix = (
            option.sub(lambda found: PYTHON_TERMS[found[0]], text)
            for text in (refusal.problem, refusal.fix)
        )
        raise


def _place(key: str, origin: Path | Results) -> Path:
    """An artifact refers to its parent by path, so the parent must be there."""
    if isinstance(origin, Path):
        return origin
    if origin.path and holds_manifest(origin.path):
        stored, used = Artifact.open(origin.path, only=()).manifest, origin.artifact.manifest
        if (stored.run, stored.tables_digest) == (used.run, used.tables_digest):
            return origin.path
    problem = "is no longer where it was saved" if origin.path else "has not been saved"
    raise Refusal(f"the result given here {problem}", "save that one first", key=key)


def _with_paths(manifest: Manifest, paths: Mapping[str, str]) -> Manifest:
    spec, inputs = manifest.spec, dict(manifest.inputs)
    for key, path in paths.items():
        spec = with_path(spec, key, path)
        inputs[key] = inputs[key].model_copy(update={"path": path})
    return manifest.model_copy(update={"spec": spec, "inputs": inputs})
