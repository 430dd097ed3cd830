"""E2 and E3 under `map_laplace`, against dense fits."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from heldout.engine.link import draws_covariance
from heldout.engine.link.deterministic import bridge

from . import oracle
from .studies import E2, E3, LAPLACE, judgments, simulate, two_camps

pytestmark = pytest.mark.slow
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


@pytest.mark.parametrize("thin", [0, 1.1], ids=["sparse", "whitened"])
@pytest.mark.parametrize("name", [name for name in PROBLEMS if name.startswith("E2, ")])
def test_either_way_of_inverting_e2_equals_a_dense_fit(name, thin, monkeypatch):
    monkeypatch.setattr(bridge, "THIN", thin)
    study = PROBLEMS[name][1]
    mode, covariance, _ = oracle.linking(study, E2, **PRIOR).laplace()
    assert_reports(study.fit(E2, LAPLACE | {"delta_prior": PRIOR}), mode, covariance)


@pytest.mark.parametrize("name", ["E2, three draws", "E2, identical draws"])
def test_few_draws_of_many_items_give_the_same_law_without_a_square_matrix(name, monkeypatch):
    monkeypatch.setattr(draws_covariance, "MOST_SQUARED", 0)
    study = PROBLEMS[name][1]
    study = study.having(hub_draws=study["hub_draws"][:3])
    mode, covariance, _ = oracle.linking(study, E2, **PRIOR).laplace()
    assert_reports(study.fit(E2, LAPLACE | {"delta_prior": PRIOR}), mode, covariance)


@pytest.mark.parametrize(("gap", "rank"), [(1e-4, 3), (1e-6, 2), (0, 2)])
def test_a_direction_counts_if_its_pivot_is_above_1e_10_of_the_largest_variance(gap, rank):
    fit = nearly_tied(gap).fit(E2, LAPLACE)
    assert (fit.summary["hub_rank"], fit.summary["spoke_rank"]) == (rank, 2)
    assert fit.warnings == ["rank_deficient_bridge"] * (rank < 3)


@pytest.mark.parametrize("estimator", [E2, E3])
def test_predictions_average_over_the_fits_normal_law(estimator):
    study = simulate()
    fit, predicted = study.predict(estimator, LAPLACE)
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


def test_the_better_of_two_modes_is_found_though_the_prior_points_at_the_other():
    study = two_camps(20, 12)
    fit = study.fit(E2, LAPLACE | {"delta_prior": {"mean": -6, "sd": 4}})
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


def test_the_ridge_between_two_balanced_modes_is_not_a_mode():
    fit = two_camps().fit(E2, LAPLACE)
    assert_allclose(fit["modes"]["delta"].sort(), [-3.95, 3.95], atol=0.01)
    assert abs(fit.summary["delta_mean"]) > 3.9
