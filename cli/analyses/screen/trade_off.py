"""Detection against false flags: a point for each condition, or a line along a threshold."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.screen import views
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.store.artifact import Artifact
from heldout.schemas.expression import parse
from heldout.schemas.refusal import listed
from heldout.schemas.screen.spec import FAMILY_METRICS, level_text
from heldout.schemas.table import folded

AXES = "rate: any false flag", "rate: any detection"
TITLE = "Detection against false flags"
MOST_MARKS = 12  # along a threshold
LINES_A_PANEL = 6


def trade_off(artifact: Artifact, families: pl.DataFrame) -> Plot:
    false, found = (families.filter(metric=metric) for metric in FAMILY_METRICS)
    swept = max(views.thresholds(artifact), key=lambda c: families[c].n_unique(), default=None)
    if swept and families[swept].n_unique() > 1:
        return _along(artifact, false, found, swept)
    both = false.join(found, "condition", suffix="_y", maintain_order="left")
    both = both.drop_nulls(["value", "value_y"])
    level = percent(artifact.summary["level"])
    caption = f"A point for each condition that has both rates, with each {level} interval."
    panels = [Panel(partial(_draw_points, both), *AXES)] if both.height else []
    return Plot("trade-off", TITLE, caption, panels)


def _draw_points(both: pl.DataFrame, axes: Axes) -> Legend:
    legend, named = [], both.height <= style.MOST_SERIES
    for number, rows in enumerate(both.iter_slices(1 if named else both.height)):
        faint: dict[str, Any] = {"color": style.series(number)["color"], "linewidth": 0.7}
        faint["rasterized"] = both.height > style.MOST_VECTORS
        axes.hlines(rows["value_y"], rows["lower"], rows["upper"], **faint)
        axes.vlines(rows["value"], rows["lower_y"], rows["upper_y"], **faint)
        mark = style.scatter(axes, rows["value"], rows["value_y"], style.series(number), len(both))
        legend.append((mark, rows["condition"][0]))
    return legend if named else []


def _along(artifact: Artifact, false: pl.DataFrame, found: pl.DataFrame, swept: str) -> Plot:
    factors = views.factors(artifact)
    own = found.join(false.select("condition", false="value"), "condition", maintain_order="left")
    # A condition with only affected targets borrows from one with only unaffected targets.
    alone, nulls = (
        one.join(other, "condition", "anti", maintain_order="left")
        for one, other in ((found, false), (false, found))
    )
    effects = _effects(artifact, nulls, alone)
    shared = [column for column in factors if column not in effects]
    nulls = nulls.filter(nulls.select(shared).is_unique()).select(*shared, false="value")
    borrowed = alone.join(nulls, shared, maintain_order="left")
    both = pl.concat([own, borrowed]).drop_nulls(["value", "false"])
    named = {c: name for c, name in views.varying(artifact, both).items() if c != swept}
    lines = both.with_columns(name=views.described(both, named)).partition_by("name")
    groups = style.in_groups(lines, LINES_A_PANEL) if lines else []
    panels = [Panel(partial(_draw_lines, some, swept, both), *AXES) for some in groups]
    levels = [level_text(level) for level in pl.concat([false, found])[swept].unique().sort()]
    caption = f"Each line follows {factors[swept]} from {levels[0]} to {levels[-1]}."
    if borrowed.height:
        caption += (
            " A condition with no unaffected target takes its false flags from the one with none "
            f"affected that differs only in {listed(factors[column] for column in effects)}."
        )
    return Plot("threshold", f"{TITLE}, along {factors[swept]}", caption, panels)


def _effects(artifact: Artifact, nulls: pl.DataFrame, affected: pl.DataFrame) -> list[str]:
    """The factors that decide the truth: those that `affected` reads, or that part the two."""
    text, factors = artifact.manifest.spec["affected"], views.factors(artifact)
    read = set(map(folded, parse(text, "affected").columns)) if text else set()
    if named := [column for column, name in factors.items() if folded(name) in read]:
        return named
    simulated = [c for c in factors if c != views.DESIGN and c not in views.thresholds(artifact)]
    return [column for column in simulated if set(nulls[column]).isdisjoint(affected[column])]


def _draw_lines(
    lines: Sequence[pl.DataFrame], swept: str, every: pl.DataFrame, axes: Axes
) -> Legend:
    axes.update_datalim(every["false", "value"].to_numpy())  # one scale for all the panels
    legend: Legend = []
    for number, line in enumerate(lines):
        look, own = style.series(number), line.sort(swept)
        size = 4 if own.height <= MOST_MARKS else 0
        axes.plot(own["false"], own["value"], **look, markersize=size)
        if name := own["name"][0]:
            legend.append((style.swatch(look), name))
    return legend
