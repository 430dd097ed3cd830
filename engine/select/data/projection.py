"""Coordinates as metres on a plane."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.distances import EARTH_RADIUS
from heldout.schemas.refusal import SHOWN, Refusal, counted, quoted
from heldout.schemas.result import Warnings

if TYPE_CHECKING:
    import pyproj

DEGREE = math.pi / 180
WIDE = 3_000_000.0
DISTORTED = 0.02  # of a projection's scale
SCALE_CHECKS = 200
CRS_FIX = "give a code such as EPSG:4326 (longitude and latitude), or `planar` for plain metres"


def is_planar(crs: str) -> bool:
    return crs.strip().lower() == "planar"


def could_be_degrees(given: Floats) -> bool:
    return bool((np.abs(given) <= [180, 90]).all())


def axis_unit(crs: str) -> tuple[str, bool]:
    """Its name, and whether it is an angle."""
    if is_planar(crs):
        return "metre", False
    return _system(crs).axis_info[0].unit_name, _system(crs).is_geographic


@dataclass(frozen=True)
class Projection:
    """From coordinates as they are given, (points, 2) with easting or longitude first."""

    crs: str
    unit: float = 1.0  # in metres, or in radians
    unproject: bool = False  # its lengths are not true, so go back to longitude and latitude
    centre: tuple[float, float] | None = None  # longitude and latitude, if there is a sphere
    wide: bool = False

    @classmethod
    def of(cls, given: Floats, crs: str, rows: Ints, warnings: Warnings) -> Projection:
        """`rows` places the points in their table."""
        projection, is_true = cls(crs), is_planar(crs) or _is_near_its_utm_zone(crs, given)
        if not is_true:
            system = _system(crs)
            unit = system.axis_info[0].unit_conversion_factor
            # Authorities round the degree differently.
            projection = cls(crs, DEGREE if math.isclose(unit, DEGREE) else unit)
            if system.is_geographic:
                check_latitudes(given, projection.unit, system.name, rows, "points")
                return projection._centred(given, warnings)
        if could_be_degrees(given):
            message = "the crs is in lengths, yet every point is within ±180 and ±90"
            warnings.add("looks_like_degrees", f"{message}: are they degrees?")
        if not is_true and _is_distorted(system, given):
            return cls(crs, DEGREE, unproject=True)._centred(given, warnings)
        return projection

    def _radians(self, given: Floats) -> Floats:
        if self.unproject:
            proj = _proj(_system(self.crs))
            given = np.column_stack(proj(given[:, 0], given[:, 1], inverse=True))
        return given * self.unit

    def _centred(self, given: Floats, warnings: Warnings) -> Projection:
        # Exact sums do not depend on row order.
        x, y, z = map(math.fsum, _directions(self._radians(given)).T)
        centred = replace(self, centre=(math.atan2(y, x), math.atan2(z, math.hypot(x, y))))
        if (farthest := np.hypot(*centred.located(given)[0].T).max()) <= WIDE:
            return centred
        warnings.add(
            "wide_extent",
            f"a point is {farthest / 1000:,.0f} km from the centre, so distances are measured "
            "along great circles; blocks and the output's x and y are distorted out there",
        )
        return replace(centred, wide=True)

    def located(self, given: Floats) -> tuple[Floats, Floats]:
        """Metres on a plane; and the places, as `distances` takes them."""
        if self.centre is None:
            xy = given * self.unit
            return xy, xy
        radians = self._radians(given)
        xy = _equidistant(radians, *self.centre)
        return xy, EARTH_RADIUS * _directions(radians) if self.wide else xy

    def converter(self, crs: str, key: str) -> Callable[[Floats], Floats]:
        """From another CRS to this one. `key` names the input that has it."""
        if crs == self.crs:
            return np.asarray
        system = _system(crs)
        if not is_planar(self.crs):
            transformer = _transformer(system, _system(self.crs), key)
            return lambda given: np.column_stack(transformer.transform(*given.T))
        if system.is_geographic or system.axis_info[0].unit_conversion_factor != 1:
            problem = f"this is in {system.name}, but the points are in plain metres (`planar`)"
            raise Refusal(problem, "give the points' true crs in `coordinates.crs`", key=key)
        return np.asarray


def _transformer(source: pyproj.CRS, target: pyproj.CRS, key: str) -> pyproj.Transformer:
    import pyproj

    network: Any = pyproj.network  # whose stubs hide its functions
    # Under PROJ_NETWORK=ON it would fetch datum grids, and lose every cell if it could not.
    was_enabled = network.is_network_enabled()
    network.set_network_enabled(False)
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        problem = f"this is in {source.name}, which cannot be converted to {target.name}"
        raise Refusal(problem, "give it the same crs as the points", key=key) from None
    finally:
        network.set_network_enabled(was_enabled)


def _proj(system: pyproj.CRS) -> pyproj.Proj:
    import pyproj

    return pyproj.Proj(system)


def _is_near_its_utm_zone(crs: str, given: Floats) -> bool:
    """Then it is in metres and true to 1.3%, which saves a short run the import of pyproj."""
    is_utm = re.fullmatch(r"EPSG:32[67](0[1-9]|[1-5][0-9]|60)", crs)
    return bool(is_utm and (np.abs(given[:, 0] - 500_000) <= 1_000_000).all())


def _is_distorted(system: pyproj.CRS, given: Floats) -> bool:
    import pyproj

    if not system.is_projected:
        return False
    try:
        proj = _proj(system)
    except pyproj.exceptions.ProjError:  # PROJ lacks the formulas of a few national grids
        return False
    ordered = given[np.lexsort(given.T)]
    ends = np.append(ordered.argmin(axis=0), ordered.argmax(axis=0))
    some = np.vstack([ordered[:: 1 + len(given) // SCALE_CHECKS], ordered[ends]])
    longitude, latitude = proj(some[:, 0], some[:, 1], inverse=True)
    # That longitude is from Greenwich, but `get_factors` counts from the CRS's own meridian.
    if meridian := system.prime_meridian:
        longitude -= meridian.longitude * float(meridian.unit_conversion_factor) / DEGREE
    factors = proj.get_factors(longitude, latitude)
    error = np.abs(np.array([factors.tissot_semimajor, factors.tissot_semiminor]) - 1)
    return bool(np.isfinite(error).all() and error.max() > DISTORTED)


@cache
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


def check_latitudes(given: Floats, unit: float, name: str, rows: Ints, table: str) -> None:
    if len(beyond := np.flatnonzero(np.abs(given[:, 1]) * unit > math.pi / 2 * (1 + 1e-12))):
        raise Refusal(
            f"y is latitude under {name}, but is beyond ±90 in {counted(len(beyond), 'row')}",
            "is the crs right? For metres give the projected crs or `planar`; x is the longitude",
            table=table,
            rows={int(rows[at]): quoted(float(given[at, 1])) for at in beyond[:SHOWN]},
        )


def _directions(radians: Floats) -> Floats:
    longitude, latitude = radians.T
    across = np.cos(latitude)
    return np.column_stack(
        [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    )


def _equidistant(radians: Floats, meridian: float, parallel: float) -> Floats:
    """The azimuthal equidistant projection about that centre (Snyder 1987, section 25)."""
    turned, latitude = radians[:, 0] - meridian, radians[:, 1]
    facing = np.cos(latitude) * np.cos(turned)
    east = np.cos(latitude) * np.sin(turned)
    north = math.cos(parallel) * np.sin(latitude) - math.sin(parallel) * facing
    up = math.sin(parallel) * np.sin(latitude) + math.cos(parallel) * facing
    distance = EARTH_RADIUS * np.arctan2(np.hypot(east, north), up)
    bearing = np.arctan2(east, north)
    return np.column_stack([distance * np.sin(bearing), distance * np.cos(bearing)])
