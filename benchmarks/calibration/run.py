"""Simulate studies with a known truth, and rate heldout's claims about them.

usage: python run.py [ANALYSIS ...] [--share 0.1] [--workers 2]

Trials are kept under build/calibration, so one analysis can be rerun alone. The tables and the plot
of docs/calibration.md are then rewritten from all that are there.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import kernels_studies
import link_studies
import polars as pl
import rules_studies
import select_studies
from studies import rated, replicate

KEPT = Path(__file__).resolve().parents[2] / "build/calibration"
MODULES = (link_studies, kernels_studies, rules_studies, select_studies)
DESIGNS = [design for module in MODULES for design in module.DESIGNS]


def main() -> None:
    analyses = list(dict.fromkeys(design.analysis for design in DESIGNS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("analyses", nargs="*", default=analyses, metavar="ANALYSIS")
    parser.add_argument(
        "--share", type=float, default=1, help="of the replications, for a trial run"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    args = parser.parse_args()
    KEPT.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(args.workers, get_context("spawn")) as pool:
        for analysis in args.analyses:
            tables = []
            for design in (each for each in DESIGNS if each.analysis == analysis):
                count = max(2, round(design.replications * args.share))
                trials, seconds = zip(*pool.map(replicate, [design] * count, range(count)))
                tables.append(rated(design, list(trials)).with_columns(seconds=sum(seconds)))
                print(f"{design.condition}: {count} studies, {sum(seconds):.0f} CPU s", flush=True)
                print(tables[-1][:, :6].write_csv(float_precision=4), flush=True)
            if args.share == 1 and tables:
                pl.concat(tables).write_parquet(KEPT / f"{analysis}.parquet")
    if args.share == 1:
        from publish import publish

        publish({file.stem: pl.read_parquet(file) for file in KEPT.glob("*.parquet")})


if __name__ == "__main__":
    main()
