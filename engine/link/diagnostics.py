"""The checks that a sample must pass before its summaries count as valid."""

import operator
import warnings

import numpy as np
import polars as pl

from heldout.engine.link.mcmc import Chains
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.result import Failure

FEWEST_DRAWS = 4  # in a chain, for any diagnostic
TAILS = (0.05, 0.95)  # Vehtari et al. (2021), section 4.3


def check_gates(chains: Chains, quantities: Floats) -> tuple[pl.DataFrame, Failure | None]:
    """`quantities` is (chains, draws, any); those that do not vary are passed over."""
    varying = quantities[..., np.ptp(quantities, axis=(0, 1)) > 0]
    rhat, bulk, tail, error = _diagnostics(varying if varying.size else chains.energy[..., None])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one draw: no SD
        steps = np.mean(np.diff(chains.energy, axis=1) ** 2, axis=1)
        bfmi = steps / chains.energy.var(axis=1, ddof=1)
    gates = [
        ("divergences", chains.diverging.sum(), operator.le, 0),
        ("rhat", rhat.max(), operator.le, 1.01),
        ("ess_bulk", bulk.min(), operator.ge, 1000),
        ("ess_tail", tail.min(), operator.ge, 500),
        ("mcse_over_sd", error.max(), operator.le, 0.05),
        ("e_bfmi", bfmi.min(), operator.ge, 0.3),
        ("share_at_depth_limit", chains.at_depth_limit.mean(), operator.le, 0.01),
    ]
    rows = [
        (name, float(value), limit, bool(holds(value, limit)))
        for name, value, holds, limit in gates
    ]
    table = pl.DataFrame(
        rows, {"gate": str, "value": float, "limit": float, "passed": bool}, orient="row"
    )
    failed = [
        f"{name} is {_shown(value)} (limit {limit})"
        for name, value, limit, passed in rows
        if not passed
    ]
    reason = (
        f"the sample failed its gates: {', '.join(failed)}; raise `control.mcmc.iter_sampling`, "
        "and `control.mcmc.adapt_delta` if there are divergences"
    )
    return table, Failure("mcmc_audit_gate_failed", reason) if failed else None


def _shown(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:.4g}"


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
