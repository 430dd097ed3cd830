"""The plots of `heldout link fit`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.link.scale_plots import not_valid, ruler
from heldout.cli.analyses.link.summary import ESTIMATORS
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot
from heldout.cli.report.dot_plot import DotPlot, Row
from heldout.cli.store.artifact import Artifact
from heldout.engine.numerics.arrays import Floats

OFFSET = "offset δ (logits)"
FITS_A_PANEL = 7
REACH = 4.5  # SDs either side of the mean


def plots(artifact: Artifact) -> Iterator[Plot]:
    if artifact.summary["delta_mean"] is None:
        return
    items = artifact.table("items").with_columns(theta="theta_mean")
    caption = "Each item with its 95% interval. Dashed lines are the sets' means, δ apart."
    yield Plot("ruler", "Both sets on one ruler", caption + not_valid(artifact), [ruler(items)])
    caption = f"The prior is drawn only where the posterior lies.{not_valid(artifact)}"
    panel = Panel(partial(_densities, [artifact]), OFFSET, "density", height=250)
    yield Plot("offset", "The offset's prior and posterior", caption, [panel])
    if "draws" in artifact.manifest.tables:
        caption = "Chains that have mixed overlap, and none drifts."
        panel = Panel(partial(_trace, artifact), "draw", OFFSET)
        yield Plot("trace", "The offset's trace, by chain", caption, [panel])


def overlays(artifacts: Sequence[Artifact]) -> Iterator[Plot]:
    """An offset belongs to a hub and a spoke, so only fits of the same two are overlaid."""
    by_sets: dict[tuple[str, str], list[Artifact]] = {}
    for fit in artifacts:
        by_sets.setdefault((fit.summary["hub_set_id"], fit.summary["spoke_set_id"]), []).append(fit)
    for (hub, spoke), fits in by_sets.items():
        estimated = [fit for fit in fits if fit.summary["delta_mean"] is not None]
        if len(fits) > 1 and estimated:
            panels = [
                Panel(partial(_densities, some), OFFSET, "density")
                for some in style.in_groups(estimated, FITS_A_PANEL)
            ]
            panels += DotPlot(OFFSET, "fit").panels([_row(fit, estimated) for fit in fits])
            caption = (
                "Each fit's posterior, and its mean with a 95% interval. A narrower one is not "
                "thereby better: score the fits on held-out judgments with link predict."
            )
            yield Plot("offsets", f"The offset of {spoke} from {hub}", caption, panels)


def _named(fit: Artifact) -> str:
    summary = fit.summary
    invalid = "" if summary["fit_valid"] else ", not valid"
    return f"{fit.name} ({ESTIMATORS[summary['estimator']]}, {summary['engine']}{invalid})"


def _row(fit: Artifact, estimated: list[Artifact]) -> Row:
    summary = fit.summary
    if summary["delta_mean"] is None:
        return Row(_named(fit), note="failed")
    look = style.series([each.name for each in estimated].index(fit.name) % FITS_A_PANEL)
    bounds = summary["delta_lower"], summary["delta_upper"]
    return Row(_named(fit), summary["delta_mean"], bounds, look=look)


def offset_draws(fit: Artifact) -> Floats:
    """(chains, draws). The spoke's items average δ in every draw."""
    draws, spoke = fit.table("draws"), (fit.table("items")["role"] == "spoke").to_numpy()
    theta = draws["theta"].to_numpy().reshape(draws["chain"].n_unique(), -1, len(spoke))
    return np.asarray(theta[..., spoke].mean(axis=2))


def _normal(x: Floats, mean: float, sd: float) -> Floats:
    return np.asarray(np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi)))


def posterior(fit: Artifact) -> tuple[Floats, Floats]:
    """Values of δ, and its density there, in the form that the engine gave it."""
    summary, tables = fit.summary, fit.manifest.tables
    if summary["identification"] == "cross_set" and "posterior" in tables:
        nodes = fit.table("posterior").sort("delta")
        # The nodes reach far into the tails; keep the stretch that the eye can see.
        seen = (pl.col("density") > 1e-4 * pl.col("density").max()).arg_true()
        first, last = nodes.select(first=seen.min(), last=seen.max()).row(0)
        nodes = nodes[max(first - 1, 0) : last + 2]
        return nodes["delta"].to_numpy(), nodes["density"].to_numpy()
    if summary["identification"] == "cross_set" and "draws" in tables:
        heights, edges = np.histogram(offset_draws(fit), bins=30, density=True)
        return edges.repeat(2), np.pad(heights.repeat(2), 1)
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
        crowded = chains.size > style.MOST_VECTORS
        axes.plot(np.arange(len(chain)) + 1, chain, **look, lw=0.4, alpha=0.7, rasterized=crowded)
        legend.append((style.swatch(look), f"chain {number + 1}"))
    return legend if len(chains) <= len(style.COLOURS) else []
