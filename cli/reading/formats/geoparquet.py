"""GeoParquet's point geometry, as plain columns of x, y and the CRS."""

import json
import struct

import polars as pl

from heldout.cli.reading.formats.columnar import ColumnarFile
from heldout.cli.reading.formats.parquet import ParquetFile
from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.refusal import Refusal
from heldout.schemas.table import GEOMETRY

DEFAULT_CRS = "OGC:CRS84"
HAS_SRID = 0x20000000  # PostGIS's flag for four more bytes before the coordinates


def geometry_columns(file: ColumnarFile) -> list[pl.Series]:
    """No columns if the file declares no geometry."""
    try:
        if (declared := _declared(file)) is None:
            return []
        name, crs = declared
        position = file.header.index(name)
    except ValueError, LookupError, TypeError, AttributeError:
        raise Refusal("its GeoParquet metadata is damaged", "write the file again") from None
    (stored,) = file.columns([position])
    points = [_point(geometry) for geometry in stored.to_list()]
    if any(wrong := [point is None for point in points]):
        found = pl.Series(["another shape"] * len(points))
        fix = "convert the geometry to points (centroids, say), or give `coordinates`"
        raise bad_cells(found, pl.Series(wrong), f"the geometry in {name} must be a point", fix)
    text = crs if crs is None or isinstance(crs, str) else json.dumps(crs, sort_keys=True)
    x, y, system = (column.name for column in GEOMETRY)
    return [
        *pl.DataFrame(points, {x: pl.Float64, y: pl.Float64}, orient="row"),
        pl.Series(system, [text], pl.Categorical).new_from_index(0, len(points)),
    ]


def _declared(file: ColumnarFile) -> tuple[str, object] | None:
    """The geometry's column and CRS. Version 2 may give them by Parquet's own types alone."""
    if b"geo" in file.metadata:
        geo = json.loads(file.metadata[b"geo"])
        name = geo["primary_column"]
        return name, geo["columns"][name].get("crs", DEFAULT_CRS)
    for column in file.footer.schema if isinstance(file, ParquetFile) else ():
        logical = json.loads(column.logical_type.to_json())
        if logical["Type"] in ("Geometry", "Geography"):
            return column.name, logical.get("crs") or DEFAULT_CRS
    return None


def _point(geometry: object) -> tuple[float | None, float | None] | None:
    if geometry is None:
        return None, None
    if isinstance(geometry, dict) and {"x", "y"} <= geometry.keys():
        return geometry["x"], geometry["y"]
    if not isinstance(geometry, bytes) or len(geometry) < 21:
        return None
    # Well-known binary: byte order, type (1 for a point; Z and M add thousands or flags), x, y.
    order = "<" if geometry[0] else ">"
    (kind,) = struct.unpack_from(order + "I", geometry, 1)
    start = 9 if kind & HAS_SRID else 5
    if (kind & 0xFFFF) % 1000 != 1 or len(geometry) < start + 16:
        return None
    x, y = struct.unpack_from(order + "dd", geometry, start)
    return x, y
