"""`heldout map` on a table: its predictions, and its area of applicability."""

import re
import shutil

import numpy as np
import polars as pl
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from support import ROOT

from heldout.engine.select.data import grid as grid_module

from . import oracle
from .agreement import RTOL
from .maps import Mapper, cells
from .surveys import (
    FOREST,
    GWR,
    LINEAR,
    PLANAR,
    SPEC,
    assert_identical,
    changed,
    geoparquet_of,
    hard_survey,
    message,
    survey,
    variables,
)

CELLS = cells().with_columns(pl.col("b").sinh() * 100 + 5000)
SOIL_IN = {"always": ["soil"], "candidates": ["a", "b", "noise"], "k": 3}


def assert_map_agrees(folder, points, weights="importance", estimator=None, **spec):
    options = ["--learner", f"{estimator.__module__}:{estimator.__name__}"] if estimator else []
    mapper = Mapper.of(folder, points, *options, **spec)
    selection, result = mapper.selection, mapper.map(CELLS, weights=weights)
    spec = SPEC | spec | {"estimator": estimator}
    names, folds = [*spec.get("always", []), *variables(selection)], selection["folds"]
    swept, fold = np.isin(np.arange(points.height) + 1, folds["row"]), folds["fold"].to_numpy()
    both = pl.concat([points, CELLS], how="diagonal")
    known, bandwidth = np.arange(both.height) < points.height, selection.summary["bandwidth"]
    predicted = oracle.predict(both, names, known, ~known, spec, bandwidth and int(bandwidth))
    own = np.ones(len(names))
    if weights == "importance":
        own = oracle.importance(points.filter(swept), fold, names, spec)
    distance, threshold = oracle.applicability(
        points, CELLS, dict(zip(names, own)), swept, fold, spec.get("buffer", 0)
    )
    applicable = (distance <= threshold) & ~oracle.unseen(both, names, known)[~known].any(axis=1)

    found = result["predictions"]
    assert result["variables"]["variable"].to_list() == names
    assert_allclose(result["variables"]["weight"], own, RTOL, atol=1e-9)
    assert found.select("x", "y").rows() == CELLS.select("east", "north").rows()
    assert_allclose(found["predicted"], predicted, RTOL, atol=1e-9)
    assert_allclose(found["dissimilarity"], distance, 1e-6)
    assert result.summary["threshold"] == pytest.approx(threshold, 1e-6)
    assert found["applicable"].to_list() == applicable.tolist()
    assert 0 < result.summary["share_applicable"] == applicable.mean() < 1
    for score in ("score_holdout", "score_outer"):
        assert result.summary[score] == selection.summary[score]
    return result


@pytest.mark.parametrize("weights", ["importance", "equal"])
def test_a_map_equals_dense_distances_and_a_fit_to_all_rows(tmp_path, weights):
    result = assert_map_agrees(tmp_path, hard_survey(), weights, buffer=150, **SOIL_IN)
    assert re.match(r'1 cell with a level .* soil "chalk"$', message(result, "unseen_levels"))


@pytest.mark.slow
@pytest.mark.parametrize("honest", [{"select_on": "split"}, {"outer": {"k": 2}}], ids=str)
@pytest.mark.parametrize("learner", [LINEAR, GWR, {"kind": "gwr"}, {"kind": "external"}], ids=str)
@pytest.mark.parametrize(
    ("family", "metric"), [("gaussian", "r2"), ("binomial", "auc"), ("poisson", "deviance")]
)
def test_every_learner_and_family_maps_as_the_oracle_does(
    tmp_path, family, metric, learner, honest
):
    estimator = GaussianNB if family == "binomial" else LinearRegression
    spec = {"family": family, "metric": metric, "learner": learner, "buffer": 60} | SOIL_IN | honest
    spec["estimator"] = estimator if learner["kind"] == "external" else None
    assert_map_agrees(tmp_path, hard_survey(family, seed=2, n=150), **spec)


def test_variables_that_all_fail_to_help_weigh_alike(tmp_path):
    spec = {"always": ["noise"], "candidates": ["b"], "tol": 99}
    points = hard_survey(seed=1).with_columns(z=pl.col("a"))
    result = Mapper.of(tmp_path, points, **spec).map(CELLS)
    assert result["variables"].rows() == [("noise", 1)]


@pytest.fixture(scope="module")
def mapper(tmp_path_factory):
    return Mapper.of(tmp_path_factory.mktemp("map"), survey(), **SOIL_IN)


def test_a_cell_that_lacks_a_value_is_null_and_changes_no_other(mapper):
    whole = mapper.map(cells())["predictions"]
    grid = changed(changed(changed(cells(), [1], a=None), [2], soil=None), [3], b=np.inf)
    result = mapper.map(grid)

    assert result["predictions"][:3].drop("row", "x", "y").null_count().row(0) == (3, 3, 3)
    assert_frame_equal(result["predictions"][3:], whole[3:])
    assert (result.summary["n_cells"], result.summary["n_predicted"]) == (60, 57)
    assert result.summary["share_applicable"] == whole["applicable"][3:].mean()


def test_under_fail_a_new_level_has_no_prediction(tmp_path):
    result = Mapper.of(tmp_path, survey(), unseen_levels="fail", **SOIL_IN).map(cells())

    assert result["predictions"].select("predicted", "applicable").row(3) == (None, False)
    assert result.summary["n_predicted"] == 59


@pytest.mark.parametrize(
    ("sampled", "mapped"),
    [(["01", "02", "10"], [1, 2, 10]), (["1.0", "2.0", "3.0"], ["1", "2", "3"])],
    ids=str,
)
def test_a_code_is_matched_by_its_value(tmp_path, mapper, sampled, mapped):
    def coded(table, codes):
        return table.with_columns(pl.col("soil").replace_strict(["Peat", "clay", "loam"], codes))

    grid = cells().filter(pl.col("soil") != "chalk")
    own = Mapper.of(tmp_path, coded(survey(), sampled), categorical=["soil"], **SOIL_IN)
    assert_identical(own.map(coded(grid, mapped)), mapper.map(grid))


@pytest.mark.parametrize("categorical", [[], ["a"]], ids=str)
def test_a_logical_variable_may_be_written_as_words_or_as_numbers(tmp_path, categorical):
    logical, spec = pl.col("a") > 0, {"always": ["a"], "candidates": ["b"]}
    own = Mapper.of(tmp_path, survey().with_columns(logical), categorical=categorical, **spec)
    expected = own.map(cells().with_columns(logical.cast(pl.Int8)))

    assert_identical(own.map(cells().with_columns(logical), "--force"), expected)
    words = logical.cast(pl.String).str.to_uppercase()
    assert_identical(own.map(cells().with_columns(words).write_csv(), "--force"), expected)


def test_a_geoparquet_grid_may_be_in_another_crs_than_the_points(tmp_path):
    points, grid = tmp_path / "survey.parquet", tmp_path / "cells.parquet"
    points.write_bytes(geoparquet_of(survey(), "EPSG:32632"))
    own = Mapper.of(tmp_path, points, coordinates=None, learner=GWR)
    lon, lat = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(
        *oracle.places(cells()).T
    )
    grid.write_bytes(geoparquet_of(cells().with_columns(east=lon, north=lat), "OGC:CRS84"))
    found = own.map(grid)["predictions"]
    plain = own.map(cells().rename({"east": "x", "north": "y"}))["predictions"]

    assert found.select("x", "y").rows() == list(zip(lon, lat))
    assert_frame_equal(found.drop("x", "y"), plain.drop("x", "y"))


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        (cells().drop("a"), ["grid.parquet", "column a"]),
        (cells().drop("north"), ["grid.parquet", "north"]),
        (cells().with_columns(a=None), ["no cell", "soil, a"]),
        (cells().clear(), ["no cell"]),
        (cells().with_columns(pl.col("soil").str.to_uppercase()), ["any level of soil", "clay"]),
        (changed(cells(), [5], a=-9999.0), ["-9999", "no data"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_grid_that_cannot_be_mapped_is_refused(mapper, grid, words):
    mapper.run(grid).refused(*words, "fix:")


def test_metres_in_place_of_a_grids_degrees_are_refused(tmp_path):
    points = survey().with_columns(pl.col("east", "north") / 1e5)
    own = Mapper.of(tmp_path, points, coordinates=PLANAR | {"crs": "EPSG:4326"})
    own.run(cells()).refused("latitude", "grid.parquet")


def test_degrees_in_place_of_a_grids_metres_are_refused(tmp_path):
    own = Mapper.of(tmp_path, survey(), coordinates=PLANAR | {"crs": "EPSG:32632"})
    own.run(cells().with_columns(pl.col("east", "north") / 1e5)).refused("degrees", "grid.parquet")


def test_a_selection_of_nothing_is_refused(tmp_path):
    Mapper.of(tmp_path, survey(), tol=99).run(cells()).refused("nothing to map", "always")


def test_a_selection_of_0_1_0_is_refused(tmp_path):
    shutil.copytree(ROOT / "fixtures/artifacts/select-1", tmp_path / "selection")
    Mapper(tmp_path).run(cells()).refused("0.1.0", "select` again")


def test_a_selection_without_skill_says_so_on_its_map(tmp_path):
    points = survey().with_columns(z=survey(7)["noise"])
    own = Mapper.of(tmp_path, points, outer={"k": 3}, **SOIL_IN)
    assert message(own.map(cells()), "no_skill") == message(own.selection, "no_skill")


@pytest.mark.slow
@pytest.mark.parametrize("learner", [LINEAR, {"kind": "gwr"}, FOREST], ids=str)
def test_a_map_depends_on_neither_the_window_nor_the_workers(tmp_path, monkeypatch, learner):
    grid = changed(cells(700), range(100, 300), a=None)
    own = Mapper.of(tmp_path, survey(), learner=learner, **SOIL_IN)
    whole = own.map(grid, "--workers", 1)
    assert_identical(own.map(grid, "--workers", 3, "--force"), whole)

    monkeypatch.setattr(grid_module, "WINDOW", 37)
    one, other = (own.map(grid, "--workers", count, "--force") for count in (1, 3))
    assert_identical(one, other)
    for name, table in whole.tables.items():
        # BLAS may round a row by its position.
        assert_frame_equal(one[name], table, rel_tol=1e-11, abs_tol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("learner", [LINEAR, GWR, FOREST], ids=str)
@given(st.integers(0, 1000))
def test_the_order_of_points_and_cells_changes_only_row(tmp_path_factory, learner, seed):
    def mapped(points, grid):
        own = Mapper.of(tmp_path_factory.mktemp("map"), points, learner=learner, **SOIL_IN)
        return own.map(grid)["predictions"].drop("row").sort("x")

    tables = hard_survey(seed=seed).with_columns(pl.col("east", "north") // 300 * 300), CELLS
    shuffled = (each.sample(fraction=1, shuffle=True, seed=seed) for each in tables)
    assert_frame_equal(mapped(*tables), mapped(*shuffled), rel_tol=1e-11, abs_tol=1e-11)
