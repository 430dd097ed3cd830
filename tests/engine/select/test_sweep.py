"""The linear and GWR sweeps, and their honest scores, against fits from scratch."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from . import oracle
from .surveys import GWR, LINEAR, SPEC, changed, select, stage, survey, variables

# Normal equations square the condition number, which is up to 1e4 in the smallest local fits.
RTOL = 1e-7
FIGURES = ["score", "gain", "fold_gain", "fold_gain_se", "n_pred", "bandwidth"]


def assert_sweep_agrees(points, **spec):
    result = select(points, **spec)
    history, null, final = oracle.sweep(points, result["folds"]["fold"].to_numpy(), SPEC | spec)

    assert result["history"].select("step", "variable").rows() == [row[:2] for row in history]
    expected = np.array([row[2:] for row in history], float)
    assert_allclose(result["history"].select(FIGURES).to_numpy(), expected, RTOL, atol=1e-10)
    assert variables(result) == final.names
    assert result["history"].filter("chosen")["variable"].to_list() == final.names
    assert_allclose(stage(result, "inner")["predicted"], final.predicted, RTOL, atol=1e-9)
    assert result.summary["null_score"] == pytest.approx(null.score, RTOL)
    assert result.summary["bandwidth"] == final.bandwidth
    return result


@pytest.mark.parametrize(
    "spec",
    [{}, {"metric": "mae", "buffer": 250}, {"metric": "r2", "tol": 0.1}, {"se_mult": 3}],
    ids=str,
)
def test_linear_sweep_equals_refitting_every_set(spec):
    assert assert_sweep_agrees(survey(), **spec).summary["n_selected"]


@pytest.mark.parametrize("learner", [LINEAR, GWR | {"bandwidth": 200}], ids=str)
def test_a_category_of_many_levels_that_holds_another_equals_refitting(learner):
    points = survey(n=400)
    plot = points["soil"] + pl.Series(np.arange(400) % 4).cast(pl.String)
    spec = {"candidates": ["a", "soil", "plot", "b"], "learner": learner}
    result = assert_sweep_agrees(points.with_columns(plot=plot), **spec)
    assert "soil" in variables(result)


def test_selecting_more_levels_than_folds_equals_refitting():
    plot = np.arange(400) % 12
    points = survey(n=400).with_columns(
        pl.col("z") + plot % 5, plot=plot.astype(str), half=(plot % 2).astype(str)
    )
    spec = {"candidates": ["a", "b", "soil", "plot", "half"], "categorical": ["plot", "half"]}
    assert variables(assert_sweep_agrees(points, **spec)) == ["a", "plot", "b", "soil"]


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
    assert_sweep_agrees(survey(3, n=90), learner={"kind": "gwr", **settings}, **spec)


def test_points_beyond_a_fixed_bandwidth_are_left_out_of_every_score():
    learner = {"kind": "gwr", "bandwidth": 300, "adaptive": False}
    result = assert_sweep_agrees(survey(), learner=learner, candidates=["a"], metric="r2")

    assert 0 < result.summary["n_scored"] < 120
    assert result["predictions"]["scored"].equals(result["predictions"]["predicted"].is_not_null())
    assert "rows_unscored" in result.warnings


@pytest.mark.parametrize("kernel", ["bisquare", "gaussian"])
def test_at_a_bandwidth_of_zero_only_coincident_rows_count(kernel):
    sites = survey(n=10).select("east", "north").gather(np.arange(120) % 10)
    points = survey().with_columns(*sites, zone=np.arange(120) // 40)
    learner = {"kind": "gwr", "bandwidth": 5, "kernel": kernel}
    result = assert_sweep_agrees(points, learner=learner, folds={"column": "zone"})

    assert result.summary["n_scored"] == 120


@pytest.mark.parametrize("learner", [LINEAR, GWR], ids=str)
def test_a_column_that_is_constant_in_training_is_left_out_of_that_fit(learner):
    points = survey().with_columns(patch=(pl.col("zone") == 1) * pl.col("b"))
    spec = {"candidates": ["patch", "a"], "folds": {"column": "zone"}}
    assert_sweep_agrees(points, learner=learner, **spec)


def test_two_categories_that_share_a_level_are_fitted_together():
    rng = np.random.default_rng(0)
    cover = np.where(survey()["soil"] == "loam", "wood", rng.choice(["crop", "fen", "town"], 120))
    points = survey().with_columns(cover=cover, z=pl.col("z") + 2.0 * (cover == "fen"))
    result = assert_sweep_agrees(points, candidates=["cover", "a", "soil", "b"])

    assert {"cover", "soil"} <= set(variables(result))


def test_a_level_found_in_one_fold_keeps_its_category_out():
    result = assert_sweep_agrees(changed(survey(), [7], soil="chalk"))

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
    result = select(survey(), folds={"column": "zone"}, **spec)

    assert (result.summary["stop_reason"], variables(result)) == (reason, selected)
    assert (result.summary["score"] is None) == (not selected)
    steps = result["history"]["step"].max()
    assert sum(line.startswith("step ") for line in result.run.stderr.splitlines()) == steps


@pytest.mark.parametrize("order", [["a", "twin"], ["twin", "a"]])
def test_a_tie_goes_to_the_first_candidate(order):
    points = survey().with_columns(twin=0.1 * pl.col("a") + 7)
    assert variables(select(points, candidates=order)) == order[:1]


def held_out(points, train, test, spec):
    """The selected set, and its and the null model's predictions, by the oracle."""
    rows = points.filter(train)
    _, null, final = oracle.sweep(rows, oracle.blocks(oracle.places(rows), 3)[1], SPEC | spec)
    return final, *(
        oracle.predict(points, each.names, train, test, spec["learner"], each.bandwidth)
        for each in (final, null)
    )


@pytest.mark.parametrize("learner", [LINEAR, {"kind": "gwr"}], ids=str)
def test_split_fits_on_one_half_and_scores_on_the_other(learner):
    spec = {"learner": learner, "k": 3, "buffer": 80, "metric": "r2", "candidates": ["b", "a"]}
    points = survey(n=160)
    xy, y = oracle.places(points), points["z"].to_numpy()
    test = oracle.blocks(xy, 2, target=6)[1] == 2
    train = oracle.training(xy, test, 80)
    final, predicted, null = held_out(points, train, test, spec)

    result = select(points, select_on="split", **spec)

    halves = np.select([train, test], ["selection", "estimation"], "buffer")
    assert result["split"]["half"].to_list() == halves.tolist()
    assert variables(result) == final.names
    assert_allclose(stage(result, "holdout")["predicted"], predicted, RTOL)
    assert set(stage(result, "holdout")["fold"]) == {1}
    for name, values in {"score_holdout": predicted, "null_score_holdout": null}.items():
        expected = oracle.score("r2", y[test], values, y[train].mean())
        assert result.summary[name] == pytest.approx(expected, RTOL, abs=1e-12)
    wanted = points.with_row_index("row", 1).filter(test).rename({"east": "x", "north": "y"})
    assert result["estimation"].equals(wanted.select("row", "x", "y", "z", *final.names))


@pytest.mark.parametrize(("learner", "tol"), [(LINEAR, 0.1), (LINEAR, 100), (GWR, 0)], ids=str)
def test_outer_pools_what_each_training_set_selects(learner, tol):
    spec = {"learner": learner, "k": 3, "buffer": 80, "tol": tol, "candidates": ["b", "a", "noise"]}
    points = survey()
    xy, y = oracle.places(points), points["z"].to_numpy()
    outer, (predicted, null), rows, steps = oracle.blocks(xy, 4)[1], np.empty((2, 120)), [], []
    for fold in (1, 2, 3, 4):
        train = oracle.training(xy, test := outer == fold, 80)
        final, predicted[test], null[test] = held_out(points, train, test, spec)
        scores = [oracle.score("rmse", y[test], each[test], None) for each in (predicted, null)]
        inner = final.score if final.names else np.nan
        rows.append([fold, train.sum(), test.sum(), len(final.names), inner, *scores])
        steps += [(fold, step, name) for step, name in enumerate(final.names, 1)]

    result = select(points, outer={"k": 4}, **spec)

    assert_allclose(result["outer"].drop("failure").to_numpy(), rows, RTOL)
    assert result["outer_selected"].rows() == steps
    counts = {name: sum(step[2] == name for step in steps) for name in spec["candidates"]}
    assert result["frequency"].rows() == [(name, n, n / 4) for name, n in counts.items()]
    assert stage(result, "outer")["fold"].to_list() == outer.tolist()
    assert_allclose(stage(result, "outer")["predicted"], predicted, RTOL)
    for name, values in {"score_outer": predicted, "null_score_outer": null}.items():
        assert result.summary[name] == pytest.approx(oracle.score("rmse", y, values, None), RTOL)
    assert result.summary["estimated_fits"] == 3 * (3 + 2 + 1) * (1 + 4)


@pytest.mark.parametrize("metric", ["rmse", "r2"])
@pytest.mark.parametrize("learner", [LINEAR, {"kind": "gwr"}], ids=str)
def test_a_training_set_with_a_constant_response_selects_nothing(learner, metric):
    points = survey().with_columns(z=pl.when(zone=1).then("z").otherwise(0.1))
    result = select(points, outer={"column": "zone"}, learner=learner, metric=metric)

    assert result["outer"]["n_selected"][0] == 0
    assert_allclose(stage(result, "outer").filter(fold=1)["predicted"], 0.1)


@pytest.mark.parametrize(
    ("spec", "honest"),
    [({}, "outer.k"), ({"outer": {"k": 3}}, "score_outer"), ({"select_on": "split"}, "one region")],
)
def test_the_terminal_calls_the_score_a_criterion_and_points_to_an_honest_one(spec, honest):
    said = " ".join(select(survey(), **spec).run.text.split())

    assert "selection criterion" in said
    assert "performance" not in said
    assert honest in said
