"""GeoTIFFs as a map's grid and as a domain, and a map as a GeoTIFF."""

import sys

import numpy as np
import polars as pl
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from support import run
from support.jobs import as_json

from heldout.engine.select.data import grid as grid_module

from . import oracle
from .maps import Mapper, cells, centres
from .surveys import GWR, PLANAR, assert_identical, changed, select, survey

pytestmark = pytest.mark.slow

rasterio = pytest.importorskip("rasterio")
copy_raster = pytest.importorskip("rasterio.shutil").copy
Affine = rasterio.Affine

WIDTH, HEIGHT = 20, 35
UTM, NORTH_UP = "EPSG:32632", Affine(150, 0, 500_000, 0, -60, 4_002_000)
CODES = pl.col("soil").replace_strict({"Peat": 1, "clay": 2, "loam": 10, "chalk": 4})
POINTS = survey().with_columns(CODES)
VALUES = cells(WIDTH * HEIGHT).select((pl.col("a", "b") * 8).round() / 8, CODES)
SPEC = {"always": ["soil", "a"], "candidates": ["b"], "categorical": ["soil"], "k": 3}
SPEC |= {"coordinates": PLANAR | {"crs": UTM}}


def write(path, values=VALUES, mask=None, tags=None, **profile):
    """`tags` are set on the open raster: its scales, say."""
    profile = {"crs": UTM, "transform": NORTH_UP, "dtype": "float32"} | profile
    with rasterio.open(path, "w", "GTiff", WIDTH, HEIGHT, values.width, **profile) as raster:
        raster.write(values.to_numpy().T.reshape(-1, HEIGHT, WIDTH).astype(profile["dtype"]))
        for name, value in ({"descriptions": values.columns} | (tags or {})).items():
            setattr(raster, name, value)
        if mask is not None:
            raster.write_mask(mask.reshape(HEIGHT, WIDTH))
    return path


def as_table(values=VALUES, transform=NORTH_UP):
    east, north = centres(transform, WIDTH, HEIGHT)
    return values.with_columns(east=east, north=north)


@pytest.fixture(scope="module")
def mapper(tmp_path_factory):
    """Under gwr, so that a cell's place matters."""
    return Mapper.of(tmp_path_factory.mktemp("map"), POINTS, learner=GWR, **SPEC)


@pytest.fixture
def tif(tmp_path):
    return tmp_path / "grid.tif"


def assert_maps_as(mapper, raster, table):
    assert_frame_equal(*(mapper.map(g)["predictions"] for g in (raster, table)), rel_tol=1e-9)


@pytest.mark.parametrize(
    "transform",
    [NORTH_UP, NORTH_UP @ Affine.rotation(20), Affine(150, 0, 500_000, 0, 60, 4_000_000)],
    ids=["north up", "rotated", "south up"],
)
def test_a_cell_stands_at_its_centre_and_the_map_is_written_there(mapper, tif, transform):
    values = changed(VALUES, [2], a=None)
    assert_maps_as(mapper, write(tif, values, transform=transform), as_table(values, transform))

    found = mapper.map(tif)["predictions"].drop("row", "x", "y").cast(pl.Float64)
    shown = run("show", "map", "predictions", "--format", "geotiff", cwd=mapper.folder).ok()
    with rasterio.MemoryFile(shown.stdout) as file, file.open() as raster:
        assert (raster.crs, raster.transform, raster.shape) == (UTM, transform, (HEIGHT, WIDTH))
        assert list(raster.descriptions) == found.columns
        assert_array_equal(raster.read().reshape(3, -1).T, found.to_numpy())
        assert np.flatnonzero(raster.read_masks(1) == 0).tolist() == [1]


def test_a_map_of_a_table_is_no_geotiff(mapper):
    mapper.map(as_table())
    run("show", "map", "predictions", "--format", "geotiff", cwd=mapper.folder).refused("raster")


@pytest.mark.parametrize("nodata", [-9999, float(np.finfo("float32").min), np.nan])
def test_no_data_is_missing_in_the_bands_that_are_used(mapper, tif, nodata):
    values = changed(changed(VALUES, [1, 30], a=None), [700], soil=None).with_columns(other=None)
    write(tif, values.cast(pl.Float64).fill_null(nodata), nodata=nodata)
    assert_maps_as(mapper, tif, as_table(values))


@pytest.mark.parametrize("nodata", [None, -9999])
@pytest.mark.parametrize("internal", [True, False], ids=["internal", ".msk"])
def test_a_masked_cell_is_missing(mapper, tif, internal, nodata):
    values, kept = changed(VALUES, [50] if nodata else [], b=None), np.arange(700) >= 25
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        write(tif, values.fill_null(-9999), kept, nodata=nodata)

    assert tif.with_suffix(".tif.msk").exists() != internal
    assert_maps_as(mapper, tif, as_table(changed(values, range(26), a=None)))


def test_a_changed_mask_beside_the_raster_is_a_changed_input(mapper, tif):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        write(tif, mask=np.arange(700) >= 25)
    mapper.map(tif, "--depfile", "map.d")
    run("verify", "map", "--recompute", cwd=mapper.folder).ok()
    assert "grid.tif.msk" in (mapper.folder / "map.d").read_text()

    tif.with_suffix(".tif.msk").unlink()
    (finding,) = as_json("verify", mapper.folder / "map", "--inputs", code=1)
    assert [each["state"] for each in finding["inputs"]] == ["current", "changed"]
    assert mapper.map(tif).summary["n_predicted"] == 700


def test_scale_and_offset_are_applied(mapper, tif):
    values = changed(VALUES, [9], b=None)
    packed = values.with_columns((pl.col("a") + 20) * 8, pl.col("b") * -8).fill_null(-32768)
    tags = {"scales": [1 / 8, -1 / 8, 1], "offsets": [-20, 0, 0]}
    assert_maps_as(
        mapper, write(tif, packed, None, tags, dtype="int16", nodata=-32768), as_table(values)
    )


def test_a_raster_in_another_crs_is_mapped_where_it_lies(mapper, tif):
    transform = Affine(0.0015, 0, 9, 0, -0.0005, 36.162)
    lon, lat = centres(transform, WIDTH, HEIGHT)
    east, north = pyproj.Transformer.from_crs(4326, UTM, always_xy=True).transform(lon, lat)
    found = mapper.map(write(tif, crs="EPSG:4326", transform=transform))["predictions"]
    expected = mapper.map(VALUES.with_columns(east=east, north=north))["predictions"]

    assert 500_000 < east.min() < east.max() < 503_000
    assert 4_000_000 < north.min() < north.max() < 4_002_000
    assert_frame_equal(found, expected.with_columns(x=lon, y=lat), rel_tol=1e-9)


def test_single_precision_moves_no_cell_across_a_threshold_of_0(tmp_path, tif):
    tenths = pl.col("a").round() / 10 + 7
    points, values = POINTS.with_columns(tenths), VALUES.with_columns(tenths)
    own = Mapper.of(tmp_path, points, **SPEC | {"always": ["a", "soil"], "tol": 99})
    result = own.map(write(tif, values))
    sampled = [row in points.select("a", "soil").rows() for row in values.drop("b").rows()]

    assert result.summary["threshold"] == 0
    assert result["predictions"]["applicable"].to_list() == sampled


def test_a_coordinate_that_is_a_variable_needs_no_band(tmp_path, tif):
    own = Mapper.of(tmp_path, POINTS, **SPEC | {"always": ["soil", "a", "north"]})
    assert_maps_as(own, write(tif), as_table())


@pytest.mark.parametrize(
    "layout", [{"blockysize": 4}, {"tiled": True, "blockxsize": 16, "blockysize": 16}], ids=str
)
@pytest.mark.parametrize("window", [7, 60])
def test_neither_windows_nor_tiles_change_a_map(mapper, tif, monkeypatch, layout, window):
    values = changed(VALUES, range(100, 200), a=None)
    expected = mapper.map(as_table(values))["predictions"]
    monkeypatch.setattr(grid_module, "WINDOW", window)
    found = mapper.map(write(tif, values, compress="deflate", **layout))["predictions"]
    assert_frame_equal(found, expected, rel_tol=1e-9)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"values": VALUES.rename({"b": "c"})}, ["no band named b", "a, c, soil"]),
        ({"tags": {"descriptions": [None] * 3}}, ["no band named soil", "unnamed"]),
        ({"values": VALUES.with_columns(A="b")}, ["2 bands named a"]),
        ({"crs": None}, ["grid.tif", "no CRS"]),
        ({"transform": None}, ["grid.tif", "no place"]),
        ({"crs": 'LOCAL_CS["Site",UNIT["metre",1]]'}, ["Site", "UTM zone 32N"]),
        ({"values": changed(VALUES, [3], b=-9999.0)}, ["band b", "-9999", "a_nodata"]),
        ({"values": VALUES.with_columns(a=np.nan)}, ["no cell"]),
        ({"values": VALUES.with_columns(pl.col("soil") + 50)}, ["any level of soil", "1, 10, 2"]),
        ({"crs": "EPSG:4326"}, ["crs"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_raster_that_cannot_be_mapped_is_refused(mapper, tif, written, words):
    mapper.run(write(tif, **written)).refused(*words, "fix:")


@pytest.mark.parametrize("kept", [0, 6, 300, 5000])
def test_a_truncated_raster_is_refused(mapper, tif, kept):
    copy_raster(write(tif.with_name("whole.tif")), tif, driver="COG", compress="none")
    tif.write_bytes(tif.read_bytes()[:kept])
    mapper.run(tif).refused("grid.tif", "cannot be read")


def test_a_raster_may_be_named_in_a_block_that_has_no_key_of_a_table(mapper, tif):
    def mapped(block):
        options = "--set", f"grid={{path: {tif}{block}}}"
        return mapper.run(write(tif), *options)

    mapped("").ok()
    run("verify", "map", "--recompute", cwd=mapper.folder).ok()
    mapped(", where: a > 0").refused("grid", "a table's keys")


def test_a_raster_is_not_taken_for_a_table(mapper, tif):
    mapper.run(write(tif.with_suffix(".gtiff"))).refused("a TIFF", ".tif")


def test_without_rasterio_the_extra_is_named(mapper, tif, monkeypatch):
    write(tif)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    mapper.run(tif).refused("heldout[raster]")


def test_planar_points_take_a_raster_in_metres_but_not_one_in_degrees(tmp_path, tif):
    own = Mapper.of(tmp_path, POINTS, **SPEC | {"coordinates": PLANAR})
    assert_maps_as(own, write(tif), as_table())
    write(tif, crs="EPSG:4326", transform=Affine(0.01, 0, 9, 0, -0.01, 36))
    own.run(tif).refused("planar", "coordinates.crs")


def test_a_rasters_domain_is_the_cells_that_have_every_variable(tif):
    values = changed(changed(VALUES, range(200), b=None), [600], soil=None)
    result = select(POINTS, domain=str(write(tif, values)), **SPEC)
    domain, fold = as_table(values).drop_nulls(), result["folds"]["fold"].to_numpy()
    expected = oracle.match_distance(oracle.places(POINTS), fold, oracle.places(domain))

    assert_allclose(result.summary["match_distance"], expected)
    assert_identical(result, select(POINTS, tables={"domain": domain}, **SPEC))
