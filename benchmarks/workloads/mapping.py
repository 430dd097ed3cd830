"""Write a workload for `heldout map`: select's usual points, select.yaml, grid.tif and map.yaml.

usage: python mapping.py usual|large DIR [--seed N]

The raster has a million cells or ten million, and a band for each of the five numeric variables
that matter. They are smooth surfaces with noise, distributed as at the points.
"""

import numpy as np
import rasterio
import selection
import yaml
from command_line import arguments

SHAPES = {"usual": (800, 1_250), "large": (2_500, 4_000)}
BANDS = selection.NUMERIC[:5]
WAVES = 300


def band(rng: np.random.Generator, height: int, width: int) -> selection.Floats:
    """As `selection.surface`, with each wave a product of a row's and a column's."""
    frequency = rng.normal(size=(2, WAVES)) / np.abs(rng.normal(size=WAVES)) * 3 / 15_000
    across = np.outer(frequency[0], np.linspace(0, selection.EXTENT[0], width))
    down = np.outer(np.linspace(0, selection.EXTENT[1], height), frequency[1])
    down += rng.uniform(0, 2 * np.pi, WAVES)
    smooth = np.cos(down) @ np.cos(across) - np.sin(down) @ np.sin(across)
    return smooth * np.sqrt(2 / WAVES) + rng.normal(0, 0.4, (height, width))


def main() -> None:
    args = arguments(SHAPES, "Write a workload for `heldout map`.")
    folder, (height, width), rng = args.folder, SHAPES[args.size], np.random.default_rng(args.seed)
    folder.mkdir(parents=True, exist_ok=True)
    selection.points(selection.ROWS["usual"], args.seed).write_parquet(folder / "points.parquet")
    spec = selection.specs()["forest"] | {"candidates": BANDS}
    (folder / "select.yaml").write_text(yaml.safe_dump(spec))
    (folder / "map.yaml").write_text(yaml.safe_dump({"selection": "selected", "grid": "grid.tif"}))
    (west, south), (across, up) = selection.CORNER, selection.EXTENT
    transform = rasterio.Affine(across / width, 0, west, 0, -up / height, south + up)
    profile = {"count": len(BANDS), "dtype": "float32", "crs": "EPSG:32632", "transform": transform}
    with rasterio.open(folder / "grid.tif", "w", width=width, height=height, **profile) as raster:
        raster.descriptions = BANDS
        for number in raster.indexes:
            raster.write(band(rng, height, width), number)


if __name__ == "__main__":
    main()
