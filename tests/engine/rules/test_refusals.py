"""Bad specs and data are refused in words that locate the fault."""

import polars as pl
import pytest
from support import assert_refused

from .surveys import INF, cuts, folds_for, in_groups, job, relabel, survey

VISITS, GRID = survey(), cuts(1, 2)
FOLDS = folds_for(VISITS)
NAN = float("nan")


def refused(words, visits=VISITS, grid=GRID, **spec):
    spec, frames = job(visits, grid, **spec)
    assert_refused("rules", spec, words, **frames)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *((column, None) for column in ("U", "wsg", "log_area", "era")),
        ("U", 2),
        ("U", "maybe"),
        ("wsg", ""),
        ("log_area", NAN),
        ("log_area", -INF),
        ("log_area", "wide"),
    ],
)
def test_a_bad_value_is_refused_with_its_column_and_row(column, value):
    visits = relabel(VISITS, in_groups(0), U=False)  # even in a group that is left out
    if value is not None:
        visits = visits.cast({column: type(value)})
    visits[16, column] = value
    refused(["visits.parquet", column, "row 17"], visits)


@pytest.mark.parametrize("value", [NAN, INF])
@pytest.mark.parametrize("column", ["wsg", "era"])
def test_a_group_or_level_that_is_not_a_finite_number_is_refused(column, value):
    visits = VISITS.with_columns(pl.col(column).rank("dense").cast(float))
    visits[16, column] = value
    refused([column, "row 17"], visits)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"covariates": ["log_aera"]}, ["log_aera", "log_area"]),
        ({"factors": ["wsg"]}, ["wsg", "group", "factor"]),
        ({"covariates": ["U"]}, ["response", "covariate"]),
        ({"factors": ["LOG_AREA"]}, ["log_area", "covariate", "factor"]),
        ({"covariates": ["depth", "depth"]}, ["depth", "covariate"]),
        ({"folds": 13}, ["12", "13", "folds"]),
        ({"folds": 1}, ["folds", "2"]),
        ({"reference": {"era": "lat"}}, ["reference", "lat", "late"]),
        ({"reference": {"epoch": "late"}}, ["reference", "epoch"]),
        ({"floor_column": "gap"}, ["floor_column", "gap"]),
        ({"floor_column": "exc_d"}, ["floor_column", "exc_d"]),
        ({"floor_column": "rule"}, ["floor_column", "num"]),
        ({"prior_sd": 0}, ["prior_sd"]),
        ({"prior_sd": -1}, ["prior_sd"]),
        ({"prior_sd": NAN}, ["prior_sd"]),
        ({"se_multiple": -1}, ["se_multiple"]),
        ({"fit": "dense", "prior_sd": 2.5}, ["dense", "prior_sd"]),
        ({"extra": True, "folds": 2}, ["refit", "3"]),
        ({"extra": True, "folds": folds_for(VISITS, 2)}, ["refit", "3"]),
        ({"extra": True, "n_boot": 10**12}, ["n_boot"]),
        ({"folds": FOLDS.filter(pl.col("group") != "g04")}, ["folds.parquet", "g04"]),
        ({"folds": pl.concat([FOLDS, FOLDS[4]])}, ["folds.parquet", "g04"]),
        ({"folds": FOLDS.with_columns(pl.col("fold").replace(2, 4))}, ["folds.parquet", "2"]),
        ({"folds": FOLDS.with_columns(pl.col("fold") - 1)}, ["folds.parquet", "1"]),
        ({"folds": FOLDS.with_columns(fold=1)}, ["fold", "2"]),
        ({"visits": relabel(VISITS, True, U=False)}, ["0", "5", "folds"]),
    ],
)
def test_a_spec_that_cannot_be_run_is_refused(spec, words):
    refused(words, **spec)


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        (GRID.clear(), ["empty"]),
        (cuts(1, 2, rule=["twin", "twin"]), ["rule", "twin"]),
        (cuts(1, 2, departures=[0, None]), ["departures", "row 2"]),
        (cuts(1, 2, departures=[0, -1]), ["departures", "row 2"]),
        (cuts(1, 2, departures=[0.0, 1.5]), ["departures", "row 2"]),
        (cuts(1, 2, departures_far=[0, None]), ["departures_far", "row 2"]),
        (cuts(1, 2, departures_far=[0, -1]), ["departures_far", "row 2"]),
        (cuts(1, 2, is_default=[True, True]), ["is_default", "2"]),
        (cuts(1, 2, is_default=[False, False]), ["is_default"]),
        (cuts(1, 2, dev_heldout=[1, 2]), ["dev_heldout", "result"]),
        (cuts(1, 2, pick_flow=[1, 2]), ["pick_flow", "result"]),
        (cuts(1, 2, departures_far=[0, 1], pick_far=[1, 2]), ["pick_far", "result"]),
    ],
)
def test_a_bad_grid_table_is_refused(grid, words):
    refused(["grid.parquet", *words], grid=grid)


SIZE = {"size": [{"cut": [1, 2]}]}


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({"axes": {}}, ["axes"]),
        ({"axes": {"size": [{"cut": []}]}}, ["size"]),
        ({"axes": SIZE | {"again": [{"cut": 3}]}}, ["cut", "size", "again"]),
        ({"axes": {"size": [{"cut": [1, 2]}, {"cut": 2.0}]}}, ["size", "2"]),
        ({"axes": {"size": [{"cut": 1}, {"other": 2}]}}, ["size", "columns"]),
        ({"axes": {"size": [{"cut": [1, "wide"]}]}}, ["cut"]),
        ({"default": {"cut": 3}}, ["default", "cut", "3"]),
        ({"default": {"cut": 1, "gap": 2}}, ["default", "gap"]),
        ({"starts": {"far": {"cut": 3}}}, ["far", "cut", "3"]),
        (
            {"axes": SIZE | {"b": [{"pattern": 1}]}, "default": {"cut": 1, "pattern": 1}},
            ["pattern"],
        ),
        ({"axes": SIZE | {"b": [{"rule": 1}]}, "default": {"cut": 1, "rule": 1}}, ["rule"]),
        (
            {
                "axes": SIZE | {"huge": [{name: list(range(1000)) for name in "abc"}]},
                "default": {"cut": 1, "a": 0, "b": 0, "c": 0},
            },
            ["limit"],
        ),
    ],
)
def test_bad_axes_are_refused(grid, words):
    refused(words, grid={"axes": SIZE, "default": {"cut": 1}} | grid)


@pytest.mark.parametrize(
    ("rule_in", "words"),
    [
        ("width >=", ["parse"]),
        ("era = 'late", ["parse"]),
        ("", []),
        ("width > cut; width < 3", []),
        ("width + cut", ["true"]),
        ("width > cut AND depth", ["true"]),
        ("NOT width", []),
        ("era > cut", ["era", "number"]),
        ("era = TRUE", ["era", "logical"]),
        ("width > AVG(width)", ["aggregate"]),
        ("ROW_NUMBER() OVER (ORDER BY width) > cut", ["window"]),
        ("width > (SELECT 1)", ["subquery"]),
        ("width IN (FROM read_csv('absent.csv'))", ["subquery"]),
        ("RANDOM() > cut", ["rand"]),
        ("width > cut OR u", ["response"]),
        ("widht > cut", ["widht", "did you mean width"]),
    ],
)
def test_a_bad_predicate_is_refused(rule_in, words):
    refused(["rule_in", *words], rule_in=rule_in)


def test_a_missing_default_column_is_refused_with_the_key_that_names_it():
    refused(["no column log_area", "covariates", "[] for none"], VISITS.drop("log_area"))


def test_a_predicate_column_in_both_tables_is_refused():
    refused(["rule_in", "width", "both"], grid=cuts(1, 2, Width=[1, 2]))


def test_a_rule_may_not_read_a_column_that_no_visit_has_filled():
    visits = VISITS.with_columns(depth=pl.lit(None, pl.Float64))
    refused(["rule_in", "depth", "missing for every"], visits, rule_in="width >= cut OR depth > 1")


def test_an_axis_with_options_must_be_read():
    axes = {"size": [{"cut": [1, 2]}], "light": [{"shade_max": [0, 1]}]}
    spec, frames = job(VISITS, GRID)
    spec["grid"] = {"axes": axes, "default": {"cut": 1, "shade_max": 0}}
    del frames["grid"]
    assert_refused("rules", spec, ["grid.axes.light", "never reads shade_max"], **frames)
