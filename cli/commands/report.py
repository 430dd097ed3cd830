"""`heldout report`."""

import os
from dataclasses import replace
from pathlib import Path

from heldout.cli.console import terminal
from heldout.cli.report import output_guard
from heldout.cli.report.matplotlib_import import load_matplotlib
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.atomic_write import write_files
from heldout.schemas.refusal import counted


def report(
    paths: list[Path], out: Path, figures: Path | None, quiet: bool, detail: bool = False
) -> None:
    target = output_guard.replaceable(out, "-o")
    if figures:
        output_guard.check_figures_folder(figures, target)
    artifacts = _opened(paths)
    load_matplotlib()
    from heldout.cli.report.figures import FigureSet
    from heldout.cli.report.page import render

    drawn = FigureSet(detail)
    page, texts = render(artifacts, drawn), {}
    lines = [
        f"Wrote {out}: {counted(len(artifacts), 'artifact')}, {counted(drawn.count, 'figure')}."
    ]
    if figures and drawn.files:
        for name, text in drawn.files.items():
            texts[output_guard.replaceable(figures / name, "--figures")] = text
        lines.append(f"Wrote {counted(len(texts), 'SVG file')} in {figures}.")
    write_files({path: text.encode() for path, text in (texts | {target: page}).items()})
    if not quiet:
        terminal.emit_lines(lines)


def _opened(paths: list[Path]) -> list[Artifact]:
    """Each once and intact, named by as little of its path as tells it from the others."""
    distinct = {os.path.realpath(path): path for path in paths}.values()
    places = [Path(os.path.abspath(path)).parts for path in distinct]
    artifacts = []
    for path, place in zip(distinct, places):
        artifact = Artifact.open(path)
        artifact.tables_bytes()  # refuses a damaged one, by the path that was typed
        ends = (place[-depth:] for depth in range(1, len(place)))
        own = (end for end in ends if sum(other[-len(end) :] == end for other in places) == 1)
        artifacts.append(replace(artifact, path=Path(*next(own, place))))
    return artifacts
