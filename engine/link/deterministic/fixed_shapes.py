"""E1: the offset alone, with both shapes held at their points."""

import numpy as np
import polars as pl

from heldout.engine.link.deterministic.likelihood import Comparisons
from heldout.engine.link.deterministic.modes import COMPETING
from heldout.engine.link.deterministic.quadrature import OffsetDensity, QuadratureRule
from heldout.engine.link.estimates import TAILS, Estimate, Marginals
from heldout.engine.link.model import Model
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Control


def by_quadrature(model: Model, points: Floats, control: Control) -> Estimate:
    cross, shapes = Comparisons.of(model), np.append(points, 0.0)
    density = OffsetDensity(cross, shapes, model.epsilon or 0.0, model.offset_mean, model.offset_sd)
    moved = np.append(model.set_of > 0, True)  # the positions that the offset is added to
    wanted, most = control.tolerances, control.subdivisions
    rule = QuadratureRule(density, *density.cells())
    rule = rule.refined(max(wanted.rel_tol, wanted.abs_tol), most)
    if cross.count.any() and density.epsilon < 1:
        mean, sd = rule.moments()
        ends = [rule.quantile(level, wanted.quantile_tol, most) for level in TAILS]
        lower, upper = (shapes + moved * end for end in ends)
        marginals = Marginals(shapes + moved * mean, np.where(moved, sd, 0.0), lower, upper)
    else:
        marginals = Marginals.normal(
            shapes + moved * density.prior_mean, np.where(moved, density.prior_sd, 0.0)
        )
    nodes = {"delta": rule.nodes, "weight": rule.masses, "density": rule.heights}
    table = pl.DataFrame({name: np.ravel(values) for name, values in nodes.items()})
    statistics: dict[str, float] = {"n_modes": len(rule.peaks(COMPETING))}
    return Estimate(marginals[:-1], marginals[-1:], statistics, {"posterior": table})
