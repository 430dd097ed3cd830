"""The report on `heldout kernels`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from heldout.cli.analyses.kernels import curve_plots, reference_plots
from heldout.cli.analyses.kernels.curve_plots import by_lane
from heldout.cli.analyses.kernels.views import of_first_response, responses, unit
from heldout.cli.console.blocks import percent
from heldout.cli.report import style
from heldout.cli.report.content import Plot, Reporter, Table
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.report.heatmap import cell_panel
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, listed

SET_APART = {"descriptive_only": "descriptive only", "failed": "failed"}
TESTS = {False: "between subjects, with Welch's t", True: "within subjects, with a paired t"}
DIFFERENCE = ("delta", "lower", "upper", "reason")


def plots(artifact: Artifact) -> Iterator[Plot]:
    reference, several = artifact.summary["reference"], artifact.summary["alternatives"] > 1
    first = reference_plots.subjects(artifact)
    yield first
    yield from reference_plots.contrasts(artifact)
    if several:
        pairs = of_first_response(artifact, "comparisons")
        pairs = pairs.with_columns(name="alternative", baseline=pl.lit(reference))
        yield _differences(artifact, pairs, "alternative", f"Each model less {reference}")
        pairs = of_first_response(artifact, "contributions").with_columns(
            name="family", alternative="full", baseline="reduced"
        )
        yield _differences(artifact, pairs, "contribution", "Contributions: full less reduced")
    if several or not first.panels:
        yield from curve_plots.kernels(artifact)
    yield reference_plots.event_averages(artifact)
    yield reference_plots.traces(artifact)
    yield _group_scores(artifact)
    yield curve_plots.penalties(artifact)
    yield _coverage(artifact)


def _differences(artifact: Artifact, pairs: pl.DataFrame, what: str, title: str) -> Plot:
    deltas = of_first_response(artifact, "group_deltas").drop_nulls("delta")

    def row(pair: dict[str, Any]) -> Row:
        if pair["status"] in SET_APART:
            # A model that was fitted has this status too, if its baseline failed.
            fitted = pair["status"] == "failed" and pair.get("r2") is not None
            return Row(pair["name"], note="no reference" if fitted else SET_APART[pair["status"]])
        if pair["status"] == "reference":
            return Row(pair["name"], 0, note="reference", look=style.point(style.INK, "s"))
        own = deltas.filter(**{key: pair[key] for key in ("lane", "alternative", "baseline")})
        bounds = pair["lower"], pair["upper"]
        return Row(pair["name"], pair["group_delta"], bounds, dots=own["delta"].to_list())

    apart_last = pairs.sort(pl.col("status").is_in(list(SET_APART)), maintain_order=True)
    lanes = [
        (lane, list(map(row, rows.to_dicts()))) for lane, rows in by_lane(artifact, apart_last)
    ]
    level = percent(artifact.manifest.spec["uncertainty"]["level"])
    caption = (
        f"The mean difference over {unit(artifact)}s with its {level} interval; each grey dot is a "
        "held-out group. Rows are in the spec's order, with those that have no difference last."
    )
    chart = DotPlot("difference in held-out R²", what, [ZERO])
    return Plot(f"{what}s", title, caption, chart.on_one_scale(lanes))


def _group_scores(artifact: Artifact) -> Plot:
    scores = of_first_response(artifact, "group_scores").drop_nulls("r2")

    group = artifact.manifest.spec["validation"]["group_by"]
    if scores.height and of_first_response(artifact, "alternatives").height == 1:
        rows = [Row(*each) for each in scores.select("group", "r2").rows()]
        caption = f"Each {group}'s score, from a fit that left it out."
        return Plot(
            "groups", f"R² by {group}", caption, DotPlot("held-out R²", group, [ZERO]).panels(rows)
        )

    def row(model: dict[str, Any]) -> Row:
        own = scores.filter(lane=model["lane"], alternative=model["alternative"])["r2"].to_list()
        note = "failed" if model["r2"] is None else ""
        if model["status"] == "descriptive_only":
            note = "other samples"
        return Row(model["alternative"], model["r2"], dots=own, note=note)

    lanes = by_lane(artifact, of_first_response(artifact, "comparisons"))
    titled = [(lane, list(map(row, models.to_dicts()))) for lane, models in lanes]
    caption = f"Each grey dot is a held-out {group}, and the blue dot is the model's score."
    panels = DotPlot("held-out R²", "alternative").on_one_scale(titled)
    return Plot("groups", f"R² by {group}", caption, panels if scores.height else [])


def _coverage(artifact: Artifact) -> Plot:
    recording = pl.format("{}/{}", "subject", "session").alias("recording")
    panels = [
        cell_panel(
            rows.select("alternative", recording, "coverage"), "share of slots retained", 1, lane
        )
        for lane, rows in by_lane(artifact, of_first_response(artifact, "evidence"))
    ]
    caption = "Darker cells lost more samples. With many recordings, only some are named."
    return Plot("coverage", "Coverage", caption, panels)


def tables(artifact: Artifact) -> Iterator[Table]:
    models, keys = of_first_response(artifact, "alternatives"), ("lane", "alternative")
    fits = models.select(*keys, "rationale", "columns", "samples", "alpha", "r2", "rmse", "lag1")
    yield Table("alternatives", "Models", fits)
    failed = models.filter(status="failed").select(*keys, "failure", "reason")
    yield Table("alternatives", "Models that failed", failed)
    rows = of_first_response(artifact, "comparisons").select(*keys, "status", "r2", *DIFFERENCE)
    yield Table("comparisons", "Comparisons with the reference", rows)
    rows = of_first_response(artifact, "contributions").select(
        "lane", "family", "removed", "status", *DIFFERENCE
    )
    yield Table("contributions", "Contributions", rows)


def _tests(artifact: Artifact) -> str:
    if not artifact.manifest.spec.get("contrasts"):
        return ""
    used = artifact.table("curve_contrasts").select("factor", "paired").unique(maintain_order=True)
    return "; ".join(f"{factor} {TESTS[paired]}" for factor, paired in used.rows())


def methods(artifact: Artifact) -> str:
    spec, summary = artifact.manifest.spec, artifact.summary
    validation, group, units = spec["validation"], spec["validation"]["group_by"], unit(artifact)
    level, names = percent(spec["uncertainty"]["level"]), responses(artifact)
    penalty = {
        "nested": "chosen within each training set by nested cross-validation",
        "same_folds": "chosen on the scored folds, which is optimistic",
    }[validation["alpha_selection"]]
    fit = "a ridge fit" if spec["curves"] == "ridge" else "an unpenalised least-squares fit"
    tests = _tests(artifact)
    # Each sentence, and whether it applies.
    sentences = {
        f"In this {spec['intent']} analysis we regressed {listed(names)} on lagged events and "
        f"covariates under {counted(summary['alternatives'], 'declared model')}, using "
        f"{counted(summary['recordings'], 'recording')} of "
        f"{counted(summary['subjects'], 'subject')}, "
        f"sampled every {summary['interval']:.4g} s.": True,
        f"Each response was fitted on its own; models are compared here for {names[0]}.": names[1:],
        "The response and every predictor were centred within each recording.": (
            validation["baseline"] == "recording"
        ),
        f"Models were scored by ridge regression, with the penalty {penalty}. Whole {group}s were "
        f"held out in {summary['folds']} folds, and R² was computed within each {group} and "
        f"averaged over {validation['average']}.": True,
        "Training left out the samples within the longest window of a held-out block.": (
            group == "block"
        ),
        "A model was subtracted from another only if both retained exactly the same samples; each "
        f"difference has a {level} t interval over {units}s.": summary["alternatives"] > 1,
        f"Kernels come from {fit} to all the data, with pointwise {level} jackknife intervals that "
        f"leave out one {units} at a time.": True,
        f"Conditions were contrasted on curves fitted to each subject alone: {tests}. P-values "
        "were adjusted over each curve's time points by permuting the greatest |t| (Nichols and "
        "Holmes 2002), over all relabellings or 10,000 random ones.": tests,
        "Every model was also scored under a common mask of valid samples (lane common).": (
            spec["common_mask"]
        ),
        "All declared models are reported, failures included.": True,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


REPORT = Reporter(methods, tables, plots)
