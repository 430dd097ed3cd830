"""A judge from a scale widens the intervals by its own uncertainty, and changes nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from heldout.cli.notebook import link

from . import oracle
from .studies import E1, E2, E3, ROLES, simulate

STUDY = simulate(3, sizes=(4, 3), within=10, cross=25)


@pytest.fixture(scope="module")
def scales():
    specs = ({"set_id": ROLES[r], "observations": STUDY[f"{r}_observations"]} for r in ROLES)
    return [link("scale", spec | {"model_variant": "btl_e_b"}) for spec in specs]


def both_judges(scales, estimator, **control):
    """Fits under the hub's judge, and under the same values as numbers."""
    spec = {r: {"set_id": ROLES[r], "artifact": scale} for r, scale in zip(ROLES, scales)}
    spec |= {"estimator": estimator, "cross": STUDY["cross"], "control": control}
    numbers = {key: scales[0].summary[key] for key in ("model_variant", "beta", "epsilon")}
    judges = {"artifact": scales[0]}, numbers | {"source": "copied"}
    return [link("fit", spec | {"judge": judge}) for judge in judges]


# The move for β is a linear response, in which the spreads and the variances stay put.
@pytest.mark.parametrize(
    ("term", "spread", "tolerance"), [("epsilon", None, 3e-3), ("beta", 1, 5e-3)]
)
def test_a_move_is_that_of_a_direct_maximisation_under_other_judges(
    scales, term, spread, tolerance
):
    hub, (fit, _) = scales[0].summary, both_judges(scales, E3, shape_sd=spread)
    study = replace(STUDY, beta=hub["beta"], epsilon=hub["epsilon"])
    sides = (replace(study, **{term: hub[term] + s * hub[f"{term}_sd"]}) for s in (-1, 1))

    low, high = (oracle.linking(side, E3).variational(spread).mean[:-1] for side in sides)

    assert_allclose(fit["judge_moves"][term], (high - low) / 2, atol=tolerance)
    assert np.abs(high - low).max() > 10 * tolerance


@pytest.mark.parametrize("estimator", [E2, E3])
def test_only_the_variances_grow(scales, estimator):
    fit, fixed = both_judges(scales, estimator)
    moves = fit["judge_moves"]["beta", "epsilon"].to_numpy()
    added = (moves @ moves.T)[np.triu_indices(len(moves))]

    assert fit["items"]["theta_mean"].equals(fixed["items"]["theta_mean"])
    assert_allclose(fit["covariance"]["covariance"], fixed["covariance"]["covariance"] + added)
    offset = np.sum(moves[4:].mean(axis=0) ** 2)
    assert fit.summary["delta_sd"] ** 2 == pytest.approx(fixed.summary["delta_sd"] ** 2 + offset)
    assert offset > 0
    ours, theirs = (link("predict", {"fit": each, "pairs": STUDY.pairs}) for each in (fit, fixed))
    assert_allclose(ours["predictions"]["p_a"], theirs["predictions"]["p_a"], rtol=1e-12)


@pytest.mark.parametrize(("estimator", "control"), [(E1, {}), (E3, {"engine": "map_laplace"})])
def test_other_engines_hold_the_judge_fixed(scales, estimator, control):
    fit, fixed = both_judges(scales, estimator, **control)

    assert fit["items"].equals(fixed["items"])


def test_the_stretch_is_the_slope_of_a_direct_maximisation_in_epsilon(scales):
    dense, centre = oracle.scaling(STUDY, bias=1), logit(scales[0].summary["epsilon"])

    low, high = (dense.variational(lapses=True, logit=centre + step) for step in (-0.05, 0.05))

    slope = (high.mean - low.mean)[:-1] / (high.epsilon - low.epsilon)
    # Means that agree to 1e-5 are divided by a step of 0.008.
    assert_allclose(scales[0]["stretch"]["theta_per_epsilon"], slope, atol=3e-3)


def test_without_cross_rows_the_bridge_moves_as_its_scales_would(scales):
    spec = {r: {"set_id": ROLES[r], "artifact": scale} for r, scale in zip(ROLES, scales)}
    spec |= {"estimator": E2, "cross": STUDY["cross"].clear(), "judge": {"artifact": scales[0]}}
    stretch = np.hstack([scale["stretch"]["theta_per_epsilon"] for scale in scales])

    for fit in link("fit", spec), link("fit", {"prepared": link("prepare", spec)}):
        assert_allclose(fit["judge_moves"]["epsilon"], stretch * scales[0].summary["epsilon_sd"])
