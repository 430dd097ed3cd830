"""The engine `map_laplace`: a Normal law at the posterior's mode."""

import numpy as np
import polars as pl

from heldout.engine.link.deterministic.bridge import Bridge
from heldout.engine.link.deterministic.covariance import Covariance, invert
from heldout.engine.link.deterministic.likelihood import Comparisons, average_slope
from heldout.engine.link.deterministic.modes import COMPETING, find_modes, offset_starts
from heldout.engine.link.deterministic.posterior import Objective, Point
from heldout.engine.link.deterministic.priors import Exchangeable, Prior
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.model import Model
from heldout.schemas.link.control import Control
from heldout.schemas.result import Failure, Warnings


def by_laplace(
    model: Model, control: Control, statistics: dict[str, float], warnings: Warnings
) -> Estimate:
    """E2's ranks are added to `statistics` at once, so that a failure keeps them."""
    prior: Prior
    if model.draws:
        prior = Bridge(model.draws, model.offset_mean, model.offset_sd)
        statistics["hub_rank"], statistics["spoke_rank"] = (shape.rank for shape in prior.shapes)
    else:
        spread = model.spread or 1.0
        prior = Exchangeable(model.set_sizes, spread, model.offset_mean, model.offset_sd)
    objective = Objective(Comparisons.of(model), prior, model.epsilon or 0.0)
    modes = find_modes(objective, control.limits, offset_starts(objective, control.limits))
    best, covariance = modes[0], _laplace(modes[0], warnings)
    found = {
        "delta_mode": best.positions[-1],
        "n_modes": sum(mode.value <= best.value + COMPETING for mode in modes),
        "gradient_norm": best.gradient_norm,
    }
    moved = np.append(model.set_of > 0, True)  # the positions that the offset is added to
    covariance.add_offset_to(moved[:-1])
    mean = np.append(best.positions[:-1], 0.0) + moved * best.positions[-1]
    marginals = Marginals.normal(mean, np.sqrt(covariance.variance))
    tables = {"covariance": _triangle(covariance), "modes": _modes(modes)}
    return Estimate(marginals[:-1], marginals[-1:], found, tables)


def _laplace(mode: Point, warnings: Warnings) -> Covariance:
    comparisons = mode.objective.comparisons
    covariance = invert(comparisons, mode.objective.prior, mode.terms.curvature)
    if covariance is None:
        reason = "the curvature at the mode is not positive definite; try the default engine"
        raise Failure("hessian_not_pd", reason)
    v = covariance.of_margins(comparisons)
    averaged = average_slope(comparisons.margins(mode.positions), v, mode.objective.epsilon)
    # At the mode w̄ = TᵀXᵀg, so this is δ's share of the step S(TᵀXᵀE[g] − w̄).
    gradient = comparisons.transpose_times(comparisons.count * (averaged - mode.terms.slope))
    move = covariance.with_offset @ gradient
    if abs(move) > np.sqrt(covariance.variance[-1]) / 2:
        warnings.add(
            "mode_is_shrunk",
            f"the offset's mode lies about {abs(move):.2g} from its mean, over half its SD, so "
            "the interval is misplaced; use the default engine",
        )
    return covariance


def _triangle(covariance: Covariance) -> pl.DataFrame:
    """Row by row, from the diagonal. It is packed into the matrix's own memory, and ruins it."""
    items = len(covariance.upper) - 1
    position = np.arange(1, items + 1, dtype=np.int32)
    packed, ends = covariance.upper.reshape(-1), position[::-1].cumsum().tolist()
    for i, end in enumerate(ends):
        packed[end - (items - i) : end] = covariance.upper[i, i:items]
    return pl.DataFrame(
        {
            "i": position.repeat(position[::-1]),
            "j": np.concatenate([position[i:] for i in range(items)]),
            "covariance": packed[: ends[-1]],
        }
    )


def _modes(modes: list[Point]) -> pl.DataFrame:
    rows = [(mode.positions[-1], mode.value, mode is modes[0]) for mode in modes]
    return pl.DataFrame(rows, {"delta": float, "objective": float, "selected": bool}, orient="row")
