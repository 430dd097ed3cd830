"""The reports on the four `heldout link` commands."""

from collections.abc import Iterator
from math import ceil

import polars as pl

from heldout.cli.analyses.link import fit_plots, item_plots, prediction_plots, views
from heldout.cli.analyses.link.judge_summary import allows_for_judge_error, habits, is_estimated
from heldout.cli.report.content import Reporter, Table
from heldout.cli.store.artifact import Artifact
from heldout.schemas.link.control import E1, E2, E3
from heldout.schemas.link.spec import has_bias, has_lapses
from heldout.schemas.refusal import counted, listed

VARIANTS = {
    "btl": "a Bradley–Terry model",
    "btl_b": "a Bradley–Terry model with position bias",
    "btl_e": "a Bradley–Terry model with lapses",
    "btl_e_b": "a Bradley–Terry model with position bias and lapses",
}
SHAPES = {
    E1: "holds each set's items at their given points",
    E2: "gives each set a Normal prior with the mean and covariance of its draws",
    E3: "fits every set's items jointly with the offsets, from all the judgments",
}
ENGINES = {
    "quadrature": "integrated numerically",
    "variational": "approximated by a variational Normal with full covariance",
    "map_laplace": "approximated by a Normal at its mode",
}
ESTIMATE = ("theta", "theta_sd", "theta_lower", "theta_upper", "rank", *views.ADDED_TO_ITEMS)


def _model(artifact: Artifact) -> str:
    summary, variant = artifact.summary, artifact.summary["model_variant"]
    text = f"Judgments followed {VARIANTS[variant]}"
    if views.tie_share(artifact.table("observations", ["y_a"])):
        text += ", extended to ties as by Davidson (1970)"
    if variant == "btl":
        return f"{text}."
    if not is_estimated(artifact):
        use = "allow for" if allows_for_judge_error(artifact) else "leave out"
        return (
            f"{text}. The judge was given {habits(summary, with_sds=False)}. Intervals {use} "
            "uncertainty about the judge."
        )
    priors = ["Normal(0, 0.3²) for the bias"] if has_bias(variant) else []
    priors += ["Beta(2, 20) for the lapse rate"] if has_lapses(variant) else []
    who = "Each judge's own" if summary.get("per_judge") else "The judge's"
    source = f"under the prior {' and '.join(priors)}"
    if "judge_prior" in artifact.manifest.tables:
        source = "under a Normal prior taken from the posterior of the scales"
    return f"{text}. {who} terms were estimated with the items, {source}."


def _posterior(artifact: Artifact) -> str:
    spec, engine, text = artifact.manifest.spec, artifact.summary["engine"], ""
    spread, mcmc = spec["control"]["shape_sd"], spec["control"]["mcmc"]
    if spread is not None:
        size = "an estimated spread" if spread == "estimate" else f"the spread fixed at {spread:g}"
        text = f"A set's items had a zero-sum Normal prior with {size}. "
    if mcmc:
        how = (
            f"sampled by NUTS ({counted(mcmc['chains'], 'chain')} of {mcmc['iter_sampling']:,} "
            f"draws after {mcmc['iter_warmup']:,} of warm-up, seed {mcmc['seed']})"
        )
    elif engine == "hmc":
        checks = f"four chains, seed {spec['seed']}{_mixing(artifact)}"
        how = f"sampled by Hamiltonian Monte Carlo ({checks})"
    else:
        how = ENGINES[engine]
    invalid = views.not_valid(artifact)
    return f"{text}The posterior was {how}. Intervals are 95%, equal-tailed.{invalid}"


def _mixing(artifact: Artifact) -> str:
    if "gates" not in artifact.manifest.tables:
        return ""
    gates = dict(artifact.table("gates", ["gate", "value"]).fill_nan(None).rows())
    rhat = gates.pop("rhat")
    if rhat is None or None in gates.values() or not gates:
        return ""
    return (
        f"; over the monitored quantities, R-hat was at most {ceil(1000 * rhat) / 1000:.3f} and "
        f"the bulk effective sample size at least {int(min(gates.values())):,}"
    )


def _scale_methods(artifact: Artifact) -> str:
    summary = artifact.summary
    name, trait = (f" of {summary[key]}" if summary[key] else "" for key in ("set_id", "trait"))
    return (
        f"We scaled the {counted(summary['n_items'], 'item')}{name} from "
        f"{counted(summary['n_observations'], 'paired comparison')}{trait}. {_model(artifact)} "
        f"{_posterior(artifact)}"
    )


def _design(artifact: Artifact) -> str:
    summary, sets = artifact.summary, views.sets(artifact)
    hub, *others = (
        f"{name} ({counted(size, 'item')})" for name, size in sets["set_id", "n_items"].rows()
    )
    if not others:
        return f"the items of {hub}, from {counted(sets['n_within'][0], 'judgment')}."
    return (
        f"the offset{'s' if len(others) > 1 else ''} of {listed(others)} from {hub}, with "
        f"{counted(summary['cross'], 'judgment')} across the sets. The estimator, "
        f"{views.ESTIMATORS[summary['estimator']]}, {SHAPES[summary['estimator']]}. An offset's "
        f"prior is Normal with mean {summary['prior_mean']:g} and SD {summary['prior_sd']:g}."
    )


def _prepare_methods(artifact: Artifact) -> str:
    return f"We checked and fingerprinted the inputs for {_design(artifact)} Nothing was fitted."


def _fit_methods(artifact: Artifact) -> str:
    caveat = ""
    if artifact.summary["identification"] in ("prior_only", "unidentified"):
        caveat = " Where the judgments say nothing of an offset, it is only that prior."
    return f"We estimated {_design(artifact)}{caveat} {_model(artifact)} {_posterior(artifact)}"


def _predict_methods(artifact: Artifact) -> str:
    summary, rows = artifact.summary, artifact.table("predictions")
    estimator = views.ESTIMATORS.get(summary["estimator"])
    has_ties = "p_tie" in rows and rows["p_tie"].sum()
    text = (
        f"For {counted(summary['n_pairs'], 'pair')}, we predicted the chance that the first item "
        f"wins{' and that of a tie' if has_ties else ''}, averaging over the posterior of "
        f"{f'an {estimator} fit' if estimator else 'a scale'}."
    )
    if summary["log_loss"] is None:
        return text
    unused = "The fit had used none of these judgments' ids"
    if not summary.get("ids_given", True):
        unused = (
            "The judgments have no ids, so we could check only that the fit had not used this table"
        )
    return (
        f"{text} {unused}. We scored the predictions by mean log loss (natural logarithm, "
        f"unclipped{', over the three outcomes' if has_ties else ''}) and by the Brier score."
    )


def _gates(artifact: Artifact) -> Iterator[Table]:
    if "gates" in artifact.manifest.tables:
        yield Table("gates", "The sampler's checks", artifact.table("gates"))


def _judges(artifact: Artifact) -> Iterator[Table]:
    judges = views.judges(artifact).drop("n_decided", "excess", strict=False)
    yield Table("judges", "Judges, from the worst fit", judges)


def _scale_tables(artifact: Artifact) -> Iterator[Table]:
    points = views.ranked_items(artifact)
    counts = ["n_comparisons", "n_wins"]
    counts += ["n_ties"] if "n_ties" in points and points["n_ties"].sum() else []
    counts += ["component"] if points["component"].n_unique() > 1 else []
    yield Table("points", "Items, from the highest", points.select("item_id", *ESTIMATE, *counts))
    yield from _judges(artifact)
    yield from _gates(artifact)


def _prepare_tables(artifact: Artifact) -> Iterator[Table]:
    yield Table("fingerprints", "Fingerprints of the inputs", artifact.table("fingerprints"))
    stated = artifact.table("sources").filter(pl.any_horizontal(pl.exclude("set_id").is_not_null()))
    yield Table("sources", "What is stated of each set's source", stated)


def _fit_tables(artifact: Artifact) -> Iterator[Table]:
    items = views.ranked_items(artifact).select("set_id", "item_id", *ESTIMATE)
    if "offsets" in artifact.manifest.tables:
        placed = items["set_id"].unique().implode()
        offsets = artifact.table("offsets").filter(
            pl.col("set_id").is_in(placed), pl.col("reference").is_in(placed)
        )
        yield Table("offsets", "Offsets between the sets", offsets)
        yield Table("sets", "The sets", artifact.table("sets"))
    yield Table("items", "Items, from the highest", items.rename({"theta": "theta_mean"}))
    yield from _judges(artifact)
    if "modes" in artifact.manifest.tables and artifact.manifest.tables["modes"].rows > 1:
        yield Table("modes", "Modes of the posterior", artifact.table("modes"))
    yield from _gates(artifact)


def _predict_tables(artifact: Artifact) -> Iterator[Table]:
    rows = artifact.table("predictions").drop("brier", "pair_seen")
    if "p_tie" in rows and not rows["p_tie"].sum():
        rows = rows.drop("p_tie")
    title = "Predictions" if artifact.summary["log_loss"] is None else "Predictions, from the worst"
    yield Table("predictions", title, rows.sort("log_loss", descending=True, maintain_order=True))


SCALE = Reporter(_scale_methods, _scale_tables, item_plots.scale_plots)
PREPARE = Reporter(_prepare_methods, _prepare_tables)
FIT = Reporter(_fit_methods, _fit_tables, fit_plots.plots, overlays=fit_plots.overlays)
PREDICT = Reporter(_predict_methods, _predict_tables, prediction_plots.plots)
