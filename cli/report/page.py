"""The page: a section for each artifact, and one for each kind that there are several of."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from heldout.cli import __version__, registry
from heldout.cli.console.blocks import Block, Grid
from heldout.cli.report import svg, tables
from heldout.cli.report.content import Reporter, Table
from heldout.cli.report.figures import Figure, FigureSet
from heldout.cli.report.output import MARK
from heldout.cli.report.side_by_side import SideBySide, side_by_side
from heldout.cli.report.text import legible
from heldout.cli.run.analysis import Analysis
from heldout.cli.store.artifact import Artifact

LONGEST_SPEC = 20_000  # characters
NUMBERS = re.compile(r"[-+]?\d([-+\d.,e/]| to | of )*")


@dataclass(frozen=True)
class Together:
    sides: SideBySide
    figures: list[Figure]


@dataclass(frozen=True)
class Account:
    artifact: Artifact
    command: registry.Command
    together: Together | None  # comes before the first of several of a kind
    finding: str
    summary: list[Block]
    figures: list[Figure]
    tables: list[Table]
    methods: str


def render(artifacts: Sequence[Artifact], figure_set: FigureSet) -> str:
    with svg.styled():
        accounts = [_account(artifact, artifacts, figure_set) for artifact in artifacts]
    return _template().render(accounts=accounts, mark=Markup(MARK), version=__version__)


def _reporter(command: registry.Command) -> Reporter:
    if name := Analysis.of(command).report:
        reporter: Reporter = pkgutil.resolve_name(name)
        return reporter
    return Reporter(methods=lambda _: "", tables=_every_table)


def _every_table(artifact: Artifact) -> list[Table]:
    return [Table(name, name, artifact.table(name)) for name in artifact.manifest.tables]


def _account(artifact: Artifact, among: Sequence[Artifact], figure_set: FigureSet) -> Account:
    command = artifact.command
    reporter, summary = _reporter(command), Analysis.of(command).summarise(artifact)
    opening = next((block for block in summary if isinstance(block, str)), "")
    finding = reporter.finding(artifact) if reporter.finding else opening
    alike, together = [each for each in among if each.manifest.kind == command.kind], None
    if len(alike) > 1 and artifact is alike[0]:
        sides = side_by_side(alike)
        plots = [*sides.plots, *reporter.overlays(alike)]
        together = Together(sides, figure_set.draw(f"all-{command.kind}", plots))
    return Account(
        artifact,
        command,
        together,
        finding,
        [block for block in summary if not (isinstance(block, str) and finding.startswith(block))],
        figure_set.draw(artifact.name, reporter.plots(artifact)),
        [table for table in reporter.tables(artifact) if table.rows.height],
        reporter.methods(artifact),
    )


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
        "figure_columns": _figure_columns,
        "spec_lines": _spec_lines,
    }
    return environment.get_template("page.html")


def _breakable(text: str, mark: str = "|") -> Markup:
    """Lets a long name wrap after each `mark`, rather than within a number or a word."""
    return Markup("{}<wbr>").format(mark).join(legible(text).split(mark))


def _figure_columns(grid: Grid) -> list[bool]:
    """Which columns are set to the right: those after the names that hold any number."""
    return [
        place >= grid.labels and any(NUMBERS.fullmatch(row[place]) for row in grid.rows)
        for place in range(len(grid.header))
    ]


def _spec_lines(spec: dict[str, Any]) -> list[str]:
    text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, default_flow_style=None)
    cut = ["… cut here; manifest.json has all of it."] * (len(text) > LONGEST_SPEC)
    return text[:LONGEST_SPEC].splitlines() + cut
