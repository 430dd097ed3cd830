"""The plots of `heldout link fit`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.link import item_plots, judge_plots, views
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.store.artifact import Artifact
from heldout.engine.numerics.arrays import Floats

OFFSET = "offset δ (logits)"
FITS_A_PANEL = 7
MOST_DOTS = 60  # of a set's items
REACH = 4.5  # SDs either side of the mean


def plots(artifact: Artifact) -> Iterator[Plot]:
    if artifact.summary["identification"] == "failed":
        return
    items, invalid = views.ranked_items(artifact), views.not_valid(artifact)
    yield _ruler(artifact, items)
    yield item_plots.leaderboard(artifact, items)
    yield from judge_plots.plots(artifact)
    if _has_one_offset(artifact):
        caption = f"The prior is drawn only where the posterior lies.{invalid}"
        panels = [Panel(partial(_densities, [artifact]), OFFSET, "density")]
        if "draws" in artifact.manifest.tables:
            caption += " Chains that have mixed overlap, and none drifts."
            panels.append(Panel(partial(_trace, artifact), "stored draw", OFFSET))
        yield Plot("offset", "The offset's prior and posterior", caption, panels)


def _has_one_offset(fit: Artifact) -> bool:
    return fit.summary["identification"] == "cross_set" and fit.summary["delta_mean"] is not None


def _ruler(fit: Artifact, items: pl.DataFrame) -> Plot:
    hub, offsets = fit.summary["hub_set_id"], views.offsets(fit)
    by_set = items.partition_by("set_id", as_dict=True)

    def dots(name: str) -> list[float]:
        own = by_set[name,]
        taken = np.linspace(0, len(own) - 1, min(len(own), MOST_DOTS)).round().astype(int)
        # Stacked in a fixed shuffle, since in any order of size they would draw a slope.
        return list(np.random.default_rng(0).permutation(own["theta"].to_numpy()[taken]))

    rows = [Row(hub, 0, dots=dots(hub))]
    for each in offsets.drop_nulls("delta_mean").to_dicts():
        bounds = each["delta_lower"], each["delta_upper"]
        rows.append(Row(each["set_id"], each["delta_mean"], bounds, dots=dots(each["set_id"])))
    rows.sort(key=lambda row: -(row.value or 0))
    rows += [Row(name, note="unknown") for name in views.unjoined_sets(offsets)]
    panels = DotPlot(item_plots.THETA, "set", [ZERO]).panels(rows)
    caption = f"Each set's mean, with the 95% interval of its offset from {hub}, over its items"
    is_thinned = max(map(len, by_set.values())) > MOST_DOTS
    caption += f" (at most {MOST_DOTS}, evenly spaced in rank)." if is_thinned else "."
    if len(by_set) <= len(style.COLOURS):
        caption += " Then every item with its 95% interval; dashed lines are the sets' means."
        panels.append(item_plots.by_place(items))
    return Plot("ruler", "Every set on one ruler", caption + views.not_valid(fit), panels)


def overlays(artifacts: Sequence[Artifact]) -> Iterator[Plot]:
    """An offset belongs to a hub and another set, so only fits of the same sets are overlaid."""
    by_sets: dict[tuple[str, ...], list[Artifact]] = {}
    for fit in artifacts:
        names = fit.summary["hub_set_id"], *views.offsets(fit)["set_id"]
        by_sets.setdefault(names, []).append(fit)
    for (hub, *others), fits in by_sets.items():
        offsets = {fit.name: views.offsets(fit).to_dicts() for fit in fits}
        estimated = [f for f in fits if any(o["delta_mean"] is not None for o in offsets[f.name])]
        if len(fits) < 2 or not estimated:
            continue
        panels = [
            Panel(partial(_densities, some), OFFSET, "density")
            for some in style.in_groups(estimated, FITS_A_PANEL)
            if len(others) == 1
        ]
        panels += DotPlot(OFFSET, "fit").on_one_scale(
            [
                (name, [_row(fit, offsets[fit.name][at], estimated) for fit in fits])
                for at, name in enumerate(others)
            ]
        )
        caption = (
            "Each fit's mean with a 95% interval. A narrower one is not thereby better: score the "
            "fits on held-out judgments with link predict."
        )
        which = f"offset of {others[0]}" if len(others) == 1 else "offsets"
        yield Plot("offsets", f"The {which} from {hub}", caption, panels)


def _named(fit: Artifact) -> str:
    summary = fit.summary
    invalid = "" if summary["fit_valid"] else ", not valid"
    return f"{fit.name} ({views.ESTIMATORS[summary['estimator']]}, {summary['engine']}{invalid})"


def _row(fit: Artifact, offset: dict[str, Any], estimated: list[Artifact]) -> Row:
    if offset["delta_mean"] is None:
        is_failed = fit.summary["identification"] == "failed"
        return Row(_named(fit), note="failed" if is_failed else "unknown")
    place = [each.name for each in estimated].index(fit.name)
    bounds = offset["delta_lower"], offset["delta_upper"]
    return Row(_named(fit), offset["delta_mean"], bounds, look=style.series(place % FITS_A_PANEL))


def offset_draws(fit: Artifact) -> list[Floats]:
    """Of each chain, which need not be equally long. The spoke's items average δ in every draw."""
    spoke = (fit.table("items", ["role"])["role"] == "spoke").to_numpy()
    chain, theta = (each.to_numpy() for each in fit.table("draws", ["chain", "theta"]))
    delta, chain = theta.reshape(-1, len(spoke))[:, spoke].mean(axis=1), chain[:: len(spoke)]
    return [delta[chain == number] for number in np.unique(chain)]


def _normal(x: Floats, mean: float | Floats, sd: float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi)))


def _smoothed(draws: Floats) -> tuple[Floats, Floats]:
    """A kernel density, with the draws pulled in so that it keeps their variance."""
    share = len(draws) ** -0.2
    width = share * draws.std()
    centres = draws.mean() + np.sqrt(1 - share**2) * (draws - draws.mean())
    x = np.linspace(centres.min() - 3 * width, centres.max() + 3 * width, 201)
    return x, np.array([_normal(each, centres, width).mean() for each in x])


def posterior(fit: Artifact) -> tuple[Floats, Floats]:
    """Values of δ, and its density there, in the form that the engine gave it."""
    summary, tables = fit.summary, fit.manifest.tables
    if "posterior" in tables:
        nodes = fit.table("posterior").sort("delta")
        # The nodes reach far into the tails; keep the stretch that the eye can see.
        seen = (pl.col("density") > 1e-4 * pl.col("density").max()).arg_true()
        first, last = nodes.select(first=seen.min(), last=seen.max()).row(0)
        nodes = nodes[max(first - 1, 0) : last + 2]
        return nodes["delta"].to_numpy(), nodes["density"].to_numpy()
    if "draws" in tables and np.ptp(draws := np.concatenate(offset_draws(fit))):
        return _smoothed(draws)
    mean, sd = summary["delta_mean"], summary["delta_sd"]
    x = mean + sd * np.linspace(-REACH, REACH, 201)
    return x, _normal(x, mean, sd)


def _densities(fits: Sequence[Artifact], axes: Axes) -> Legend:
    legend: Legend = []
    for number, fit in enumerate(fits):
        (line,) = axes.plot(*posterior(fit), **style.series(number))
        line.set_marker("")
        legend.append((line, _named(fit) if len(fits) > 1 else "posterior"))
    x = np.linspace(axes.dataLim.x0, axes.dataLim.x1, 201)
    for mean, sd in dict.fromkeys((f.summary["prior_mean"], f.summary["prior_sd"]) for f in fits):
        (line,) = axes.plot(x, _normal(x, mean, sd), color=style.GREY, ls=(0, (1, 1)))
        legend.append((line, f"prior: mean {mean:g}, SD {sd:g}"))
    return legend


def _trace(fit: Artifact, axes: Axes) -> Legend:
    chains, legend = offset_draws(fit), []
    for number, chain in enumerate(chains):
        look = {"color": style.series(number)["color"]}
        crowded = sum(map(len, chains)) > style.MOST_VECTORS
        axes.plot(np.arange(len(chain)) + 1, chain, **look, lw=0.4, alpha=0.7, rasterized=crowded)
        legend.append((style.swatch(look), f"chain {number + 1}"))
    return legend if len(chains) <= len(style.COLOURS) else []
