"""E1: the offset alone, with both shapes held at their points."""

import numpy as np
import polars as pl

from heldout.engine.link.deterministic.modes import COMPETING
from heldout.engine.link.deterministic.quadrature import OffsetDensity, QuadratureRule
from heldout.engine.link.estimates import TAILS, Estimate, Marginals
from heldout.engine.numerics.arrays import Flags
from heldout.schemas.link.control import Control


def fit_offset(density: OffsetDensity, moved: Flags, control: Control) -> Estimate:
    """`moved` marks the positions that the offset is added to."""
    wanted, most = control.tolerances, control.subdivisions
    rule = QuadratureRule(density, *density.cells()).refined(
        max(wanted.rel_tol, wanted.abs_tol), most
    )
    if density.cross.count.any() and density.epsilon < 1:
        mean, sd = rule.moments()
        ends = [rule.quantile(level, wanted.quantile_tol, most) for level in TAILS]
        lower, upper = (density.shapes + moved * end for end in ends)
        marginals = Marginals(density.shapes + moved * mean, np.where(moved, sd, 0.0), lower, upper)
    else:
        marginals = Marginals.normal(
            density.shapes + moved * density.prior_mean, np.where(moved, density.prior_sd, 0.0)
        )
    nodes = {"delta": rule.nodes, "weight": rule.masses, "density": rule.heights}
    table = pl.DataFrame({name: np.ravel(values) for name, values in nodes.items()})
    return Estimate(
        marginals[:-1],
        marginals[-1:],
        {"n_modes": len(rule.peaks(COMPETING))},
        {"posterior": table},
    )
