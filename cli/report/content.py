"""What an analysis gives a report."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from heldout.cli.run.analysis import Analysis
from heldout.cli.store.artifact import Artifact

type Legend = list[tuple[Artist, str]]


@dataclass(frozen=True)
class Panel:
    """One pair of axes. Its texts, and its legend's, are made safe and fitted when it is drawn."""

    draw: Callable[[Axes], Legend]
    x: str
    y: str
    title: str = ""
    height: float = 200  # in points, without the title and the legend


@dataclass(frozen=True)
class Plot:
    """Its panels stand side by side where there is room. Without any, it is left out."""

    name: str  # in file names
    title: str
    caption: str
    panels: Sequence[Panel]
    on_request: bool = False


@dataclass(frozen=True)
class Table:
    """The page shows its first rows. Without any, it is left out."""

    name: str  # of the artifact's table that holds all of it
    title: str
    rows: pl.DataFrame


@dataclass(frozen=True)
class Reporter:
    methods: Callable[[Artifact], str]
    tables: Callable[[Artifact], Iterable[Table]]
    plots: Callable[[Artifact], Iterable[Plot]] = lambda _: ()
    finding: Callable[[Artifact], str] | None = None  # if the summary does not open with it
    overlays: Callable[[Sequence[Artifact]], Iterable[Plot]] = lambda _: ()

    @staticmethod
    def of(artifact: Artifact) -> Reporter:
        if name := Analysis.of(artifact.command).report:
            reporter: Reporter = pkgutil.resolve_name(name)
            return reporter
        tables = [Table(name, name, artifact.table(name)) for name in artifact.manifest.tables]
        return Reporter(methods=lambda _: "", tables=lambda _: tables)
