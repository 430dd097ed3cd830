"""The samplers' log density against the model's definition, and its gradient by differences."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from heldout.engine.link.model import JudgeLaw, Judgments, Model
from heldout.engine.link.sampling.kernel import log_density, shapes_at, split
from heldout.engine.link.sampling.sample import Parameters
from heldout.engine.link.sampling.target import target_of

from .oracle import basis, difference, differences, log_chance

PILOT = JudgeLaw(np.array([0.2, -2.0]), np.array([[30.0, 2.0], [2.0, 4.0]]))


def model_of(sizes=(4, 3), rows=80, judges=1, ties=False, beta=None, epsilon=None, **options):
    """So few items make many rows equal."""
    rng, items = np.random.default_rng(3), sum(sizes)
    a = rng.integers(items, size=rows)
    b = (a + rng.integers(1, items, size=rows)) % items
    y_a = rng.choice([0.0, 1.0, 0.5][: 2 + ties], rows)
    options = {"spread": None, "offset_mean": 0.5, "offset_sd": 2.0} | options
    judgments = Judgments(a, b, y_a, np.arange(rows) % judges)
    return Model(judgments, list(sizes), beta, epsilon, **options)


def bridged(carries_judge):
    rng = np.random.default_rng(4)
    judge = [np.c_[rng.normal(0, 0.2, 30), rng.beta(2, 20, 30)] for _ in range(2)]
    draws = [
        rng.normal(size=(30, size)) + own @ rng.normal(0, 4, (2, size))
        for size, own in zip((4, 3), judge)
    ]
    draws = [each - each.mean(axis=1, keepdims=True) for each in draws]
    if carries_judge:
        return model_of(spread=1.0, draws=draws, judge_draws=judge, judge_law=PILOT)
    return model_of(spread=1.0, draws=draws, beta=0.2, epsilon=0.1)


MODELS = {
    "btl": model_of(beta=0.0, epsilon=0.0),
    "btl_b": model_of(epsilon=0.0),
    "btl_e": model_of(beta=0.0),
    "btl_e_b": model_of(),
    "all frozen": model_of(beta=-0.4, epsilon=0.3, spread=1.7),
    "a scale": model_of(sizes=(6,)),
    "ties": model_of(ties=True),
    "ties, no lapses": model_of(ties=True, epsilon=0.0),
    "ties, only lapses": model_of(ties=True, epsilon=1.0),
    "judges": model_of(judges=3),
    "four sets, ties and judges": model_of((3, 1, 2, 4), 200, judges=3, ties=True),
    "a pilot": model_of(judge_law=PILOT),
    "a pilot for each judge": model_of(judges=2, judge_law=PILOT),
    "thousands of distinct rows": model_of((30, 20), 3000),
    "no judgments": model_of(sizes=(3,), rows=0),
    "E2": bridged(False),
    "E2 with its judge": bridged(True),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def log_posterior(model, shapes, offsets, log_spreads, log_nu, beta, logit):
    """In the shapes' reduced coordinates, the logs and logit ε."""
    rows, theta = model.judgments, shapes + offsets[model.set_of]
    epsilon = expit(logit) if model.epsilon is None else np.full(len(logit), model.epsilon)
    nu = np.exp(log_nu) * (rows.y_a == 0.5).any()
    t = theta[rows.a] - theta[rows.b] + beta[rows.judge]
    total = log_chance(rows.y_a, t, epsilon[rows.judge], nu).sum()
    total += stats.norm.logpdf(offsets[1:], model.offset_mean, model.offset_sd).sum()
    total += stats.norm.logpdf(log_spreads, 0, 0.7).sum() + stats.norm.logpdf(log_nu, 0, 2).sum()
    if model.judge_law is PILOT:
        law = stats.multivariate_normal(PILOT.mean, np.linalg.inv(PILOT.precision))
        total += law.logpdf(np.c_[beta, logit]).sum()
    else:
        total += stats.norm.logpdf(beta, 0, 0.3).sum()
        total += np.sum(stats.beta.logpdf(expit(logit), 2, 20) + stats.logistic.logpdf(logit))
    for number, size in enumerate(model.set_sizes):
        u = shapes[model.set_of == number] @ basis(size)
        if not model.draws:
            total += stats.norm.logpdf(u, 0, np.exp(log_spreads[number])).sum()
            continue
        draws, known, now = model.draws[number] @ basis(size), np.ones((30, 1)), [1.0]
        if model.judge_draws:
            known, now = np.c_[known, model.judge_draws[number]], [1.0, *beta, *epsilon]
        slopes = np.linalg.lstsq(known, draws)[0]
        total += stats.multivariate_normal.logpdf(
            u, now @ slopes, np.cov((draws - known @ slopes).T)
        )
    return total


def places(model, target):
    """Whatever is frozen stays. No judgment sees the mean of a set's w, which is left at zero."""
    for noise in np.random.default_rng(5).normal(0, 0.7, (4, len(target.start))):
        x = target.start + noise * (target.sd > 0)
        w = split(target.posterior, x)[0]
        if not model.draws:
            w -= (np.bincount(model.set_of, w) / model.set_sizes)[model.set_of]
        yield x


def lapse_logits(model, target, x):
    """Of each judge's ε, as a sample would report it."""
    if model.epsilon is not None:
        return np.zeros(model.judges)
    epsilon = Parameters.of(x[None, None, -target.parameters :], model, 1).epsilon[0, 0]
    return np.log(epsilon / (1 - epsilon))


def log_jacobian(model, posterior, x):
    """Of the reduced coordinates in w, on which they depend linearly."""
    units = np.eye(len(x))[: len(split(posterior, x)[0])]
    moves = [shapes_at(posterior, x + unit) - shapes_at(posterior, x) for unit in units]
    lengths = np.linalg.svd(moves, compute_uv=False)
    return np.log(lengths[: len(model.set_of) - len(model.set_sizes)]).sum()


@every_model
def test_the_log_density_is_the_models_but_for_a_constant(model):
    target, gaps = target_of(model), []
    error = 1e-3 if model.draws else 1e-7  # E2's factor is rounded to 16 bits
    for x in places(model, target):
        value, _, shapes = log_density(target.posterior, x, True)
        logits = partial(lapse_logits, model, target)
        wanted = log_posterior(model, shapes, *split(target.posterior, x)[1:-1], logits(x))
        if model.epsilon is None:
            wanted += np.log(difference(logits, x)).sum()
        gaps.append(value - wanted - log_jacobian(model, target.posterior, x))
        assert_allclose(np.bincount(model.set_of, shapes), 0, atol=error)
    assert np.ptp(gaps) < error


@every_model
def test_the_gradient_matches_differences(model):
    target = target_of(model)
    free = target.sd > 0
    x = target.start + free * np.random.default_rng(6).normal(0, 0.7, len(free))
    slopes = differences(lambda x: log_density(target.posterior, x, True)[0], x)
    for with_value in (True, False):
        found = log_density(target.posterior, x, with_value)[1]
        assert_allclose(found[free], slopes[free], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("offset", [-1e4, -300, 300, 1e4])
@pytest.mark.parametrize("name", ["btl", "ties"])
def test_a_distant_offset_overflows_nothing(name, offset):
    target = target_of(replace(MODELS[name], offset_mean=float(offset)))
    value, gradient, _ = log_density(target.posterior, target.start, True)
    assert np.isfinite([value, *gradient]).all()
