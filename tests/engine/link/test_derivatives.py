"""Every analytic derivative against differences, and the Normal averages against quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit

from heldout.engine.link import variational
from heldout.engine.link.bound import Guess
from heldout.engine.link.deterministic.bridge import Bridge, Shape
from heldout.engine.link.deterministic.likelihood import Comparisons, terms
from heldout.engine.link.deterministic.logistic import log_average
from heldout.engine.link.deterministic.posterior import Hessian, Model
from heldout.engine.link.deterministic.priors import Exchangeable
from heldout.engine.link.deterministic.quadrature import OffsetDensity
from heldout.engine.link.mcmc import Target
from heldout.schemas.link.control import Limits

from .oracle import normal_average, probability

# Central differences of this step are good to about 1e-9 of the function's size.
STEP, CLOSE = 1e-5, {"rtol": 1e-6, "atol": 1e-7}
MARGINS = np.array([-30, -6, -2.5, -0.3, 0, 1, 4, 25.0])


def difference(function, at, direction=1.0):
    return (function(at + STEP * direction) - function(at - STEP * direction)) / (2 * STEP)


def differences(function, at):
    return np.array([difference(function, at, unit) for unit in np.eye(len(at))])


def model_of(epsilon, bridge=False):
    rng = np.random.default_rng(3)
    a = rng.integers(7, size=60)
    b = (a + rng.integers(1, 7, size=60)) % 7
    comparisons = Comparisons.of(a, b, rng.random(60) < 0.6, (a > 3) * 1.0 - (b > 3), 0.2, 7)
    prior = Exchangeable([4, 3], np.array([0.3, -0.2]), 0.5, 2.0)
    if bridge:
        draws = [rng.normal(size=shape) for shape in ((3, 4), (9, 3))]
        prior = Bridge([Shape.of(d - d.mean(axis=1, keepdims=True)) for d in draws], 0.5, 2.0)
    return Model(comparisons, prior, epsilon), rng.normal(
        size=prior.whitened_size + (epsilon is None)
    )


@pytest.mark.parametrize("epsilon", [0, 1e-9, 0.1, 0.9, 1])
def test_a_judgments_slope_and_curvature_are_those_of_its_log_probability(epsilon):
    found = terms(MARGINS, epsilon)
    assert_allclose(found.log_p, np.log(probability(MARGINS, epsilon)), atol=1e-13)
    assert_allclose(found.slope, difference(lambda t: terms(t, epsilon).log_p, MARGINS), **CLOSE)
    bend = difference(lambda t: terms(t, epsilon).slope, MARGINS)
    assert_allclose(found.curvature, -bend, **CLOSE)


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize(
    ("epsilon", "bridge"), [(0, False), (0.15, False), (None, False), (0.15, True)]
)
def test_the_objectives_gradient_and_hessian_products_match_differences(epsilon, bridge, averaged):
    model, x = model_of(epsilon, bridge)
    variance = np.geomspace(0.01, 40, len(model.comparisons.count)) if averaged else None
    point = model.at(x, variance)

    products = [Hessian(point).times(unit) for unit in np.eye(len(x))]

    assert_allclose(point.gradient, differences(lambda x: model.at(x, variance).value, x), **CLOSE)
    assert_allclose(products, differences(lambda x: model.at(x, variance).gradient, x), **CLOSE)


@pytest.mark.parametrize("epsilon", [0.4, None])
def test_the_clipped_hessian_is_positive_definite_where_the_true_one_is_not(epsilon):
    model, x = model_of(epsilon)
    point = replace(
        model, comparisons=replace(model.comparisons, count=50 * model.comparisons.count)
    ).at(3 * x)
    true, clipped = (
        np.linalg.eigvalsh([Hessian(point, clip).times(unit) for unit in np.eye(len(x))])[0]
        for clip in (False, True)
    )
    assert true < 0 < clipped


@pytest.mark.parametrize("spreads", [0, 2])
@pytest.mark.parametrize("epsilon", [0, 0.15, None])
def test_the_samplers_gradient_matches_differences(epsilon, spreads):
    model, x = model_of(epsilon)
    target, at = Target(model, spreads), np.append(x, [0.4, -0.6][:spreads])
    slopes = differences(lambda at: target.log_density(at)[0], at)
    assert_allclose(target.log_density(at)[1], slopes, **CLOSE)


def test_the_spreads_slope_is_that_of_the_bound_maximised_at_each_spread():
    model, x = model_of(0.1)
    guess = Guess(model, 0 * x, np.full(len(model.comparisons.count), 0.1), np.zeros(2, bool))

    def fitted(rho):
        given = replace(guess, model=replace(model, prior=replace(model.prior, log_spreads=rho)))
        return variational.maximise(given, Limits(2000, 1e-9, 1e-10))

    rho = model.prior.log_spreads
    fit = fitted(rho)
    free = replace(fit.guess, estimated=np.ones(2, bool))

    slopes = differences(lambda rho: fitted(rho).bound - rho @ rho / (2 * 0.7**2), rho)
    assert_allclose(free.spread_slope(free.resolved(fit.covariance.variance)), slopes, **CLOSE)


def test_the_slope_of_the_offsets_log_density_matches_differences():
    model, x = model_of(0.2)
    density = OffsetDensity(model.comparisons, np.append(x[:-1], 0), 0.2, 0.5, 2.0)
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

    def curvature(t):
        return slope(t) * (slope(t) + 2 * expit(t) - 1)

    means = np.array([-45, -2.9, 0, 0.7, 12])
    found = terms(means, epsilon, np.full(len(means), sd**2))

    for got, function in ((found.log_p, log_p), (found.slope, slope), (found.curvature, curvature)):
        wanted = [normal_average(function, mean, sd) for mean in means]
        assert_allclose(got, wanted, rtol=1e-11, atol=5e-11)


@pytest.mark.parametrize(("mean", "sd"), [(-900, 2), (-60, 0.5), (-80, 6), (-17, 6), (3, 20)])
def test_a_tiny_predicted_probability_keeps_its_relative_accuracy(mean, sd):
    found = log_average(np.array([mean * 1.0]), np.array([sd**2.0]), 1e-12)[0]
    assert normal_average(lambda t: np.exp(log_expit(t) - found), mean, sd) == pytest.approx(
        1,
        rel=1e-8,  # the oracle's range ends six SDs past the mass
    )
