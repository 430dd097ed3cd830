"""What `heldout link` prints, and the score that `compare` sets side by side."""

from typing import Any

import polars as pl

from heldout.cli.console.blocks import Block, Grid, figure, interval
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.link.control import E1, E2, E3
from heldout.schemas.link.spec import ROLES
from heldout.schemas.link.tables import JUDGMENT_COLUMNS
from heldout.schemas.refusal import counted

ESTIMATORS = {E1: "E1", E2: "E2", E3: "E3"}
SCOPES = {
    E1: "The interval takes both sets' points as exact, so it covers only the offset's own doubt.",
    E2: "The interval carries the uncertainty in both sets' draws.",
    E3: "The interval carries the uncertainty of both shapes, refitted from their judgments.",
}
UNIDENTIFIED = {
    "prior_only": "There are no judgments across the sets, so this is only the prior.",
    "unidentified": "The judge always lapses, so this is only the prior.",
}
CALIBRATED_FROM = 20  # comparisons an item; see docs/calibration.md
ENDS = 3  # items shown from the top and from the bottom


def _named(estimator: str) -> str:
    return f"{ESTIMATORS[estimator]} ({estimator})" if estimator in ESTIMATORS else "The scale"


def _invalid(summary: dict[str, Any]) -> list[Block]:
    return [] if summary["fit_valid"] else [f"THIS FIT IS NOT VALID: {summary['failure_code']}."]


def _caution(artifact: Artifact, sets: list[tuple[int | None, int]]) -> list[Block]:
    """`sets` has each one's judgments, if known, and items."""
    summary, spec = artifact.summary, artifact.manifest.spec
    sparse = any(rows and 2 * rows < CALIBRATED_FROM * items for rows, items in sets)
    if not (sparse and summary["epsilon"] and summary["engine"] == "variational"):
        return []
    check = "`control.engine: mcmc` and `control.shape_sd: estimate`"
    if spec["control"].get("shape_sd") is None:  # E2, which has neither
        check = "scales made under mcmc"
    elif "prepared" in spec:
        check += " in the spec of `link prepare`"
    return [
        f"Caution: there are lapses, and under {CALIBRATED_FROM} comparisons an item. If lapses "
        "are frequent and the items widely spread, these estimates are too small and their "
        f"intervals far too narrow. Check them with {check}."
    ]


def summarise_scale(artifact: Artifact) -> list[Block]:
    summary, points = artifact.summary, artifact.table("points").sort("rank", "item_id")
    opening = (
        f"Set {summary['set_id']}: {counted(summary['n_items'], 'item')} from "
        f"{counted(summary['n_observations'], 'judgment')}, under {summary['model_variant']} "
        f"({summary['engine']})."
    )
    if points["theta"].has_nulls():
        return [*_invalid(summary), opening]
    terms = [
        f" {meaning} is {summary[name]:.3f} (SD {summary[f'{name}_sd']:.3f})."
        for name, meaning in (("beta", "Position bias"), ("epsilon", "The lapse rate"))
        if summary[f"{name}_sd"] is not None
    ]
    rows = [
        [
            row["item_id"],
            figure(row["rank"], "g"),
            figure(row["theta"], "z.2f"),
            interval(row["theta_lower"], row["theta_upper"], ".2f"),
            f"{row['n_wins']} of {row['n_comparisons']}",
        ]
        for row in points.iter_rows(named=True)
    ]
    if len(rows) > 2 * ENDS + 1:
        rows = [*rows[:ENDS], ["...", "", "", "", ""], *rows[-ENDS:]]
    return [
        *_invalid(summary),
        f"{opening} The items' spread is {summary['shape_sd']:.3g} logits.{''.join(terms)}",
        *_caution(artifact, [(summary["n_observations"], summary["n_items"])]),
        Grid(["item", "rank", "theta", "95% interval", "wins"], rows),
    ]


def _evidence(summary: dict[str, Any]) -> list[Block]:
    rows = [
        [f"{role} {summary[f'{role}_set_id']}"]
        + [figure(summary[f"{count}_{role}"], ",") for count in ("n", "phase_a", "source")]
        for role in ROLES
    ]
    return [
        Grid(["set", "items", "own judgments used", "behind its payload"], rows),
        f"Across the sets: {counted(summary['cross'], 'judgment')}. The judge is "
        f"{summary['model_variant']} with bias {figure(summary['beta'], '.3g')} and lapse rate "
        f"{figure(summary['epsilon'], '.3g')}, from: {summary['judge_source']}.",
    ]


def summarise_prepared(artifact: Artifact) -> list[Block]:
    summary, fingerprints = artifact.summary, dict(artifact.table("fingerprints").rows())
    return [
        f"The evidence is ready for {_named(summary['estimator'])}.",
        *_evidence(summary),
        f"Input fingerprint: {fingerprints['input']}",
    ]


def summarise_fit(artifact: Artifact) -> list[Block]:
    summary = artifact.summary
    method = f"{_named(summary['estimator'])} by {summary['engine']}"
    if summary["delta_mean"] is None:
        return [*_invalid(summary), f"{method} gave no estimate.", *_evidence(summary)]
    side = "above" if summary["delta_mean"] >= 0 else "below"
    spreads = " and ".join(figure(summary[f"{role}_shape_sd"], ".3g") for role in ROLES)
    scope = UNIDENTIFIED.get(summary["identification"], SCOPES[summary["estimator"]])
    carried = "judge_moves" in artifact.manifest.tables
    scope += " It carries the judge's too." if carried else " The judge is taken as exact."
    return [
        *_invalid(summary),
        f"{summary['spoke_set_id']} lies {abs(summary['delta_mean']):.3f} logits {side} "
        f"{summary['hub_set_id']}: the offset is {summary['delta_mean']:.3f} "
        f"(SD {figure(summary['delta_sd'], '.3f')}; 95% interval "
        f"{interval(summary['delta_lower'], summary['delta_upper'], '.3f')}).",
        f"{method}. {scope}"
        + (f" The sets' spreads are {spreads}." if summary["hub_shape_sd"] else ""),
        *_caution(artifact, [(summary[f"source_{role}"], summary[f"n_{role}"]) for role in ROLES]),
        *_evidence(summary),
    ]


def summarise_predictions(artifact: Artifact) -> list[Block]:
    summary = artifact.summary
    predicted = (
        f"{_named(summary['estimator'])} predicted {counted(summary['n_pairs'], 'pair')}, of which "
        f"{summary['n_pairs_seen']:,} had met in the fit's own judgments."
    )
    if summary["log_loss"] is None:
        return [predicted, "There are no outcomes (y_a), so nothing was scored."]
    return [
        f"Held-out log loss {summary['log_loss']:.4f} and Brier score {summary['brier']:.4f}. "
        "Lower is better; a coin scores 0.6931 and 0.2500.",
        predicted,
    ]


def headline(artifact: Artifact) -> Headline:
    def by_judgment() -> pl.DataFrame:
        predictions = artifact.table("predictions")
        if artifact.summary.get("ids_given", True):
            return predictions.select("observation_id", score="log_loss")
        judgment = JUDGMENT_COLUMNS[1:]
        repeat = pl.int_range(pl.len()).over(judgment)
        return predictions.select(*judgment, repeat=repeat, score="log_loss")

    score = artifact.summary["log_loss"]
    return Headline("held-out log loss", score, "Lower is better.", "judgment", by_judgment)
