"""Each warning is given for its cause, once, and not otherwise."""

import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import ROOT

from .surveys import PLANAR, changed, message, select, stage, survey

pytestmark = pytest.mark.slow

# With no spatial residual, so that it earns no warning.
CLEAN = survey(n=300).with_columns(
    z=pl.col("a") + 2 * (pl.col("soil") == "clay") + np.random.default_rng(9).normal(size=300)
)
EAST, NORTH = pl.col("east") - 500_000, pl.col("north") - 4_000_000
ZONES = {"column": "zone"}


@pytest.mark.parametrize("spec", [{}, {"outer": {"k": 3}}, {"select_on": "split"}], ids=str)
def test_a_clean_run_has_no_warning(spec):
    assert select(CLEAN, **spec).warnings == []


@pytest.mark.parametrize(
    ("code", "points", "spec", "words"),
    [
        ("rows_dropped", changed(changed(CLEAN, [1, 2], a=None), [2], z=None), {}, "z 1, a 2"),
        ("random_folds", CLEAN, {"method": "random_kfold"}, "outer score will hide"),
        ("blocks_below_range", survey(n=300), {"block_size": 100}, "auto_range"),
        ("no_range", CLEAN, {"auto_range": True, "outer": {"k": 3}}, "auto_range"),
        ("no_range", CLEAN, {"auto_range": True, "outer": {"k": 3}}, "outer fold 2, auto_range"),
        ("k_reduced", CLEAN, {"block_size": 1200}, "2 folds, not 5"),
        ("folds_unbalanced", changed(CLEAN, [1], zone=9), {"folds": ZONES}, "from 1 to"),
        ("constant_candidate", CLEAN.with_columns(b=0.1, noise=pl.lit("x")), {}, "b, noise"),
        ("nothing_selected", CLEAN, {"tol": 9}, "no_gain"),
        (
            "set_unscorable",
            changed(CLEAN, [1], soil="chalk", zone=3),
            {"folds": ZONES, "unseen_levels": "fail"},
            'soil has the level "chalk" in fold 3',
        ),
        (
            "wide_extent",
            CLEAN.with_columns(EAST / 40, NORTH / 100),
            {"coordinates": PLANAR | {"crs": "EPSG:4326"}},
            "km from the centre",
        ),
        (
            "looks_like_degrees",
            CLEAN.with_columns(EAST / 100, NORTH / 100),
            {"coordinates": PLANAR | {"crs": "EPSG:28992"}},
            "degrees",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_warning_names_its_cause(code, points, spec, words):
    result = select(points, **spec)

    assert result.warnings == [code]
    assert words in message(result, code)


def test_a_buffer_as_wide_as_the_range_makes_up_for_small_blocks():
    points = survey(n=300)
    spec = {"block_size": 400, "k": 20, "buffer": select(points).summary["range"]}
    assert "blocks_below_range" in select(points, **spec | {"buffer": 0}).warnings
    assert "blocks_below_range" not in select(points, **spec).warnings


def test_an_undivided_side_may_be_under_the_range():
    result = select(survey(n=300).with_columns(NORTH / 100, z=(EAST / 50).sin()), k=2)

    assert result.summary["grid_ny"] == 1
    assert 20 < result.summary["range"] < 490
    assert "blocks_below_range" not in result.warnings


def test_a_fold_with_one_training_row_predicts_nothing():
    result = select(changed(CLEAN.with_columns(zone=1), [1, 2], zone=2).slice(1), folds=ZONES)

    assert result.summary["n_scored"] == 1
    assert "298 inner rows" in message(result, "rows_unscored")


def test_a_split_is_refined_until_both_halves_have_ten_rows():
    result = select(changed(CLEAN, [1], east=510_000.0, north=4_007_000.0), select_on="split")

    assert "16 blocks" in message(result, "split_refined")
    assert result["split"]["half"].value_counts()["count"].min() >= 10


def test_under_fail_a_level_new_to_the_estimation_half_leaves_no_holdout_score():
    row = select(CLEAN, select_on="split")["estimation"]["row"][0]
    result = select(changed(CLEAN, [row], soil="chalk"), select_on="split", unseen_levels="fail")

    assert "chalk" in message(result, "holdout_failed")
    assert result.summary["score_holdout"] is None
    assert result.summary["null_score_holdout"] > 0


def test_a_split_that_selects_nothing_has_no_holdout_score():
    result = select(CLEAN, select_on="split", tol=9)

    assert result.summary["score_holdout"] is None
    assert_allclose(stage(result, "holdout")["predicted"], stage(result, "holdout")["baseline"])
    assert result.warnings == ["nothing_selected"]


def test_under_fail_a_level_new_to_an_outer_fold_leaves_no_outer_score():
    result = select(changed(CLEAN, [1], soil="chalk", zone=3), outer=ZONES, unseen_levels="fail")

    assert "outer fold 3" in message(result, "outer_failed")
    assert result["outer"]["score"].is_null().to_list() == [False, False, True, False]
    assert result.summary["score_outer"] is None


@pytest.mark.parametrize("learner", ["linear", "gwr", "forest"])
def test_a_nested_sweep_without_folds_leaves_no_outer_score(learner):
    points = CLEAN.with_columns(pl.col("zone") % 2)
    result = select(points, folds=ZONES, outer=ZONES, learner={"kind": learner}, candidates=["a"])

    assert "only one fold" in message(result, "outer_failed")
    assert result["outer"]["failure"].is_not_null().all()
    assert result.summary["score_outer"] is None
    assert result.summary["null_score"] > 0


def test_an_outer_fold_that_the_buffer_leaves_no_training_rows_has_no_score():
    points = CLEAN.with_columns(side=pl.col("zone").is_in([2, 3]))
    result = select(points, outer={"column": "side"}, folds=ZONES, buffer=800)

    assert "too few training rows" in message(result, "outer_failed")
    assert result.summary["score_outer"] is None


def test_a_nested_sweep_whose_range_leaves_one_block_takes_the_default_blocks():
    points = pl.read_csv(ROOT / "fixtures/artifacts/select-0.1.0/inputs/points.csv")
    points, spec = (
        points.rename({"x": "east", "y": "north"}),
        {"candidates": ["a", "b", "soil"], "k": 3},
    )
    result = select(points, auto_range=True, outer={"k": 3}, **spec)
    number = int(re.match(r"outer fold (\d), the range", message(result, "range_ignored"))[1])
    alone = select(points.filter(stage(result, "outer")["fold"] != number), **spec)

    assert result["outer"]["inner_score"][number - 1] == pytest.approx(alone.summary["score"])
    assert result.summary["score_outer"] is not None


@pytest.mark.parametrize("metric", ["rmse", "r2"])
@pytest.mark.parametrize(
    ("kind", "spec"), [("outer", {"outer": ZONES}), ("holdout", {"select_on": "split"})]
)
def test_an_honest_score_no_better_than_the_null_models_is_no_skill(kind, spec, metric):
    # In the rows that are held out, a has the opposite effect.
    half = select(CLEAN, select_on="split")["split"]["half"]
    turned = pl.col("zone") > 2 if kind == "outer" else half == "estimation"
    points = CLEAN.with_columns(z=pl.when(turned).then(-1).otherwise(2) * pl.col("a"))
    result = select(points, candidates=["a"], metric=metric, **spec)
    own, null = (result.summary[f"{name}_{kind}"] for name in ("score", "null_score"))

    assert own < null if metric == "r2" else own > null
    assert f"{metric} of {own:.4g}" in message(result, "no_skill")
