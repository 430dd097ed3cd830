"""`heldout link predict`: probabilities averaged over a fit's uncertainty, and their scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.link import judgments
from heldout.engine.link.likelihood import with_lapses
from heldout.engine.link.logistic import ACCURACY, log_average, log_sigmoid
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.parallel.workers import Workers
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.inputs import Inputs, Parent
from heldout.schemas.link.spec import PredictSpec
from heldout.schemas.link.tables import PAIR_COLUMNS
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Result, one_row

METRICS = ("log_loss", "brier")
FINEST_ACCURACY = 1e-17


@dataclass(frozen=True)
class Plan:
    fit: Parent
    items: pl.DataFrame
    seen: pl.DataFrame  # the fit's judgments
    pairs: pl.DataFrame


def prepare(spec: PredictSpec, inputs: Inputs) -> Plan:
    fit = inputs.parents["fit"]
    summary, items, seen = fit.summary, fit.table("items"), fit.table("observations")
    if not summary["fit_valid"]:
        problem = f"this fit is not valid ({summary['failure_code']}), so it predicts nothing"
        raise Refusal(problem, "see its warnings, then run `heldout link fit` again", key="fit")
    pairs = judgments.across_sets(inputs.tables["pairs"], items, "pairs")
    if "y_a" in pairs.columns:
        fix = "score only judgments that were held out, or remove y_a to predict without scoring"
        judgments.check_unused(pairs, "pairs", {"the fit's evidence": seen["observation_id"]}, fix)
    return Plan(fit, items, seen, pairs)


def compute(plan: Plan, workers: Workers) -> Result:
    fit, items, seen, pairs = plan.fit, plan.items, plan.seen, plan.pairs
    summary, scored = fit.summary, "y_a" in pairs.columns
    a, b = judgments.places(pairs, items)
    log_won, log_lost = with_lapses(_log_probabilities(fit, items, a, b), summary["epsilon"])
    outcome = pl.col("y_a")
    predictions = pairs.select(
        *PAIR_COLUMNS,
        p_a=np.exp(log_won),
        pair_seen=_have_met(a, b, *judgments.places(seen, items)),
        y_a=outcome if scored else pl.lit(None, pl.Int8),
    ).with_columns(
        log_loss=pl.when(outcome == 1).then(0 - log_won).when(outcome == 0).then(0 - log_lost),
        brier=(pl.col("p_a") - outcome) ** 2,
    )
    totals = one_row(
        estimator=(str, summary["estimator"]),
        n_pairs=(int, pairs.height),
        n_pairs_seen=(int, predictions["pair_seen"].sum()),
        **{metric: (float, predictions[metric].sort().mean()) for metric in METRICS},
    )
    evidence = json_digest([judgments.evidence(pairs), METRICS if scored else None])
    return Result({"summary": totals, "predictions": predictions}, evidence, [])


def _have_met(a: Ints, b: Ints, seen_a: Ints, seen_b: Ints) -> Flags:
    def unordered(first: Ints, second: Ints) -> Ints:
        pair: Ints = np.minimum(first, second) << 32 | np.maximum(first, second)
        return pair

    return np.isin(unordered(a, b), unordered(seen_a, seen_b))


def _log_probabilities(fit: Parent, items: pl.DataFrame, a: Ints, b: Ints) -> Floats:
    """That A wins and that A loses, for a judge who never lapses: (2, pairs)."""
    engine, beta = fit.summary["engine"], fit.summary["beta"]
    if engine == "quadrature":
        nodes, theta = fit.table("posterior"), items["theta"].to_numpy()
        delta, gap = nodes["delta"].to_numpy(), theta[a] - theta[b] + beta
        sign = np.where(a > b, 1.0, -1.0)  # spoke items come last
        weights = nodes["weight"].to_numpy()
        return _mixture(lambda at: gap[at, None] + sign[at, None] * delta, weights, len(a))
    if engine == "mcmc":
        draws = fit.table("draws", ["theta"]).to_series().to_numpy().reshape(-1, items.height)
        by_item, weights = draws.T.copy(), np.full(len(draws), 1 / len(draws))
        return _mixture(lambda at: by_item[a[at]] - by_item[b[at]] + beta, weights, len(a))
    triangle = fit.table("covariance", ["covariance"]).to_series()

    def covariance(i: Ints, j: Ints) -> Floats:
        return triangle.gather(i * items.height - i * (i + 1) // 2 + j).to_numpy()

    theta, control = items["theta_mean"].to_numpy(), fit.manifest.spec["control"]
    v = covariance(a, a) + covariance(b, b) - 2 * covariance(np.minimum(a, b), np.maximum(a, b))
    if "judge_moves" in fit.manifest.tables:
        # These probabilities take the judge as fixed, so the items must too.
        moves = fit.table("judge_moves").drop("position").to_numpy()
        v -= np.sum((moves[a] - moves[b]) ** 2, axis=1)
    asked = max(control["prediction_abs_tol"], control["prediction_rel_tol"] / 100)
    accuracy, gap = np.clip(asked / 10, FINEST_ACCURACY, ACCURACY), theta[a] - theta[b] + beta
    return np.array([log_average(sign * gap, v.clip(min=0), accuracy) for sign in (1, -1)])


def _mixture(margins: Callable[[slice], Floats], weights: Floats, pairs: int) -> Floats:
    """`margins` gives some pairs' logits at every node or draw, as (pairs, weights)."""
    result = np.empty((2, pairs))
    with np.errstate(divide="ignore"):
        log_weights = np.log(weights)
    for batch in batches(pairs, (1 << 15) // len(weights)):
        t = margins(batch)
        won = log_sigmoid(t) + log_weights
        for side, logs in enumerate((won, won - t)):
            peak = logs.max(axis=1)
            result[side, batch] = peak + np.log(np.exp(logs - peak[:, None]).sum(axis=1))
    return np.minimum(result, 0.0)
