"""The page: a section for each artifact, and one for each kind that there are several of."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from heldout.cli import __version__
from heldout.cli.console.blocks import Grid
from heldout.cli.report import drawing, tables
from heldout.cli.report.content import Reporter
from heldout.cli.report.figures import FigureSet
from heldout.cli.report.output_guard import MARK
from heldout.cli.report.side_by_side import side_by_side
from heldout.cli.report.text import legible
from heldout.cli.run.summary import summarised
from heldout.cli.store.artifact import Artifact

LONGEST_SPEC = 20_000  # characters
NUMBERS = re.compile(r"[-+]?\d([-+\d.,e/]| to | of )*")


def render(artifacts: Sequence[Artifact], figure_set: FigureSet) -> str:
    with drawing.styled():
        sections = [_section(artifact, artifacts, figure_set) for artifact in artifacts]
    return _template().render(sections=sections, mark=Markup(MARK), version=__version__)


def _section(
    artifact: Artifact, among: Sequence[Artifact], figure_set: FigureSet
) -> dict[str, Any]:
    """What page.html shows of one artifact. The first of several of a kind compares them."""
    command, reporter = artifact.command, Reporter.of(artifact)
    summary = summarised(artifact)
    opening = next((block for block in summary if isinstance(block, str)), "")
    finding = reporter.finding(artifact) if reporter.finding else opening
    alike = [each for each in among if each.manifest.kind == command.kind]
    compared = side_by_side(alike) if len(alike) > 1 and artifact is alike[0] else None
    joint_plots = [*compared.plots, *reporter.overlays(alike)] if compared else []
    return {
        "artifact": artifact,
        "command": command,
        "side_by_side": compared,
        "joint_figures": figure_set.draw(f"all-{command.kind}", joint_plots),
        "finding": finding,
        "summary": [b for b in summary if not (isinstance(b, str) and finding.startswith(b))],
        "figures": figure_set.draw(artifact.name, reporter.plots(artifact)),
        "tables": [table for table in reporter.tables(artifact) if table.rows.height],
        "methods": reporter.methods(artifact),
    }


def _template() -> jinja2.Template:
    folder = files("heldout.cli.report") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "as_grid": tables.as_grid,
        "what_is_cut": tables.what_is_cut,
        "cell": tables.cell,
        "breakable": _breakable,
        "numeric_columns": _numeric_columns,
        "spec_lines": _spec_lines,
    }
    return environment.get_template("page.html")


def _breakable(text: str, mark: str = "|") -> Markup:
    """Lets a long name wrap after each `mark`, rather than within a number or a word."""
    return Markup("{}<wbr>").format(mark).join(legible(text).split(mark))


def _numeric_columns(grid: Grid) -> list[bool]:
    """Which columns are set to the right: those after the names that hold any number."""
    return [
        place >= grid.labels and any(NUMBERS.fullmatch(row[place]) for row in grid.rows)
        for place in range(len(grid.header))
    ]


def _spec_lines(spec: dict[str, Any]) -> list[str]:
    text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None)
    cut = ["… cut here; manifest.json has all of it."] if len(text) > LONGEST_SPEC else []
    return text[:LONGEST_SPEC].splitlines() + cut
