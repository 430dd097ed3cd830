"""Coordinates as metres on a plane."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.refusal import SHOWN, Refusal, counted, quoted
from heldout.schemas.result import Warnings

if TYPE_CHECKING:
    import pyproj

EARTH_RADIUS = 6_371_008.8
WIDE = 3_000_000.0
CRS_FIX = "give a code such as EPSG:4326 (longitude and latitude), or `planar` for plain metres"


def to_metres(xy: Floats, crs: str, rows: Ints, warnings: Warnings) -> Floats:
    """`xy` is (points, 2), with easting or longitude first; `rows` places them in the table."""
    unit = 1.0
    if crs.strip().lower() != "planar":
        system = _system(crs)
        unit = system.axis_info[0].unit_conversion_factor
        if system.is_geographic:
            _check_latitudes(pl.Series(xy[:, 1]), math.pi / 2 / unit, system.name, rows)
            return _equidistant(xy * unit, warnings)
    if (np.abs(xy) <= [180, 90]).all():
        message = "the crs is in lengths, yet every point is within ±180 and ±90: are they degrees?"
        warnings.add("looks_like_degrees", message)
    return xy * unit


def _system(text: str) -> pyproj.CRS:
    import pyproj

    refusal = Refusal(f"{quoted(text)} is not a known crs", CRS_FIX, key="coordinates.crs")
    if re.search(r"init\s*=", text):  # PROJ would open the file that it names
        raise refusal
    try:
        system = pyproj.CRS(int(text) if text.isdecimal() else text)
    except pyproj.exceptions.CRSError, ValueError:
        raise refusal from None
    # PROJ guesses at a bare name, and "metres" or "UTM" would match some system or other.
    guessed = not re.search(r"^\d+$|[:=\[]", text)
    if guessed and system.name.replace(" ", "").lower() != text.replace(" ", "").lower():
        raise refusal
    if system.is_geocentric or len(system.axis_info) < 2:
        raise Refusal(f"the crs {system.name} is not horizontal", CRS_FIX, key="coordinates.crs")
    return system


def _check_latitudes(latitude: pl.Series, pole: float, name: str, rows: Ints) -> None:
    if len(beyond := (latitude.abs() > pole * (1 + 1e-12)).arg_true()):
        raise Refusal(
            f"y is latitude under {name}, but is beyond ±90 in {counted(len(beyond), 'row')}",
            "is the crs right? For metres give the projected crs or `planar`; x is the longitude",
            table="points",
            rows={int(rows[at]): quoted(latitude[at]) for at in beyond.head(SHOWN)},
        )


def _equidistant(radians: Floats, warnings: Warnings) -> Floats:
    """The azimuthal equidistant projection about the mean direction (Snyder 1987, section 25)."""
    longitude, latitude = radians.T
    unit = (
        np.cos(latitude) * np.cos(longitude),
        np.cos(latitude) * np.sin(longitude),
        np.sin(latitude),
    )
    x, y, z = map(math.fsum, unit)  # exact sums do not depend on row order
    turned, centre = longitude - math.atan2(y, x), math.atan2(z, math.hypot(x, y))
    facing = np.cos(latitude) * np.cos(turned)
    east = np.cos(latitude) * np.sin(turned)
    north = math.cos(centre) * np.sin(latitude) - math.sin(centre) * facing
    up = math.sin(centre) * np.sin(latitude) + math.cos(centre) * facing
    distance = EARTH_RADIUS * np.arctan2(np.hypot(east, north), up)
    bearing = np.arctan2(east, north)
    if distance.max() > WIDE:
        message = f"a point is {distance.max() / 1000:,.0f} km from the centre of the projection"
        warnings.add("wide_extent", f"{message}, which distorts distances there")
    return np.column_stack([distance * np.sin(bearing), distance * np.cos(bearing)])
