"""`heldout link predict`: probabilities averaged over a fit's uncertainty, and their scores."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.link.data import judgments, refusals
from heldout.engine.link.data.points_and_draws import stored_thetas
from heldout.engine.link.deterministic.likelihood import with_lapses
from heldout.engine.link.deterministic.logistic import ACCURACY, log_average, log_sigmoid
from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.parallel.workers import Workers
from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.inputs import Inputs, Parent
from heldout.schemas.link.spec import PredictSpec
from heldout.schemas.link.tables import PAIR_COLUMNS
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Result, one_row

METRICS = ("log_loss", "brier")
FINEST_ACCURACY = 1e-17
FARTHEST = 700.0  # logits, past which exp overflows
IN_CACHE = 1 << 15  # values


@dataclass(frozen=True)
class Plan:
    fit: Parent
    items: pl.DataFrame
    seen: pl.DataFrame  # the fit's judgments
    pairs: pl.DataFrame


def prepare(spec: PredictSpec, inputs: Inputs) -> Plan:
    fit, pairs = inputs.parents["fit"], judgments.read(inputs, "pairs")
    summary, seen = fit.summary, fit.table("observations")
    if not summary["fit_valid"]:
        problem = f"this fit is not valid ({summary['failure_code']}), so it predicts nothing"
        raise Refusal(problem, "see its warnings, then fit it again", key="fit")
    if fit.manifest.kind == "link.scale":
        pairs = judgments.within_set(pairs, summary["set_id"], "pairs")
        named = pl.lit(pairs["a_set"][0] if len(pairs) else None, pl.String)
        items = fit.table("points").with_columns(set_id=named)
        seen = seen.with_columns(a_set=named, b_set=named, block=pl.lit("observations"))
        judgments.check_known(pairs, items, "pairs")
    else:
        items, is_one_table = fit.table("items"), (seen["block"] == "judgments").any()
        checked = judgments.among_sets if is_one_table else judgments.across_sets
        pairs = checked(pairs, items, "pairs")
    refusals.check_order({"pairs": pairs}, summary["model_variant"], is_estimated=False)
    if "y_a" in pairs.columns:
        _check_held_out(pairs, seen)
        if summary.get("nu") is None and (tied := pairs["y_a"] == 0.5).any():
            rule = "the fit saw no tie and gives one no chance, so column y_a must be 1 or 0"
            fix = "remove the ties, or fit E3 or a scale to judgments that have some"
            raise bad_cells(pairs["y_a"], tied, rule, fix, "pairs")
    return Plan(fit, items, seen, pairs)


def _check_held_out(pairs: pl.DataFrame, seen: pl.DataFrame) -> None:
    fix = "score only judgments that were held out, or remove y_a to predict without scoring"
    judgments.check_unused(pairs, "pairs", {"the fit's evidence": judgments.given_ids(seen)}, fix)
    for (block,), rows in seen.group_by("block"):
        has_no_ids = any(judgments.flagged(each, "numbered").any() for each in (pairs, rows))
        if has_no_ids and judgments.are_same(pairs, rows):
            problem = f"these are the rows that the fit was given as `{block}`"
            raise Refusal(problem, fix, table="pairs")


def compute(plan: Plan, workers: Workers) -> Result:
    fit, items, seen, pairs = plan.fit, plan.items, plan.seen, plan.pairs
    summary, scored = fit.summary, "y_a" in pairs.columns
    a, b = judgments.places(pairs, items)
    if "draws" in fit.manifest.tables:
        log_won, log_lost, log_tied = _over_draws(plan, a, b)
    else:
        averaged = _over_nodes if summary["engine"] == "quadrature" else _over_normal
        log_won, log_lost = with_lapses(averaged(fit, items, a, b), summary["epsilon"])
        log_tied = np.full(len(a), -np.inf)
    outcome = pl.col("y_a")
    decided = pl.when(outcome == 1).then(log_won).when(outcome == 0).then(log_lost)
    predictions = pairs.select(
        *PAIR_COLUMNS,
        p_a=np.exp(log_won),
        pair_seen=_have_met(a, b, *judgments.places(seen, items)),
        y_a=outcome if scored else pl.lit(None, pl.Int8),
    ).with_columns(
        log_loss=0 - decided.when(outcome == 0.5).then(log_tied),  # negating 0 would give −0
        brier=(pl.col("p_a") + pl.Series(np.exp(log_tied) / 2) - outcome) ** 2,
        p_tie=np.exp(log_tied),
    )
    totals = one_row(
        estimator=(str, summary.get("estimator", "scale")),
        n_pairs=(int, pairs.height),
        n_pairs_seen=(int, predictions["pair_seen"].sum()),
        **{metric: (float, predictions[metric].sort().mean()) for metric in METRICS},
        ids_given=(bool, not judgments.flagged(pairs, "numbered").any()),
    )
    evidence = json_digest([judgments.evidence(pairs), METRICS if scored else None])
    return Result({"summary": totals, "predictions": predictions}, evidence, [])


def _have_met(a: Ints, b: Ints, seen_a: Ints, seen_b: Ints) -> Flags:
    def unordered(first: Ints, second: Ints) -> Ints:
        pair: Ints = np.minimum(first, second) << 32 | np.maximum(first, second)
        return pair

    return np.isin(unordered(a, b), unordered(seen_a, seen_b))


def _over_draws(plan: Plan, a: Ints, b: Ints) -> Floats:
    """The log probabilities that A wins, that B does, and of a tie: (3, pairs)."""
    fit, judge = plan.fit, np.zeros(len(a), np.intp)
    by_item = stored_thetas(fit).reshape(-1, plan.items.height).T.copy()
    count = by_item.shape[1]
    if "judge_draws" in fit.manifest.tables:
        stored = fit.table("judge_draws")
        beta, epsilon, nu = (
            stored[name].to_numpy().reshape(count, -1).T.copy()
            for name in ("beta", "epsilon", "nu")
        )
        # The first has no name: it is the average judge, who stands for any that the fit never saw.
        names = stored["judge"].cast(pl.String)[1 : len(beta)]
        if "judge" in plan.pairs.columns and len(names):
            found = plan.pairs["judge"].replace_strict(names, range(1, len(beta)), default=0)
            judge = found.fill_null(0).to_numpy()
    else:
        beta, epsilon, nu = np.reshape([fit.summary["beta"], fit.summary["epsilon"], 0], (3, 1, 1))
    result = np.empty((3, len(a)))
    for at in batches(len(a), IN_CACHE // count):
        own = judge[at] if len(beta) > 1 else judge[:1]
        root = np.exp(np.clip(by_item[a[at]] - by_item[b[at]] + beta[own], -FARTHEST, FARTHEST) / 2)
        odds, tied, lapse = root * root, nu[0] * root, epsilon[own] / 2
        share = 1 / (odds + tied + 1)
        tops = (1 - lapse) * odds + lapse, lapse * odds + (1 - lapse), tied
        result[:, at] = [np.einsum("pd,pd->p", top, share) / count for top in tops]
    with np.errstate(divide="ignore"):
        return np.minimum(np.log(result), 0.0)


def _over_nodes(fit: Parent, items: pl.DataFrame, a: Ints, b: Ints) -> Floats:
    """E1's log probabilities that A wins and loses, for a judge who never lapses: (2, pairs)."""
    nodes, theta = fit.table("posterior"), items["theta"].to_numpy()
    delta, gap = nodes["delta"].to_numpy(), theta[a] - theta[b] + fit.summary["beta"]
    sign = np.where(a > b, 1.0, -1.0)  # spoke items come last
    with np.errstate(divide="ignore"):
        log_weights = np.log(nodes["weight"].to_numpy())
    result = np.empty((2, len(a)))
    for at in batches(len(a), IN_CACHE // len(delta)):
        t = gap[at, None] + sign[at, None] * delta
        won = log_sigmoid(t) + log_weights
        for side, logs in enumerate((won, won - t)):
            peak = logs.max(axis=1)
            result[side, at] = peak + np.log(np.exp(logs - peak[:, None]).sum(axis=1))
    return np.minimum(result, 0.0)


def _over_normal(fit: Parent, items: pl.DataFrame, a: Ints, b: Ints) -> Floats:
    """As `_over_nodes`, for a fit that is a Normal law."""
    triangle = fit.table("covariance", ["covariance"]).to_series()

    def covariance(i: Ints, j: Ints) -> Floats:
        return triangle.gather(i * items.height - i * (i + 1) // 2 + j).to_numpy()

    theta, control = items["theta_mean"].to_numpy(), fit.manifest.spec["control"]
    v = covariance(a, a) + covariance(b, b) - 2 * covariance(np.minimum(a, b), np.maximum(a, b))
    if "judge_moves" in fit.manifest.tables:  # from 0.1.0's variational engine
        # These probabilities take the judge as fixed, so the items must too.
        moves = fit.table("judge_moves").drop("position").to_numpy()
        v -= np.sum((moves[a] - moves[b]) ** 2, axis=1)
    asked = max(control["prediction_abs_tol"], control["prediction_rel_tol"] / 100)
    accuracy = np.clip(asked / 10, FINEST_ACCURACY, ACCURACY)
    gap = theta[a] - theta[b] + fit.summary["beta"]
    return np.array([log_average(sign * gap, v.clip(min=0), accuracy) for sign in (1, -1)])
