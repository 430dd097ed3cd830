"""A GeoTIFF, read a few rows at a time."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.cli.console.paths import shown
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.refusal import Refusal

CACHE_MEGABYTES = 64  # GDAL would take a twentieth of the machine's memory


def import_rasterio() -> ModuleType:
    try:
        import rasterio
    except ImportError:
        fix = "install it with `pip install 'heldout[raster]'`, or use a table"
        raise Refusal("a GeoTIFF needs the extra `raster`", fix) from None
    module: ModuleType = rasterio
    return module


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    rasterio = import_rasterio()
    unplaced = rasterio.errors.NotGeoreferencedWarning
    try:
        with (
            rasterio.Env(GDAL_CACHEMAX=CACHE_MEGABYTES << 20),
            warnings.catch_warnings(action="ignore", category=unplaced),
            # No other driver, as some follow links to other files and hosts.
            rasterio.open(path, driver="GTiff") as dataset,
        ):
            yield dataset
    except rasterio.errors.RasterioError as error:
        problem = f"this cannot be read as a GeoTIFF: {error.__cause__ or error}"
        raise Refusal(problem, "save it again as one", where=shown(path)) from None


@dataclass(frozen=True)
class GeoTiff:
    path: Path
    files: list[Path]  # with those beside it that hold its mask, names or position
    crs: str
    width: int
    height: int
    transform: tuple[float, ...]
    bands: list[str]

    @classmethod
    def open(cls, path: Path) -> GeoTiff:
        if not path.is_file():
            raise Refusal("there is no such file", "correct the path", where=shown(path))
        with _opened(path) as dataset:
            if not dataset.crs or dataset.transform.is_identity:
                lacks = "place on the Earth" if dataset.crs else "CRS"
                fix = "give it one, as with `gdal_edit -a_srs EPSG:4326` or terra's `crs(r) <-`"
                raise Refusal(f"the raster has no {lacks}", fix, where=shown(path))
            return cls(
                path,
                [Path(file) for file in dataset.files],
                dataset.crs.to_wkt(version="WKT2_2019"),
                dataset.width,
                dataset.height,
                tuple(dataset.transform)[:6],
                [name or "" for name in dataset.descriptions],
            )

    def sha256(self) -> str:
        digests = []
        for path in self.files:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digests[0] if len(digests) == 1 else json_digest(digests)

    def read(self, bands: list[int], rows: slice) -> NDArray[np.float64]:
        with _opened(self.path) as dataset:
            window = (rows.start, rows.stop), (0, self.width)
            stored = dataset.read([band + 1 for band in bands], window=window, masked=True)
            scales, offsets = np.array([dataset.scales, dataset.offsets])[:, bands, None]
        filled = stored.astype(np.float64).filled(np.nan).reshape(len(bands), -1)
        values: NDArray[np.float64] = filled * scales + offsets
        return values
