"""Rates against the factors of a simulation, and along a threshold."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.screen import views
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.text import name_ticks
from heldout.cli.store.artifact import Artifact
from heldout.schemas.screen.spec import FAMILY_METRICS, level_text
from heldout.schemas.table import folded

FALSE_FLAG, DETECTION = FAMILY_METRICS
P_VALUE_TEST = re.compile(
    r'(?i)\s*"?(?:[\w.]*[_.])?p(?:[_.][\w.]*|val\w*|adj\w*)?"?\s*<=?\s*(\S+)\s*'
)
MOST_MARKS = 12  # along a threshold


def _with_nominal_level(artifact: Artifact, rows: pl.DataFrame) -> pl.DataFrame:
    """That is what a p-value is compared with, or else a threshold called alpha."""
    test = P_VALUE_TEST.fullmatch(artifact.manifest.spec["flag"] or "")
    bound, thresholds = test[1] if test else "alpha", artifact.manifest.spec["thresholds"]
    level = pl.lit(bound)
    for column, name in views.factors(artifact).items():
        if folded(name) == folded(bound) and (test or name in thresholds):
            level = pl.col(column)
    level = level.cast(pl.Float64, strict=False)
    return rows.with_columns(nominal=pl.when(level.is_between(0, 0.5)).then(level))


def named(row: dict[str, Any], factors: dict[str, str]) -> str:
    return ", ".join(f"{name} = {level_text(row[column])}" for column, name in factors.items())


def _split(rows: pl.DataFrame, factors: dict[str, str]) -> list[tuple[str, pl.DataFrame]]:
    parts = rows.partition_by(*factors) if factors else [rows]
    return [(named(part.row(0, named=True), factors), part) for part in parts]


def by_factor(artifact: Artifact, families: pl.DataFrame) -> Iterator[Plot]:
    spec = artifact.manifest.spec
    contrasted = {folded(each["factor"]) for each in spec["contrasts"] if each["factor"]}
    for metric, event in views.FAMILY_TITLES.items():
        rows = families.filter(metric=metric).with_columns(nominal=pl.lit(None, pl.Float64))
        rows = _with_nominal_level(artifact, rows) if metric == FALSE_FLAG else rows
        if not (others := views.varying(artifact, rows)):
            continue
        # Along x goes a number of the design, with the most levels.
        rank = {
            c: (name not in spec["thresholds"], rows[c].dtype.is_numeric(), rows[c].n_unique())
            for c, name in others.items()
        }
        label = others.pop(x := max(rank, key=rank.__getitem__))
        few = [c for c in others if rows[c].n_unique() <= len(style.COLOURS)]
        few.sort(
            key=lambda c: (
                folded(others[c]) not in contrasted,
                others[c] in spec["thresholds"],
                rank[c][1],
            )
        )
        colour = {column: others.pop(column) for column in few[:1]}
        draw = partial(_draw_rates, rows, x, colour)
        panels = [
            Panel(partial(draw, own), label, f"rate: {event}", name, 175)
            for name, own in _split(rows, others)
        ]
        caption = f"Over complete screens, with {percent(artifact.summary['level'])} intervals."
        yield Plot(
            f"{event.replace(' ', '-')}-by-factor",
            f"{event.capitalize()}, by {label}",
            caption,
            panels,
        )


def _draw_rates(
    every: pl.DataFrame, x: str, colour: dict[str, str], rows: pl.DataFrame, axes: Axes
) -> Legend:
    """`every` has the rows of all the panels, which share their scales and colours."""
    levels, numeric = every[x].unique(maintain_order=True), every[x].dtype.is_numeric()
    place = {level: level if numeric else at for at, level in enumerate(levels)}
    names = [name for name, _ in _split(every, colour)]
    legend: Legend = []
    spread = 0.015 * (max(place.values()) - min(place.values()))
    rows = rows.with_columns(at=pl.Series([float(place[level]) for level in rows[x]])).sort("at")
    for name, own in sorted(_split(rows, colour), key=lambda part: names.index(part[0])):
        number = names.index(name)
        look: dict[str, Any] = style.series(number) | ({} if numeric else {"linestyle": "none"})
        at = own["at"] + spread * (number - (len(names) - 1) / 2)  # or intervals would hide others
        axes.vlines(
            at, own["lower"].to_numpy(), own["upper"].to_numpy(), color=look["color"], lw=0.8
        )
        axes.plot(at, own["value"], **look)
        legend += [(style.swatch(look), name)] * bool(name)
    line: dict[str, Any] = {"color": style.GREY, "lw": 0.8, "linestyle": ":"}
    if (nominal := rows["nominal"].drop_nulls()).len():
        if rows["at"].n_unique() == nominal.n_unique() == rows.select("at", "nominal").n_unique():
            axes.plot(rows["at"], rows["nominal"], **line)
        else:
            for level in nominal.unique(maintain_order=True):
                axes.axhline(level, **line)
        legend.append((style.swatch(line), "nominal level"))
    top = max([*every["upper"].drop_nulls(), *every["nominal"].drop_nulls()], default=1)
    axes.set_ylim(-0.03 * top, 1.05 * top)
    if not numeric:
        name_ticks(axes.xaxis, list(map(level_text, levels)), style.WIDTH - 75)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif len(levels) <= 6 and np.diff(levels.sort()).min() > 8 * spread:
        axes.set_xticks(levels.to_list(), map(level_text, levels))
    return legend


def along_threshold(artifact: Artifact, families: pl.DataFrame) -> Plot:
    """A condition with no unaffected target is set against the one with none affected that
    differs from it only in what `affected` reads."""
    spec, factors = artifact.manifest.spec, views.factors(artifact)
    thresholds = {
        c: name
        for c, name in views.varying(artifact, families).items()
        if name in spec["thresholds"]
    }
    if not thresholds:
        return Plot("threshold", "", "", [])
    swept = max(thresholds, key=lambda column: families[column].n_unique())
    false, found = (families.filter(metric=metric).drop_nulls("value") for metric in FAMILY_METRICS)
    both = found.join(false.select("condition", false="value"), "condition", maintain_order="left")
    words = set(re.findall(r"[\w.]+", folded(spec["affected"] or "")))
    shared = [c for c, name in factors.items() if folded(name) not in words]
    nulls = false.filter(false.select(shared).is_unique()).select(*shared, false="value")
    alone = found.join(both, "condition", "anti", maintain_order="left")
    both = pl.concat([both, alone.join(nulls, shared, maintain_order="left")])
    curves = {c: name for c, name in views.varying(artifact, both).items() if c != swept}
    if not spec["factors"]:
        designs = pl.col("condition").str.split("|").list.reverse().list.slice(len(factors))
        both, curves = (
            both.with_columns(design=designs.list.reverse().list.join("|")),
            {"design": "condition"} | curves,
        )

    def draw(some: list[tuple[str, pl.DataFrame]], axes: Axes) -> Legend:
        looks = [style.series(number) for number in range(len(some))]
        for (_, own), look in zip(some, looks):
            own = own.sort(swept)
            axes.plot(
                own["false"], own["value"], **look, markersize=4 if own.height <= MOST_MARKS else 0
            )
        return [(style.swatch(look), name) for (name, _), look in zip(some, looks) if name]

    groups = style.in_groups(_split(both, curves), 6) if both.height else []
    panels = [
        Panel(partial(draw, list(some)), "rate: any false flag", "rate: any detection")
        for some in groups
    ]
    levels = [level_text(level) for level in families[swept].unique().sort()]
    caption = (
        f"Each line follows {thresholds[swept]} from {levels[0]} to {levels[-1]}. A condition "
        "with no unaffected target takes its false flags from the matching one with no effect."
    )
    return Plot(
        "threshold", f"Detection against false flags, along {thresholds[swept]}", caption, panels
    )
