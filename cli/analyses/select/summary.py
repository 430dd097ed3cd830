"""What `heldout select` prints, and the score that `compare` sets side by side."""

import math
from typing import Any

import polars as pl

from heldout.cli.console.blocks import Block, Grid, figure
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, listed

STOPS = {
    "exhausted": "every candidate was selected",
    "max_vars": "max_vars was reached",
    "all_failed": "no further set could be scored",
    "no_gain": "no further candidate gained enough",
    "not_above_null": "the finished set did not beat the null model",
}


def summarise(artifact: Artifact) -> list[Block]:
    summary, selected = artifact.summary, artifact.table("selected")
    metric, learner = summary["metric"], artifact.manifest.spec["learner"]["kind"]
    names = f": {', '.join(selected['variable'])}" if selected.height else ""
    form = _decimals([summary["null_score"], *selected["score"]])
    path = [
        [f"{step}", f"+ {name}", figure(score, form), figure(gain, form)]
        for step, name, score, gain in selected.select(
            "step", "variable", "score", "gain"
        ).iter_rows()
    ]
    null = ["0", "null model", figure(summary["null_score"], form), ""]
    bandwidth = f" at bandwidth {summary['bandwidth']:g}" if summary["bandwidth"] else ""
    blocks = (
        f" of {summary['grid_nx']} by {summary['grid_ny']} blocks" if summary["grid_nx"] else ""
    )
    candidates = counted(summary["n_candidates"], "candidate")
    return [
        f"Selected {summary['n_selected']} of {candidates}{names}.",
        Grid(["step", "", f"selection criterion ({metric})", "gain"], [null, *path], labels=2),
        f"The {learner} learner{bandwidth} was scored on {counted(summary['n_scored'], 'row')} in "
        f"{summary['k']} folds{blocks}. It stopped because {STOPS[summary['stop_reason']]}. The "
        "selection criterion is the best of many tries, so it flatters: do not report it as skill.",
        _honest_score(artifact, summary),
    ]


def _decimals(scores: list[float | None]) -> str:
    """One format, so that they line up, with five digits of the largest."""
    largest = max((abs(score) for score in scores if score is not None), default=0)
    if not 1e-4 < largest < 1e12:
        return ".5g"
    return f"z.{max(0, 4 - math.floor(math.log10(largest)))}f"


def _honest_score(artifact: Artifact, summary: dict[str, Any]) -> str:
    def scores(stage: str) -> str:
        own, null = summary[f"score_{stage}"], figure(summary[f"null_score_{stage}"], ".5g")
        found = "is not available" if own is None else f"is {own:.5g}"
        return f"the {summary['metric']} (score_{stage}) {found}; the null model's is {null}."

    if "outer" in artifact.manifest.tables:
        chosen = artifact.table("frequency").sort("n_folds", descending=True, maintain_order=True)
        counts = [f"{name} {count}" for name, count, _ in chosen.iter_rows() if count]
        folds = artifact.manifest.tables["outer"].rows
        return (
            f"Honest score: with the selection repeated in {folds} outer folds, {scores('outer')} "
            f"Times selected: {listed(counts, 12) or 'none'}."
        )
    if "split" in artifact.manifest.tables:
        return (
            f"Honest score: on the half that took no part in selecting, {scores('holdout')} This "
            "is one estimate from one region, and without a buffer the halves touch."
        )
    return "For an honest score, add --set outer.k=5, or --set select_on=split."


def summarise_map(artifact: Artifact) -> list[Block]:
    summary = artifact.summary
    return [
        f"Mapped {summary['response']} at {counted(summary['n_predicted'], 'cell')}; "
        f"{figure(summary['share_applicable'], '.1%')} are within the area of applicability."
    ]


def headline(artifact: Artifact) -> Headline:
    spec, metric = artifact.manifest.spec, artifact.manifest.spec["metric"]
    stage = "outer" if spec["outer"] else "holdout" if spec["select_on"] == "split" else "inner"
    column = "score" if stage == "inner" else f"score_{stage}"

    def by_fold() -> pl.DataFrame:
        from heldout.engine.select.search.scoring import Scorer

        rows = artifact.table("predictions").filter(stage=stage)
        if "n_train" not in rows.columns:  # format 1, whose metrics do not need it
            rows = rows.with_columns(n_train=0)
        columns = rows.select("observed", pl.col("fold") - 1, "baseline", "n_train", "scored")
        scorer = Scorer(metric, *(column.to_numpy() for column in columns))
        scores = scorer.score(rows["predicted"].to_numpy()).by_fold
        return pl.DataFrame({"score": scores}).fill_nan(None).with_row_index("fold", 1)

    label = f"{metric} ({column})"
    note = f"{'Higher' if metric in ('r2', 'auc') else 'Lower'} is better."
    if stage == "inner":
        label = f"{metric} ({column}, selection criterion)"
        note += " These scores chose the variables, so they flatter both."
    return Headline(label, artifact.summary[column], note, "fold", by_fold)
