"""The engine `mcmc`: the same posterior by nutpie's NUTS, with ArviZ's diagnostics."""

import warnings
from typing import Any

import numpy as np

from heldout.engine.link.model import Model
from heldout.engine.link.sampling.convergence import MOST_RHAT
from heldout.engine.link.sampling.kernel import log_density, shapes_at
from heldout.engine.link.sampling.sample import Gate, Parameters, Sample
from heldout.engine.link.sampling.target import Target
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Mcmc
from heldout.schemas.result import Failure

FEWEST_DRAWS = 4  # in a chain, for any diagnostic
TAILS = (0.05, 0.95)  # Vehtari et al. (2021)
STATS = ("energy", "diverging", "maxdepth_reached")
FIX = "raise `control.mcmc.iter_sampling`, and `control.mcmc.adapt_delta` if there are divergences"


def sample(model: Model, target: Target, settings: Mcmc) -> Sample:
    # ArviZ warns of short chains; so do the gates.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            trace = _run(target, len(model.set_of), settings)
        except RuntimeError as error:
            raise Failure("sampler_failure", f"the sampler stopped: {error}") from None
    values = trace.posterior["values"].to_numpy()
    if values.shape[:2] != (settings.chains, settings.iter_sampling):
        raise KeyboardInterrupt  # nutpie catches it, and returns the draws so far
    shapes, unknowns = np.split(values, [len(model.set_of)], axis=2)
    parameters = Parameters.of(unknowns, model, settings.seed)
    theta = shapes + parameters.offsets[..., model.set_of]
    stats = {name: trace.sample_stats[name].to_numpy() for name in STATS}
    gates = audit(stats, np.dstack([theta, *vars(parameters).values()]))
    return Sample(parameters, shapes, gates, "mcmc_audit_gate_failed", FIX)


def _run(target: Target, items: int, settings: Mcmc) -> Any:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    free = target.sd > 0

    def whole(unknowns: Floats) -> Floats:
        x = target.start.copy()
        x[free] = unknowns
        return x

    def density(unknowns: Floats) -> tuple[float, Floats]:
        value, gradient, _ = log_density(target.posterior, whole(unknowns), True)
        return value, gradient[free]

    def quantities(unknowns: Floats) -> dict[str, Floats]:
        x = whole(unknowns)
        return {"values": np.append(shapes_at(target.posterior, x), x[-target.parameters :])}

    def start(seed: int) -> Floats:
        return target.start[free] + np.random.default_rng(seed).uniform(-1, 1, free.sum())

    compiled = from_pyfunc(
        int(free.sum()),
        lambda: density,
        lambda *seeds: quantities,
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(items + target.parameters,)],
        expanded_names=["values"],
        make_initial_point_fn=start,
    )
    return nutpie.sample(
        compiled,
        draws=settings.iter_sampling,
        tune=settings.iter_warmup,
        chains=settings.chains,
        cores=1,  # the density is called from Python, so a second thread would only wait
        seed=settings.seed,
        save_warmup=False,
        progress_bar=False,
        target_accept=settings.adapt_delta,
        maxdepth=settings.max_treedepth,
    )


def audit(stats: dict[str, np.ndarray], quantities: Floats) -> list[Gate]:
    """`quantities` is (chains, draws, any); those that do not vary are passed over."""
    energy = stats["energy"]
    varying = quantities[..., np.ptp(quantities, axis=(0, 1)) > 0]
    rhat, bulk, tail, error = _diagnostics(varying if varying.size else energy[..., None])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one draw: no SD
        bfmi = np.mean(np.diff(energy, axis=1) ** 2, axis=1) / energy.var(axis=1, ddof=1)
    return [
        Gate("divergences", stats["diverging"].sum(), 0, is_least=False),
        Gate("rhat", rhat.max(), MOST_RHAT, is_least=False),
        Gate("ess_bulk", bulk.min(), 1000, is_least=True),
        Gate("ess_tail", tail.min(), 500, is_least=True),
        Gate("mcse_over_sd", error.max(), 0.05, is_least=False),
        Gate("e_bfmi", bfmi.min(), 0.3, is_least=True),
        Gate("share_at_depth_limit", stats["maxdepth_reached"].mean(), 0.01, False),
    ]


def _diagnostics(quantities: Floats) -> Floats:
    """R-hat, bulk and tail ESS, and the mean's error in SDs: (4, quantities)."""
    if quantities.shape[1] < FEWEST_DRAWS:
        return np.full((4, 1), np.nan)
    from arviz_stats.base import array_stats

    draws = np.moveaxis(quantities, 2, 0)  # (quantities, chains, draws)
    count, chains, length = draws.shape
    # ArviZ wants two chains, so a lone one is given as its halves.
    several = draws if chains > 1 else draws[..., length % 2 :].reshape(count, 2, -1)
    with np.errstate(all="ignore"):  # a stuck chain has no variance
        return np.array(
            [
                array_stats.rhat(several),
                array_stats.ess(draws, method="bulk"),
                array_stats.ess(draws, method="tail", prob=TAILS),
                array_stats.mcse(draws) / draws.std(axis=(1, 2), ddof=1),
            ]
        )
