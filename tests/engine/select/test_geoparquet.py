"""Points from GeoParquet, in each form that writers use."""

import io
import json
import struct

import polars as pl
import pyproj
import pytest
from polars.testing import assert_frame_equal
from support import read_artifact, run, write_job

from . import oracle
from .surveys import PLANAR, SPEC, changed, select, survey

pytestmark = pytest.mark.slow

POINTS = survey().with_columns(pl.col("east") / 1e5, pl.col("north") / 1e5)
FORMS = {
    "wkb": lambda x, y: struct.pack("<BIdd", 1, 1, x, y),
    "big-endian": lambda x, y: struct.pack(">BIdd", 0, 1, x, y),
    "with z": lambda x, y: struct.pack("<BIddd", 1, 1001, x, y, 9),
    "with z and m": lambda x, y: struct.pack("<BIdddd", 1, 3001, x, y, 9, 9),
    "extended": lambda x, y: struct.pack("<BIIddd", 1, 0xA0000001, 4326, x, y, 9),
    "native": lambda x, y: {"x": x, "y": y},
}


def shapes(form="wkb"):
    return [FORMS[form](x, y) for x, y in oracle.places(POINTS).tolist()]


def geoparquet(geometry, metadata=None, **column):
    encoding = "point" if isinstance(geometry[0], dict) else "WKB"
    geo = {"primary_column": "geom", "columns": {"geom": {"encoding": encoding, **column}}}
    points = POINTS.with_columns(geom=pl.Series(geometry))
    points.write_parquet(file := io.BytesIO(), metadata={"geo": metadata or json.dumps(geo)})
    return file.getvalue()


@pytest.fixture
def run_on(tmp_path):
    def on(*shards, **spec):
        (tmp_path / "points").mkdir()
        for number, data in enumerate(shards):
            (tmp_path / "points" / f"{number}.parquet").write_bytes(data)
        path = "points" if len(shards) > 1 else "points/0.parquet"
        write_job(tmp_path, SPEC | {"points": path, "coordinates": None} | spec)
        return run("select", "spec.yaml", "-o", "out", cwd=tmp_path)

    return on


@pytest.fixture
def assert_reads_as(run_on, tmp_path):
    def check(data, crs, points=POINTS, **spec):
        run_on(data, **spec).ok()
        expected = select(points, coordinates=PLANAR | {"crs": crs})
        for name, table in read_artifact(tmp_path / "out").tables.items():
            # PROJJSON gives the length of a foot to 15 digits.
            pair = (each.drop("crs", strict=False) for each in (table, expected[name]))
            assert_frame_equal(*pair, rel_tol=1e-9, abs_tol=1e-12)

    return check


@pytest.mark.parametrize("form", FORMS)
def test_geometry_without_a_crs_key_is_longitude_and_latitude(assert_reads_as, form):
    assert_reads_as(geoparquet(shapes(form)), "EPSG:4326")


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:2263"])
@pytest.mark.parametrize("written", [pyproj.CRS.to_json_dict, pyproj.CRS.to_wkt])
def test_the_crs_is_read_from_the_metadata(assert_reads_as, crs, written):
    assert_reads_as(geoparquet(shapes(), crs=written(pyproj.CRS(crs))), crs)


@pytest.mark.parametrize("form", ["wkb", "native"])
def test_null_and_empty_points_are_dropped(assert_reads_as, form):
    geometry = [*shapes(form)[:-2], None, FORMS[form](float("nan"), float("nan"))]
    assert_reads_as(geoparquet(geometry), "EPSG:4326", changed(POINTS, [119, 120], east=None))


def test_coordinates_in_the_spec_replace_any_geometry(assert_reads_as):
    assert_reads_as(geoparquet([b"no point"] * 120), "planar", coordinates=PLANAR)


@pytest.mark.parametrize(
    "shape",
    [struct.pack("<BII4d", 1, 2, 2, 0, 0, 1, 1), struct.pack("<BII", 1, 7, 0), shapes()[0][:-1]],
    ids=["a line", "an empty collection", "cut short"],
)
def test_geometry_other_than_points_is_refused(run_on, shape):
    run_on(geoparquet([*shapes()[:-1], shape])).refused("geom", "point", "row 120", "centroids")


def test_an_unknown_crs_is_refused(run_on):
    run_on(geoparquet(shapes(), crs=None)).refused("no crs")


def test_shards_in_different_systems_are_refused(run_on):
    run_on(geoparquet(shapes()), geoparquet(shapes(), crs="EPSG:2263")).refused("differ", "crs")


@pytest.mark.parametrize(
    "metadata", ["{", "[]", '{"primary_column": "gone", "columns": {"gone": {}}}']
)
def test_damaged_metadata_is_refused(run_on, metadata):
    run_on(geoparquet(shapes(), metadata)).refused("0.parquet", "again")
