"""A linear response with a spatial residual, among noise variables and mere markers of place.

A sample is spread evenly and judged in new regions, or lies in clusters and is judged on its map.
"""

from functools import partial

import numpy as np
import polars as pl
from studies import Design, Trial

from heldout.cli import notebook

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
METHODS = {"random": "random_kfold", "blocked": "block_kfold", "knndm": "knndm"}
NEARER = "knndm nearer than blocked"
FEW_NAMES = ["true0", "true1", "noise0", "marker0"]
CLUSTERED_ROWS, SCATTER, CELLS = 200, 150, 1_000


def _anywhere(random: np.random.Generator, rows: int) -> np.ndarray:
    return random.uniform(0, SIDE, (rows, 2))


def _region(random: np.random.Generator, xy: np.ndarray) -> pl.DataFrame:
    rows = len(xy)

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
    points, trial = _region(random, _anywhere(random, rows)), Trial()
    new = pl.concat(_region(random, _anywhere(random, 300)) for _ in range(NEW_REGIONS))

    def measure(name: str, score: float | None, training: pl.DataFrame, chosen: list[str]) -> None:
        if score is not None:
            trial.measures[f"{name}, %"] = 100 * (1 - score / _rmse_on(new, training, chosen))

    for folds, setting in SETTINGS.items():
        results = notebook.select(SPEC | setting | {"points": points})
        chosen = results["selected"]["variable"].to_list()
        for kind in ("noise", "marker"):
            trial.flags[f"{kind} chosen, {folds}"] = any(name.startswith(kind) for name in chosen)
        if folds == "blocked":
            measure("score_outer", results.summary["score_outer"], points, chosen)
        if "se_mult" not in setting:
            measure(f"criterion, {folds}", results.summary["score"], points, chosen)
    split = notebook.select(SPEC | {"points": points, "select_on": "split"})
    half = points[split["split"].filter(half="selection")["row"] - 1]
    measure("score_holdout", split.summary["score_holdout"], half, [*split["selected"]["variable"]])
    return trial


def mapped(random: np.random.Generator, clusters: int, learner: dict) -> Trial:
    """Each method's honest score, against the error of its own map."""
    centres = _anywhere(random, clusters)[np.arange(CLUSTERED_ROWS) % clusters]
    xy = np.vstack([random.normal(centres, SCATTER), _anywhere(random, CELLS)])
    region, below = _region(random, xy), {}
    points, grid = region[:CLUSTERED_ROWS], region[CLUSTERED_ROWS:]
    points = points.with_columns(lot=random.permutation(CLUSTERED_ROWS) % 5)
    spec = SPEC | {"points": points, "candidates": FEW_NAMES, "learner": learner, "domain": grid}
    for folds, method in METHODS.items():
        # Under `random_kfold`, `outer.k` makes blocks, so random outer folds are supplied.
        outer = {"column": "lot"} if folds == "random" else {"k": 5}
        results = notebook.select(spec | {"method": method, "outer": outer})
        predicted = points["z"].mean()
        if results.summary["n_selected"]:
            cells = notebook.map({"selection": results, "grid": grid, "weights": "equal"})
            predicted = cells["predictions"]["predicted"]
        truth = np.sqrt(((grid["z"] - predicted) ** 2).mean())
        below[folds] = 100 * (1 - results.summary["score_outer"] / truth)
    return Trial(
        {NEARER: abs(below["knndm"]) < abs(below["blocked"])},
        {f"{folds}, %": own for folds, own in below.items()},
    )


FOREST = {"kind": "forest", "trees": 50}
DESIGNS = [
    *(
        Design("select", f"{rows} points", 400, CLAIMS, partial(study, rows=rows))
        for rows in (100, 1000)
    ),
    *(
        Design(
            *("select-map", f"{learner['kind']}, {clusters} clusters", 100, (NEARER,)),
            partial(mapped, clusters=clusters, learner=learner),
        )
        for learner, clusters in (({"kind": "linear"}, 10), (FOREST, 10), (FOREST, 40))
    ),
]
