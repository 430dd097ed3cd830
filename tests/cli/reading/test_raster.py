"""GeoTIFFs as GDAL writes them."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pyproj
import pytest
import rasterio
from numpy.testing import assert_array_equal
from rasterio.enums import ColorInterp

from heldout.cli.commands.raster_output import BANDS, as_geotiff
from heldout.cli.reading import raster
from heldout.cli.reading.raster import GeoTiff
from heldout.schemas.refusal import Refusal

PLACE = rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)


def saved(folder, values, dtype, mask=None, tags=(), **options):
    values, path = np.array(values, dtype), folder / "grid.tif"
    count, height, width = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32632", PLACE, dtype, **options
    ) as tif:
        for name, value in dict(tags).items():
            setattr(tif, name, value)
        tif.write(values)
        if mask:
            tif.write_mask(np.array(mask, bool))
    return GeoTiff.open(path)


@pytest.mark.parametrize("nodata", [None, 255])
def test_the_last_of_four_named_bands_of_bytes_hides_no_cell(tmp_path, nodata):
    bands = [[[1, 2]], [[3, 4]], [[5, 6]], [[0, 100]]]
    tif = saved(tmp_path, bands, "uint8", tags={"descriptions": list("abcd")}, nodata=nodata)
    assert_array_equal(tif.read([0, 3], slice(0, 1)), [[1, 2], [0, 100]])


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_an_unnamed_alpha_band_is_a_mask(tmp_path, dtype):
    tags = {"colorinterp": [ColorInterp.gray, ColorInterp.alpha]}
    tif = saved(tmp_path, [[[0, 2]], [[0, 255]]], dtype, tags=tags)
    assert_array_equal(tif.read([0], slice(0, 1)), [[np.nan, 2]])


@pytest.mark.parametrize(("dtype", "code"), [("int16", 255), ("float32", -3.4e38)])
def test_a_mask_and_a_no_data_value_both_count(tmp_path, dtype, code):
    tags = {"scales": [0.5], "offsets": [10]}
    tif = saved(tmp_path, [[[1, code, 3]]], dtype, [[1, 1, 0]], tags, nodata=code)
    assert_array_equal(tif.read([0], slice(0, 1)), [[10.5, np.nan, np.nan]])


def test_complex_numbers_are_refused(tmp_path):
    with pytest.raises(Refusal, match="complex"):
        saved(tmp_path, [[[1 + 2j]]], "complex64")


@pytest.mark.parametrize(("most_held", "reads"), [(10_000, 3), (1, 18)])
def test_a_row_of_tiles_is_read_once_if_it_can_be_held(tmp_path, monkeypatch, most_held, reads):
    values = np.arange(3 * 70 * 40).reshape(3, 70, 40)
    tif = saved(tmp_path, values, "int16", tiled=True, blockxsize=16, blockysize=32)
    opened, open_file = [], raster._opened
    monkeypatch.setattr(raster, "_opened", lambda path: opened.append(path) or open_file(path))
    monkeypatch.setattr(raster, "MOST_HELD", most_held)

    def check(bands, step):
        for start in range(0, 70, step):
            rows = slice(start, min(start + step, 70))
            assert_array_equal(tif.read(bands, rows), values[bands, rows].reshape(len(bands), -1))

    check([2, 0], 4)
    assert len(opened) == reads
    tif.read([2, 0], slice(0, 1))
    check([1], 5)  # other bands, in windows that straddle the tiles


def exported(crs):
    tables = {
        "raster": pl.DataFrame([(2, 1, *PLACE[:6])], orient="row"),
        "predictions": pl.DataFrame(dict.fromkeys(BANDS, (1.0, None))),
    }
    artifact = SimpleNamespace(
        name="map",
        manifest=SimpleNamespace(tables=tables),
        summary={"crs": pyproj.CRS(crs).to_wkt()},
        table=lambda name, *_: tables[name],
    )
    return as_geotiff(artifact)


@pytest.mark.parametrize("crs", ["EPSG:32632", "+proj=eqearth +lon_0=150 +datum=WGS84"])
def test_an_export_keeps_its_crs(crs):
    with rasterio.MemoryFile(exported(crs)) as file, file.open() as tif:
        assert tif.crs.to_dict() == rasterio.CRS.from_user_input(crs).to_dict()
        assert_array_equal(tif.read(1), [[1, np.nan]])


def test_an_export_that_would_lose_its_crs_is_refused():
    with pytest.raises(Refusal, match="cannot hold"):
        exported("+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18 +datum=WGS84")
