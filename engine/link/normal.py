"""E2 and E3 under the engines that report a Normal law: `variational` and `map_laplace`."""

import numpy as np
import polars as pl

from heldout.engine.link import variational
from heldout.engine.link.covariance import Covariance, invert
from heldout.engine.link.doubt import Doubt, judge_moves
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.likelihood import terms
from heldout.engine.link.modes import COMPETING, find_modes, offset_starts
from heldout.engine.link.posterior import Model, Point
from heldout.engine.link.priors import Exchangeable
from heldout.engine.numerics.arrays import Flags, Floats
from heldout.schemas.link.control import Control
from heldout.schemas.result import Failure, Warnings


def fit_normal(
    model: Model, moved: Flags, doubt: Doubt, control: Control, warnings: Warnings
) -> Estimate:
    """`moved` marks the positions that the offset is added to."""
    limits = control.limits
    modes = find_modes(model, limits, offset_starts(model, limits))
    moves: dict[str, Floats] = {}
    if control.engine == "map_laplace":
        point, covariance = modes[0], _laplace(modes[0], warnings)
    else:
        fit = variational.from_mode(modes[0], control.shape_sd == "estimate", limits)
        moves = judge_moves(fit, doubt, limits)
        point, covariance = fit.point, fit.covariance
    statistics = {
        "delta_mode": modes[0].positions[-1],
        "n_modes": sum(mode.value <= modes[0].value + COMPETING for mode in modes),
        "gradient_norm": point.gradient_norm,
    }
    if control.shape_sd == "estimate" and isinstance(prior := point.model.prior, Exchangeable):
        statistics |= dict(zip(("hub_shape_sd", "spoke_shape_sd"), np.exp(prior.log_spreads)))
    covariance.add_extra_to(moved[:-1])
    moves = {term: _on_ruler(move, moved) for term, move in moves.items()}
    for move in moves.values():
        covariance.add_outer(move)
    mean = _on_ruler(point.positions, moved)
    marginals = Marginals.normal(mean, np.sqrt(covariance.variance))
    tables = {"covariance": _triangle(covariance), "modes": _modes(modes)}
    if moves:
        table = pl.DataFrame({term: move[:-1] for term, move in moves.items()})
        tables["judge_moves"] = table.with_row_index("position", 1).cast({"position": pl.Int64})
    return Estimate(marginals, statistics, tables)


def _on_ruler(positions: Floats, moved: Flags) -> Floats:
    values: Floats = np.append(positions[:-1], 0.0) + moved * positions[-1]
    return values


def _laplace(mode: Point, warnings: Warnings) -> Covariance:
    comparisons = mode.model.comparisons
    covariance = invert(comparisons, mode.model.prior, mode.terms.curvature)
    if covariance is None:
        reason = "the curvature at the mode is not positive definite; try the variational engine"
        raise Failure("hessian_not_pd", reason)
    v = covariance.of_margins(comparisons)
    averaged = terms(comparisons.margins(mode.positions), mode.epsilon, v)
    # At the mode w̄ = TᵀXᵀg, so this is δ's share of the step S(TᵀXᵀE[g] − w̄).
    gradient = comparisons.transpose_times(comparisons.count * (averaged.slope - mode.terms.slope))
    move = covariance.with_extra @ gradient
    if abs(move) > np.sqrt(covariance.variance[-1]) / 2:
        warnings.add(
            "mode_is_shrunk",
            f"the offset's mode lies about {abs(move):.2g} from its mean, over half its SD, so "
            "the interval is misplaced; use the variational engine",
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
