"""Peer for `heldout select` with the gwr learner: mgwr's GWR.predict on the artifact's folds.

needs: mgwr
usage: python select_gwr.py WORKLOAD_DIR ARTIFACT

Times two sets of each size that the artifact's sweep scored, and scales to the whole sweep. Lacks
the blocks, the null model, the variogram and the output tables.
"""

import json
import sys
import time
from pathlib import Path

import mgwr
import numpy as np
import polars as pl
import yaml
from mgwr.gwr import GWR
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SAMPLE = 2


def errors(xy: Floats, x: Floats, y: Floats, test: NDArray[np.bool_], bandwidth: int) -> Floats:
    model = GWR(xy[~test], y[~test, None], x[~test], bandwidth, kernel="bisquare", n_jobs=1)
    # Given a scale and residuals, predict skips its fit at every training point; `lite` skips
    # the diagnostics. Neither changes a prediction.
    local = model.predict(xy[test], x[test], 1.0, np.zeros(1), fit_params={"lite": True})
    return y[test] - (local.params * model.P).sum(axis=1)


def main(folder: Path, artifact: Path) -> None:
    spec = yaml.safe_load((folder / "gwr.yaml").read_text())
    points = pl.read_parquet(folder / spec["points"])
    folds = pl.read_parquet(artifact / "folds.parquet")
    history = pl.read_parquet(artifact / "history.parquet").filter(pl.col("step") > 0)
    selected = history.filter("chosen")["variable"].to_list()
    xy, y = folds["x", "y"].to_numpy(order="c"), points[spec["response"]].to_numpy()
    tests = [(folds["fold"] == k).to_numpy() for k in folds["fold"].unique()]
    bandwidth = spec["learner"]["bandwidth"]

    def rmse(names: list[str]) -> float:
        x = points[names].to_numpy()
        e = np.concatenate([errors(xy, x, y, test, bandwidth) for test in tests])
        return float(np.sqrt(np.mean(e**2)))

    # Compile first, so that the compilation is counted once and not scaled.
    errors(xy, points[selected[:1]].to_numpy(), y, np.arange(len(y)) < 2, bandwidth)
    untimed, timed = 0.0, 0
    for (step,), tried in history.group_by("step", maintain_order=True):
        sample, before = tried["variable"].head(SAMPLE), time.process_time()
        for name in sample:
            rmse([*selected[: step - 1], name])
        untimed += (time.process_time() - before) * (len(tried) / len(sample) - 1)
        timed += len(sample)

    result = {
        "peer": f"mgwr {mgwr.__version__}",
        "seconds": round(time.process_time() + untimed, 2),
        "scaled_from": f"{timed} of {len(history)} sets",
    }
    print(json.dumps(result | {"score": rmse(selected)}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
