"""Peer for `heldout link`'s default engine: the same posterior by Stan's NUTS.

needs: cmdstanpy polars pyyaml, and CmdStan with $CMDSTAN set and its compiler on the PATH
usage: python link_exact.py WORKLOAD_DIR

It fits E3 with the judge and the spreads estimated or, given votes.csv, a scale with ties and a
bias and a lapse rate for each judge. Chains of 300 warm-up steps and 500 draws run one after
another. Their time is scaled to four warm-ups, and to the draws that would give a bulk ESS of 1,000
for the offset and 400 for the other parameters. Compiling is not counted. It checks no input and
writes no table.
"""

import json
import logging
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import cmdstanpy
import polars as pl
import yaml

CHAINS, DRAWS = 4, 500
MANY_JUDGMENTS = 20_000  # past it, one chain is run
WANTED = {"delta": 1000, "beta": 400, "epsilon": 400, "rho": 400, "log_nu": 400}


def compiled(name: str) -> cmdstanpy.CmdStanModel:
    source = Path(tempfile.gettempdir()) / "heldout-peer" / name
    source.parent.mkdir(exist_ok=True)
    shutil.copy2(Path(__file__).with_name(name), source)
    return cmdstanpy.CmdStanModel(stan_file=source, stanc_options={"O1": True})


def two_sets(folder: Path) -> dict[str, Any]:
    spec = yaml.safe_load((folder / "e3.yaml").read_text())
    files = [spec["hub"]["observations"], spec["spoke"]["observations"], spec["cross"]]
    seen = pl.concat(pl.read_csv(folder / name) for name in files)
    sides = [
        seen.select(spoke=pl.col(f"{side}_set") == spec["spoke"]["set_id"], item=f"{side}_item")
        for side in "ab"
    ]
    items = pl.concat(sides).unique().sort("spoke", "item").with_row_index(offset=1)
    a, b = (side.join(items, ["spoke", "item"], maintain_order="left")["index"] for side in sides)
    data = {"N": len(seen), "n_hub": (~items["spoke"]).sum(), "n_spoke": items["spoke"].sum()}
    return data | {"a": a.to_numpy(), "b": b.to_numpy(), "y": seen["y_a"].to_numpy()}


def votes(folder: Path) -> dict[str, Any]:
    seen = pl.read_csv(folder / "votes.csv").sort(pl.col("winner") == "tie", maintain_order=True)
    a, b = pl.concat([seen["left"], seen["right"]]).rank("dense").to_numpy().reshape(2, -1)
    judge = seen["worker"].rank("dense").to_numpy()
    y = (seen.filter(pl.col("winner") != "tie")["winner"] == "left").cast(int).to_numpy()
    counts = {"n_decided": len(y), "n_items": max(a.max(), b.max()), "n_judges": judge.max()}
    return counts | {"N": len(seen), "a": a, "b": b, "judge": judge, "y": y}


def main(folder: Path, out: Path) -> None:
    logging.getLogger("cmdstanpy").disabled = True
    has_votes = (folder / "votes.csv").exists()
    model = compiled("link_judges.stan" if has_votes else "link_exact.stan")
    data = votes(folder) if has_votes else two_sets(folder)
    chains = CHAINS if data["N"] <= MANY_JUDGMENTS else 1
    steps = {"iter_warmup": 300, "iter_sampling": DRAWS, "chains": chains, "parallel_chains": 1}
    fit = model.sample(data, inits=0.5, seed=1, show_progress=False, output_dir=out, **steps)
    logs = "".join(log.read_text() for log in out.glob("*.txt"))
    warm, sampling = (
        sum(map(float, re.findall(rf"([\d.]+) seconds \({phase}\)", logs)))
        for phase in ("Warm-up", "Sampling")
    )
    found = fit.summary()
    scale = max(WANTED.get(name.split("[")[0], 0) / ess for name, ess in found["ESS_bulk"].items())
    print(found.filter(regex="^(delta|log_nu|rho)", axis=0)[["Mean", "StdDev", "ESS_bulk"]])
    print(f"warm-up {warm:.1f} s, sampling {sampling:.1f} s")
    peer = "Stan {}.{}".format(*cmdstanpy.cmdstan_version())
    seconds = round(float(warm * CHAINS / chains + sampling * scale), 2)
    sample = f"{chains} × {DRAWS} draws, by {scale:.2f}"
    print(json.dumps({"peer": peer, "seconds": seconds, "scaled_from": sample}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
