"""The plots of `heldout select` and `heldout map`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from support import read_artifact

from heldout.cli.analyses.select import pixels
from heldout.cli.analyses.select.pixels import Pixels
from heldout.cli.analyses.select.presence_plots import RATES, roc_by_fold
from heldout.cli.store.parquet import to_parquet

from .pages import analysed, example, report

LINEAR = "learner={kind: linear}"


def test_each_folds_roc_curve_has_its_auc_and_a_fold_of_one_class_has_none():
    rng = np.random.default_rng(1)
    fold, predicted = rng.integers(1, 5, 400), rng.random(400).round(1)  # with many ties
    observed = 1.0 * (rng.random(400) < predicted) * (fold != 4)

    curves, pairs = roc_by_fold(
        pl.DataFrame({"fold": fold, "predicted": predicted, "observed": observed})
    )

    folds = [fold == number for number in (1, 2, 3)]
    areas = [roc_auc_score(observed[own], predicted[own]) for own in folds]
    assert_allclose(np.trapezoid(curves, RATES), areas, atol=RATES[1])
    assert pairs.tolist() == [observed[own].sum() * (1 - observed[own]).sum() for own in folds]


def gathered(x, y, predicted, applicable=True, dissimilarity=1.0):
    columns = {"predicted": predicted, "dissimilarity": dissimilarity, "applicable": applicable}
    table = pl.DataFrame(dict(x=x, y=y, **columns), nan_to_null=True)
    return Pixels.of(to_parquet(table.cast({"x": float, "y": float, "predicted": float})))


@pytest.mark.parametrize("batch", [50, 10**6])
def test_a_lattice_gets_a_pixel_a_cell_though_shuffled_rounded_and_holed(batch, monkeypatch):
    monkeypatch.setattr(pixels, "BATCH", batch)
    row, column = np.mgrid[:30, :400]
    values = np.where((column % 50 == 7) | (row == 3), np.nan, 1000.0 * row + column)
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))
    x, y = (-70 + column / 12).round(3), (-20 + row / 8).round(3)

    found = gathered(x.flat[order], y.flat[order], values.flat[order])

    assert_array_equal(found.predicted, values)
    assert_allclose(found.x.ends, (-70 - 1 / 24, -70 + 399.5 / 12), atol=1e-3)
    assert not found.is_pooled


def test_a_pooled_pixel_has_the_mean_of_its_applicable_cells_if_half_are(monkeypatch):
    monkeypatch.setattr(pixels, "MOST_PIXELS", 3)
    y, x = np.mgrid[:2, :6].reshape(2, -1)
    applicable = np.array([[1, 1, 1, 0, 1, 0], [1, 1, 1, 0, 0, 0]], bool).ravel()

    found = gathered(x, y, np.arange(12), applicable, np.where(x == 0, np.nan, x) + 0.0)

    # The first column has no data, so the pixels pair columns 1 and 2, and 3 and 4.
    assert_array_equal(found.predicted, [[4.5, np.nan, np.nan]])
    assert_array_equal(found.dissimilarity, [[1.5, 3.5, 5]])
    assert found.is_pooled


@pytest.mark.parametrize("cells", [300, 300_000])
def test_scattered_cells_fill_a_bounded_image(cells):
    x, y = (np.random.default_rng(2).random((2, cells)) * [[4e4], [1e4]]).round()
    found = gathered(x, y, x)
    assert max(found.predicted.shape) <= pixels.MOST_PIXELS
    assert np.isfinite(found.predicted).mean() > 0.7
    centres = found.x.start + found.x.step * (np.arange(found.x.count) + 0.5)
    assert np.nanmax(np.abs(found.predicted - centres)) <= found.x.step / 2


@pytest.mark.parametrize(("x", "y"), [([5], [5]), ([5, 5], [5, 5]), ([0.0, 1.0, 3.7], [2, 2, 2])])
def test_a_point_or_a_transect_has_pixels(x, y):
    found = gathered(x, y, 7)
    assert np.nanmax(found.predicted) == 7
    assert min(found.x.step, found.y.step) > 0


@pytest.mark.slow
def test_presences_get_a_roc_curve_with_the_honest_auc_and_a_domain_its_distances(tmp_path):
    soil = example("select", tmp_path) / "soil.csv"
    pl.read_csv(soil).with_columns(pl.col("carbon") > 30).write_csv(soil)
    out = analysed(tmp_path, "select spec.yaml", "out", LINEAR, "metric=auc", "domain=grid.csv")
    page = report(tmp_path, out, analysed(tmp_path, "map map.yaml", "map", "selection=out"))
    assert {"ROC curve and calibration", "How the folds match the map"} <= set(page.figures)
    assert f"AUC {read_artifact(out).summary['score_outer']:.3f}" in page.labels
    assert "predicted chance of carbon" in page.labels
    assert "Lower is better" not in page.prose


@pytest.mark.slow
def test_a_map_that_applies_nowhere_is_all_grey(tmp_path):
    grid = example("select", tmp_path) / "grid.csv"
    pl.read_csv(grid).with_columns(clay=900).write_csv(grid)
    analysed(tmp_path, "select spec.yaml", "runs/carbon", LINEAR, "outer=null")
    page = report(tmp_path, analysed(tmp_path, "map map.yaml", "map", "weights=equal"))
    assert "applies to 0.0% of its 600 cells" in page.prose
    assert page.figures == ["The map and its area of applicability"]
    assert "outside the area of applicability" in page.labels
    assert "predicted carbon" not in page.labels


@pytest.mark.slow
def test_a_raster_is_drawn_in_its_own_coordinates(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    example("select", tmp_path)
    analysed(tmp_path, "select spec.yaml", "runs/carbon", LINEAR, "candidates=[clay]")
    placing = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.01, 0, 8.6, 0, -0.01, 50.8)}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 30, 20, 1, dtype="int16", **placing
    ) as tif:
        tif.descriptions = ["clay"]
        tif.write(np.arange(600).reshape(1, 20, 30) // 6)
    page = report(tmp_path, analysed(tmp_path, "map map.yaml", "map", "grid=a.tif"))
    assert {"longitude (degrees)", "latitude (degrees)", "predicted carbon"} <= set(page.labels)
    assert "mean of several cells" not in page.prose
