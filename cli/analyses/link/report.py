"""The reports on the four `heldout link` commands."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from heldout.cli.analyses.link import fit_plots, prediction_plots, scale_plots
from heldout.cli.analyses.link.summary import ESTIMATORS
from heldout.cli.report.content import Reporter, Table
from heldout.cli.store.artifact import Artifact
from heldout.schemas.link.control import E1, E2, E3
from heldout.schemas.refusal import counted

VARIANTS = {
    "btl": "a Bradley-Terry model",
    "btl_b": "a Bradley-Terry model with position bias",
    "btl_e": "a Bradley-Terry model with lapses",
    "btl_e_b": "a Bradley-Terry model with position bias and lapses",
}
SHAPES = {
    E1: "holds each set's items at their given points",
    E2: "gives each set a Normal prior with the mean and covariance of its draws",
    E3: "refits both sets from their own judgments, jointly with the offset",
}
ENGINES = {
    "quadrature": "integrated numerically",
    "variational": "approximated by a variational Normal with full covariance",
    "map_laplace": "approximated by a Normal at its mode",
}
ESTIMATE = ("theta_sd", "theta_lower", "theta_upper", "rank")


def _posterior(engine: str, control: dict[str, Any]) -> str:
    spread, text = control["shape_sd"], ""
    if spread is not None:
        size = "an estimated spread" if spread == "estimate" else f"the spread fixed at {spread:g}"
        text = f"Each set's items had a zero-sum Normal prior with {size}. "
    if mcmc := control["mcmc"]:
        how = (
            f"sampled by NUTS ({counted(mcmc['chains'], 'chain')} of {mcmc['iter_sampling']:,} "
            f"draws after {mcmc['iter_warmup']:,} of warm-up, seed {mcmc['seed']})"
        )
    else:
        how = ENGINES[engine]
    return f"{text}The posterior was {how}. Intervals are 95%, equal-tailed."


def _scale_methods(artifact: Artifact) -> str:
    summary = artifact.summary
    trait = f" of {summary['trait']}" if summary["trait"] else ""
    return (
        f"We scaled the {counted(summary['n_items'], 'item')} of {summary['set_id']} from "
        f"{counted(summary['n_observations'], 'paired comparison')}{trait}, under "
        f"{VARIANTS[summary['model_variant']]}. "
        f"{_posterior(summary['engine'], artifact.manifest.spec['control'])}"
        f"{scale_plots.not_valid(artifact)}"
    )


def _design(summary: dict[str, Any]) -> str:
    return (
        f"the offset of {summary['spoke_set_id']} ({counted(summary['n_spoke'], 'item')}) from "
        f"{summary['hub_set_id']} ({counted(summary['n_hub'], 'item')}), with "
        f"{counted(summary['cross'], 'judgment')} across the sets. The estimator, "
        f"{ESTIMATORS[summary['estimator']]}, {SHAPES[summary['estimator']]}. The judge follows "
        f"{VARIANTS[summary['model_variant']]}, fixed at a bias of {summary['beta']:.3g} and a "
        f"lapse rate of {summary['epsilon']:.3g}. The offset's prior is Normal with mean "
        f"{summary['prior_mean']:g} and SD {summary['prior_sd']:g}."
    )


def _prepare_methods(artifact: Artifact) -> str:
    design = _design(artifact.summary)
    return f"We checked and fingerprinted the evidence for {design} Nothing was fitted."


def _fit_methods(artifact: Artifact) -> str:
    posterior = _posterior(artifact.summary["engine"], artifact.manifest.spec["control"])
    doubt = "allow for" if "judge_moves" in artifact.manifest.tables else "leave out"
    return (
        f"We estimated {_design(artifact.summary)} {posterior} They {doubt} uncertainty about the "
        f"judge.{scale_plots.not_valid(artifact)}"
    )


def _predict_methods(artifact: Artifact) -> str:
    summary = artifact.summary
    text = (
        f"For {counted(summary['n_pairs'], 'pair')} across the sets, we predicted the chance that "
        f"the item shown first wins, averaging over the posterior of an "
        f"{ESTIMATORS[summary['estimator']]} fit."
    )
    if summary["log_loss"] is None:
        return text
    return (
        f"{text} The fit had used none of these judgments. We scored the predictions by mean "
        "log loss (natural logarithm, unclipped) and by the Brier score."
    )


def _gates(artifact: Artifact) -> Iterator[Table]:
    if "gates" in artifact.manifest.tables:
        yield Table("gates", "The sampler's checks", artifact.table("gates"))


def _ranked(items: pl.DataFrame) -> pl.DataFrame:
    return items.drop_nulls("rank").sort("rank", maintain_order=True)


def _scale_tables(artifact: Artifact) -> Iterator[Table]:
    columns = ("item_id", "theta", *ESTIMATE, "n_comparisons", "n_wins", "component")
    yield Table("points", "Items, from the highest", _ranked(artifact.table("points", [*columns])))
    yield from _gates(artifact)


def _prepare_tables(artifact: Artifact) -> Iterator[Table]:
    yield Table("fingerprints", "Fingerprints of the evidence", artifact.table("fingerprints"))
    stated = artifact.table("sources").filter(pl.any_horizontal(pl.exclude("set_id").is_not_null()))
    yield Table("sources", "What is stated of each set's source", stated)


def _fit_tables(artifact: Artifact) -> Iterator[Table]:
    items = artifact.table("items", ["set_id", "item_id", "theta_mean", *ESTIMATE])
    yield Table("items", "Items of both sets, from the highest", _ranked(items))
    if "modes" in artifact.manifest.tables and artifact.manifest.tables["modes"].rows > 1:
        yield Table("modes", "Modes of the posterior", artifact.table("modes"))
    yield from _gates(artifact)


def _predict_tables(artifact: Artifact) -> Iterator[Table]:
    rows = artifact.table("predictions").drop("brier", "pair_seen")
    title = "Predictions" if artifact.summary["log_loss"] is None else "Predictions, from the worst"
    yield Table("predictions", title, rows.sort("log_loss", descending=True, maintain_order=True))


SCALE = Reporter(_scale_methods, _scale_tables, scale_plots.plots)
PREPARE = Reporter(_prepare_methods, _prepare_tables)
FIT = Reporter(_fit_methods, _fit_tables, fit_plots.plots, overlays=fit_plots.overlays)
PREDICT = Reporter(_predict_methods, _predict_tables, prediction_plots.plots)
