"""E2, E3 and `scale` under the Normal engines, against dense fits."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import logit

from heldout.engine.link import bound, bridge, variational

from . import oracle
from .studies import E2, E3, LAPLACE, judgments, one_sided, simulate, two_camps

# The oracle's derivatives are differences, and both sides stop at a gradient near 1e-6.
CLOSE = {"rtol": 2e-5, "atol": 2e-5}


def with_hub_draws(change):
    study = simulate()
    draws = study["hub_draws"]
    return study.having(
        hub_draws=pl.DataFrame(change(draws.to_numpy()), draws.columns, orient="row")
    )


def nearly_tied(gap):
    """The second item follows the first to within `gap`, which makes a pivot of about gap²."""
    return with_hub_draws(lambda d: np.c_[d[:, 0], d[:, 0] + gap * d[:, 1], d[:, 2:]])


PROBLEMS = {
    "E2": (E2, simulate()),
    "E2, no lapses": (E2, simulate(epsilon=0.0)),
    "E2, three draws": (E2, with_hub_draws(lambda draws: draws[:3])),
    "E2, identical draws": (E2, with_hub_draws(lambda draws: draws[[0] * 5])),
    "E2, a small pivot": (E2, nearly_tied(2e-3)),
    "E2, a tiny pivot": (E2, nearly_tied(1e-4)),
    "E3": (E3, simulate()),
    "E3, no lapses": (E3, simulate(1, epsilon=0.0)),
    "E3, one item": (E3, simulate(sizes=(1, 3))),
    "E3, cross rows alone": (E3, simulate(sizes=(3, 2), within=0)),
}
PRIOR = {"mean": 0.5, "sd": 2.0}


def covariance_of(fit):
    i, j, values = fit["covariance"].get_columns()
    matrix = np.zeros((fit["items"].height,) * 2)
    matrix[i - 1, j - 1] = matrix[j - 1, i - 1] = values
    return matrix


def assert_reports(fit, mean, covariance):
    sd = np.sqrt(covariance.diagonal())
    wanted = {"mean": mean, "sd": sd, "lower": mean - 1.959964 * sd, "upper": mean + 1.959964 * sd}
    for name, values in wanted.items():
        found = [*fit["items"][f"theta_{name}"], fit.summary[f"delta_{name}"]]
        assert_allclose(found, values, **CLOSE)
    assert_allclose(covariance_of(fit), covariance[:-1, :-1], **CLOSE)
    assert fit.summary["gradient_norm"] <= 1e-6


@pytest.mark.parametrize(("estimator", "study"), PROBLEMS.values(), ids=PROBLEMS)
def test_map_laplace_equals_a_dense_fit(estimator, study):
    spread = {"shape_sd": 1.7} if estimator == E3 else {}
    fit = study.fit(estimator, LAPLACE | spread | {"delta_prior": PRIOR})

    mode, covariance, objective = oracle.linking(study, estimator, **PRIOR).laplace(
        *spread.values()
    )

    assert_reports(fit, mode, covariance)
    assert_allclose(fit["modes"].filter("selected").row(0)[:2], [mode[-1], objective], **CLOSE)


@pytest.mark.parametrize(("estimator", "study"), PROBLEMS.values(), ids=PROBLEMS)
def test_variational_equals_a_direct_maximisation(estimator, study):
    fit = study.fit(estimator, {"delta_prior": PRIOR})

    best = oracle.linking(study, estimator, **PRIOR).variational(1.0 if estimator == E2 else None)

    assert_reports(fit, best.mean, best.covariance)
    spreads = [fit.summary["hub_shape_sd"], fit.summary["spoke_shape_sd"]]
    assert spreads == ([None, None] if estimator == E2 else pytest.approx(best.spreads, rel=2e-5))


@pytest.mark.parametrize("thin", [0, 1.1], ids=["sparse", "whitened"])
@pytest.mark.parametrize("name", [name for name in PROBLEMS if name.startswith("E2, ")])
def test_either_way_of_inverting_e2_equals_a_dense_fit(name, thin, monkeypatch):
    monkeypatch.setattr(bridge, "THIN", thin)
    study = PROBLEMS[name][1]
    mode, covariance, _ = oracle.linking(study, E2, **PRIOR).laplace()
    assert_reports(study.fit(E2, LAPLACE | {"delta_prior": PRIOR}), mode, covariance)


def test_variational_at_a_given_spread_equals_a_direct_maximisation():
    best = oracle.linking(simulate(), E3).variational(2.5)
    fit = simulate().fit(E3, {"shape_sd": 2.5})
    assert_reports(fit, best.mean, best.covariance)
    assert fit.summary["hub_shape_sd"] == fit.summary["spoke_shape_sd"] == 2.5


@pytest.mark.parametrize(("gap", "rank"), [(1e-4, 3), (1e-6, 2), (0, 2)])
def test_a_direction_counts_if_its_pivot_is_above_1e_10_of_the_largest_variance(gap, rank):
    fit = nearly_tied(gap).fit(E2)
    assert (fit.summary["hub_rank"], fit.summary["spoke_rank"]) == (rank, 2)
    assert fit.warnings == ["rank_deficient_bridge"] * (rank < 3)


@pytest.mark.parametrize("estimator", [E2, E3])
def test_predictions_average_over_the_fits_normal_law(estimator):
    study = simulate()
    fit, predicted = study.predict(estimator)
    x, sign = oracle.design(study.pairs, oracle.item_ids(study))
    means = x @ fit["items"]["theta_mean"].to_numpy() + study.beta
    sds = np.sqrt(np.diag(x @ covariance_of(fit) @ x.T))

    p = [
        oracle.normal_average(lambda t: oracle.probability(t, 0.1), *law) for law in zip(means, sds)
    ]

    missed = np.where(sign > 0, 1 - np.array(p), p)
    assert_allclose(predicted["predictions"]["p_a"], p, rtol=1e-9)
    for name, scores in (("log_loss", -np.log1p(-missed)), ("brier", missed**2)):
        assert_allclose(predicted["predictions"][name], scores, rtol=1e-9)
        assert predicted.summary[name] == pytest.approx(scores.mean(), rel=1e-9)


@pytest.mark.parametrize("estimator", [E2, E3])
@pytest.mark.parametrize("epsilon", [0.0, 0.1])
def test_variational_converges_on_one_sided_rows_under_a_wide_prior(estimator, epsilon):
    summary = one_sided(epsilon=epsilon).fit(estimator, {"delta_prior": {"sd": 100}}).summary
    assert summary["fit_valid"]
    assert 0 < summary["delta_mode"] < summary["delta_lower"] < 100 < summary["delta_upper"]


@pytest.mark.parametrize("control", [{}, LAPLACE])
def test_the_better_of_two_modes_is_found_though_the_prior_points_at_the_other(control):
    study = two_camps(20, 12)
    fit = study.fit(E2, control | {"delta_prior": {"mean": -6, "sd": 4}})
    grid = oracle.Grid(study, np.linspace(-10, 10, 2001), -6, 4)
    best, other = fit["modes"].iter_rows(named=True)
    # The draws' SD of 0.1 moves the mode a little from E1's.
    assert best["delta"] == pytest.approx(grid.delta[grid.density().argmax()], abs=0.02)
    assert best["delta"] == fit.summary["delta_mode"] > 0 > other["delta"]
    assert (best["selected"], other["selected"]) == (True, False)


def test_a_mode_that_no_start_on_the_prior_leads_to_is_found_from_its_peak():
    rows = [("s1", "h1", n % 4 > 0) for n in range(1200)]
    points = np.array([[9.0, -9.0]] * 2)
    study = two_camps().having(
        hub_draws=pl.DataFrame(points, ["h1", "h2"], orient="row"), cross=judgments("x", rows)
    )
    fit = study.fit(E2, LAPLACE | {"delta_prior": {"sd": 0.4}})
    assert fit.summary["delta_mode"] > 9
    assert fit["modes"]["delta"][1] < 1  # where the five starts on the prior end
    assert (fit.summary["n_modes"], "multimodal" in fit.warnings) == (1, False)


@pytest.mark.parametrize("control", [{}, LAPLACE])
def test_the_ridge_between_two_balanced_modes_is_not_a_mode(control):
    fit = two_camps().fit(E2, control)
    assert_allclose(fit["modes"]["delta"].sort(), [-3.95, 3.95], atol=0.01)
    assert abs(fit.summary["delta_mean"]) > 3.9


@pytest.mark.parametrize("variant", ["btl", "btl_b", "btl_e", "btl_e_b"])
def test_a_scale_equals_a_direct_maximisation(variant):
    study, bias, lapses = simulate(), variant.endswith("_b"), "_e" in variant
    scale, dense = study.scale(variant), oracle.scaling(study, bias)
    best, summary = dense.variational(lapses=lapses), scale.summary
    sd = np.sqrt(best.covariance.diagonal())

    assert_allclose([*scale["points"]["theta"], summary["beta"]], best.mean, **CLOSE)
    assert_allclose(scale["points"]["theta_sd"], sd[:-1], **CLOSE)
    assert_allclose(
        [summary["shape_sd"], summary["epsilon"]], [*best.spreads, best.epsilon], **CLOSE
    )
    assert summary["beta_sd"] == (pytest.approx(sd[-1], rel=2e-5) if bias else None)
    draws = scale["draws"]["theta"].to_numpy().reshape(1000, 4)
    assert_allclose(draws.mean(axis=0), scale["points"]["theta"], atol=1e-13)
    assert_allclose(np.cov(draws.T), best.covariance[:-1, :-1], **CLOSE)
    if not lapses:
        assert summary["epsilon_sd"] is None
        return
    sides = [dense.variational(None, True, logit(best.epsilon) + h).value for h in (-0.05, 0.05)]
    wanted = best.epsilon * (1 - best.epsilon) * 0.05 / np.sqrt(2 * best.value - sum(sides))
    assert summary["epsilon_sd"] == pytest.approx(wanted, rel=2e-5)


@pytest.mark.parametrize("size", [1, 3])
def test_a_scale_without_judgments_is_its_prior(size):
    scale = simulate(sizes=(size, 1), within=0).scale("btl_e_b")
    found = [scale.summary[name] for name in ("shape_sd", "beta", "beta_sd", "epsilon")]
    assert_allclose(found, [1, 0, 0.3, 1 / 11])
    assert_allclose(scale["points"]["theta_sd"], np.sqrt(1 - 1 / size))


LARGE = simulate(sizes=(110, 30), within=8, cross=80)
LEAPS = {
    "E2": lambda: LARGE.fit(E2),
    "E3": lambda: LARGE.fit(E3),
    "E3, no lapses": lambda: replace(LARGE, epsilon=0.0).fit(E3, {"shape_sd": 2}),
    "E3, one-sided": lambda: one_sided(sizes=(60, 50), within=2).fit(E3),
    "scale": lambda: LARGE.scale("btl_e_b", n_draws=111),
}


@pytest.mark.parametrize("fit", LEAPS.values(), ids=LEAPS)
def test_leaps_reach_the_plain_routes_answer_with_fewer_inverses(fit, monkeypatch):
    inverses, invert = [], bound.invert
    monkeypatch.setattr(bound, "invert", lambda *given: inverses.append(1) or invert(*given))
    leapt, leaping = fit(), len(inverses)
    monkeypatch.setattr(variational, "MOST_LEAPS", 0)
    plain = fit()

    assert leapt.summary["fit_valid"]
    assert leaping < len(inverses) - leaping
    # Each route stops within 1e-6 of the rule, which a flat direction magnifies.
    assert_frame_equal(leapt["summary"], plain["summary"], rel_tol=1e-4, abs_tol=1e-5)
    table = "items" if "items" in leapt.tables else "points"
    ends = (each[table]["theta_lower", "theta_upper"].to_numpy() for each in (leapt, plain))
    assert_allclose(*ends, rtol=1e-4, atol=1e-4)
