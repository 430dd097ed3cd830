"""Variables that are always in, levels that training lacks, and bandwidths that are passed over."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from .agreement import assert_agrees
from .surveys import FOREST, GWR, LINEAR, changed, hard_survey, select, stage, survey, variables

ZONES = {"column": "zone"}


@pytest.mark.parametrize("learner", [LINEAR, GWR], ids=str)
def test_always_is_in_the_null_model_and_counts_in_no_limit(learner):
    spec = {"always": ["soil", "a"], "candidates": ["noise", "b"], "max_vars": 1, "metric": "r2"}
    result = assert_agrees(hard_survey(), learner=learner, k=3, **spec)

    assert variables(result) == ["b"]
    assert result.summary["null_score"] > 0.1
    assert result["training"].columns[-4:] == ["z", "soil", "a", "b"]


@pytest.mark.slow
@pytest.mark.parametrize("learner", [LINEAR, GWR], ids=str)
def test_a_rare_level_bars_neither_its_variable_nor_the_outer_score(learner):
    points = hard_survey().with_columns(z=pl.col("z") + 5 * (pl.col("soil") == "clay"))
    result = assert_agrees(points, learner=learner, candidates=["a", "soil"], outer=ZONES, k=2)

    assert variables(result) == ["soil", "a"]
    assert result.summary["score_outer"] < result.summary["null_score_outer"]


def test_a_level_that_training_lacks_gets_the_mean_effect_weighted_by_rows():
    points = changed(
        survey().with_columns(z=pl.col("z") + 5 * (pl.col("soil") == "clay")), [1], soil="x"
    )
    result = select(points, candidates=["soil"])
    first = stage(result, "inner").row(0, named=True)

    assert variables(result) == ["soil"]
    assert first["predicted"] == pytest.approx(first["baseline"])


def test_in_a_forest_such_a_level_stands_where_the_mean_does():
    effect = pl.col("soil").replace_strict({"clay": 0, "loam": 11, "Peat": 20})
    points = changed(survey().with_columns(z=effect), [1], soil="x")
    assert_allclose(
        stage(select(points, learner=FOREST, candidates=["soil"]), "inner")["predicted"][0], 11
    )


@pytest.mark.slow
def test_a_bandwidth_that_reaches_fewer_rows_is_passed_over():
    sites = survey(n=6).select("east", "north").gather(np.arange(150) % 6)
    points = survey(n=150).with_columns(*sites)
    result = assert_agrees(points, learner={"kind": "gwr"}, candidates=["a", "b"], k=3)

    assert result.summary["n_scored"] == 150
    assert result["history"]["bandwidth"].min() > 20


def test_a_variable_is_clear_if_its_gain_by_fold_exceeds_its_standard_error():
    result = assert_agrees(survey(5))
    assert set(result["selected"]["clear"]) == {True, False}


def test_a_step_up_in_mtry_is_not_credited_to_a_candidate():
    points = survey(n=200).with_columns(z=pl.col("a") * 3, extra=survey(1, 200)["a"])
    spec = {"always": ["a", "b", "noise"], "candidates": ["extra"], "k": 3}
    result = select(points, learner=FOREST, **spec)
    stepped = select(points, learner=FOREST | {"mtry": 2}, **spec).summary["null_score"]
    (score, gain), null = (
        result["history"].select("score", "gain").row(1),
        result.summary["null_score"],
    )

    assert stepped < score < null  # so the step alone would have let `extra` in
    assert gain == pytest.approx(stepped - score)
    assert variables(result) == []
