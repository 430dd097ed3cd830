"""The derivatives of E1 and `map_laplace` against differences, and their Normal averages."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit

from heldout.engine.link.deterministic.bridge import Bridge
from heldout.engine.link.deterministic.likelihood import Comparisons, average_slope, terms
from heldout.engine.link.deterministic.logistic import log_average
from heldout.engine.link.deterministic.posterior import Hessian, Objective
from heldout.engine.link.deterministic.priors import Exchangeable
from heldout.engine.link.deterministic.quadrature import OffsetDensity
from heldout.engine.link.model import Judgments, Model

from .oracle import difference, differences, normal_average, probability

CLOSE = {"rtol": 1e-6, "atol": 1e-7}
MARGINS = np.array([-30, -6, -2.5, -0.3, 0, 1, 4, 25.0])


def objective_of(epsilon, bridge=False):
    rng = np.random.default_rng(3)
    a = rng.integers(7, size=60)
    b = (a + rng.integers(1, 7, size=60)) % 7
    model = Model(Judgments(a, b, 1.0 * (rng.random(60) < 0.6), 0 * a), [4, 3], 0.2, epsilon)
    prior = Exchangeable([4, 3], 1.3, 0.5, 2.0)
    if bridge:
        draws = [rng.normal(size=shape) for shape in ((3, 4), (9, 3))]
        prior = Bridge([d - d.mean(axis=1, keepdims=True) for d in draws], 0.5, 2.0)
    return Objective(Comparisons.of(model), prior, epsilon), rng.normal(size=prior.whitened_size)


@pytest.mark.parametrize("epsilon", [0, 1e-9, 0.1, 0.9, 1])
def test_a_judgments_slope_and_curvature_are_those_of_its_log_probability(epsilon):
    found = terms(MARGINS, epsilon)
    assert_allclose(found.log_p, np.log(probability(MARGINS, epsilon)), atol=1e-13)
    assert_allclose(found.slope, difference(lambda t: terms(t, epsilon).log_p, MARGINS), **CLOSE)
    bend = difference(lambda t: terms(t, epsilon).slope, MARGINS)
    assert_allclose(found.curvature, -bend, **CLOSE)


@pytest.mark.parametrize(("epsilon", "bridge"), [(0, False), (0.15, False), (0.15, True)])
def test_the_objectives_gradient_and_hessian_products_match_differences(epsilon, bridge):
    objective, w = objective_of(epsilon, bridge)
    point = objective.at(w)

    products = [Hessian(point).times(unit) for unit in np.eye(len(w))]

    assert_allclose(point.gradient, differences(lambda w: objective.at(w).value, w), **CLOSE)
    assert_allclose(products, differences(lambda w: objective.at(w).gradient, w), **CLOSE)


def test_the_clipped_hessian_is_positive_definite_where_the_true_one_is_not():
    objective, w = objective_of(0.4)
    many = replace(objective.comparisons, count=50 * objective.comparisons.count)
    point = replace(objective, comparisons=many).at(3 * w)
    true, clipped = (
        np.linalg.eigvalsh([Hessian(point, clip).times(unit) for unit in np.eye(len(w))])[0]
        for clip in (False, True)
    )
    assert true < 0 < clipped


def test_the_slope_of_the_offsets_log_density_matches_differences():
    objective, w = objective_of(0.2)
    density = OffsetDensity(objective.comparisons, np.append(w[:-1], 0), 0.2, 0.5, 2.0)
    slopes = difference(lambda delta: density.log_and_slope(delta)[0], MARGINS)
    assert_allclose(density.log_and_slope(MARGINS)[1], slopes, **CLOSE)


# Each rule is at its worst at the widest law that it serves.
@pytest.mark.parametrize("sd", [1e-3, 0.5, 0.75, 1, 1.5, 2, 3, 3.001, 10, 100])
@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_normal_averages_equal_adaptive_quadrature(epsilon, sd):
    def log_p(t):
        return np.log(probability(t, epsilon)) if epsilon else log_expit(t)

    def slope(t):
        return (1 - epsilon) * np.exp(log_expit(t) - log_p(t)) * expit(-t)

    means = np.array([-45, -2.9, 0, 0.7, 12])
    found = average_slope(means, np.full(len(means), sd**2.0), epsilon)
    assert_allclose(found, [normal_average(slope, mean, sd) for mean in means], 1e-11, 5e-11)


@pytest.mark.parametrize(("mean", "sd"), [(-900, 2), (-60, 0.5), (-80, 6), (-17, 6), (3, 20)])
def test_a_tiny_predicted_probability_keeps_its_relative_accuracy(mean, sd):
    found = log_average(np.array([mean * 1.0]), np.array([sd**2.0]), 1e-12)[0]
    assert normal_average(lambda t: np.exp(log_expit(t) - found), mean, sd) == pytest.approx(
        1,
        rel=1e-8,  # the oracle's range ends six SDs past the mass
    )
