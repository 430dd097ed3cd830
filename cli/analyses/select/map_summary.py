"""What `heldout map` prints."""

from collections.abc import Iterator

import polars as pl

from heldout.cli.analyses.select.wording import HonestScore, decimals, learner_name, metric_name
from heldout.cli.console.blocks import Block, Grid
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, listed


def summarise_map(artifact: Artifact) -> list[Block]:
    variables = artifact.table("variables")
    form = decimals(variables["weight"], 4)
    weights = [[name, format(weight, form)] for name, weight in variables.rows()]
    return [
        _finding(artifact),
        Grid(["variable", "weight"], weights),
        " ".join(_fit(artifact)),
        " ".join(_applicability(artifact)),
    ]


def _finding(artifact: Artifact) -> str:
    summary, honest = artifact.summary, HonestScore.of(artifact)
    response, cells = summary["response"], counted(summary["n_predicted"], "cell")
    if not summary["n_predicted"]:
        return f"The model could not predict {response} at any cell."
    share = f"{_percent(summary['share_applicable'])} of its {cells}"
    if honest and not honest.has_skill:
        return (
            f"The map of {response} is no better than the null model: the selection's {honest}. "
            f"The area of applicability holds {share}."
        )
    applies = f"The map of {response} applies to {share}."
    if honest:
        return f"{applies} The selection's {honest}."
    return f"{applies} The selection has no honest score, so the map's error is unknown."


def _percent(share: float) -> str:
    """Never rounded to none or all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}"


def _fit(artifact: Artifact) -> Iterator[str]:
    summary = artifact.summary
    learner = learner_name(summary["learner"], summary["family"])
    yield f"The model was fitted to {counted(summary['n_train'], 'row')} by {learner}."
    if always := summary.get("n_always"):
        names = listed(artifact.table("variables")["variable"][:always])
        yield f"The null model is not the mean: it too has {names}."
    if summary["family"] != "gaussian":
        what = "chance of presence" if summary["family"] == "binomial" else "mean count"
        yield f"It predicts the {what}."
    if blank := summary["n_cells"] - summary["n_predicted"]:
        yield f"It has no prediction for {blank:,} of the grid's {summary['n_cells']:,} cells."


def is_by_importance(artifact: Artifact) -> bool:
    """Where no variable is important, the weights are equal whatever was asked for."""
    equal = (artifact.table("variables")["weight"] == 1).all()
    return artifact.manifest.spec["weights"] == "importance" and not equal


def _applicability(artifact: Artifact) -> Iterator[str]:
    summary = artifact.summary
    yield (
        "A cell is in the area of applicability if its variables are like those of a training "
        f"row: a dissimilarity of at most {summary['threshold']:.3g}."
    )
    if summary["n_predicted"] and summary["share_applicable"] < 1:
        yield "The other cells are predicted too, but no score speaks for them."
    if is_by_importance(artifact):
        yield (
            f"A weight is how much the {metric_name(summary['metric'])} worsens without that "
            "variable."
        )
    elif artifact.manifest.spec["weights"] == "importance":
        yield "The weights are equal, as leaving out any one variable made the score no worse."
    if len(ignored := artifact.table("variables").filter(pl.col("weight") == 0)["variable"]):
        yield f"At weight 0, new values of {listed(ignored)} go unnoticed; see `weights: equal`."
