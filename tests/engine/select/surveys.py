"""Synthetic point surveys, and ways to run `select` on them."""

import io
import json

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from support import analyse, assert_refused

PLANAR = {"x": "east", "y": "north", "crs": "planar"}
SPEC = {"response": "z", "candidates": ["a", "b", "noise", "soil"], "coordinates": PLANAR}
LINEAR = {"kind": "linear"}
GWR = {"kind": "gwr", "bandwidth": 40}
FOREST = {"kind": "forest", "trees": 10}


def survey(seed=0, n=120):
    """z depends on a, b and soil, and has a smooth spatial residual. The area is 3 by 2 km."""
    rng = np.random.default_rng(seed)
    east, north = rng.uniform(0, 3000, n), rng.uniform(0, 2000, n)
    a, b, noise, error = rng.normal(size=(4, n))
    soil = rng.integers(3, size=n)
    field = np.sin(east / 200) * np.cos(north / 200)
    return pl.DataFrame(
        {
            "east": east + 500_000,
            "north": north + 4_000_000,
            "z": (1 + east / 1500) * a - b + 0.8 * soil + 1.5 * field + 0.2 * error,
            "a": a,
            "b": b,
            "noise": noise,
            "soil": np.array(["loam", "Peat", "clay"])[soil],
            "zone": (east // 750).astype(int) + 1,
        }
    )


def hard_survey(family="gaussian", seed=0, n=120):
    """With a heavy-tailed b, and soils found in one corner only, of which one sorts first."""
    rng, points = np.random.default_rng([seed, 1]), survey(seed, n)
    corner = np.argsort((points["east"] + points["north"]).to_numpy()) + 1
    points = changed(changed(points, corner[:3], soil="Alluvium"), corner[-2:], soil="sand")
    points = points.with_columns(b=pl.col("b").sinh() * 100 + 5000)
    z = points["z"].to_numpy()
    drawn = {
        "gaussian": z,
        "binomial": z + rng.logistic(size=n) > 3,
        "poisson": rng.poisson(np.exp(z / 2 - 1)),
    }
    return points.with_columns(z=drawn[family].astype(float))


def geoparquet_of(points, crs):
    """The file's bytes, with a geometry in place of east and north."""
    geo = {"primary_column": "geom", "columns": {"geom": {"encoding": "point", "crs": crs}}}
    table = points.with_columns(geom=pl.struct(x="east", y="north")).drop("east", "north")
    table.write_parquet(file := io.BytesIO(), metadata={"geo": json.dumps(geo)})
    return file.getvalue()


def select(points, *options, tables=None, **spec):
    return analyse("select", _spec(spec), *options, points=points, **tables or {})


def refused(words, points, *options, tables=None, **spec):
    return assert_refused("select", _spec(spec), words, *options, points=points, **tables or {})


def _spec(changes):
    return {key: value for key, value in (SPEC | changes).items() if value is not None}


def changed(points, rows, **values):
    """The points with new values in some rows, which count from 1."""
    where = (pl.int_range(pl.len()) + 1).is_in(list(rows))
    return points.with_columns(
        pl.when(where).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


def variables(result):
    return result["selected"]["variable"].to_list()


def stage(result, name):
    return result["predictions"].filter(stage=name)


def message(result, code):
    (text,) = (each["message"] for each in result.manifest["warnings"] if each["code"] == code)
    return text


def assert_identical(one, other, *tables):
    for name in tables or one.tables:
        assert_frame_equal(one[name], other[name], check_exact=True)
