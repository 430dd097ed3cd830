"""One set's shape, spread and judge, by the variational engine or by MCMC."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular

from heldout.engine.link import variational
from heldout.engine.link.bound import Approximation
from heldout.engine.link.diagnostics import check_gates
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.lapses import estimate_lapses
from heldout.engine.link.mcmc import sample
from heldout.engine.link.modes import find_modes
from heldout.engine.link.posterior import LAPSE_PRIOR, Model, lapse_rate
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Mcmc
from heldout.schemas.link.spec import ScaleSpec, has_bias


@dataclass(frozen=True)
class ScaleFit:
    estimate: Estimate
    draws: Floats  # (draws, items)
    stretch: Floats | None = None  # each point's slope in ε, where the draws hold ε fixed


def approximate_scale(model: Model, spec: ScaleSpec) -> ScaleFit:
    limits, lapses = spec.control.limits, model.epsilon is None
    logit = np.log([LAPSE_PRIOR[0] / LAPSE_PRIOR[1]] if lapses else [])
    fixed = replace(model, epsilon=lapse_rate(logit[0])) if lapses else model
    (mode,) = find_modes(fixed, limits, [np.zeros(model.prior.whitened_size)])
    start = model.at(np.append(logit, mode.x))
    fit = variational.from_mode(start, spec.control.shape_sd == "estimate", limits)
    statistics, stretch, sd = {}, None, np.sqrt(fit.covariance.variance)
    if lapses:
        found = estimate_lapses(fit, limits)
        fit, stretch = found.fit, found.stretch[:-1]
        sd = np.append(np.sqrt(fit.covariance.variance[:-1]), found.bias_sd())
        statistics = {"epsilon": fit.point.epsilon, "epsilon_sd": found.sd}
    statistics["shape_sd"] = np.exp(fit.guess.model.spreads.log_spreads[0])
    marginals = Marginals.normal(fit.point.positions, sd)
    draws = _matched_draws(fit, spec.draws_for(model.comparisons.size - 1), spec.seed)
    return ScaleFit(Estimate(marginals, statistics), draws, stretch)


def _matched_draws(fit: Approximation, count: int, seed: int) -> Floats:
    """Random draws whose sample mean and covariance equal the posterior's."""
    points = fit.point.positions[:-1]
    draws = np.tile(points, (count, 1))
    if free := len(points) - 1:  # the last item follows from the others
        noise = np.random.default_rng(seed).standard_normal((count, free))
        noise -= noise.mean(axis=0)
        found = cholesky(blas.dsyrk(1 / (count - 1), noise.T), check_finite=False)
        wanted = cholesky(fit.covariance.upper[:free, :free], check_finite=False)
        turn = solve_triangular(found, wanted, check_finite=False)
        deviations = blas.dtrmm(1.0, turn, noise.T, trans_a=True, overwrite_b=True).T
        draws[:, :-1] += deviations
        draws[:, -1] -= deviations.sum(axis=1)
    return draws


def sample_scale(model: Model, spec: ScaleSpec, settings: Mcmc) -> ScaleFit:
    chains = sample(model, spec.control.shape_sd == "estimate", settings)
    used = chains.positions if has_bias(spec.model_variant) else chains.positions[..., :-1]
    gates, failure = check_gates(chains, np.dstack([used, chains.spreads, chains.epsilon]))
    statistics = {"shape_sd": float(chains.spreads.mean())} if chains.spreads.size else {}
    if chains.epsilon.size:
        epsilon = Marginals.of_draws(chains.epsilon.reshape(-1, 1))
        statistics |= {"epsilon": epsilon.mean[0], "epsilon_sd": epsilon.sd[0]}
    draws = np.vstack(list(chains.positions))
    estimate = Estimate(Marginals.of_draws(draws), statistics, {"gates": gates}, failure)
    return ScaleFit(estimate, draws[:, :-1])
