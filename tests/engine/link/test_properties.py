"""What must hold for any study."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from .oracle import Grid
from .studies import E1, E2, E3, LAPLACE, METHODS, ROLES, Chain, draws_of, long_form, simulate
from .test_laplace import covariance_of

pytestmark = pytest.mark.slow
studies = st.builds(
    simulate,
    seed=st.integers(0, 1000),
    sizes=st.tuples(st.integers(2, 6), st.integers(1, 6)),
    within=st.sampled_from([5, 1]),
    cross=st.sampled_from([25, 4]),
    beta=st.sampled_from([0.3, -0.1]),
    epsilon=st.sampled_from([0.08, 0.0]),
)
every_method = pytest.mark.parametrize(("estimator", "control"), METHODS)
TABLES = ("cross", "hub_observations", "spoke_observations")
# Two fits that each stop at a gradient of 1e-6.
CLOSE = {"rtol": 1e-5, "atol": 1e-5}
few = settings(max_examples=4)


def assert_agree(fit, found, wanted):
    """Means, SDs and intervals' ends. Two samples differ by their Monte Carlo error."""
    if fit.summary["engine"] != "hmc":
        return assert_allclose(found, wanted, **CLOSE)
    assert fit.summary["fit_valid"]
    errors = np.abs(found - wanted) - wanted[..., [1]] * [0.25, 0.25, 0.8, 0.8]
    assert errors.max() < 1e-9


def estimates(fit):
    return fit["items"]["theta_mean", "theta_sd", "theta_lower", "theta_upper"].to_numpy()


def offset(fit):
    return np.array([fit.summary[f"delta_{name}"] for name in ("mean", "sd", "lower", "upper")])


def reversed_rows(rows):
    sides = {"a_set": "b_set", "a_item": "b_item", "b_set": "a_set", "b_item": "a_item"}
    return rows.rename(sides).with_columns(y_a=1 - pl.col("y_a"))


@every_method
@few
@given(studies)
def test_the_order_of_rows_and_columns_changes_no_estimate_or_fingerprint(
    estimator, control, study
):
    shuffled = {
        name: frame.sample(fraction=1, shuffle=True, seed=1).select(frame.columns[::-1])
        for name, frame in study.frames.items()
    }
    fit, again = study.fit(estimator, control), study.having(**shuffled).fit(estimator, control)
    for table in ("summary", "items", "fingerprints"):
        assert_frame_equal(fit[table], again[table], check_exact=True)
    assert fit.manifest["evidence"] == again.manifest["evidence"]
    kept = again["observations"].filter(block="cross")["observation_id"]
    assert kept.equals(shuffled["cross"]["observation_id"])


@every_method
@few
@given(studies)
def test_renaming_items_or_adding_constants_changes_no_estimate(estimator, control, study):
    # Both sets get the same local ids, in the opposite order.
    names = {f"{role[0]}{n}": f"é{9 - n}" for role in ROLES for n in range(1, 7)}
    frames = {}
    for name, frame in study.frames.items():
        if name.endswith("draws"):
            frame = frame.rename(names, strict=False).select(pl.all() + pl.int_range(pl.len()) ** 2)
        frames[name] = frame.with_columns(
            pl.col("^item_id|._item$").replace(names), pl.col("^theta$") + 37.5
        )
    fit, again = study.fit(estimator, control), study.having(**frames).fit(estimator, control)

    hub, spoke = np.split(estimates(again), [fit.summary["n_hub"]])
    assert_agree(fit, np.vstack([hub[::-1], spoke[::-1]]), estimates(fit))


@every_method
@few
@given(studies)
def test_swapping_hub_and_spoke_negates_the_offset(estimator, control, study):
    spec, _ = study.job(estimator)
    fit = study.fit(estimator, control | {"delta_prior": {"mean": 0.4}})
    swapped = study.fit(
        estimator, control | {"delta_prior": {"mean": -0.4}}, hub=spec["spoke"], spoke=spec["hub"]
    )
    assert_agree(fit, offset(swapped)[[0, 1, 3, 2]] * [-1, 1, -1, -1], offset(fit))
    if estimator == E3:
        spreads = [f"{role}_shape_sd" for role in ROLES]
        assert_allclose(swapped["summary"][spreads[::-1]], fit["summary"][spreads], rtol=0.15)


@every_method
@few
@given(studies)
def test_showing_every_pair_the_other_way_round_changes_nothing(estimator, control, study):
    turned = study.having(**{name: reversed_rows(study[name]) for name in TABLES})
    fit, again = (s.fit(estimator, control) for s in (study, replace(turned, beta=-study.beta)))
    assert_agree(fit, estimates(again), estimates(fit))
    hub, spoke = fit["items"].partition_by("role")
    assert hub["theta_mean"].sum() == pytest.approx(0, abs=1e-12)
    assert spoke["theta_mean"].mean() == pytest.approx(fit.summary["delta_mean"], abs=1e-12)


@every_method
def test_reversed_predictions_sum_to_one_without_bias(estimator, control):
    study = simulate(beta=0.0)
    turned = reversed_rows(study.pairs).with_columns(pl.col("observation_id") + "r")
    pairs = pl.concat([study.pairs, turned], how="diagonal")
    p = study.predict(estimator, control, pairs)[1]["predictions"]["p_a"]
    assert_allclose(p[:8] + p[8:], 1, rtol=1e-11)


@every_method
@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({"epsilon": 1.0}, "unidentified"),
        ({"cross": 0}, "prior_only"),
        ({"cross": 0, "epsilon": 1.0}, "prior_only"),
    ],
)
def test_without_cross_set_evidence_the_offset_is_its_prior(estimator, control, options, label):
    prior = {"delta_prior": {"mean": -1.5, "sd": 2}}
    fit, predicted = simulate(**options).predict(estimator, control | prior)
    assert fit.summary["identification"] == label
    assert fit.warnings == ["prior_only"] * (label == "prior_only")
    assert offset(fit)[:2].tolist() == [-1.5, 2]
    assert_allclose(offset(fit)[2:], [-1.5 - 2 * 1.959964, -1.5 + 2 * 1.959964], rtol=1e-7)
    if "epsilon" in options:
        assert_allclose(predicted["predictions"]["p_a"], 0.5, rtol=1e-12)


@every_method
def test_prepare_then_fit_equals_fit_alone(estimator, control, tmp_path):
    study, chain = simulate(), Chain(tmp_path)
    spec, frames = study.job(estimator, control | {"initial": {"delta": 3}})
    chain.step("prepare", spec, "prepared", **frames)

    staged, alone = chain.step("fit", {"prepared": "prepared"}, "a"), chain.step("fit", spec, "b")

    for part in ("tables", "evidence", "warnings"):
        assert staged.manifest[part] == alone.manifest[part]
    assert staged.manifest["spec"]["control"] == alone.manifest["spec"]["control"]


@pytest.mark.parametrize("control", [{}, LAPLACE])
@few
@given(studies)
def test_without_cross_rows_e2_returns_its_draws_means_and_covariance(control, study):
    fit = study.having(cross=study["cross"].clear()).fit(E2, control)
    draws = study["hub_draws"].to_numpy()
    draws, hub = draws - draws.mean(axis=1, keepdims=True), draws.shape[1]
    covariance = covariance_of(fit) if control else np.cov(draws_of(fit).T)
    sd, error = draws.std(axis=0, ddof=1), 1e-9 if control else 0.2
    assert_allclose((fit["items"]["theta_mean"][:hub] - draws.mean(axis=0)) / sd, 0, atol=error)
    assert_allclose((covariance[:hub, :hub] - np.cov(draws.T)) / np.outer(sd, sd), 0, atol=error)


@few
@given(studies)
def test_without_cross_rows_e3_returns_each_sets_own_scale(study):
    judge = {"model_variant": "btl", "beta": 0, "epsilon": 0}
    fit = study.having(cross=study["cross"].clear()).fit(E3, judge=judge)
    for role in ROLES:
        scale = study.scale("btl", role)
        found, (wanted, sd) = fit["items"].filter(role=role), scale["points"]["theta", "theta_sd"]
        assert ((found["theta_mean"] - wanted).abs() <= 0.25 * sd + 1e-9).all()
        assert_allclose(fit.summary[f"{role}_shape_sd"], scale.summary["shape_sd"], rtol=0.15)


@few
@given(studies)
def test_e2_on_identical_draws_has_the_mode_of_e1(study):
    points = {role: study[f"{role}_points"] for role in ROLES}
    draws = {
        f"{role}_draws": pl.DataFrame({item: [theta] * 3 for item, theta in table.rows()})
        for role, table in points.items()
    }
    grid, summary = (
        Grid(study, np.linspace(-10, 10, 20_001)),
        study.having(**draws).fit(E2, LAPLACE).summary,
    )
    assert summary["delta_mode"] == pytest.approx(grid.delta[grid.density().argmax()], abs=1e-3)
    assert summary["hub_rank"] == summary["spoke_rank"] == 0


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        ["draw", "theta", "x", "y"],
        ["item_id", "draw", "theta", "z"],
        ["a", "A", "Theta", "theta"],
        ["007", "7", "7.5", "1e3"],
        ["*", "a.b", 'a "b", c', "𝒳"],
    ],
)
def test_long_and_wide_draws_agree_whatever_the_items_are_called(names, as_text):
    study = simulate()
    renaming = dict(zip(study["hub_draws"].columns, names))
    wide = pl.DataFrame({renaming[values.name]: values.to_numpy() for values in study["hub_draws"]})
    long = long_form(study["hub_draws"]).with_columns(pl.col("item_id").replace(renaming)).reverse()
    cross = study["cross"].with_columns(pl.col("a_item", "b_item").replace(renaming))

    from_wide, from_long = (
        study.having(hub_items=None, cross=cross, hub_draws=d.write_csv() if as_text else d).fit(
            E2, LAPLACE
        )
        for d in (wide, long)
    )

    assert from_wide.manifest["tables"] == from_long.manifest["tables"]
    assert from_wide["items"]["item_id"][:4].to_list() == sorted(names, key=str.encode)
    assert_allclose(offset(from_wide), offset(study.fit(E2, LAPLACE)), **CLOSE)


@pytest.mark.parametrize("estimator", [E1, E2, E3])
def test_a_scale_artifact_gives_what_its_own_table_gives(estimator, tmp_path):
    study, chain = simulate(), Chain(tmp_path)
    spec = chain.scales(study) | {"estimator": estimator}
    spec["judge"] = study.job(estimator)[0]["judge"]
    fit = chain.step("fit", spec, "fit", cross=study["cross"])
    tables = {
        f"{role}_{name}": pl.read_parquet(tmp_path / role / f"{name}.parquet")
        for role in ROLES
        for name in ("points", "draws", "observations")
    }

    raw = study.having(**tables).fit(estimator)

    assert_frame_equal(fit["items"], raw["items"], check_exact=True)
    assert_frame_equal(fit["fingerprints"].head(3), raw["fingerprints"].head(3))
