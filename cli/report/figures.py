"""The figures of one page: drawn, numbered, and named as files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from heldout.cli.report import svg
from heldout.cli.report.content import Plot

MOST_PANELS, MOST_IN_DETAIL = 8, 60  # of one plot


@dataclass(frozen=True)
class Figure:
    number: int
    title: str
    caption: str
    panels: list[str]  # <svg> elements


@dataclass
class FigureSet:
    detail: bool
    count: int = 0
    files: dict[str, str] = field(default_factory=dict)

    def draw(self, owner: str, plots: Iterable[Plot]) -> list[Figure]:
        wanted = (plot for plot in plots if plot.panels and (self.detail or not plot.on_request))
        return [self._draw(owner, plot) for plot in wanted]

    def _draw(self, owner: str, plot: Plot) -> Figure:
        self.count += 1
        most, caption = MOST_IN_DETAIL if self.detail else MOST_PANELS, plot.caption
        if len(plot.panels) > most:
            caption += f" Cut to the first {most} of {len(plot.panels):,} panels"
            caption += "." if self.detail else f"; --detail draws up to {MOST_IN_DETAIL}."
        slug = re.sub(r"[^a-z0-9_]+", "-", owner.lower())[-40:].strip("-")
        stem, elements = "-".join(filter(None, (f"{self.count:02}", slug, plot.name))), []
        for number, panel in enumerate(plot.panels[:most], 1):
            name = f"{stem}-{number}" if len(plot.panels) > 1 else stem
            elements.append(svg.draw(panel, name))
            self.files[f"{name}.svg"] = svg.as_file(elements[-1])
        return Figure(self.count, plot.title, caption, elements)
