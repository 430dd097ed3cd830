"""The same posterior sampled by NUTS, in w and any estimated λ and ρ."""

import warnings
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from heldout.engine.link.posterior import SPREAD_PRIOR_SD, Model, lapse_rate
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Mcmc
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Failure


@dataclass(frozen=True)
class Chains:
    """Each array is (chains, draws, ...). What is not estimated has no columns."""

    positions: Floats
    spreads: Floats
    epsilon: Floats
    diverging: Floats
    at_depth_limit: Floats
    energy: Floats


@dataclass(frozen=True)
class Target:
    """The sampler's unknowns are the model's, and then the estimated ρ."""

    model: Model
    spreads: int  # how many are estimated

    @property
    def size(self) -> int:
        return (self.model.epsilon is None) + self.model.prior.whitened_size + self.spreads

    def _split(self, unknowns: Floats) -> tuple[Model, Floats, Floats]:
        x, rho = unknowns[: self.size - self.spreads], unknowns[self.size - self.spreads :]
        if not self.spreads:
            return self.model, x, rho
        return replace(self.model, prior=replace(self.model.spreads, log_spreads=rho)), x, rho

    def log_density(self, unknowns: Floats) -> tuple[float, Floats]:
        """With its gradient."""
        model, x, rho = self._split(unknowns)
        with np.errstate(all="ignore"):  # the sampler takes an overflow for a divergence
            point, w = model.at(x), model.w(x)
            # ρ scales its set's w, so the likelihood's slope in ρ is w times its slope in w.
            slope = model.spreads.per_set(w * (w - model.w(point.gradient)))[: self.spreads]
            prior_slope = -rho / SPREAD_PRIOR_SD**2
            log_density = float(rho @ prior_slope / 2 - point.value)
            return log_density, np.concatenate([-point.gradient, slope + prior_slope])

    def quantities(self, unknowns: Floats) -> dict[str, Floats]:
        model, x, rho = self._split(unknowns)
        epsilon = [lapse_rate(x[0])] if model.epsilon is None else []
        return {"values": np.hstack([model.prior.positions(model.w(x)), np.exp(rho), epsilon])}

    def start(self, seed: int) -> Floats:
        return np.random.default_rng(seed).uniform(-1, 1, self.size)


def require_sampler() -> None:
    try:
        for library in ("nutpie", "arviz_stats"):
            import_module(library)
    except ImportError as error:
        raise Refusal(
            f"mcmc needs nutpie, which comes with the extra heldout[mcmc] ({error})",
            "in heldout's folder, run: pip install '.[mcmc]'",
            key="control.engine",
        ) from None


def sample(model: Model, estimate_spreads: bool, settings: Mcmc) -> Chains:
    target = Target(model, len(model.spreads.sizes) if estimate_spreads else 0)
    # ArviZ warns of short chains; so do the gates.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            trace = _run(target, settings)
        except RuntimeError as error:
            raise Failure("sampler_failure", f"the sampler stopped: {error}") from None
    values, stats = trace.posterior["values"].to_numpy(), trace.sample_stats
    if values.shape[:2] != (settings.chains, settings.iter_sampling):
        raise KeyboardInterrupt  # nutpie catches it, and returns the draws so far
    ends = [model.comparisons.size, model.comparisons.size + target.spreads]
    names = ("diverging", "maxdepth_reached", "energy")
    return Chains(*np.split(values, ends, axis=2), *(stats[name].to_numpy() for name in names))


def _run(target: Target, settings: Mcmc) -> Any:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    compiled = from_pyfunc(
        target.size,
        lambda: target.log_density,
        lambda *seeds: target.quantities,
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(target.size,)],
        expanded_names=["values"],
        make_initial_point_fn=target.start,
    )
    return nutpie.sample(
        compiled,
        draws=settings.iter_sampling,
        tune=settings.iter_warmup,
        chains=settings.chains,
        cores=1,  # the density is Python, so a second thread would only wait
        seed=settings.seed,
        save_warmup=False,
        progress_bar=False,
        target_accept=settings.adapt_delta,
        maxdepth=settings.max_treedepth,
    )
