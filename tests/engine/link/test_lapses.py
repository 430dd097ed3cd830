"""The bound's peak lies at too few lapses, and a scale corrects that where it matters."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from heldout.cli.notebook import link
from heldout.engine.link import lapses
from heldout.engine.link.gap import gap

from . import oracle
from .studies import E3, judgments, simulate


def wide_set(items, rounds, seed=0, spread=2.2, beta=0.0, epsilon=0.18):
    rng = np.random.default_rng(seed)
    theta = spread * rng.normal(size=items)
    a, b = np.concatenate([rng.permutation(items) for _ in range(rounds)]).reshape(-1, 2).T
    won = rng.random(len(a)) < oracle.probability(theta[a] - theta[b] + beta, epsilon)
    return judgments("h", [(f"h{i:03}", f"h{j:03}", y) for i, j, y in zip(a, b, won)])


def scale(rows, variant="btl_e_b", **control):
    spec = {"set_id": "H", "observations": rows, "model_variant": variant, "control": control}
    return link("scale", spec)


ROWS = wide_set(600, 12, beta=1.0)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_gap_is_what_importance_sampling_finds(seed, monkeypatch):
    rows, fits = wide_set(24, 16, seed), []
    monkeypatch.setattr(lapses, "gap", lambda fit: fits.append(fit) or 0.0)
    scale(rows, "btl_e", shape_sd=1.5)
    fit, basis = fits[0], oracle.basis(24)
    x, sign = oracle.design(rows, sorted({*rows["a_item"]}.union(rows["b_item"])))
    upper = np.triu(fit.covariance.upper[:-1, :-1])
    covariance = basis.T @ (upper + np.triu(upper, 1).T) @ basis
    proposal = stats.multivariate_t(fit.point.positions[:-1] @ basis, covariance, df=20, seed=1)

    u = proposal.rvs(100_000)
    logs = np.log(oracle.probability(sign * (u @ (x @ basis).T), fit.point.epsilon)).sum(axis=1)
    logs += stats.norm.logpdf(u, scale=1.5).sum(axis=1) - proposal.logpdf(u)

    missed = logsumexp(logs) - np.log(len(u)) - fit.bound
    assert missed > 0.05
    assert gap(fit) == pytest.approx(missed, rel=0.25)


def test_the_judge_is_mcmcs_where_the_bounds_peak_is_not(monkeypatch):
    sampler = {"chains": 1, "iter_warmup": 200, "iter_sampling": 800}
    exact = scale(ROWS, engine="mcmc", mcmc=sampler).summary
    ours = scale(ROWS).summary
    monkeypatch.setattr(lapses, "NEGLIGIBLE", np.inf)
    peak = scale(ROWS).summary

    # The limits leave room for the error of so short a chain.
    assert abs(ours["epsilon"] - exact["epsilon"]) < 0.6 * exact["epsilon_sd"]
    assert exact["epsilon"] - peak["epsilon"] > 0.6 * exact["epsilon_sd"]
    assert ours["epsilon_sd"] == pytest.approx(exact["epsilon_sd"], rel=0.3)
    assert peak["beta_sd"] < 0.6 * exact["beta_sd"] < ours["beta_sd"] < 1.2 * exact["beta_sd"]


def test_the_points_and_the_spread_are_those_at_the_corrected_rate():
    corrected = scale(ROWS, "btl_e")
    judge = {"model_variant": "btl_e", "epsilon": corrected.summary["epsilon"], "source": "copied"}
    spoke = {"set_id": "S", "observations": ROWS.clear(), "items": pl.DataFrame({"item_id": ["s"]})}
    spec = {"estimator": E3, "hub": {"set_id": "H", "observations": ROWS}, "spoke": spoke}

    fit = link("fit", spec | {"cross": ROWS.clear(), "judge": judge})

    assert fit.summary["hub_shape_sd"] == pytest.approx(corrected.summary["shape_sd"], rel=1e-4)
    for ours, theirs in ("theta", "theta_mean"), ("theta_sd", "theta_sd"):
        assert_allclose(corrected["points"][ours], fit["items"][theirs][:-1], atol=1e-3)


def test_a_rate_that_does_not_settle_is_a_failure(monkeypatch):
    monkeypatch.setattr(lapses, "MOST_MOVES", 1)

    summary = scale(ROWS).summary

    assert (summary["failure_code"], summary["epsilon"]) == ("variational_failure", None)


def test_the_peak_stands_where_margins_are_too_wide_to_estimate_the_gap(monkeypatch):
    rows = wide_set(120, 4, spread=3.7, epsilon=0.1)
    ours = scale(rows, "btl_e", shape_sd=100)
    monkeypatch.setattr(lapses, "gap", lambda fit: 0.0)

    assert ours.summary["fit_valid"]
    assert ours.summary == scale(rows, "btl_e", shape_sd=100).summary


def test_without_position_bias_the_order_shown_does_not_change_the_gap(monkeypatch):
    rows, gaps = wide_set(30, 6), []
    again = rows.with_columns(pl.col("observation_id") + "-again")
    swapped = again.with_columns(a_item="b_item", b_item="a_item", y_a=1 - pl.col("y_a"))
    monkeypatch.setattr(lapses, "gap", lambda fit: gaps.append(gap(fit)) or gaps[-1])

    for repeated in again, swapped:
        scale(pl.concat([rows, repeated]), "btl_e")

    assert_allclose(*np.split(np.array(gaps), 2), rtol=1e-4)


@pytest.mark.parametrize(
    ("within", "epsilon", "cautioned"), [(4, 0.1, True), (10, 0.1, False), (4, 0.0, False)]
)
def test_a_summary_cautions_where_lapses_meet_few_comparisons(within, epsilon, cautioned):
    study = simulate(within=within, epsilon=epsilon)

    for result in study.fit(E3), study.scale("btl_e" if epsilon else "btl"):
        assert ("Caution" in result.run.text) == cautioned
