"""A map's predictions on the grid of the raster that they were made for."""

import numpy as np
import polars as pl

from heldout.cli.reading.raster import import_rasterio
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import Refusal

BANDS = ("predicted", "dissimilarity", "applicable")


def as_geotiff(artifact: Artifact) -> bytes:
    if "raster" not in artifact.manifest.tables:
        problem = "this is no map of a raster, so it has no grid to be written on"
        fix = "give `heldout map` a GeoTIFF as its grid, or use another format"
        raise Refusal(problem, fix, where=artifact.name)
    rasterio = import_rasterio()
    width, height, *transform = artifact.table("raster").row(0)
    placing = {"crs": artifact.summary["crs"], "transform": rasterio.Affine(*transform)}
    layout = {"count": len(BANDS), "dtype": "float64", "nodata": np.nan, "interleave": "band"}
    packing = {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    # GDAL puts a CRS that the keys cannot hold in a second file, which would be lost.
    for keys in ("standard", "esri_pe"):
        options = {**placing, **layout, **packing, "geotiff_keys_flavor": keys}
        with rasterio.MemoryFile() as file:
            with file.open("GTiff", width, height, **options) as raster:
                raster.descriptions = BANDS
                for band, name in enumerate(BANDS, start=1):
                    values = artifact.table("predictions", [name])[name].cast(pl.Float64)
                    raster.write(values.to_numpy().reshape(height, width), band)
            content = bytes(file.getbuffer())
        with rasterio.MemoryFile(content) as file, file.open() as alone:
            if alone.crs:
                return content
    fix = "use another format, or map a raster in another CRS"
    raise Refusal("a GeoTIFF cannot hold this map's CRS", fix, where=artifact.name)
