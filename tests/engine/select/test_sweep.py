"""The linear and GWR sweeps, and their honest scores, against fits from scratch."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from . import oracle
from .agreement import RTOL, assert_agrees
from .surveys import GWR, LINEAR, changed, select, stage, survey, variables

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "spec",
    [{}, {"metric": "mae", "buffer": 250}, {"metric": "r2", "tol": 0.1}, {"se_mult": 3}],
    ids=str,
)
def test_linear_sweep_equals_refitting_every_set(spec):
    assert assert_agrees(survey(), **spec).summary["n_selected"]


@pytest.mark.parametrize("learner", [LINEAR, GWR | {"bandwidth": 200}], ids=str)
def test_a_category_of_many_levels_that_holds_another_equals_refitting(learner):
    points = survey(n=400)
    plot = points["soil"] + pl.Series(np.arange(400) % 4).cast(pl.String)
    spec = {"candidates": ["a", "soil", "plot", "b"], "learner": learner}
    result = assert_agrees(points.with_columns(plot=plot), **spec)
    assert "soil" in variables(result)


def test_selecting_more_levels_than_folds_equals_refitting():
    plot = np.arange(400) % 12
    points = survey(n=400).with_columns(
        pl.col("z") + plot % 5, plot=plot.astype(str), half=(plot % 2).astype(str)
    )
    spec = {"candidates": ["a", "b", "soil", "plot", "half"], "categorical": ["plot", "half"]}
    assert variables(assert_agrees(points, **spec)) == ["a", "plot", "b", "soil"]


def test_linear_predictions_equal_statsmodels():
    points = survey(1)
    result = select(points)
    x, y = oracle.design(points, variables(result)), points["z"].to_numpy()
    assert "soil" in variables(result)

    for (fold,), rows in stage(result, "inner").group_by("fold"):
        test = (result["folds"]["fold"] == fold).to_numpy()
        fit = sm.OLS(y[~test], x[~test]).fit()
        assert_allclose(rows["predicted"], fit.predict(x[test]), atol=1e-12)  # rounding alone
        assert_allclose(rows["baseline"], y[~test].mean())


def test_gwr_predictions_equal_statsmodels_across_many_tiles():
    points = survey(2, n=1200)
    result = select(points, learner=GWR, k=2)
    x, y = oracle.design(points, variables(result)), points["z"].to_numpy()
    xy, fold = oracle.places(points), result["folds"]["fold"].to_numpy()

    for row in range(0, 1200, 7):
        train = fold != fold[row]
        weights = oracle.kernel_weights(cdist(xy[[row]], xy[train])[0], GWR, 40)
        expected = x[row] @ sm.WLS(y[train], x[train], weights).fit().params
        assert result["predictions"]["predicted"][row] == pytest.approx(expected, RTOL)


@pytest.mark.parametrize(
    "settings",
    [
        {"bandwidth": 30},
        {"bandwidth": 8, "kernel": "gaussian"},
        {"bandwidth": 1500, "adaptive": False},
        {"bandwidth": 500, "adaptive": False, "kernel": "gaussian"},
        {},
        {"kernel": "gaussian"},
    ],
    ids=str,
)
def test_gwr_sweep_equals_a_weighted_fit_at_every_point(settings):
    spec = {"candidates": ["soil", "a", "b"], "buffer": 100, "k": 3}
    assert_agrees(survey(3, n=90), learner={"kind": "gwr", **settings}, **spec)


@pytest.mark.parametrize("sites", [4, 45])
def test_gwr_rows_that_share_a_site_equal_their_own_weighted_fits(sites):
    shared = survey(n=sites).select("east", "north").gather(np.arange(90) % sites)
    points = survey(3, n=90).with_columns(*shared, zone=np.arange(90) % 7 % 3)
    assert_agrees(points, learner={"kind": "gwr", "kernel": "gaussian"}, folds={"column": "zone"})


def test_points_beyond_a_fixed_bandwidth_are_left_out_of_every_score():
    learner = {"kind": "gwr", "bandwidth": 300, "adaptive": False}
    result = assert_agrees(survey(), learner=learner, candidates=["a"], metric="r2")

    assert 0 < result.summary["n_scored"] < 120
    assert result["predictions"]["scored"].equals(result["predictions"]["predicted"].is_not_null())
    assert "rows_unscored" in result.warnings


@pytest.mark.parametrize("kernel", ["bisquare", "gaussian"])
def test_at_a_bandwidth_of_zero_only_coincident_rows_count(kernel):
    sites = survey(n=10).select("east", "north").gather(np.arange(120) % 10)
    points = survey().with_columns(*sites, zone=np.arange(120) // 40)
    learner = {"kind": "gwr", "bandwidth": 5, "kernel": kernel}
    result = assert_agrees(points, learner=learner, folds={"column": "zone"})

    assert result.summary["n_scored"] == 120


@pytest.mark.parametrize("learner", [LINEAR, GWR], ids=str)
def test_a_column_that_is_constant_in_training_is_left_out_of_that_fit(learner):
    points = survey().with_columns(patch=(pl.col("zone") == 1) * pl.col("b"))
    spec = {"candidates": ["patch", "a"], "folds": {"column": "zone"}}
    assert_agrees(points, learner=learner, **spec)


def test_two_categories_that_share_a_level_are_fitted_together():
    rng = np.random.default_rng(0)
    cover = np.where(survey()["soil"] == "loam", "wood", rng.choice(["crop", "fen", "town"], 120))
    points = survey().with_columns(cover=cover, z=pl.col("z") + 2.0 * (cover == "fen"))
    result = assert_agrees(points, candidates=["cover", "a", "soil", "b"])

    assert {"cover", "soil"} <= set(variables(result))


def test_under_fail_a_level_found_in_one_fold_keeps_its_category_out():
    result = assert_agrees(changed(survey(), [7], soil="chalk"), unseen_levels="fail")

    assert "soil" not in variables(result)
    assert result["history"].filter(variable="soil")["failure"].str.contains("chalk").all()


def test_a_nearly_perfect_fit_keeps_its_digits():
    points = survey().with_columns(z=pl.col("a") + 1e-7 * pl.col("b") + 1e-12 * pl.col("noise"))
    result = select(points)

    assert variables(result) == ["a", "b"]
    assert result.summary["score"] == pytest.approx(1e-12, rel=0.2)  # the noise's spread


@pytest.mark.parametrize(
    ("spec", "reason", "selected"),
    [
        ({"candidates": ["b", "a"], "max_vars": 2}, "exhausted", ["a", "b"]),
        ({"max_vars": 1}, "max_vars", ["a"]),
        ({"candidates": ["a", "zone"], "categorical": ["zone"]}, "all_failed", ["a"]),
        ({"tol": 100}, "no_gain", []),
    ],
)
def test_stop_reason_is_the_first_that_applies(spec, reason, selected):
    result = select(survey(), folds={"column": "zone"}, unseen_levels="fail", **spec)

    assert (result.summary["stop_reason"], variables(result)) == (reason, selected)
    assert (result.summary["score"] is None) == (not selected)
    steps = result["history"]["step"].max()
    assert sum(line.startswith("step ") for line in result.run.stderr.splitlines()) == steps


@pytest.mark.parametrize("order", [["a", "twin"], ["twin", "a"]])
def test_a_tie_goes_to_the_first_candidate(order):
    points = survey().with_columns(twin=0.1 * pl.col("a") + 7)
    assert variables(select(points, candidates=order)) == order[:1]


@pytest.mark.parametrize("learner", [LINEAR, {"kind": "gwr"}], ids=str)
def test_split_fits_on_one_half_and_scores_on_the_other(learner):
    spec = {"learner": learner, "k": 3, "buffer": 80, "metric": "r2", "candidates": ["b", "a"]}
    points = survey(n=160)
    result = assert_agrees(points, select_on="split", **spec)

    assert set(stage(result, "holdout")["fold"]) == {1}
    rows = points.with_row_index("row", 1).rename({"east": "x", "north": "y"})
    wanted = rows.filter(result["split"]["half"] == "estimation")
    assert result["estimation"].equals(wanted.select("row", "x", "y", "z", *variables(result)))


@pytest.mark.parametrize(("learner", "tol"), [(LINEAR, 0.1), (LINEAR, 100), (GWR, 0)], ids=str)
def test_outer_pools_what_each_training_set_selects(learner, tol):
    spec = {"learner": learner, "k": 3, "buffer": 80, "tol": tol, "candidates": ["b", "a", "noise"]}
    result = assert_agrees(survey(), outer={"k": 4}, **spec)

    counts = {
        name: (result["outer_selected"]["variable"] == name).sum() for name in spec["candidates"]
    }
    assert result["frequency"].rows() == [(name, n, n / 4) for name, n in counts.items()]
    assert result.summary["estimated_fits"] == 3 * (3 + 2 + 1) * (1 + 4)


@pytest.mark.parametrize("metric", ["rmse", "r2"])
@pytest.mark.parametrize("learner", [LINEAR, {"kind": "gwr"}], ids=str)
def test_a_training_set_with_a_constant_response_selects_nothing(learner, metric):
    points = survey().with_columns(z=pl.when(zone=1).then("z").otherwise(0.1))
    result = select(points, outer={"column": "zone"}, learner=learner, metric=metric)

    assert result["outer"]["n_selected"][0] == 0
    assert_allclose(stage(result, "outer").filter(fold=1)["predicted"], 0.1)
