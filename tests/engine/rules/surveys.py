"""A small synthetic survey, and `heldout rules` run on it."""

import numpy as np
import polars as pl
from support import analyse

TRUE_CUT = 2.0
INF = float("inf")


def survey(seed=0, groups=12, size=40, base=-1.6, effect=1.2):
    """Visits whose detections are likelier from `TRUE_CUT` wide. Each group has both outcomes."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), size)
    n = len(group)
    log_area, depth, shade = rng.normal(size=(3, n))
    width = rng.uniform(0, 4, n)
    data_set, era = rng.choice(["a", "B", "c"], n), rng.choice(["early", "late"], n)
    eta = base + rng.normal(0, 0.4, groups)[group] + effect * (width >= TRUE_CUT)
    eta += 0.4 * log_area - 0.2 * depth + 0.4 * (data_set == "c") - 0.3 * (era == "late")
    found = rng.random(n) < -np.expm1(-np.exp(eta))
    found[::size], found[1::size] = True, False
    return pl.DataFrame(
        {
            "wsg": [f"g{g:02}" for g in group],
            "U": found,
            "log_area": log_area,
            "depth": depth,
            "shade": shade,
            "data_set": data_set,
            "era": era,
            "width": width,
        }
    )


def cuts(*values, **columns):
    """A grid of width thresholds, whose first is the default."""
    return pl.DataFrame(
        {
            "rule": [f"r{i}" for i in range(len(values))],
            "departures": [min(i, 1) for i in range(len(values))],
            "is_default": [i == 0 for i in range(len(values))],
            "cut": [float(value) for value in values],
        }
        | columns
    )


def folds_for(visits, k=3):
    groups = sorted(set(visits["wsg"]))
    return pl.DataFrame({"group": groups, "fold": [i % k + 1 for i in range(len(groups))]})


def in_groups(*numbers):
    return pl.col("wsg").is_in([f"g{number:02}" for number in numbers])


def relabel(visits, where, **values):
    return visits.with_columns(
        pl.when(where).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


def scores_by_rule(run):
    """The held-out deviances, (groups in the order of `folds`, rules)."""
    deviance = {(p, g): d for p, g, d in run["deviances"]["pattern", "group", "deviance"].rows()}
    patterns = run["rules"]["pattern"]
    return np.array([[deviance[p, group] for p in patterns] for group in run["folds"]["group"]])


def fold_of(run):
    return dict(run["folds"]["group", "fold"].rows())


def estimates(run, term):
    return run["coefficients"].filter(term=term).sort("pattern", "fold")["estimate"].to_list()


def job(visits, grid, **spec):
    """The spec and the frames, as `support` takes them."""
    spec = {"visits": visits, "grid": grid, "rule_in": "width >= cut"} | spec
    frames = {key: spec.pop(key) for key in list(spec) if isinstance(spec[key], pl.DataFrame)}
    return spec, frames


def score(visits, grid, workers=1, **spec):
    spec, frames = job(visits, grid, **spec)
    return analyse("rules", spec, "--quiet", "--workers", workers, **frames)
