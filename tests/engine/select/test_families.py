"""Presences and counts: their fits, metrics and folds."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from heldout.engine.select.spatial_cv.blocks import block_folds

from . import oracle
from .agreement import assert_agrees
from .surveys import (
    FOREST,
    GWR,
    LINEAR,
    assert_identical,
    changed,
    hard_survey,
    refused,
    select,
    stage,
    survey,
    variables,
)

pytestmark = pytest.mark.slow

PRESENCES, COUNTS = hard_survey("binomial"), hard_survey("poisson")
FEW = {"candidates": ["soil", "a", "b"], "k": 3}
ZONES = {"column": "zone"}


@pytest.mark.parametrize(
    ("family", "metric"),
    [
        *(("binomial", metric) for metric in ("log_loss", "brier", "auc", "r2")),
        *(("poisson", metric) for metric in ("deviance", "mae")),
    ],
)
def test_the_regressions_and_metrics_equal_scikit_learns(family, metric):
    result = assert_agrees(hard_survey(family), family=family, metric=metric, buffer=100, **FEW)
    assert result.summary["n_selected"]


@pytest.mark.parametrize("honest", [{"select_on": "split"}, {"outer": {"k": 3}}], ids=str)
@pytest.mark.parametrize("always", [[], ["noise"]], ids=str)
@pytest.mark.parametrize("learner", [LINEAR, GWR, {"kind": "external"}], ids=str)
@pytest.mark.parametrize(
    ("family", "metric"),
    [("gaussian", "rmse"), ("binomial", "log_loss"), ("binomial", "auc"), ("poisson", "deviance")],
)
def test_every_learner_gives_the_oracles_honest_scores(family, metric, learner, always, honest):
    estimator = GaussianNB if family == "binomial" else LinearRegression
    spec = {"family": family, "metric": metric, "learner": learner, "always": always, "buffer": 60}
    points = hard_survey(family, seed=1 + len(always), n=150)
    assert_agrees(
        points, estimator if learner["kind"] == "external" else None, **spec | FEW | honest
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_local_fit_is_held_within_the_familys_range(family):
    result = assert_agrees(hard_survey(family), family=family, learner=GWR, **FEW)
    assert stage(result, "inner")["predicted"].min() == 0


def test_a_forests_chances_are_its_mean_of_the_classes():
    spec = {"learner": FOREST, "folds": ZONES, "metric": "rmse"}
    assert_identical(
        select(PRESENCES, **spec), select(PRESENCES, family="gaussian", **spec), "history"
    )


@pytest.mark.parametrize(
    ("family", "change"),
    [
        ("binomial", {"z": (pl.col("a") > 0).cast(pl.Float64)}),
        ("binomial", {"z": (pl.col("soil") == "clay").cast(pl.Float64)}),
        ("binomial", {"z": pl.col("z") * (pl.col("zone") == 2)}),
        ("binomial", {"a": pl.col("a") / pl.col("noise") ** 3}),
        ("poisson", {"z": pl.col("z") * (pl.col("zone") == 2)}),
        ("poisson", {"z": pl.col("z") * (pl.col("soil") == "clay")}),
        ("poisson", {"z": pl.col("z") * 1e6}),
        ("poisson", {"z": pl.col("z") / 7}),
        ("poisson", {"b": pl.col("a") * 3}),
    ],
    ids=[
        *("separated", "separated by a level", "presences in one fold", "a wild predictor"),
        *("counts in one fold", "counts in one level", "millions", "fractions", "a copy"),
    ],
)
def test_hard_data_fail_no_fit(family, change):
    points = hard_survey(family).with_columns(**change)
    result = assert_agrees(points, family=family, folds=ZONES, candidates=["a", "soil", "b"])
    assert result["history"]["failure"].is_null().all()


@pytest.mark.parametrize("scale", [1e9, 1e12])
def test_vast_counts_that_a_level_lacks_fail_no_fit(scale):
    points = COUNTS.with_columns(z=pl.col("z") * scale * (pl.col("soil") != "clay"))
    result = select(points, family="poisson", outer={"k": 3})

    assert result["history"]["failure"].is_null().all()
    assert "soil" in variables(result)
    assert result.summary["score_outer_all"] is not None


def test_counts_beyond_the_digits_of_a_float_stop_no_run():
    points = COUNTS.with_columns(z=pl.col("z") * 1e15 * (pl.col("soil") != "clay"))
    assert select(points, family="poisson").summary["n_selected"]


def test_a_fold_of_one_class_has_no_auc_and_the_null_model_has_a_half():
    points = PRESENCES.with_columns(z=pl.col("z") * (pl.col("zone") > 1))
    spec = {"family": "binomial", "metric": "auc", "folds": ZONES, "outer": ZONES}
    result = assert_agrees(points, candidates=["a", "b"], **spec)

    assert result.summary["null_score"] == result.summary["null_score_outer"] == 0.5
    assert result["outer"]["score"].is_null().to_list() == [True, False, False, False]


@pytest.mark.parametrize(
    ("absent", "present", "positive"),
    [
        (False, True, None),
        ("FALSE", "TRUE", None),
        ("no", "yes", "yes"),
        ("present", "absent", "absent"),
        (1, 2, 2),
        (1.0, 2.0, 2),
        (-0.5, 0.5, 0.5),
        (1, 0, 0),
        ("1.0", "2.0", 2),
        (False, True, True),
        (True, False, False),
        ("FALSE", "TRUE", True),
        ("False", "True", True),
        ("F", "T", "T"),
    ],
)
@pytest.mark.parametrize("as_text", [False, True], ids=["parquet", "csv"])
def test_two_classes_may_be_written_in_any_way(absent, present, positive, as_text):
    points = PRESENCES.with_columns(z=pl.when(z=1).then(pl.lit(present)).otherwise(pl.lit(absent)))
    spec = {"candidates": ["a"], "k": 2}
    result = select(points.write_csv() if as_text else points, positive=positive, **spec)

    assert (result.summary["family"], result.summary["metric"]) == ("binomial", "log_loss")
    assert result["predictions"]["observed"].equals(PRESENCES["z"], check_names=False)


LABELLED = PRESENCES.with_columns(pl.col("z").replace_strict({0: "no", 1: "yes"}))


@pytest.mark.parametrize(
    ("points", "spec", "words"),
    [
        (changed(COUNTS, [4], z=-1.0), {"family": "poisson"}, ["negative", "row 4", "-1"]),
        (COUNTS, {"family": "binomial"}, ["0 or 1", "poisson"]),
        (PRESENCES.with_columns(z=1), {}, ["z", "one class"]),
        (LABELLED.with_columns(z=pl.lit("no")), {"positive": "yes"}, ["z", "one class"]),
        (LABELLED, {}, ['positive: "yes"']),
        (LABELLED, {"positive": "Yes"}, ["no label", '"yes"']),
        (changed(LABELLED, [4], z="?"), {"positive": "yes"}, ["two labels", '"?"']),
        (LABELLED, {"positive": "yes", "family": "poisson"}, ["positive", "poisson"]),
        (survey(), {"metric": "auc"}, ["auc", "binomial", "gaussian"]),
        (COUNTS, {"metric": "deviance"}, ["family: poisson"]),
        (PRESENCES, {"metric": "auc", "folds": {"column": "z"}}, ["no fold holds both"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_response_that_does_not_suit_its_family_is_refused(points, spec, words):
    refused(words, points, **spec)


@pytest.mark.parametrize("rarer", [0, 1])
def test_blocks_go_by_the_rarer_class_and_then_by_rows(rarer):
    points = PRESENCES.with_columns(z=(pl.col("z") == rarer).cast(pl.Float64))
    _, fold, _ = oracle.blocks(oracle.places(points), 5, presence=points["z"].to_numpy())
    assert select(points)["folds"]["fold"].to_list() == fold.tolist()


@given(st.data(), st.integers(2, 5))
def test_no_fold_lacks_a_class_where_that_can_be_avoided(data, k):
    block = st.tuples(st.sampled_from([0, 0, 1, 2, 9]), st.sampled_from([0, 0, 1, 3, 20]))
    for _ in range(20):
        counts = np.array(data.draw(st.lists(block.filter(any), min_size=k, max_size=12)))
        east = np.repeat(np.arange(len(counts)), counts.sum(axis=1))
        presence = np.repeat(np.tile([1.0, 0.0], len(counts)), counts.ravel())
        fold = block_folds(np.column_stack([east, 0 * east]), presence, k, 1000, None, 0).fold

        assert set(fold) == set(range(k))
        for kind, blocks in zip((1, 0), np.count_nonzero(counts, axis=0)):
            assert len(set(fold[presence == kind])) == min(k, blocks)
