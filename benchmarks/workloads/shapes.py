"""Write the other workloads' `usual` studies in shapes that no peer is raced on.

usage: python shapes.py usual DIR [--seed N]

DIR receives a folder for each analysis, with one spec for each shape.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import kernels
import link
import numpy as np
import polars as pl
import rules
import selection
import yaml
from command_line import arguments

Specs = dict[str, dict[str, Any]]


def rules_shapes(folder: Path, seed: int) -> Specs:
    rng = np.random.default_rng(seed)
    visits = rules.survey(rules.SIZES["usual"], rng)
    n, occupied = visits.height, pl.col("U").max().over("wsg") == 1
    visits.with_columns(
        depth=rng.normal(size=n),
        temperature=rng.normal(size=n),
        crew=rng.integers(30, size=n),
        common=(pl.col("U") == 1) | (occupied & pl.Series(rng.random(n) < 0.45)),
    ).write_parquet(folder / "visits.parquet")
    spec, fine = rules.spec(small=False), rules.spec(small=False)
    slopes = fine["grid"]["axes"]["slope"][0]
    slopes["grad_max"] = [0.0549, *(np.arange(20, 198) / 2000).tolist()]
    return {
        "usual": spec,
        "extra": spec | {"extra": True},
        "covariates": spec | {"covariates": ["log_area", "depth", "temperature"]},
        "common": spec | {"response": "common"},
        "levels": spec | {"factors": ["data_set", "era", "crew"]},
        "grid": fine,
    }


def select_shapes(folder: Path, seed: int) -> Specs:
    rng = np.random.default_rng(seed)
    points = selection.points(selection.ROWS["usual"], seed)
    noise = {f"v{i}": rng.normal(size=points.height) for i in range(30, 201)}
    soil, parcel = rng.integers(100, size=points.height), np.arange(points.height) % 1_900
    carbon = pl.col("carbon") + rng.normal(size=100)[soil]
    points.with_columns(carbon, **noise, soil=soil, parcel=parcel).write_parquet(
        folder / "points.parquet"
    )
    shapes = {
        "candidates": {"candidates": [*selection.NUMERIC, *noise], "max_fits": 200_000},
        "levels": {"candidates": [*selection.NUMERIC, "soil"], "categorical": ["soil"]},
        "widest": {"candidates": [*selection.NUMERIC, "parcel"], "categorical": ["parcel"]},
    }
    return {
        f"{learner}-{name}": selection.specs()[learner] | shape
        for learner in ("linear", "gwr")
        for name, shape in shapes.items()
        if (learner, name) != ("gwr", "widest")  # which is past its limits
    }


def link_shapes(folder: Path, seed: int) -> Specs:
    usual = link.SIZES["usual"]
    link.write(usual, folder / "long", seed)
    link.write(replace(usual, items=2_500, within=25_000, draws=500), folder / "few", seed)
    for role in ("hub", "spoke"):
        wide = pl.read_parquet(folder / "long" / f"{role}_draws.parquet").with_row_index("draw", 1)
        long = wide.unpivot(index="draw", variable_name="item_id", value_name="theta")
        long.write_parquet(folder / "long" / f"{role}_draws.parquet")
        long.write_csv(folder / "long" / f"{role}_draws.csv")
    # The usual spoke's items have the names of the large one's first items.
    kept = pl.read_csv(folder / "long" / "spoke_points.csv")["item_id"].implode()
    cross = pl.read_csv(folder / "few" / "held_out.csv")
    cross.filter(pl.max_horizontal("a_item", "b_item").is_in(kept)).write_csv(folder / "cross.csv")

    def spec(estimator: str, payload: str, suffix: str, hub: str, spoke: str) -> dict[str, Any]:
        given: dict[str, Any] = link.link_spec(estimator, payload, suffix)
        for role, home in (("hub", hub), ("spoke", spoke)):
            given[role][payload] = f"{home}/{given[role][payload]}"
        return given | ({"cross": f"{hub}/cross.csv"} if hub == spoke else {})

    return {
        "lopsided": spec("joint_offset", "observations", "csv", "few", "long"),
        "long": spec("gaussian_posterior_bridge", "draws", "parquet", "long", "long"),
        "long-csv": spec("gaussian_posterior_bridge", "draws", "csv", "long", "long"),
        "few-draws": spec("gaussian_posterior_bridge", "draws", "parquet", "few", "few"),
    }


def kernels_shapes(folder: Path, seed: int) -> Specs:
    kernels.write(kernels.SIZES["usual"], folder, seed)
    kernels.write(kernels.Size(subjects=6, sessions=1, minutes=15, rate=1000), folder / "khz", seed)
    spec: dict[str, Any] = kernels.spec()
    windows = [
        {"name": f"reward_{end}", "rationale": "Another window.", "extends": "licks"}
        | {"kernels": {"reward": {"window": [0, end / 4]}}}
        for end in range(21, 45)
    ]
    smooth = next(each for each in spec["alternatives"] if each["name"] == "smooth")
    running = {"name": "running", "rationale": "Speed.", "extends": "smooth"}
    return kernels_experiments(folder, seed) | {
        "khz": spec
        | {"samples": "khz/samples.parquet", "events": "khz/events.parquet"}
        | {"alternatives": [smooth, running | {"covariates": ["speed"]}]}
        | {"reference": "smooth", "contributions": []},
        "alternatives": spec | {"alternatives": [*spec["alternatives"], *windows]},
        "lanes": spec | {"common_mask": True},
        "sessions": spec | {"validation": {"group_by": "session"}},
        "traces": spec | {"traces": True},
    }


def kernels_experiments(folder: Path, seed: int) -> Specs:
    """Channels, conditions and a single recording."""
    rng, spec = np.random.default_rng(seed), kernels.spec()
    samples, channels = pl.read_parquet(folder / "samples.parquet"), {}
    for name in (f"fibre{number}" for number in range(1, 9)):
        like = samples["response"] + rng.normal(0, 0.3, samples.height)
        unlike = kernels.with_holes(rng, like.to_numpy(), 0.005, 40)
        channels |= {f"like_{name}": like, f"unlike_{name}": unlike}
    samples.with_columns(**channels).write_parquet(folder / "channels.parquet")
    kernels.write(kernels.Size(subjects=24, sessions=2, minutes=22), folder / "cohort", seed)
    kernels.write(kernels.Size(subjects=1, sessions=1, minutes=1080), folder / "single", seed)
    recordings = pl.read_parquet(folder / "cohort/events.parquet")["subject", "session"].unique()
    recordings.with_columns(genotype=pl.col("subject").rank("dense") % 2).write_csv(
        folder / "conditions.csv"
    )
    contrasts = [
        {"factor": "genotype", "level": "1", "baseline": "0"},
        {"factor": "session", "level": "day02", "baseline": "day01"},
    ]

    def within(name: str) -> dict[str, object]:
        return spec | {table: f"{name}/{table}.parquet" for table in ("samples", "events")}

    def eight(masks: str) -> dict[str, object]:
        names = [name for name in channels if name.startswith(masks)]
        return spec | {"samples": "channels.parquet", "response": names}

    return {
        "channels": eight("like"),
        "unlike-channels": eight("unlike"),
        "contrasts": within("cohort") | {"conditions": "conditions.csv", "contrasts": contrasts},
        "single": within("single"),
    }


def main() -> None:
    args = arguments(["usual"], "Write workloads of other shapes.")
    for write in (rules_shapes, select_shapes, link_shapes, kernels_shapes):
        folder = args.folder / write.__name__.removesuffix("_shapes")
        folder.mkdir(parents=True, exist_ok=True)
        for name, spec in write(folder, args.seed).items():
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))


if __name__ == "__main__":
    main()
