"""The rate of false flags that a rule claims, and its line in a plot."""

import re
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.screen import views
from heldout.cli.report import style
from heldout.cli.report.content import Legend
from heldout.cli.store.artifact import Artifact
from heldout.schemas.table import folded

P_VALUE = r"(?:[\w.]*[_.])?p(?:[_.][\w.]*|val\w*|adj\w*)?"  # p, p_val, p.adj, holm_p, pvalue
P_VALUE_TEST = re.compile(rf'(?i)\s*"?{P_VALUE}"?\s*<=?\s*(?P<bound>\S+)\s*')
LOOK: dict[str, Any] = {"color": style.GREY, "lw": 0.8, "linestyle": ":"}


def nominal_level(artifact: Artifact) -> pl.Expr:
    """What `flag` compares a p-value with, or else a threshold called alpha; otherwise null."""
    test = P_VALUE_TEST.fullmatch(artifact.manifest.spec["flag"] or "")
    bound = test["bound"] if test else "alpha"
    named = views.factors(artifact) if test else views.thresholds(artifact)
    columns = (pl.col(column) for column, name in named.items() if folded(name) == folded(bound))
    level = next(columns, pl.lit(bound)).cast(pl.Float64, strict=False)
    return pl.when(level.is_between(0, 0.5)).then(level)


def draw_nominal(rows: pl.DataFrame, axes: Axes) -> Legend:
    levels = rows["nominal"].drop_nulls().unique(maintain_order=True)
    if levels.is_empty():
        return []
    follows_x = len(levels) == rows["x"].n_unique() == rows["x", "nominal"].n_unique()
    if follows_x and len(levels) > 1:
        axes.plot(rows["x"], rows["nominal"], **LOOK)
    else:
        for level in levels:
            axes.axhline(level, **LOOK)
    return [(style.swatch(LOOK), "nominal level")]
