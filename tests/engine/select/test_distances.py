"""Distances on the Earth, and folds that match a domain's."""

import numpy as np
import polars as pl
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from heldout.engine.select.spatial_cv import matching

from . import oracle
from .agreement import assert_agrees
from .surveys import GWR, PLANAR, assert_identical, refused, select, stage, survey

pytestmark = pytest.mark.slow

DEGREES = PLANAR | {"crs": "EPSG:4326"}
DOMAIN = survey(50, n=2500).select("east", "north")
FEW = {"candidates": ["a", "b"], "k": 3}


def in_degrees(points, lon, lat, span):
    """The survey stretched over `span` degrees of longitude, from that corner."""
    east, north = (
        (pl.col(axis) - start) * span / 3000 for axis, start in [("east", 5e5), ("north", 4e6)]
    )
    return points.with_columns((east + lon + 180) % 360 - 180, north + lat)


def clustered(seed=0, n=120, sites=12):
    rng, points = np.random.default_rng(seed), survey(seed, n)
    site = rng.choice(sites, n, p=rng.dirichlet(np.full(sites, 2)))
    east, north = (oracle.places(points)[site] + rng.normal(0, 40, (n, 2))).T
    return points.with_columns(east=east, north=north)


def matched(points, domain=DOMAIN, **spec):
    return select(points, method="knndm", tables={"domain": domain}, **{"candidates": ["a"]} | spec)


@pytest.mark.parametrize(
    "learner",
    [GWR, {"kind": "gwr", "bandwidth": 3e6, "adaptive": False, "kernel": "gaussian"}],
    ids=str,
)
def test_a_wide_extent_is_measured_along_great_circles(learner):
    points, domain = (in_degrees(each, 100, -40, 170) for each in (survey(), DOMAIN))
    spec = {"coordinates": DEGREES, "learner": learner, "buffer": 9e5, "outer": {"column": "zone"}}
    spec |= {"folds": {"column": "soil"}, "tables": {"domain": domain}}
    result = assert_agrees(points, distance=oracle.great_circle, **spec | FEW)
    xy, fold = oracle.places(points), result["folds"]["fold"].to_numpy()
    expected = oracle.match_distance(xy, fold, oracle.places(domain), 9e5, oracle.great_circle)

    assert "wide_extent" in result.warnings
    assert result.summary["match_distance"] == pytest.approx(expected)
    first = result["variogram"].row(0, named=True)
    cutoff = np.hypot(*np.ptp(result["folds"].select("x", "y").to_numpy(), axis=0)) / 2
    pairs = oracle.great_circle(xy, xy)[np.triu_indices(len(xy), 1)]
    assert first["distance"] == pytest.approx(pairs[pairs <= cutoff / 15].mean())


@given(st.floats(-180, 180), st.floats(-80, 0), st.sampled_from([0.1, 5, 120]))
def test_crs84_equals_4326(lon, lat, span):
    points = in_degrees(survey(), lon, lat, span)
    spec = {"learner": GWR, "buffer": span * 2000} | FEW
    one, other = (
        select(points, coordinates=PLANAR | {"crs": crs}, **spec)
        for crs in ("OGC:CRS84", "EPSG:4326")
    )
    assert_identical(one, other, *set(one.tables) - {"summary"})
    assert one.manifest["evidence"] == other.manifest["evidence"]


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:6933", "ESRI:54009"])
def test_a_distorted_crs_equals_its_longitudes_and_latitudes(crs):
    tables = [in_degrees(each, 20, 62, 1) for each in (survey(), DOMAIN)]
    forward = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    projected = [
        each.with_columns(**dict(zip(("east", "north"), forward(*oracle.places(each).T))))
        for each in tables
    ]
    one, other = (
        select(points, coordinates=PLANAR | {"crs": own}, buffer=3000, tables={"domain": domain})
        for (points, domain), own in [(projected, crs), (tables, "EPSG:4326")]
    )
    for name in ("history", "folds", "fold_sizes", "distances"):
        assert_frame_equal(one[name], other[name], rel_tol=1e-5, abs_tol=0.01)


@pytest.mark.parametrize("seed", range(9))
def test_knndm_takes_the_cut_that_matches_best(seed):
    k, buffer = 3 + seed % 4, seed % 2 * 300
    points, domain = clustered(seed, n=60 + 10 * seed), DOMAIN.head(200 + 280 * seed)
    result = matched(points, domain, k=k, buffer=buffer)
    xy, wanted, fold = oracle.places(points), oracle.places(domain), result["folds"]["fold"]

    assert oracle.clustered(xy, wanted)
    assert fold.to_list() in [each.tolist() for each in oracle.knndm(xy, wanted, k, buffer)]
    expected = oracle.match_distance(xy, fold.to_numpy(), wanted, buffer)
    assert result.summary["match_distance"] == pytest.approx(expected)


def test_knndm_gives_scattered_points_random_folds_and_no_warning():
    assert not oracle.clustered(oracle.places(survey()), oracle.places(DOMAIN))
    result = matched(survey())

    assert_identical(result, select(survey(), method="random_kfold"), "folds")
    assert "random_folds" not in result.warnings


def test_knndm_makes_the_outer_folds_and_those_within_them():
    points = clustered()
    result = matched(points, k=3, outer={"k": 4})
    outer = stage(result, "outer")["fold"]

    assert outer.equals(matched(points, k=4)["folds"]["fold"])
    for number, score in result["outer"].select("outer_fold", "inner_score").rows():
        assert matched(points.filter(outer != number), k=3).summary["score"] == pytest.approx(score)


@pytest.mark.parametrize("most_leaves", [5000, 100])
def test_knndm_ignores_the_order_of_rows(monkeypatch, most_leaves):
    monkeypatch.setattr(matching, "MOST_LEAVES", most_leaves)
    monkeypatch.setattr(matching, "CENTRES", 40)
    points = clustered().with_columns(pl.col("east", "north") // 10 * 10)
    one, other = matched(points), matched(points.reverse())

    assert one["folds"]["fold"].equals(other["folds"]["fold"].reverse())
    assert one["fold_sizes"]["n_test"].max() <= 60
    random = select(points, method="random_kfold", tables={"domain": DOMAIN})
    assert one.summary["match_distance"] < random.summary["match_distance"] / 2


@pytest.mark.parametrize("sites", [2, 3, 7])
def test_knndm_never_splits_a_site(sites):
    places = survey(n=sites).select("east", "north").gather(np.arange(120) % sites)
    result = matched(survey().with_columns(*places))

    assert result["folds"].select("x", "fold").n_unique() == sites
    assert result.summary["k"] == min(sites, 5)
    assert ("k_reduced" in result.warnings) == (sites < 5)


def test_the_match_is_of_the_plotted_distances():
    result = select(clustered(), tables={"domain": DOMAIN}, **FEW)
    own = result["distances"].filter(kind="domain")["distance"]
    wanted = oracle.evenly(oracle.places(DOMAIN), 2000)[:, None] - oracle.places(clustered())
    assert_allclose(own, np.sort(np.linalg.norm(wanted, axis=2).min(axis=1)))


@pytest.mark.parametrize(
    ("domain", "words"),
    [
        (None, ["knndm", "domain"]),
        (DOMAIN.drop("north"), ["domain.parquet", "north"]),
        (DOMAIN.with_columns(east=None), ["domain", "no row"]),
    ],
    ids=["none", "no column", "no values"],
)
def test_knndm_needs_a_domain(domain, words):
    refused(words, survey(), method="knndm", tables={} if domain is None else {"domain": domain})


@pytest.mark.parametrize("zone", [32601, 32760])
@pytest.mark.parametrize("east", [-1e6, -4.8e5, 1.48e6, 2e6])
def test_a_utm_zone_by_its_code_equals_the_same_in_words(zone, east):
    points = survey().with_columns(pl.col("east") + east, pl.col("north") + 1e6)
    by_code, in_words = (
        select(points, coordinates=PLANAR | {"crs": crs})["folds"]
        for crs in (f"EPSG:{zone}", pyproj.CRS(zone).to_wkt())
    )

    assert by_code.equals(in_words)
