"""A linear response with a spatial residual, among noise variables and mere markers of place."""

from functools import partial

import numpy as np
import polars as pl
from studies import Design, Trial

from heldout.cli.notebook import select

SIDE, REACH, WAVES, NEW_REGIONS = 10_000, 500, 60, 8  # metres; correlation is 0.14 at twice REACH
KINDS = {"true": 3, "noise": 3, "marker": 3}
NAMES = [f"{kind}{number}" for kind, count in KINDS.items() for number in range(count)]
SPEC = {"response": "z", "candidates": NAMES, "coordinates": {"x": "x", "y": "y", "crs": "planar"}}
SETTINGS = {
    "blocked": {"outer": {"k": 5}},
    "random": {"method": "random_kfold"},
    "blocked, se_mult 1": {"se_mult": 1},
}
CLAIMS = tuple(f"{kind} chosen, {folds}" for kind in ("noise", "marker") for folds in SETTINGS)


def _region(random: np.random.Generator, rows: int) -> pl.DataFrame:
    xy = random.uniform(0, SIDE, (rows, 2))

    def smooth() -> np.ndarray:
        phase = xy @ random.normal(0, 1 / REACH, (2, WAVES)) + random.uniform(0, 2 * np.pi, WAVES)
        return np.cos(phase.astype(np.float32)).sum(axis=1, dtype=float) * np.sqrt(2 / WAVES)

    true = [smooth(), *random.normal(size=(2, rows))]
    columns = [*true, *random.normal(size=(KINDS["noise"], rows))]
    columns += [smooth() for _ in range(KINDS["marker"])]
    z = np.dot([1.0, 0.7, 0.4], true) + 0.8 * smooth() + random.normal(0, 0.6, rows)
    return pl.DataFrame(dict(zip(NAMES, columns)) | {"x": xy[:, 0], "y": xy[:, 1], "z": z})


def _rmse_on(new: pl.DataFrame, training: pl.DataFrame, variables: list[str]) -> float:
    x, new_x = (
        part.with_columns(one=1.0)["one", *variables].to_numpy() for part in (training, new)
    )
    slopes = np.linalg.lstsq(x, training["z"].to_numpy())[0]
    return float(np.sqrt(np.mean((new["z"].to_numpy() - new_x @ slopes) ** 2)))


def study(random: np.random.Generator, rows: int) -> Trial:
    points, trial = _region(random, rows), Trial()
    new = pl.concat(_region(random, 300) for _ in range(NEW_REGIONS))

    def measure(name: str, score: float | None, training: pl.DataFrame, chosen: list[str]) -> None:
        if score is not None:
            trial.measures[f"{name}, % below new regions"] = 100 * (
                1 - score / _rmse_on(new, training, chosen)
            )

    for folds, setting in SETTINGS.items():
        results = select(SPEC | setting | {"points": points})
        chosen = results["selected"]["variable"].to_list()
        for kind in ("noise", "marker"):
            trial.flags[f"{kind} chosen, {folds}"] = any(name.startswith(kind) for name in chosen)
        if folds == "blocked":
            measure("score_outer", results.summary["score_outer"], points, chosen)
        if "se_mult" not in setting:
            measure(f"criterion, {folds}", results.summary["score"], points, chosen)
    split = select(SPEC | {"points": points, "select_on": "split"})
    half = points[split["split"].filter(half="selection")["row"] - 1]
    measure("score_holdout", split.summary["score_holdout"], half, [*split["selected"]["variable"]])
    return trial


DESIGNS = [
    Design("select", f"{rows} points", count, CLAIMS, partial(study, rows=rows))
    for rows, count in ((100, 640), (400, 640), (1000, 640))
]
