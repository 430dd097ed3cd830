"""The forest, against scikit-learn's trees and forests; and its compiled code."""

import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from heldout.engine.select.learners import trees

from .surveys import FOREST, assert_identical, select, survey, variables


def bootstrap(seed, tree, n):
    """The draws of SplitMix64, in Python's integers."""
    state, rows = (seed << 32) + tree, []
    for _ in range(n):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        rows.append((z >> 32) * n >> 32)
    return rows


# Small nodes are often split equally well by two variables, and either is right.
@pytest.mark.parametrize(("width", "smallest"), [(1, 1), (1, 5), (3, 40), (2, 20), (2, 300)])
def test_trees_equal_scikit_learns_on_the_same_bootstraps(width, smallest):
    rng = np.random.default_rng(0)
    x, tests = rng.integers(0, 100, (width, 300)) / 1.0, rng.integers(0, 200, (width, 80)) / 2
    y = np.sin(x / 15).sum(axis=0) + rng.normal(size=300)
    model = DecisionTreeRegressor(min_samples_split=smallest + 1, random_state=0)
    samples = [bootstrap(7, tree, 300) for tree in range(4)]
    expected = np.mean([model.fit(x.T[rows], y[rows]).predict(tests.T) for rows in samples], axis=0)

    predicted = trees.Trees(x, y, 4, width, smallest, 7).predict(tests)

    assert_allclose(predicted, expected, atol=1e-10)  # the response is rounded to whole units


@pytest.mark.parametrize("distinct", [7, 200, 10**6])
@pytest.mark.parametrize("n", [2, 6, 64, 101, 2500])
def test_a_copy_of_the_only_variable_changes_no_tree(n, distinct):
    rng = np.random.default_rng(n)
    x, tests = rng.integers(0, distinct, (1, n)) / 1.0, rng.uniform(-1, distinct, (1, 300))
    y = 1e6 + rng.normal(size=n)

    twice = trees.Trees(x.repeat(2, axis=0), y, 5, 1, 3, 1).predict(tests.repeat(2, axis=0))

    assert_allclose(twice, trees.Trees(x, y, 5, 1, 3, 1).predict(tests), rtol=1e-14)


@pytest.mark.parametrize(("width", "mtry"), [(1, 1), (2, 1), (5, 2)])
def test_a_row_is_predicted_alike_whichever_others_are_asked_for(width, mtry):
    rng = np.random.default_rng(0)
    x, tests = rng.normal(size=(width, 400)).round(1), rng.normal(size=(width, 1000))
    forest = trees.Trees(x, (x.sum(axis=0) > rng.normal(size=400)) * 1.0, 10, mtry, 5, 3)

    parts = [forest.predict(part.copy()) for part in np.hsplit(tests, [1, 4, 40])]

    assert np.array_equal(np.concatenate(parts), forest.predict(tests))


@pytest.mark.parametrize(("n", "smallest"), [(2, 1), (4, 5), (64, 1), (300, 5), (300, 100)])
@pytest.mark.parametrize("width", [2, 5])
def test_whole_trees_predict_a_map_as_the_branches_do_its_parts(n, smallest, width):
    rng, most = np.random.default_rng(n), trees.MANY_TESTS * n
    x = rng.integers(0, 30, (width, n)) / 1.0
    tests = rng.integers(-4, 64, (width, 2 * most - 1)) / 2  # many lie on a midpoint
    forest = trees.Trees(x, x[0] + 9 * rng.normal(size=n), 10, width // 2, smallest, 3)

    parts = [forest.predict(part.copy()) for part in np.hsplit(tests, [most])]

    assert np.array_equal(np.concatenate(parts), forest.predict(tests))


@pytest.mark.parametrize("mtry", [None, 9])
def test_the_forest_scores_as_scikit_learns_does(mtry):
    a, b = pl.col("a"), pl.col("b")
    points = survey(n=500).with_columns(z=a.sin() * 2 + (b > 0) * 2 + pl.col("noise") / 2)
    learner = {"kind": "forest", "trees": 150, "mtry": mtry}
    result = select(points, learner=learner, candidates=["a", "b"], k=2)
    model = RandomForestRegressor(
        150, min_samples_split=5, max_features=2 if mtry else 1, random_state=0
    )
    folds = PredefinedSplit(result["folds"]["fold"].to_numpy())
    y = points["z"].to_numpy()
    error = y - cross_val_predict(model, points.select("a", "b").to_numpy(), y, cv=folds)

    assert sorted(variables(result)) == ["a", "b"]
    # Seeds move either score by about 1%, and scikit-learn sizes a node by rows, not draws.
    assert result.summary["score"] == pytest.approx(np.sqrt((error**2).mean()), rel=0.03)


def test_a_category_is_split_in_order_of_its_mean_response():
    ranks = pl.col("soil").replace_strict({"clay": 0, "loam": 1, "Peat": 2})
    points = survey().with_columns(z=pl.col("z") + 30 * ranks)
    learner = FOREST | {"min_node_size": 90}  # one split at most

    numeric = select(points.with_columns(ranks), learner=learner, candidates=["soil"])

    assert_identical(select(points, learner=learner, candidates=["soil"]), numeric, "predictions")


def test_the_first_variable_is_taken_untested_so_that_a_pair_is_found():
    points = survey(n=300).with_columns(z=pl.col("a").sign() * pl.col("b").sign())
    result = select(points, learner=FOREST, candidates=["a", "b"])

    assert sorted(variables(result)) == ["a", "b"]
    assert result["selected"]["gain"][0] < 0


def test_a_finished_set_that_loses_to_the_null_model_is_withdrawn():
    result = select(survey(), learner=FOREST, candidates=["noise"])

    assert result.summary["stop_reason"] == "not_above_null"
    assert not result["history"]["chosen"].any()
    assert result["predictions"]["predicted"].equals(result["predictions"]["baseline"])


def test_a_constant_is_not_selected_for_keeping_trees_shallow():
    points = survey(n=300).with_columns(one=1, z=pl.col("a") + pl.col("noise"))
    result = select(points, learner=FOREST, candidates=["one", "a"])

    assert (variables(result), result.summary["stop_reason"]) == (["a"], "no_gain")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("blocked", "hits"),
    [([], 1), (["__pycache__"], 1), (["__pycache__", "home"], 0)],
    ids=["writable", "read-only package", "nowhere to write"],
)
def test_compiled_code_is_cached_wherever_it_can_be_written(tmp_path, blocked, hits):
    shutil.copy(trees.__file__, tmp_path)
    for name in blocked:
        (tmp_path / name).touch()  # a file in a folder's place stops even root
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    environment["HOME"] = str(tmp_path / "home")
    # The smallest compiled function, as the whole kernel takes seconds.
    script = (
        "import trees; trees._below(5, trees.unsigned(1));"
        "print(len(trees._below.stats.cache_hits), bool(trees._add_trees.stats.cache_path))"
    )
    for expected in (0, hits) if hits else (0,):
        said = subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
        )
        assert said.split() == [str(expected), str(bool(hits))]
