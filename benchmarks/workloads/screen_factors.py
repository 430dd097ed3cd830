"""Write a study of one target in 2,000 conditions, with 1% of its results lost and no roster."""

from pathlib import Path

import numpy as np
import polars as pl
from command_line import arguments
from screen import write_sweeps

REPLICATES = {"small": 10, "usual": 100, "large": 1_000}
FACTORS = {"n": np.arange(1, 101) * 10, "effect": np.arange(10) / 10, "method": ["a", "b"]}


def write(size: str, folder: Path, seed: int) -> None:
    rng, trials = np.random.default_rng(seed), pl.DataFrame({"planned": [True]})
    for name, levels in {**FACTORS, "replicate": np.arange(REPLICATES[size]) + 1}.items():
        trials = trials.join(pl.DataFrame({name: levels}), how="cross", maintain_order="left_right")
    shift = pl.col("effect") * pl.col("n").sqrt() / 5
    results = trials.with_columns(statistic=shift + rng.normal(size=len(trials))).drop("planned")
    results.filter(rng.random(len(trials)) > 0.01).write_parquet(folder / "results.parquet")
    spec = {
        "results": "results.parquet",
        "factors": list(FACTORS),
        "replicates": REPLICATES[size],
        "affected": "effect <> 0",
        "contrasts": [{"factor": "method", "level": "b", "baseline": "a"}],
    }
    write_sweeps(folder, spec)


if __name__ == "__main__":
    args = arguments(REPLICATES, __doc__)
    write(args.size, args.folder, args.seed)
