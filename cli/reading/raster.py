"""A GeoTIFF, read a few rows at a time."""

import hashlib
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.cli.console.paths import shown
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.refusal import Refusal

CACHE_MEGABYTES = 64  # GDAL would take a twentieth of the machine's memory
MOST_HELD = 1 << 25  # values that are read ahead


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
    errors = rasterio.errors
    try:
        with (
            rasterio.Env(GDAL_CACHEMAX=CACHE_MEGABYTES << 20),
            warnings.catch_warnings(action="ignore", category=errors.NotGeoreferencedWarning),
            warnings.catch_warnings(action="ignore", category=errors.NodataShadowWarning),
            # No other driver, as some follow links to other files and hosts.
            rasterio.open(path, driver="GTiff") as dataset,
        ):
            yield dataset
    except errors.RasterioError as error:
        problem = f"this cannot be read as a GeoTIFF: {error.__cause__ or error}"
        raise Refusal(problem, "save it again as one", where=shown(path)) from None


@dataclass
class GeoTiff:
    path: Path
    files: list[Path]  # with those beside it that hold its mask, names or position
    crs: str
    width: int
    height: int
    transform: tuple[float, ...]
    bands: list[str]
    # The bands, rows and values last read, while some of those rows are yet to be asked for.
    _held: tuple[list[int], range, NDArray[np.float64]] | None = field(default=None, repr=False)

    @classmethod
    def open(cls, path: Path) -> GeoTiff:
        if not path.is_file():
            raise Refusal("there is no such file", "correct the path", where=shown(path))
        with _opened(path) as dataset:
            if not dataset.crs or dataset.transform.is_identity:
                lacks = "place on the Earth" if dataset.crs else "CRS"
                fix = "give it one, as with `gdal_edit -a_srs EPSG:4326` or terra's `crs(r) <-`"
                raise Refusal(f"the raster has no {lacks}", fix, where=shown(path))
            if dataset.dtypes[0].startswith("complex"):
                fix = "save their real part or their modulus"
                raise Refusal("the raster holds complex numbers", fix, where=shown(path))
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
        held = self._held
        if not (held and held[0] == bands and rows.start in held[1] and rows.stop - 1 in held[1]):
            held = self._held = None  # so that two are never in memory
            held = self._read_ahead(bands, rows)
        _, span, values = held
        self._held = held if rows.stop < span.stop else None
        own = values[:, rows.start - span.start : rows.stop - span.start]
        return own.reshape(len(bands), -1).copy()

    def _read_ahead(
        self, bands: list[int], rows: slice
    ) -> tuple[list[int], range, NDArray[np.float64]]:
        """To the foot of a row of tiles, since a tile is decompressed whole for any part of it."""
        with _opened(self.path) as dataset:
            tall, wide = dataset.block_shapes[0]
            foot = min(math.ceil(rows.stop / tall) * tall, self.height)
            stop = max(rows.stop, min(foot, rows.start + MOST_HELD // (len(bands) * self.width)))
            values = np.empty((len(bands), stop - rows.start, self.width))
            for left in range(0, self.width, wide):
                right = min(left + wide, self.width)
                window = (rows.start, stop), (left, right)
                values[..., left:right] = _values(dataset, bands, window)
        return bands, range(rows.start, stop), values


def _values(dataset: Any, bands: list[int], window: object) -> NDArray[np.float64]:
    """Scaled, and NaN where there is no data. GDAL's own mask heeds only one sign of that."""
    enums = import_rasterio().enums
    stored = dataset.read([band + 1 for band in bands], window=window)
    scales, offsets = np.array([dataset.scales, dataset.offsets])[:, bands, None, None]
    values: NDArray[np.float64] = stored * scales + offsets
    for band, raw, own in zip(bands, stored, values):
        if enums.MaskFlags.alpha not in dataset.mask_flag_enums[band]:
            own[dataset.read_masks(band + 1, window=window) == 0] = np.nan
        if (code := dataset.nodatavals[band]) is not None:
            own[raw == code] = np.nan
    # GDAL marks the last of any four bands of bytes as alpha, so one with a name is a variable.
    if dataset.colorinterp[-1] == enums.ColorInterp.alpha and not dataset.descriptions[-1]:
        values[:, dataset.read(dataset.count, window=window) == 0] = np.nan
    return values
