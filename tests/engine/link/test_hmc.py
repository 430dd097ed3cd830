"""The default engine against quadrature and importance sampling, and its draws and gates."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from heldout.engine.link.sampling.convergence import ess_and_rhat
from heldout.schemas.link.spec import ScaleSpec

from .oracle import Grid, log_chance
from .studies import E2, E3, Chain, draws_of, league, message, one_sided, simulate, two_camps

MANY = 8000  # draws, which the offset's gate alone would not ask for


def assert_moments(mean, sd, values, weights, error=0.12):
    """`error` is in SDs: about four standard errors, at an effective size of 1,000."""
    values, weights = (each.ravel() for each in np.broadcast_arrays(values, weights))
    wanted = np.average(values, weights=weights)
    wanted_sd = np.sqrt(np.average((values - wanted) ** 2, weights=weights))
    assert mean == pytest.approx(wanted, abs=error * wanted_sd)
    assert sd is None or sd == pytest.approx(wanted_sd, rel=error)


def weights_of(logs):
    return np.exp(logs - logs.max())


def at_points(study):
    """With draws that never leave the points, so that E2 is E1."""
    points = {role: study[f"{role}_points"].rows() for role in ("hub", "spoke")}
    draws = {role: {item: [theta] * 3 for item, theta in rows} for role, rows in points.items()}
    return study.having(**{f"{role}_draws": pl.DataFrame(draws[role]) for role in draws})


@pytest.mark.parametrize(
    ("study", "estimator", "sd"),
    [
        (simulate(sizes=(1, 1), cross=30, epsilon=0.0), E3, 5),
        (one_sided(sizes=(1, 1)), E3, 5),
        (one_sided(sizes=(1, 1), epsilon=0.0), E3, 100),
        (at_points(simulate(cross=60)), E2, 5),
        (at_points(two_camps(13, 12)), E2, 5),
    ],
    ids=["plain", "one-sided", "one-sided under a wide prior", "fixed shapes", "two modes"],
)
def test_an_offset_alone_equals_quadrature(study, estimator, sd):
    summary = study.fit(estimator, {"delta_prior": {"sd": sd}}).summary
    grid = Grid(study, np.linspace(-7 * sd, 7 * sd, 14_001), 0.0, sd)
    density = grid.density()

    assert summary["fit_valid"]
    assert_moments(summary["delta_mean"], summary["delta_sd"], grid.delta, density)
    below = np.cumsum(density) / density.sum()
    ends = np.interp([summary["delta_lower"], summary["delta_upper"]], grid.delta, below)
    assert_allclose(ends, [0.025, 0.975], atol=0.018)


def log_likelihood_of_two(votes, gap, beta, epsilon, nu):
    """`gap` is how far the other item lies above h1."""
    kinds = votes.group_by("a_item", "y_a").len().rows()
    return sum(
        count * log_chance(y_a, (-gap if a == "h1" else gap) + beta, epsilon, nu)
        for a, y_a, count in kinds
    )


def test_an_offset_with_its_judge_and_ties_equals_quadrature():
    study = league(sizes=(1, 1), votes=60)
    summary = study.fit(control={"delta_prior": {"mean": 1, "sd": 0.7}}).summary
    delta, beta, logit, log_nu = np.ix_(
        *(np.linspace(*ends, 36) for ends in ((-3, 4), (-1.5, 1.5), (-8, 1), (-4, 2)))
    )
    logs = log_likelihood_of_two(study.votes, delta, beta, expit(logit), np.exp(log_nu))
    logs += stats.norm.logpdf(delta, 1, 0.7) + stats.norm.logpdf(beta, 0, 0.3)
    logs += stats.beta.logpdf(expit(logit), 2, 20) + stats.logistic.logpdf(logit)
    weights = weights_of(logs + stats.norm.logpdf(log_nu, 0, 2))

    assert_moments(summary["delta_mean"], summary["delta_sd"], delta, weights)
    for name, values in {"beta": beta, "epsilon": expit(logit), "nu": np.exp(log_nu)}.items():
        assert_moments(summary[name], summary[f"{name}_sd"], values, weights)


def test_a_scale_of_two_items_and_its_spread_equal_quadrature():
    study = league(1, sizes=(2,), votes=25, nu=0)
    scale = study.scale("btl_b", n_draws=MANY)
    gap, beta, rho = np.ix_(*(np.linspace(-end, end, 91) for end in (6, 1.5, 3)))
    logs = log_likelihood_of_two(study.votes, gap, beta, 0, 0) + stats.norm.logpdf(beta, 0, 0.3)
    logs = logs + stats.norm.logpdf(gap, 0, 2**0.5 * np.exp(rho)) + stats.norm.logpdf(rho, 0, 0.7)
    weights, summary = weights_of(logs), scale.summary

    assert_moments(*scale["points"]["theta", "theta_sd"].row(1), gap / 2, weights, 0.07)
    assert_moments(summary["beta"], summary["beta_sd"], beta, weights, 0.07)
    assert_moments(summary["shape_sd"], None, np.exp(rho), weights, 0.07)


@pytest.mark.parametrize("is_joined", [True, False])
@pytest.mark.slow
def test_three_sets_with_ties_and_judges_equal_importance_sampling(is_joined):
    study, rng, count = league(2, votes=12, nu=1.5), np.random.default_rng(1), 400_000
    if not is_joined:
        in_hub = [pl.col(name).str.starts_with("h") for name in ("a_item", "b_item")]
        study = study.having(study.votes.filter(in_hub[0] == in_hub[1]))
    fit = study.fit(per_judge=True, control={"delta_prior": {"mean": 0.3, "sd": 1}})
    ids, set_of = fit["items"]["item_id"].to_list(), np.repeat([0, 1, 2], [3, 2, 2])
    spreads, nu = np.exp(rng.normal(0, 0.7, (3, count))), np.exp(rng.normal(0, 2, count))
    offsets = dict(zip("HCS", [np.zeros(count), *rng.normal(0.3, 1, (2, count))]))
    theta = rng.normal(size=(7, count)) * spreads[set_of]
    for number, offset in enumerate(offsets.values()):
        theta[set_of == number] += offset - theta[set_of == number].mean(axis=0)
    theta = dict(zip(ids, theta))
    beta = {judge: rng.normal(0, 0.3, count) for judge in ("9", "10")}
    epsilon = {judge: rng.beta(2, 20, count) for judge in beta}
    with np.errstate(divide="ignore"):
        logs = sum(
            log_chance(y_a, theta[a] - theta[b] + beta[judge], epsilon[judge], nu)
            for a, b, y_a, judge in study.votes.rows()
        )
    weights = weights_of(logs)

    assert weights.sum() ** 2 / (weights @ weights) > 3000
    assert [item[0] for item in ids] == list("hhhccss")
    for item, mean, sd in fit["items"]["item_id", "theta_mean", "theta_sd"].rows():
        assert_moments(mean, sd, theta[item], weights, 0.2)  # a spread's tail is long
    for name, reference, mean, sd, *_ in fit["offsets"].rows():
        assert_moments(mean, sd, offsets[name] - offsets[reference], weights)
    for row in fit["judges"].iter_rows(named=True):
        for name, values in {"beta": beta, "epsilon": epsilon}.items():
            assert_moments(row[name], row[f"{name}_sd"], values[row["judge"]], weights)
    for found, values in zip([*fit["sets"]["shape_sd"], fit.summary["nu"]], [*spreads, nu]):
        assert_moments(found, None, values, weights)


@pytest.mark.parametrize("size", [1, 3])
def test_a_scale_without_judgments_is_its_prior(size):
    scale = simulate(sizes=(size, 1), within=0).scale("btl_e_b", n_draws=MANY)
    found = [scale.summary[name] for name in ("shape_sd", "beta_sd", "epsilon", "epsilon_sd")]
    assert_allclose(found, [np.exp(0.7**2 / 2), 0.3, 1 / 11, stats.beta.std(2, 20)], rtol=0.06)
    assert_allclose(scale["points"]["theta_sd"], np.exp(0.7**2) * np.sqrt(1 - 1 / size), rtol=0.15)


@pytest.mark.slow
def test_a_seed_gives_one_result_at_any_workers_and_in_any_row_order():
    study = league()
    first = study.fit("--workers=1", per_judge=True)
    shuffled = study.having(study.votes.sample(fraction=1, shuffle=True, seed=1))
    for again in (
        each.fit(f"--workers={n}", per_judge=True) for each, n in ((study, 2), (shuffled, 3))
    ):
        assert all(
            again[name].equals(first[name]) for name in first.tables.keys() - {"observations"}
        )
    assert not study.fit(per_judge=True, seed=2)["draws"].equals(first["draws"])


def test_the_gates_are_the_documented_ones_and_no_items_by_items_table_is_stored():
    fit = league().fit()
    least = {"offset": 1000, "spread": 400, "judge": 400, "median_item": 400}
    limits = {"rhat": 1.01} | {f"ess_bulk_{name}": limit for name, limit in least.items()}
    assert dict(fit["gates"]["gate", "limit"].rows()) == limits
    rhat, *sizes = fit["gates"]["value"]
    assert rhat <= 1.01
    assert all(size >= limit for size, limit in zip(sizes, least.values()))
    assert (draws_of(fit).shape, "covariance" in fit.tables) == ((1000, 7), False)


def test_at_max_draws_the_fit_is_kept_as_invalid(tmp_path):
    study, chain, control = simulate(), Chain(tmp_path), {"max_draws": 100}
    spec, frames = study.job(E3, control)
    fit, scale = chain.step("fit", spec, "fit", **frames), study.scale("btl_b", control=control)

    for result in (fit, scale):
        assert result["summary"]["fit_valid", "failure_code"].row(0) == (False, "hmc_gate_failed")
        assert "control.max_draws" in message(result, "hmc_gate_failed")
        assert not result["gates"]["passed"].all()
        assert len(draws_of(result)) <= 100
    assert None not in (fit.summary["delta_mean"], scale.summary["beta"])
    chain.refused(["not valid", "hmc_gate_failed"], "predict", {"fit": "fit"}, pairs=study.pairs)


@pytest.mark.parametrize("wanted", [2, 3, 1001, 5003])
def test_a_scale_stores_the_draws_asked_for_each_with_its_judge(wanted):
    scale = simulate().scale("btl_e_b", n_draws=wanted)
    assert scale.summary["n_draws"] == len(draws_of(scale)) == len(scale["judge_draws"]) == wanted
    assert_allclose(draws_of(scale).sum(axis=1), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("items", "draws"), [(5, 1000), (2500, 5000), (10_000, 2500), (100_000, 250), (200_000, 200)]
)
def test_the_default_number_of_draws_is_capped_by_their_size(items, draws):
    spec = ScaleSpec.parse({"observations": "votes.csv", "model_variant": "btl"})
    assert spec.draws_for(items) == draws


def test_stored_draws_keep_their_own_judge_when_they_are_thinned():
    # The first item is always shown first, so its lead and the bias trade off closely.
    rows = pl.DataFrame({"a_item": "h1", "b_item": "h2", "y_a": np.arange(900) % 2})
    scale = league().having(rows).scale("btl_b", n_draws=300)
    assert np.corrcoef(draws_of(scale)[:, 0], scale["judge_draws"]["beta"])[0, 1] < -0.9


def autoregressive(rng, chains, length, memory):
    values = rng.normal(size=(chains, length))
    for step in range(1, length):
        values[:, step] += memory * values[:, step - 1]
    return values


@pytest.mark.parametrize(("chains", "length"), [(4, 24), (4, 250), (4, 1000), (2, 400)])
def test_ess_and_rhat_equal_arvizs(chains, length):
    from arviz_stats.base import array_stats

    rng, first = np.random.default_rng(length), np.arange(chains)[:, None] == 0
    plain = [autoregressive(rng, chains, length, memory) for memory in (0, 0.5, 0.95, 0.999, -0.6)]
    shifted, wider, heavy = plain[0] + first, plain[1] * (1 + 2 * first), np.exp(3 * plain[1])
    quantities = np.array([*plain, shifted, wider, heavy, plain[1].round()])

    ess, rhat = ess_and_rhat(np.moveaxis(quantities, 0, 2))

    assert_allclose(ess, array_stats.ess(quantities, method="bulk"), rtol=1e-9)
    assert_allclose(rhat, array_stats.rhat(quantities), rtol=1e-9)
