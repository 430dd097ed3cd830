"""E1 against a dense grid."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from heldout.engine.link.deterministic.fixed_shapes import by_quadrature
from heldout.engine.link.model import Judgments, Model
from heldout.schemas.link.control import Control

from .oracle import Grid
from .studies import E1, judgments, one_sided, simulate, two_camps

pytestmark = pytest.mark.slow
GRIDS = {
    "lapses": Grid(simulate(), np.linspace(-50, 50, 50_001)),
    "no lapses": Grid(simulate(epsilon=0.0), np.linspace(-10, 10, 20_001), 1.0, 0.7),
    "two modes": Grid(two_camps(13, 12), np.linspace(-50, 50, 50_001)),
    "one-sided": Grid(one_sided(epsilon=0.0), np.linspace(-30, 1000, 50_001), 0.0, 100.0),
    "narrow prior": Grid(simulate(), np.linspace(2.999, 3.001, 20_001), 3.0, 1e-4),
    "far from the prior": Grid(
        simulate(cross=200, epsilon=0.0), np.linspace(-1, 5, 10_001), 12.0, 0.5
    ),
    "no cross rows": Grid(simulate(cross=0), np.linspace(-50, 50, 50_001), -1.0),
    "a huge bias": Grid(simulate(cross=0, beta=150.0), np.linspace(-900, 900, 90_001), 0.0, 90.0),
}


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_e1_and_its_predictions_equal_a_dense_grid(grid):
    fit, predicted = grid.study.predict(E1, {"delta_prior": {"mean": grid.mean, "sd": grid.sd}})

    (mean, sd), summary = grid.moments(), fit.summary
    assert_allclose([summary["delta_mean"], summary["delta_sd"]], [mean, sd], 0, 1e-9 * sd)
    # The grid's interval ends are interpolated linearly.
    assert_allclose([summary["delta_lower"], summary["delta_upper"]], grid.interval(), 0, 1e-5 * sd)
    assert_allclose(predicted["predictions"]["log_loss"], grid.log_losses(grid.study.pairs), 1e-8)


def test_a_low_plateau_under_a_very_wide_prior_still_counts_towards_the_sd():
    # With lapses the density levels off, here 52 log units below its peak, but over 1e7 logits.
    rows = [("h1", "s1", n % 2) for n in range(62)]
    study = simulate(sizes=(1, 1), beta=0.0).having(cross=judgments("x", rows))
    grid = Grid(study, np.sinh(np.linspace(-19, 19, 40_001)), 0.0, 1e7)
    summary = study.fit(E1, {"delta_prior": {"sd": grid.sd}}).summary
    assert summary["delta_sd"] == pytest.approx(grid.moments()[1], rel=1e-8)


def test_hub_items_are_exact_and_spoke_items_carry_the_offsets_interval():
    fit = simulate().fit(E1)
    hub, spoke = fit["items"].partition_by("role")
    assert hub["theta_sd"].to_list() == [0] * 4
    assert_allclose(spoke["theta_sd"], fit.summary["delta_sd"])
    for name in ("mean", "lower", "upper"):
        assert hub[f"theta_{name}"].equals(hub["theta"])
        assert_allclose(spoke[f"theta_{name}"] - spoke["theta"], fit.summary[f"delta_{name}"])


def test_the_posterior_table_holds_the_density_and_weights_that_give_the_mean():
    study = simulate()
    fit = study.fit(E1)
    delta, weight, density = fit["posterior"].to_numpy().T
    grid = GRIDS["lapses"]
    assert_allclose([weight.sum(), weight @ delta], [1, fit.summary["delta_mean"]])
    assert_allclose(density, np.interp(delta, grid.delta, grid.density()), atol=1e-5)


def test_items_whose_means_agree_to_eight_decimals_share_their_average_rank():
    points = pl.DataFrame({"item_id": ["h1", "h2", "h3", "h4"], "theta": [1.0, 1 + 1e-11, 3, -5]})
    study = simulate(sizes=(4, 1), cross=0).having(hub_points=points)
    assert study.fit(E1)["items"]["rank"].to_list() == [2.5, 2.5, 1, 5, 4]


def test_intervals_cover_an_offset_drawn_from_its_prior_95_times_in_100():
    rng, control, covered = np.random.default_rng(5), Control().filled(E1, 1), []
    shapes = np.array([-1, 1, -0.5, 0.5])
    for delta in rng.normal(0, 2, 400):
        a, b = rng.integers(2, size=8), rng.integers(2, 4, size=8)
        won = rng.random(8) < 0.9 * expit(shapes[a] - shapes[b] - delta + 0.2) + 0.05
        model = Model(Judgments(a, b, 1.0 * won, 0 * a), [2, 2], 0.2, 0.1, offset_sd=2.0)
        found = by_quadrature(model, shapes, control).offsets
        covered.append(found.lower[-1] < delta < found.upper[-1])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)  # its standard error is 0.011
