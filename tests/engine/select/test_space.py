"""Blocks, buffers, supplied folds, the range and projections."""

import numpy as np
import polars as pl
import pyproj
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from . import oracle
from .surveys import PLANAR, SPEC, assert_identical, changed, select, survey

pytestmark = pytest.mark.slow


@given(
    st.sampled_from([(12, 8), (200, 1), (0, 30), (30, 0), (5, 5)]),
    st.integers(2, 7),
    st.sampled_from([None, 150, 200]),
    st.integers(0, 99),
)
def test_blocks_follow_the_rules_for_points_on_their_very_edges(steps, k, size, seed):
    xy = 100.0 * np.random.default_rng(seed).integers(0, np.add(steps, 1), (40, 2))
    block, fold, shape = oracle.blocks(xy, k, size)
    assume(fold.max() > 1)

    result = select(survey(n=40).with_columns(east=xy[:, 0], north=xy[:, 1]), k=k, block_size=size)

    assert result["folds"].select("block", "fold").rows() == list(zip(block, fold))
    assert [result.summary[name] for name in ("grid_nx", "grid_ny", "k")] == [*shape, fold.max()]


@pytest.mark.parametrize("n", [120, 4000], ids=["dense", "tree"])
def test_the_buffer_drops_only_rows_strictly_nearer(n):
    points = survey(n=n).with_columns(pl.col("east", "north") // 100 * 100)
    result = select(points, buffer=200, k=3)
    xy, fold = oracle.places(points), result["folds"]["fold"].to_numpy()

    for number, n_train, n_test, median_gap in result["fold_sizes"].rows():
        gaps = cdist(xy[fold == number], xy[oracle.training(xy, fold == number, 200)])
        assert gaps.min() == 200
        assert (n_test, n_train) == gaps.shape
        assert median_gap == pytest.approx(np.median(gaps.min(axis=1)))


def test_random_folds_differ_in_size_by_one_at_most():
    result = select(survey(n=103), method="random_kfold")

    assert sorted(result["fold_sizes"]["n_test"]) == [20, 20, 21, 21, 21]
    assert result["folds"]["block"].is_null().all()


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [(["10", "9", "-1"], [3, 2, 1]), (["10", "9", "1.5"], [2, 3, 1]), (["a", "é", "B"], [2, 3, 1])],
)
def test_fold_labels_sort_as_integers_or_else_by_code_point(labels, numbers):
    points = survey().with_columns(zone=pl.Series(labels * 40))
    result = select(points, folds={"column": "zone"}, outer={"column": "zone"})

    assert result["predictions"]["fold"].to_list() == numbers * 80
    assert result.summary["estimated_fits"] == 3 * 10 * 4


def test_a_folds_table_is_matched_by_id_and_its_extra_rows_are_ignored():
    points = survey().with_columns(site=pl.Series([f"{n:03}" for n in range(120)]))
    table = points.select(id="site", fold="zone").reverse()
    table = pl.concat([table, pl.DataFrame({"id": ["7", "7"], "fold": [9, None]})])

    result = select(points, id="site", folds={"table": "f.parquet"}, tables={"f": table})

    assert_identical(result, select(points, id="site", folds={"column": "zone"}))


def test_a_split_needs_supplied_folds_for_its_selection_half_alone():
    first = select(survey(), select_on="split")
    again = select(
        survey(), select_on="split", folds={"table": "f.parquet"}, tables={"f": first["folds"]}
    )
    assert_identical(first, again, "history", "predictions")


@pytest.mark.parametrize("n", [300, 2700], ids=["whole", "thinned"])
def test_the_range_equals_a_nonnegative_fit_to_all_pairs(n):
    points = survey(n=n)
    fit = sm.OLS(points["z"].to_numpy(), oracle.design(points, SPEC["candidates"])).fit()
    bins, reach = oracle.variogram(points, fit.resid)

    result = select(points)

    assert_allclose(result["variogram"].to_numpy(), bins, rtol=1e-9)  # sums of 1e5 terms
    assert result.summary["range"] == pytest.approx(reach)


@pytest.mark.parametrize("size", [None, 100, 900])
def test_auto_range_and_block_size_are_both_floors(size):
    points = survey(n=300)
    result = select(points, auto_range=True, block_size=size, k=12)
    block, _, _ = oracle.blocks(oracle.places(points), 12, size, result.summary["range"])

    assert result["folds"]["block"].to_list() == block.tolist()
    assert "blocks_below_range" not in result.warnings


@pytest.mark.parametrize(
    "points",
    [
        survey(n=29),
        survey().with_columns(z=pl.col("a") + 1e-6 * pl.col("z")),
        survey().with_columns(z="east"),
        survey(n=900).with_columns(z=np.random.default_rng(5).normal(size=900)),
        survey().with_columns(east=pl.col("zone") * 1000, north=0),
    ],
    ids=["few rows", "no residual", "a trend", "white noise", "few bins"],
)
def test_there_is_no_range_without_a_sill_to_see(points):
    result = select(points, auto_range=True)

    assert result.summary["range"] is None
    assert "no_range" in result.warnings


@pytest.mark.parametrize("centre", [(5, 52), (180, -17), (-60, 87)], ids=str)
def test_degrees_are_projected_as_proj_does(centre):
    offsets = np.random.default_rng(0).uniform(-2, 2, (2, 120))
    lon, lat = (centre[0] + offsets[0] + 180) % 360 - 180, centre[1] + offsets[1]
    points = changed(survey().with_columns(east=lon, north=lat), [1], north=0.0, z=None)
    sphere = "+R=6371008.8"
    geocentric = pyproj.Transformer.from_pipeline(f"+proj=cart {sphere}")
    mean = np.mean(geocentric.transform(lon[1:], lat[1:], 0 * lat[1:]), axis=1)
    lon_0, lat_0, _ = geocentric.transform(*mean, direction="INVERSE")
    expected = pyproj.Proj(f"+proj=aeqd +lon_0={lon_0} +lat_0={lat_0} {sphere}")(lon[1:], lat[1:])

    result = select(points, coordinates=PLANAR | {"crs": "EPSG:4326"})

    # PROJ takes an arc cosine, which near the centre is good to about 0.01 mm.
    assert_allclose(result["folds"].select("x", "y").to_numpy().T, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("crs", "unit", "shift"),
    [
        ("EPSG:2263", 1200 / 3937, (5e5, -3.8e6)),
        (32632, 1, (0, 0)),
        ("EPSG:3035", 1, (3.8e6, -1e6)),
        ("EPSG:7415", 1, (-3.5e5, -3.55e6)),
        ("EPSG:3857", 1, (0, -3.9e6)),
        ("Planar", 1, (0, 0)),
    ],
    ids=["feet", "a bare code", "northing first", "with heights", "true at the equator", "planar"],
)
def test_a_projected_crs_is_converted_by_its_unit_alone(crs, unit, shift):
    points = survey().with_columns(pl.col("east") + shift[0], pl.col("north") + shift[1])
    result = select(points, coordinates=PLANAR | {"crs": crs})
    assert_allclose(result["folds"].select("x", "y"), oracle.places(points) * unit, rtol=1e-14)
