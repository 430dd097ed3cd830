"""Peer for `heldout map` of a forest: scikit-learn's forest, and SciPy's k-d tree.

needs: scikit-learn
usage: python map_forest.py WORKLOAD_DIR ARTIFACT

Fits once, then predicts the first 250,000 cells and finds each one's nearest training row, and
scales that to all the cells. It takes the artifact's weights. Lacks the importances, the
threshold, the checks and the output tables.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import rasterio
import sklearn
from scipy.spatial import KDTree
from sklearn.ensemble import RandomForestRegressor

TIMED = 250_000


def main(folder: Path, artifact: Path) -> None:
    names, weights = pl.read_parquet(artifact / "variables.parquet")["variable", "weight"]
    points = pl.read_parquet(folder / "points.parquet")
    x = points[names.to_list()].to_numpy()
    with rasterio.open(folder / "grid.tif") as raster:
        bands = raster.read([raster.descriptions.index(name) + 1 for name in names])
    cells = bands.reshape(len(names), -1).T
    # It sizes a node by its distinct rows, so these trees are a little smaller than ours.
    forest = RandomForestRegressor(500, min_samples_split=6, max_features="sqrt", random_state=1)
    forest.fit(x, points["carbon"].to_numpy())
    scale = weights.to_numpy() / x.std(axis=0, ddof=1)
    tree = KDTree(x * scale)

    before, some = time.process_time(), np.ascontiguousarray(cells[:TIMED])
    predicted, distances = forest.predict(some), tree.query(some * scale)[0]
    seconds = before + (time.process_time() - before) * len(cells) / len(some)

    print(f"mean prediction {predicted.mean():.4f}, and distance {distances.mean():.4f}")
    peer, sample = f"scikit-learn {sklearn.__version__}", f"{len(some):,} of {len(cells):,} cells"
    print(json.dumps({"peer": peer, "seconds": round(seconds, 2), "scaled_from": sample}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
