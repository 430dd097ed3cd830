"""What `heldout select` prints, and the score that `compare` sets side by side."""

from collections.abc import Iterator

import polars as pl

from heldout.cli.analyses.select.wording import (
    MOST_NAMES,
    HonestScore,
    decimals,
    direction,
    learner_name,
    length,
    metric_name,
)
from heldout.cli.console.blocks import Block, Grid, figure
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.engine.select.search.scoring import Score, Scorer, gain_sign
from heldout.schemas.refusal import counted, listed
from heldout.schemas.select.spec import FIRST_IS_UNTESTED, Metric

STOPS = {
    "exhausted": "every candidate was selected",
    "max_vars": "max_vars was reached",
    "all_failed": "no further set could be scored",
    "no_gain": "no further candidate gained enough",
    "not_above_null": "the finished set did not beat the null model",
}
MISMATCH = 2  # the ratio of two median distances that earns a caution


def summarise(artifact: Artifact) -> list[Block]:
    honest = HonestScore.of(artifact)
    paragraphs = (
        _search(artifact),
        _unclear(artifact),
        " ".join(_validation(artifact, honest)),
        " ".join(_match(artifact)),
    )
    return [_finding(artifact, honest), _path(artifact), *filter(None, paragraphs)]


def _finding(artifact: Artifact, honest: HonestScore | None) -> str:
    spec, names = artifact.manifest.spec, artifact.table("selected")["variable"]
    response, always = spec["response"], spec.get("always")
    chosen = f"Selected {len(names)} of {counted(len(spec['candidates']), 'candidate')}"
    chosen += f": {', '.join(names)}." if len(names) else "."
    if always:
        chosen += f" Always in, and so in the null model: {listed(always, MOST_NAMES)}."
    if honest is None:
        if names.is_empty():
            return f"No candidate was found to help in predicting {response}. {chosen}"
        if spec["outer"] or spec["select_on"] == "split":
            return f"The honest score for {response} could not be computed. {chosen}"
        return f"There is no honest score for {response} yet. {chosen}"
    if not honest.has_skill:
        return f"The model of {response} is no better than the null model: its {honest}. {chosen}"
    if names.is_empty():
        return (
            f"On all the rows, no candidate was found to help in predicting {response}. {chosen} "
            f"Some outer folds did select: their {honest}."
        )
    return f"For {response}, the {honest}. {chosen}"


def _path(artifact: Artifact) -> Grid:
    summary, selected = artifact.summary, artifact.table("selected")
    with_all = summary.get("score_all")
    form = decimals([summary["null_score"], *selected["score"]], 5)
    rows = [["0", "null model", figure(summary["null_score"], form), ""]]
    for step, name, score, gain in selected.select("step", "variable", "score", "gain").rows():
        rows.append([f"{step}", f"+ {name}", figure(score, form), figure(gain, form)])
    if with_all is not None and selected.height < summary["n_candidates"]:
        rows.append(["", "all candidates", figure(with_all, form), ""])
    return Grid(["step", "", f"selection criterion ({summary['metric']})", "gain"], rows, labels=2)


def _search(artifact: Artifact) -> str:
    spec, summary = artifact.manifest.spec, artifact.summary
    learner = learner_name(spec["learner"]["kind"], spec["family"])
    if summary["bandwidth"]:
        learner += f" at bandwidth {summary['bandwidth']:g}"
    folds = {
        "supplied": "supplied folds",
        "blocks": f"folds of {summary['grid_nx']} by {summary['grid_ny']} blocks",
        "knndm": "folds matched to the domain",
        "random": "random folds",
    }[fold_kind(artifact)]
    text = (
        f"Sets were fitted by {learner}, and scored on {counted(summary['n_scored'], 'row')} in "
        f"{summary['k']} {folds}. The search stopped because {STOPS[summary['stop_reason']]}."
    )
    if summary["metric"] == "r2":
        text += " Each r2 is against the mean of its fold's training rows."
    if summary["n_selected"]:
        text += " The selection criterion is the best of many tries: do not report it as skill."
    return text


def fold_kind(artifact: Artifact) -> str:
    """What the main selection's folds came to be, since knndm may give random ones."""
    spec, summary = artifact.manifest.spec, artifact.summary
    if spec["folds"]:
        return "supplied"
    if spec["method"] == "random_kfold" or summary.get("random_folds"):
        return "random"
    return "knndm" if spec["method"] == "knndm" else "blocks"


def is_first_untested(artifact: Artifact) -> bool:
    return artifact.manifest.spec["learner"]["kind"] in FIRST_IS_UNTESTED


def _unclear(artifact: Artifact) -> str:
    selected = artifact.table("selected")
    if "clear" not in selected.columns:  # format 1
        return ""
    unclear = selected.filter(~pl.col("clear").fill_null(False))
    if unclear.is_empty():
        return ""
    one = unclear.height == 1
    text = (
        f"Not clear: {listed(unclear['variable'], MOST_NAMES)}. {'Its' if one else 'For each, the'}"
        " mean gain by fold does not exceed its standard error, so it may be noise."
    )
    barred = unclear.filter(
        pl.col("fold_gain_se").is_not_null(), pl.col("step") > int(is_first_untested(artifact))
    )
    return f"{text} To keep out such gains, add --set se_mult=1." if barred.height else text


def _validation(artifact: Artifact, honest: HonestScore | None) -> Iterator[str]:
    spec, summary, tables = artifact.manifest.spec, artifact.summary, artifact.manifest.tables
    if "outer" in tables:
        folds = f"the whole selection in {tables['outer'].rows} outer folds"
        yield f"The honest score repeats {folds}." if honest else f"The run repeated {folds}."
        chosen = artifact.table("frequency").sort("n_folds", descending=True, maintain_order=True)
        kept = artifact.table("selected")["variable"]
        counts = [f"{name} {count}" for name, count, _ in chosen.rows() if count or name in kept]
        yield f"Times selected: {listed(counts, MOST_NAMES) or 'none'}."
        if honest and (with_all := summary.get("score_outer_all")) is not None:
            own, every = (format(score, honest.form) for score in (honest.own, with_all))
            helped = gain_sign(honest.metric) * (honest.own - with_all) > 0
            verdict = (
                "made no difference" if own == every else "helped" if helped else "did not help"
            )
            yield (
                f"With all candidates, the honest {metric_name(honest.metric)} is {every}, so "
                f"selecting {verdict} here."
            )
    elif "split" in tables and honest:
        yield "The honest score is one estimate, on the half that took no part in selecting."
        if not spec["buffer"]:
            yield "Without a buffer, the halves touch."
    elif "split" not in tables and summary["n_selected"]:
        yield "For an honest score, add --set outer.k=5, or --set select_on=split."


def _match(artifact: Artifact) -> Iterator[str]:
    spec, summary = artifact.manifest.spec, artifact.summary
    if spec["method"] == "knndm" and fold_kind(artifact) == "random":
        yield (
            "knndm fell back to random folds, as the points were not found nearer to each other "
            "than the domain is to them."
        )
    if summary.get("match_distance") is None:
        return
    medians = dict(artifact.table("distances").group_by("kind").median().rows())
    held_out, domain = medians["held_out"], medians["domain"]
    yield (
        f"The median distance to a training point is {length(held_out)} in the selection's folds "
        f"and {length(domain)} over the domain (match_distance "
        f"{length(summary['match_distance'])})."
    )
    if max(held_out, domain) > MISMATCH * min(held_out, domain):
        test = "an easier" if held_out < domain else "a harder"
        yield f"So these folds are {test} test than the map."
        if spec["method"] != "knndm" and not spec["folds"]:
            yield "To match them, add --set method=knndm."


def scores_of(predictions: pl.DataFrame, metric: Metric) -> Score:
    """Of the rows of one stage."""
    if "n_train" not in predictions.columns:  # format 1, whose metrics do not need it
        predictions = predictions.with_columns(n_train=0)
    columns = predictions.select("observed", pl.col("fold") - 1, "baseline", "n_train", "scored")
    scorer = Scorer(metric, *(column.to_numpy() for column in columns))
    return scorer.score(predictions["predicted"].to_numpy())


def headline(artifact: Artifact) -> Headline:
    spec, metric = artifact.manifest.spec, artifact.manifest.spec["metric"]
    stage = "outer" if spec["outer"] else "holdout" if spec["select_on"] == "split" else "inner"
    column = "score" if stage == "inner" else f"score_{stage}"

    def by_fold() -> pl.DataFrame:
        scores = scores_of(artifact.table("predictions").filter(stage=stage), metric).by_fold
        return pl.DataFrame({"score": scores}).fill_nan(None).with_row_index("fold", 1)

    label, note = f"{metric} ({column})", direction(metric)
    if metric == "r2":
        note += " Each r2 is against the training mean."
    if stage == "inner":
        label = f"{metric} ({column}, selection criterion)"
        note += " These scores chose the variables, so they flatter both."
    return Headline(label, artifact.summary[column], note, "fold", by_fold)
