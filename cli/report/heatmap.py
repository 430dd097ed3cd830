"""A share for each pair of two kinds of name, as shaded cells."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes

from heldout.cli.report.content import Legend, Panel
from heldout.cli.report.style import LINE, WIDTH
from heldout.cli.report.text import fitted, name_ticks, width

MOST_NAMES = 400  # on either axis


def cell_panel(cells: pl.DataFrame, meaning: str, ideal: int, title: str = "") -> Panel:
    """`cells` has a column for y, one for x, and the share: darker the further from `ideal`."""
    y, x, share = cells.columns
    labels = {}
    for axis in (x, y):
        worst = cells.group_by(axis, maintain_order=True).agg((pl.col(share) - ideal).abs().max())
        labels[axis] = axis
        if worst.height > MOST_NAMES:
            kept = worst.sort(share, descending=True, maintain_order=True).head(MOST_NAMES)
            cells = cells.join(kept, axis, "semi", maintain_order="left")
            labels[axis] = f"{axis} (the worst {MOST_NAMES} of {worst.height:,})"
    names = {axis: cells[axis].cast(str).unique(maintain_order=True).to_list() for axis in (y, x)}
    shares = np.full([len(each) for each in names.values()], np.nan)
    places = (cells[axis].cast(str).cast(pl.Enum(names[axis])).to_physical() for axis in names)
    shares[tuple(place.to_numpy() for place in places)] = cells[share].to_numpy()
    tall = min(max(len(names[y]) * (LINE + 2), 80), 460)
    beside, below = (max(width(fitted(name, 84)) for name in names[axis]) for axis in (y, x))
    wide = WIDTH - 45 - beside
    turned = (below + 5) * len(names[x]) > wide

    def draw(axes: Axes) -> Legend:
        reach = max(np.nanmax(abs(shares - ideal)), 0.01)
        low, high = (1 - reach, 1) if ideal else (0, reach)
        shades = colormaps["Blues_r" if ideal else "Blues"].with_extremes(bad="#bbbbbb")
        image = axes.imshow(shares, shades, vmin=low, vmax=high, aspect="auto")
        image.set_interpolation("nearest")
        axes.figure.colorbar(image, location="top", label=meaning, aspect=30, pad=0.02)
        name_ticks(axes.yaxis, names[y], tall)
        name_ticks(axes.xaxis, names[x], wide, turned)
        return []

    return Panel(draw, labels[x], labels[y], title, tall + (below if turned else LINE) + 85)
