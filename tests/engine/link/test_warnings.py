"""Each warning, and each numerical failure that is kept as a result."""

import pytest

from .studies import (
    DETERMINISTIC,
    E1,
    E2,
    E3,
    LAPLACE,
    METHODS,
    Chain,
    judgments,
    message,
    one_sided,
    simulate,
    two_camps,
)

pytestmark = pytest.mark.slow
STUDY = simulate()
# A biased judge whose favourite always loses: the flat start is a saddle, not a mode.
SADDLE = simulate(sizes=(2, 1), cross=0, beta=3.0, epsilon=0.2).having(
    hub_observations=judgments("j", [("h1", "h2", 0), ("h2", "h1", 0)] * 20)
)


@pytest.mark.parametrize(("estimator", "control"), METHODS)
def test_initial_values_are_recorded_and_change_nothing(estimator, control):
    plain, given = (STUDY.fit(estimator, control | c) for c in ({}, {"initial": {"delta": 40}}))
    assert (plain.warnings, given.warnings) == ([], ["initial_ignored"])
    assert given.manifest["spec"]["control"]["initial"] == {"delta": 40}
    assert given.summary == plain.summary


def test_scale_and_prepare_warn_of_initial_values_too():
    control = {"initial": {"h1": 1}}
    assert STUDY.fit(E1, control, command="prepare").warnings == ["initial_ignored"]
    assert "initial_ignored" in STUDY.scale(control=control).warnings


@pytest.mark.parametrize(("draws", "rank"), [(2, 1), (3, 2), (4, 3)])
@pytest.mark.parametrize("control", [{}, LAPLACE])
def test_no_more_draws_than_directions_is_rank_deficient(draws, rank, control):
    fit = STUDY.having(hub_draws=STUDY["hub_draws"][:draws]).fit(E2, control)
    assert (fit.summary["hub_rank"], fit.summary["fit_valid"]) == (rank, True)
    assert fit.warnings == ["rank_deficient_bridge"] * (rank < 3)


@pytest.mark.parametrize(("estimator", "control"), DETERMINISTIC[:2])
@pytest.mark.parametrize(("far", "modes"), [(12, 2), (20, 2), (30, 1)])
def test_modes_within_ten_log_units_compete(estimator, control, far, modes):
    # Each further pair of rows costs the other mode about one log unit.
    fit = two_camps(far, 12).fit(estimator, control)
    assert (fit.summary["n_modes"], fit.summary["fit_valid"]) == (modes, True)
    assert fit.warnings == ["order_unbalanced"] + ["multimodal"] * (modes > 1)


@pytest.mark.parametrize("estimator", [E2, E3])
def test_map_laplace_warns_when_the_mode_is_far_from_the_mean(estimator):
    assert one_sided(epsilon=0.0).fit(estimator, LAPLACE).warnings == ["mode_is_shrunk"]
    assert one_sided(epsilon=0.0).fit(estimator).warnings == []


def test_a_scale_names_its_weakly_placed_items_and_stays_valid():
    cycle = [("h1", "h2", 1), ("h2", "h3", 1), ("h3", "h1", 1)]
    assert (
        simulate(sizes=(3, 1)).having(hub_observations=judgments("j", cycle)).scale().warnings == []
    )
    rows = judgments("j", [*cycle, ("h4", "h5", 1)])
    scale = simulate(sizes=(6, 1)).having(hub_observations=rows).scale()
    assert scale.summary["fit_valid"]
    assert "3 components" in message(scale, "disconnected")
    assert message(scale, "one_sided_items").endswith(": h4, h5")
    assert message(scale, "unjudged_items").endswith(": h6")


@pytest.mark.parametrize(
    ("study", "estimator", "control", "code"),
    [
        (STUDY, E1, {"subdivisions": 1}, "quadrature_failure"),
        (STUDY, E2, LAPLACE | {"maxit": 1}, "optimizer_failure"),
        (STUDY, E3, LAPLACE | {"gradient_tol": 1e-300}, "optimizer_failure"),
        (SADDLE, E3, LAPLACE, "hessian_not_pd"),
    ],
)
def test_a_failed_fit_is_kept_and_predicts_nothing(study, estimator, control, code, tmp_path):
    (spec, frames), chain = study.job(estimator, control), Chain(tmp_path)
    fit = chain.step("fit", spec, "fit", **frames)

    assert fit.warnings[0] == code
    assert fit["summary"]["identification", "fit_valid", "failure_code"].row(0) == (
        "failed",
        False,
        code,
    )
    assert {value for name, value in fit.summary.items() if name.startswith("delta_")} == {None}
    assert set(fit["items"][:, 6:].null_count().row(0)) == {fit["items"].height}
    chain.refused(["not valid", code], "predict", {"fit": "fit"}, pairs=study.pairs)


def test_the_sampler_needs_no_mode_to_start_from():
    assert STUDY.fit(E3, {"maxit": 1}).summary["fit_valid"]


def test_an_invalid_scale_links_and_predicts_nothing(tmp_path):
    chain, words = Chain(tmp_path), ["not", "valid", "hmc_gate_failed"]
    spec = chain.scales(STUDY, control={"max_draws": 100}) | {"estimator": E3}
    chain.refused(words, "fit", spec, cross=STUDY["cross"])
    chain.refused(words, "predict", {"fit": "hub"}, pairs="a_item,b_item\nh1,h2\n")
