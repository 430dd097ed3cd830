"""A model's posterior by quadrature (E1) or by Laplace's approximation."""

import numpy as np

from heldout.engine.link.deterministic.fixed_shapes import fit_offset
from heldout.engine.link.deterministic.likelihood import Comparisons
from heldout.engine.link.deterministic.posterior import Objective
from heldout.engine.link.deterministic.priors import Exchangeable, Prior
from heldout.engine.link.deterministic.quadrature import OffsetDensity
from heldout.engine.link.estimates import Estimate
from heldout.engine.link.model import Model
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.link.control import Control
from heldout.schemas.result import Warnings


def by_quadrature(model: Model, points: Floats, control: Control) -> Estimate:
    shapes, epsilon = np.append(points, 0.0), model.epsilon or 0.0
    density = OffsetDensity(
        Comparisons.of(model), shapes, epsilon, model.offset_mean, model.offset_sd
    )
    return fit_offset(density, np.append(model.set_of > 0, True), control)


def by_laplace(
    model: Model, control: Control, statistics: dict[str, float], warnings: Warnings
) -> Estimate:
    """E2's ranks are added to `statistics` at once, so that a failure keeps them."""
    from heldout.engine.link.deterministic.laplace import fit_normal

    prior: Prior
    if model.draws:
        from heldout.engine.link.deterministic.bridge import Bridge

        prior = Bridge(model.draws, model.offset_mean, model.offset_sd)
        statistics["hub_rank"], statistics["spoke_rank"] = (shape.rank for shape in prior.shapes)
    else:
        prior = Exchangeable(
            model.set_sizes, model.spread or 1.0, model.offset_mean, model.offset_sd
        )
    objective = Objective(Comparisons.of(model), prior, model.epsilon or 0.0)
    return fit_normal(objective, np.append(model.set_of > 0, True), control, warnings)
