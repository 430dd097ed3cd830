"""Bad specs and points are refused, with where, what and the fix."""

import polars as pl
import pytest

from heldout.engine.select.learners import checks

from .surveys import PLANAR, changed, refused, select, survey

POINTS = survey().with_row_index("site", 1)
TEXT = POINTS.cast(pl.String)
ZONES = {"column": "zone"}


def gwr(**settings):
    return {"learner": {"kind": "gwr", **settings}}


def crs(name):
    return {"coordinates": PLANAR | {"crs": name}}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"candidates": []}, ["candidates"]),
        ({"candidates": ["a", "nosie"]}, ["nosie", "noise"]),
        ({"candidates": ["a", "A "]}, ["candidates", "repeated"]),
        ({"candidates": ["a", "Z"]}, ["candidates", "response"]),
        ({"categorical": ["zone"]}, ["categorical", "zone"]),
        ({"response": "soil", "candidates": ["a"]}, ["soil", "numeric"]),
        ({"coordinates": None}, ["coordinates"]),
        ({"coordinates": {"x": "east", "y": "north"}}, ["coordinates.crs"]),
        (crs("EPSG:99999"), ["coordinates.crs", "99999"]),
        (crs("metres"), ["coordinates.crs", "planar"]),
        (crs("EPSG:4978"), ["coordinates.crs", "horizontal"]),
        (crs("EPSG:4326"), ["latitude", "crs right", "120 rows"]),
        ({"k": 1}, ["k", "2"]),
        ({"outer": {"k": 1}}, ["outer.k"]),
        ({"outer": {}}, ["outer", "exactly one"]),
        ({"folds": ZONES | {"table": "f.csv"}}, ["folds", "exactly one"]),
        ({"tol": -1}, ["tol"]),
        ({"metric": "mse"}, ["metric", "rmse"]),
        ({"block_size": 1600}, ["one block", "extent", "block_size is 1600", "range"]),
        ({"buffer": 9000}, ["no row", "buffer"]),
        (gwr(bandwidth=1e-300, adaptive=False), ["no row", "bandwidth"]),
        ({"select_on": "split", "buffer": 9000}, ["split", "10 rows"]),
        ({"select_on": "split", "outer": {"k": 3}}, ["split", "outer"]),
        (gwr(adaptive=False), ["learner.bandwidth", "auto", "adaptive"]),
        (gwr(bandwidth=1), ["learner.bandwidth", "whole number"]),
        (gwr(bandwidth=20.5), ["learner.bandwidth", "whole number"]),
        (gwr(bandwidth=-3), ["learner.bandwidth:"]),
        (gwr(bandwidth=True), ["learner.bandwidth:"]),
        (gwr(bandwidth="wide"), ["learner.bandwidth:", "auto"]),
        (gwr(kernel="box"), ["learner.kernel", "bisquare"]),
        (gwr(bandwith=30), ["learner.bandwith", "bandwidth"]),
        ({"learner": {"kind": "forest", "trees": 0}}, ["learner.trees"]),
        ({"learner": {"kind": "my.module:Model"}}, ["learner.kind", "--learner"]),
        ({"learner": "my.module:Model"}, ["learner", "--learner"]),
        ({"max_fits": 49}, ["max_fits", "50", "49"]),
    ],
    ids=str,
)
def test_a_bad_spec_is_refused(spec, words):
    refused(words, POINTS, **spec)


def test_without_max_fits_each_sweep_has_its_own_limit(monkeypatch):
    monkeypatch.setattr("heldout.engine.select.plan.FITS_A_SWEEP", 50)
    assert select(POINTS, outer={"k": 3}).summary["estimated_fits"] == 200
    refused(["240 fits", "more than 200"], POINTS, k=6, outer={"k": 3})


def test_max_fits_may_be_met_exactly():
    assert select(POINTS, max_fits=50).summary["estimated_fits"] == 50


@pytest.mark.parametrize(
    ("points", "spec", "words"),
    [
        (changed(POINTS.with_columns(z=1), [1], z=2, a=None), {}, ["z", "constant"]),
        (changed(TEXT, [4], z="<0.1"), {}, ["z", "numeric", "row 4", "<0.1"]),
        (changed(TEXT, [4], a="n.d."), {}, ["a mixes", "row 4", "n.d.", "categorical"]),
        (changed(POINTS, [4], b=-1.7e308), {}, ["column b", "row 4", "read.missing"]),
        (changed(POINTS, [4], site=9), {"id": "site"}, ["site", "row 4", "row 9"]),
        (changed(POINTS, [4], site=None), {"id": "site"}, ["site", "row 4"]),
        (changed(POINTS, [4], zone=None), {"folds": ZONES}, ["no fold", "row 4"]),
        (changed(POINTS, [4], zone=None), {"outer": ZONES}, ["no fold", "row 4", "outer"]),
        (POINTS.with_columns(zone=1), {"folds": ZONES}, ["folds", "one fold"]),
        (POINTS.with_columns(zone=1), {"outer": ZONES}, ["outer", "one fold"]),
        (POINTS.with_columns(east=500, north=500), {}, ["one block"]),
        (POINTS.with_columns(b=None), {}, ["no row is complete", "b 120"]),
        (POINTS.head(0), {}, ["no rows"]),
        (POINTS.head(19), {"select_on": "split"}, ["10 rows"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_points_are_refused(points, spec, words):
    refused(words, points, **spec)


def test_numbers_and_text_may_mix_in_a_categorical_column():
    points = TEXT.with_columns(pl.col("soil").replace("loam", "7"))
    assert "soil" in select(points, categorical=["soil"])["selected"]["variable"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda folds: folds.head(-1), ["no fold", "row 120"]),
        (lambda folds: folds.vstack(folds[3]), ["row 4", "row 121", "repeated"]),
        (lambda folds: folds.with_columns(pl.col("row").reverse()), ["re-sorted", "120 rows"]),
        (lambda folds: folds.with_columns(pl.col("y") + 0.002), ["do not match"]),
        (lambda folds: folds.drop("row"), ["no column row"]),
    ],
)
def test_a_folds_table_that_does_not_fit_the_points_is_refused(change, words):
    folds = change(select(POINTS)["folds"])
    refused(words, POINTS, folds={"table": "f.parquet"}, tables={"f": folds})


@pytest.mark.parametrize(
    ("words", "spec"),
    [
        ("Gram entries", {"method": "random_kfold", "k": 100}),
        ("local moments", {"learner": {"kind": "gwr", "bandwidth": "auto"}, "auto_range": True}),
    ],
)
def test_a_learners_limit_is_met_before_the_variogram_is_fitted(words, spec, monkeypatch):
    monkeypatch.delattr("heldout.engine.select.plan.estimate_variogram")
    points = survey(n=10_000).with_columns(zone=pl.int_range(pl.len()) % 1_900)
    refused(words, points, candidates=["zone"], categorical=["zone"], **spec)


@pytest.mark.parametrize("spec", [{"buffer": 9000}, gwr(bandwidth=1e-300, adaptive=False)], ids=str)
def test_a_dry_run_finds_that_no_row_can_be_scored(spec):
    refused("no row", POINTS, "--dry-run", **spec)


def test_local_moments_are_limited_by_the_most_that_could_be_selected(monkeypatch):
    # 120 rows by 12 columns; all but the last variable could take 9 + 2 columns, and 3 are added.
    monkeypatch.setattr(checks, "MOST_MOMENTS", 120 * 12 * 14 - 1)
    points = POINTS.with_columns(zone=pl.int_range(pl.len()) % 10)
    spec = gwr(bandwidth=40) | {"candidates": ["a", "soil", "zone"], "categorical": ["zone"]}
    refused(["20,160 local moments", "max_vars"], points, "--dry-run", **spec)
    assert select(points, max_vars=2, **spec).summary["n_selected"] > 0
