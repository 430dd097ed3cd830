"""Which plots are drawn: numbered and named as files for a page, or as Matplotlib figures."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from heldout.cli.report import drawing
from heldout.cli.report.content import Panel, Plot, Reporter
from heldout.cli.report.output_guard import MARK
from heldout.cli.store.artifact import Artifact

MOST_PANELS, MOST_IN_DETAIL = 8, 60  # of one plot
SVG_OPENING = f'<?xml version="1.0" encoding="utf-8"?>\n{MARK}\n'


@dataclass(frozen=True)
class PageFigure:
    number: int
    title: str
    caption: str
    panels: list[str]  # <svg> elements


@dataclass
class FigureSet:
    detail: bool
    count: int = 0
    files: dict[str, str] = field(default_factory=dict)

    def draw(self, owner: str, plots: Iterable[Plot]) -> list[PageFigure]:
        slug, figures = re.sub(r"[^a-z0-9_]+", "-", owner.lower())[-40:].strip("-"), []
        for plot, panels, cut in _wanted(plots, self.detail, "--detail"):
            self.count += 1
            stem, elements = "-".join(filter(None, (f"{self.count:02}", slug, plot.name))), []
            for number, panel in enumerate(panels, 1):
                name = f"{stem}-{number}" if len(plot.panels) > 1 else stem
                elements.append(drawing.as_svg(panel, name))
                self.files[f"{name}.svg"] = SVG_OPENING + elements[-1]
            figures.append(PageFigure(self.count, plot.title, plot.caption + cut, elements))
        return figures


def matplotlib_figures(artifact: Artifact, detail: bool) -> dict[str, Figure]:
    with drawing.styled():
        wanted = _wanted(Reporter.of(artifact).plots(artifact), detail, "detail=True")
        return {plot.name: drawing.as_figure(panels, cut) for plot, panels, cut in wanted}


def _wanted(
    plots: Iterable[Plot], detail: bool, option: str
) -> Iterator[tuple[Plot, Sequence[Panel], str]]:
    """Each plot to draw, its first panels, and a sentence if it has more."""
    most = MOST_IN_DETAIL if detail else MOST_PANELS
    more = "" if detail else f"; {option} draws up to {MOST_IN_DETAIL}"
    for plot in plots:
        if plot.panels and (detail or not plot.on_request):
            cut = f" Cut to the first {most} of {len(plot.panels):,} panels{more}."
            yield plot, plot.panels[:most], cut * (len(plot.panels) > most)
