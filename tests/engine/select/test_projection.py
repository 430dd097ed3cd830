"""Coordinate systems that PROJ treats in its own way."""

import numpy as np
import pyproj
import pytest
from numpy.testing import assert_array_equal

from heldout.engine.select.data.projection import Projection
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Warnings


@pytest.mark.parametrize(
    "crs", ["EPSG:31281", "EPSG:3052"], ids=["from the meridian of Ferro", "with no formulas"]
)
def test_a_national_grid_is_taken_as_it_is(crs):
    given = np.array([[0.0, 5_200_000], [10_000, 5_210_000]])
    projection = Projection.of(given, crs, np.arange(2), Warnings())
    assert_array_equal(projection.located(given)[0], given)


def test_a_grid_that_cannot_be_converted_is_refused():
    with pytest.raises(Refusal, match="in Site, which cannot be converted to WGS 84"):
        Projection("EPSG:4326").converter('LOCAL_CS["Site",UNIT["metre",1]]', "grid")


def test_a_conversion_is_chosen_without_the_network(monkeypatch):
    seen = []
    is_enabled = pyproj.network.is_network_enabled
    monkeypatch.setattr(pyproj.Transformer, "from_crs", lambda *_, **__: seen.append(is_enabled()))
    pyproj.network.set_network_enabled(True)
    try:
        Projection("EPSG:4269").converter("EPSG:4267", "grid")
        assert (seen, is_enabled()) == ([False], True)
    finally:
        pyproj.network.set_network_enabled(None)
