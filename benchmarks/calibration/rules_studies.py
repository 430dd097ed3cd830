"""Surveys in which a rule's effect differs from group to group."""

from functools import partial

import numpy as np
import polars as pl
from studies import Design, Trial

from heldout.cli.notebook import Results, rules

VISITS, NEW_GROUPS = 50, 60  # visits in each group
DEFAULT = {"max_gradient": 5, "min_width": 2, "near": None}
OTHER = {"max_gradient": 8, "min_width": 2, "near": 500}
AXES = {
    "max_gradient": [3, 4, 5, 6, 8, 12],
    "min_width": [1, 1.5, 2, 3, 4],
    "near": [None, 250, 500],
}
SPEC = {
    "response": "caught",
    "group": "group",
    "factors": ["effort"],
    "rule_in": "gradient <= max_gradient AND (width >= min_width OR to_river <= near)",
    "grid": {"axes": {name: [{name: values}] for name, values in AXES.items()}, "default": DEFAULT},
}
CLAIMS = ("region holds the true rule", "default kept when true", "default kept when false")
INVERSE_SPEC = {
    "response": "seen",
    "group": "group",
    "covariates": [],
    "factors": [],
    "rule_in": "elevation <= max_elevation OR forest >= min_forest",
    "grid": {
        "axes": {
            "habitat": [
                {"max_elevation": [800, 1200, 1600], "min_forest": None},
                {"max_elevation": None, "min_forest": [30, 50, 70]},
            ]
        },
        "default": {"max_elevation": 1200, "min_forest": None},
    },
}
INVERSE_CLAIMS = (
    "lowland rule recommended",
    "lowland rule recommended under `direction: either`",
    "`wrong_direction` warned",
    "true forest rule recommended",
    "region holds the true forest rule",
)


def _survey(random: np.random.Generator, groups: int, rule: dict, prefix: str) -> pl.DataFrame:
    group, rows = np.repeat(np.arange(groups), VISITS), groups * VISITS
    width = random.lognormal(0.7 + random.normal(0, 0.2, groups)[group], 0.6)
    gradient = 5.5 * width**-0.25 * random.lognormal(0, 0.7, rows)
    to_river, log_area = (
        random.lognormal(6.8, 1.2, rows),
        np.log(width * random.uniform(30, 120, rows)),
    )
    thorough = random.random(rows) < 0.4
    wide = (width >= rule["min_width"]) | (to_river <= (rule["near"] or 0))
    level, effect = random.normal([-2.8, 1.4], [0.5, 0.4], (groups, 2))[group].T
    eta = level + effect * ((gradient <= rule["max_gradient"]) & wide)
    eta += 0.4 * (log_area - 5) + 0.5 * thorough
    return pl.DataFrame(
        {
            "group": [f"{prefix}{number}" for number in group],
            "caught": random.random(rows) < -np.expm1(-np.exp(eta)),
            "log_area": log_area,
            "effort": thorough.astype(int),
            "gradient": gradient,
            "width": width,
            "to_river": to_river,
        }
    )


def _gains_on(new: pl.DataFrame, visits: pl.DataFrame) -> dict[str, float]:
    """Each rule's deviance below the null's, per new group, when fitted on `visits`."""
    folds = pl.concat(
        part.select(pl.col("group").unique(), fold=k) for k, part in enumerate((visits, new), 1)
    )
    results = rules(SPEC | {"visits": pl.concat([visits, new]), "folds": folds})
    scored = results["deviances"].join(results["folds"].filter(fold=2), on="group")
    gains = scored.group_by("pattern").agg(gain=(pl.col("dev_null") - pl.col("deviance")).mean())
    return dict(results["rules"].join(gains, on="pattern").select("rule", "gain").rows())


def _row(results: Results, rule: dict) -> dict:
    same = (pl.col(name).eq_missing(value) for name, value in rule.items())
    return results["rules"].filter(*same).row(0, named=True)


def study(random: np.random.Generator, groups: int) -> Trial:
    visits = _survey(random, groups, OTHER, "g")
    results = rules(SPEC | {"visits": visits, "extra": True, "n_boot": 1})
    when_true = rules(SPEC | {"visits": _survey(random, groups, DEFAULT, "g")})
    summary, honest = results.summary, results["honest"]
    if summary["recommended"] is None or honest["rule"].has_nulls():
        return Trial()
    flags = (
        _row(results, OTHER)["in_region"],
        *(_row(r, DEFAULT)["recommended"] for r in (when_true, results)),
    )
    true = _gains_on(_survey(random, NEW_GROUPS, OTHER, "new"), visits)
    best = -results["rules"].filter(rule=summary["best"])["ddev_null"].item() / summary["groups"]
    nested = (honest["dev_null"] - honest["dev_rec"]).sum() / summary["groups"]
    measures = {
        "recommended rule's gain on new groups": true[summary["recommended"]],
        "nested gain less that": nested - true[summary["recommended"]],
        "best rule's gain less its gain on new groups": best - true[summary["best"]],
        "best rule's gain less the nested gain": best - nested,
    }
    return Trial(dict(zip(CLAIMS, flags)), measures)


def inverse_study(random: np.random.Generator, groups: int) -> Trial:
    """The species likes forest, and avoids the lowland that the default takes twice as strongly."""
    group = np.repeat(np.arange(groups), VISITS)
    elevation, forest = random.uniform([400, 0], [2000, 100], (len(group), 2)).T
    level, liking, avoiding = random.normal([-1.5, 0.8, -1.6], [0.5, 0.3, 0.3], (groups, 3))[
        group
    ].T
    eta = level + liking * (forest >= 50) + avoiding * (elevation <= 1200)
    seen = random.random(len(group)) < -np.expm1(-np.exp(eta))
    visits = pl.DataFrame({"group": group, "seen": seen, "elevation": elevation, "forest": forest})
    results = rules(INVERSE_SPEC | {"visits": visits})
    either = rules(INVERSE_SPEC | {"visits": visits, "direction": "either"})
    true = _row(results, {"min_forest": 50})
    flags = (
        *(r["rules"].filter("recommended")["max_elevation"].count() > 0 for r in (results, either)),
        any(warning.code == "wrong_direction" for warning in results.warnings),
        true["recommended"],
        true["in_region"],
    )
    return Trial(dict(zip(INVERSE_CLAIMS, flags)), {"its `effect` less 0.8": true["effect"] - 0.8})


DESIGNS = [
    Design("rules", f"{groups} groups", count, CLAIMS, partial(study, groups=groups))
    for groups, count in ((10, 640), (30, 640), (90, 640))
] + [
    Design("rules-inverse", f"{n} groups", 320, INVERSE_CLAIMS, partial(inverse_study, groups=n))
    for n in (10, 30)
]
