"""Estimators named with --learner."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from support import read_artifact, run, write_job

from . import oracle
from .surveys import SPEC, refused, select, stage, survey, variables

EXTERNAL = {"kind": "external"}


@pytest.fixture
def select_with(monkeypatch):
    def with_estimator(estimator, points, params=None, **spec):
        monkeypatch.setitem(sys.modules, "own", SimpleNamespace(Model=estimator))
        learner = EXTERNAL | {"params": params or {}}
        return select(points, "--learner", "own:Model", learner=learner, **spec)

    return with_estimator


@pytest.fixture
def spy():
    class Spy:
        fits = []  # noqa: RUF012

        def __init__(self, random_state=None, **params):
            self.random_state, self.params = random_state, params

        def fit(self, x, y, coords):
            self.x, self.y, self.trained_at = x, y, coords
            self.fits.append(self)

        def predict(self, x, coords):
            self.tested_at = coords
            return np.full(len(x), self.y.mean())

    return Spy


def test_scikit_learns_least_squares_equals_the_linear_learner():
    spec = {"outer": {"k": 3}, "buffer": 100}
    name = "sklearn.linear_model:LinearRegression"
    own, built_in = (
        select(survey(), "--learner", name, learner=EXTERNAL, **spec),
        select(survey(), **spec),
    )

    for table in ("history", "outer", "predictions"):
        assert_frame_equal(own[table], built_in[table], rel_tol=1e-9)


@pytest.mark.parametrize("name", ["a", "soil"])
def test_the_estimator_gets_unscaled_values_indicators_and_metres(select_with, spy, name):
    points = survey().sort("east")
    result = select_with(spy, points, {"depth": [1, 2]}, candidates=[name])

    # The candidate's fits, and then those for `score_all`.
    for fold, model in zip([1, 2, 3, 4, 5] * 2, spy.fits, strict=True):
        train = points.filter(result["folds"]["fold"] != fold)
        assert_array_equal(model.x, oracle.design(train, [name])[:, 1:], strict=True)
        assert_array_equal(model.y, train["z"])
        assert_array_equal(model.trained_at, oracle.places(train))
        assert model.params == {"depth": [1, 2]}


def test_no_fit_at_any_level_sees_a_row_within_the_buffer_of_what_is_held_out(select_with, spy):
    spec = {"candidates": ["a"], "k": 2, "buffer": 150, "outer": {"column": "zone"}}
    points = survey()
    result = select_with(spy, points, **spec)

    main, nested = spy.fits[:2], spy.fits[4:]  # between them, those for `score_all`
    assert all(cdist(fit.trained_at, fit.tested_at).min() >= 150 for fit in spy.fits)
    tested = np.vstack([fit.tested_at for fit in main])
    assert sorted(tested[:, 0]) == sorted(points["east"])
    assert len(nested) == 3 * result["outer"].height  # the third is for `score_outer_all`
    for index, fit in enumerate(nested):
        outside = oracle.places(points.filter(zone=index // 3 + 1))
        if index % 3 == 2:
            assert sorted(fit.tested_at[:, 0]) == sorted(outside[:, 0])
            continue
        assert cdist(np.vstack([fit.trained_at, fit.tested_at]), outside).min() >= 150


def test_each_fold_has_one_seed_for_every_set(select_with, spy):
    select_with(spy, survey(), candidates=["a", "b"], k=3, outer={"k": 2})

    seeds = {(fit.tested_at.tobytes(), fit.random_state) for fit in spy.fits}
    assert len(seeds) == len({seed for _, seed in seeds}) == 3 + (3 + 1) * 2 < len(spy.fits)


def test_a_random_state_in_params_stands(select_with, spy):
    select_with(spy, survey(), {"random_state": 4}, candidates=["a"])
    assert {fit.random_state for fit in spy.fits} == {4}


def test_an_exception_fails_its_fold_and_is_kept(select_with):
    class Fussy:
        def fit(self, x, y):
            if x.max() < 4:
                raise ValueError("too low")

        def predict(self, x):
            return np.zeros((len(x), 1))

    result = select_with(Fussy, survey(), candidates=["zone"], folds={"column": "zone"})

    last = result["history"].row(-1, named=True)
    assert (last["score"], last["failure"]) == (None, "fold 4: ValueError: too low")
    assert last["n_pred"] == (survey()["zone"] < 4).sum()
    assert result.summary["stop_reason"] == "all_failed"


def test_an_infinite_prediction_fails_its_row_and_so_the_set(select_with):
    top = survey()["b"].max()

    class Echo:
        def fit(self, x, y):
            pass

        def predict(self, x):
            return np.where(x[:, 0] == top, np.inf, x[:, 0])

    result = select_with(Echo, survey(), candidates=["b", "a"], max_vars=1)

    assert result["history"].select("n_pred", pl.col("score").is_null()).row(1) == (119, True)
    assert variables(result) == ["a"]
    assert_allclose(stage(result, "inner")["predicted"], survey()["a"])


def test_a_module_in_the_working_folder_is_part_of_the_run_and_never_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    module = tmp_path / "chatty_model.py"
    module.write_text(
        "class Model:\n"
        "    def fit(self, x, y): print('fitting')\n"
        "    def predict(self, x): return x[:, 0]\n"
    )
    write_job(tmp_path, SPEC | {"learner": EXTERNAL}, points=survey())
    learner = ["--learner", "chatty_model:Model"]

    def digest():
        done = run("select", "spec.yaml", "-o", "out", "--json", *learner, cwd=tmp_path).ok()
        assert "fitting" in done.stderr
        assert json.loads(done.text)["run"] == read_artifact(tmp_path / "out").manifest["run"]
        return json.loads(done.text)["run"]

    first = digest()
    assert digest() == first
    module.write_text(module.read_text() + "\n")
    assert digest() != first


@pytest.mark.parametrize(
    ("options", "learner", "words"),
    [
        ([], EXTERNAL, ["--learner"]),
        (["--learner", "json:JSONDecoder"], None, ["--learner", "not external"]),
        (["--learner", "no_such_module:Model"], EXTERNAL, ["no_such_module", "imported"]),
        (["--learner", "json"], EXTERNAL, ["pkg.module:Name"]),
    ],
)
def test_the_spec_and_the_option_must_agree(options, learner, words):
    refused(words, survey(), *options, learner=learner)
