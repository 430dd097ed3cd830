"""E3 under the `mcmc` engine."""

import numpy as np
import polars as pl

from heldout.engine.link.diagnostics import check_gates
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.mcmc import sample
from heldout.engine.link.posterior import Model
from heldout.engine.numerics.arrays import Flags
from heldout.schemas.link.control import Mcmc


def fit_sampled(
    model: Model, moved: Flags, estimate_spreads: bool, settings: Mcmc, identified: bool
) -> Estimate:
    """`moved` marks the positions that the offset is added to."""
    chains = sample(model, estimate_spreads, settings)
    theta, delta = chains.positions, chains.positions[..., -1:]
    if not identified and delta.size > 1:
        # δ is then independent of the rest, and its law is known.
        standard = (delta - delta.mean()) / delta.std(ddof=1)
        delta[:] = model.prior.mean[-1] + np.sqrt(model.prior.variance[-1]) * standard
    theta[..., :-1] += moved[:-1] * delta
    gates, failure = check_gates(chains, np.dstack([theta, chains.spreads]))
    chain, draw, position = np.indices(theta[..., :-1].shape, np.int32).reshape(3, -1) + 1
    draws = {"chain": chain, "draw": draw, "position": position, "theta": theta[..., :-1].ravel()}
    return Estimate(
        Marginals.of_draws(np.vstack(list(theta))),
        dict(zip(("hub_shape_sd", "spoke_shape_sd"), chains.spreads.mean(axis=(0, 1)))),
        {"draws": pl.DataFrame(draws), "gates": gates},
        failure,
    )
