"""`stack`, and tables of awkward names and types in every format."""

import datetime
import decimal
import io
import json

import polars as pl
import pytest
from support import read_artifact, run, write_job

from heldout.cli.commands.options import Format

pytestmark = pytest.mark.slow

TRIAL = {"condition": ["c"], "replicate": [1], "target": ["t"]}


def carrying(job, name, columns):
    """An artifact whose table `results` has one row, with these further columns."""
    roster = pl.DataFrame(TRIAL | {"affected": [False]})
    results = pl.DataFrame(TRIAL | {"flag": [True]} | {k: [v] for k, v in columns.items()})
    write_job(job, {"rule": "any"}, roster=roster, results=results)
    run("screen", "spec.yaml", "-o", name).ok()


def stacked(*arguments):
    return pl.read_parquet(run("stack", *arguments, "--format", "parquet").ok().stdout).to_dict()


@pytest.mark.parametrize("form", ["csv", "json", "ndjson", "parquet"])
def test_a_stack_is_each_table_in_turn_under_its_artifacts_name(job, rules, out, form):
    rules("--set", "folds=2", out="runs/b").ok()
    printed = run("stack", "folds", "runs/b", "out", "--format", form).ok().stdout
    table = getattr(pl, f"read_{form}")(io.BytesIO(printed))
    assert table.columns[0] == "artifact"
    assert table.to_dicts() == [
        {"artifact": name} | row
        for name in ("runs/b", "out")
        for row in read_artifact(job / name)["folds"].to_dicts()
    ]


def test_unlike_columns_meet_without_loss(job):
    carrying(job, "a", {"n": 1, "mixed": True, "artifact": "mine", "^a.*$": [1]})
    carrying(job, "b", {"n": 0.5, "mixed": 2.5, "late": "x", "^a.*$": "y"})
    table = {name: values.to_list() for name, values in stacked("results", "a", "b").items()}
    assert (
        table.items()
        >= {
            "artifact": ["a", "b"],
            "n": [1.0, 0.5],
            "mixed": ["true", "2.5"],
            "artifact_input": ["mine", None],
            "^a.*$": ["[1]", "y"],
            "late": [None, "x"],
        }.items()
    )


def test_a_stack_of_empty_tables_keeps_their_types(job):
    carrying(job, "a", {})
    types = {name: values.dtype for name, values in stacked("contrasts", "a", "a").items()}
    assert types == {"artifact": pl.String, **read_artifact(job / "a")["contrasts"].schema}


def test_an_artifact_without_the_table_is_named_and_nothing_is_printed(job, out):
    carrying(job, "other", {})
    run("stack", "folds", "out", "other").refused("other", "no table folds")


@pytest.mark.parametrize("form", [each for each in Format if each != "geotiff"])
def test_every_format_prints_whatever_was_carried(job, form):
    columns = {
        "*": "=1",
        "^b.*$": b"\xff",
        "day": datetime.date(2024, 1, 2),
        "hour": datetime.time(3, 4),
        "took": datetime.timedelta(seconds=5),
        "price": decimal.Decimal("1.10"),
        "nested": {"a": [b"\x00"]},
        "endless": float("inf"),
        "nothing": None,
        "within": [float("inf")],
    }
    carrying(job, "a", columns)
    for command in (["show", "a", "results"], ["stack", "results", "a", "a"]):
        printed = run(*command, "--format", form).ok().stdout
        assert all(name.encode() in printed for name in columns)
        if form == "json":
            exact = {"*": "=1", "endless": "inf", "within": "[inf]"}
            assert json.loads(printed)[0].items() >= exact.items()


def test_an_artifact_that_gives_no_rows_is_named(job):
    roster = pl.DataFrame(TRIAL | {"affected": [False]})
    roster = pl.concat([roster, roster.with_columns(condition=pl.lit("d"))])
    results = roster.rename({"affected": "flag"})
    write_job(job, {"rule": "any"}, roster=roster, results=results)
    run("screen", "spec.yaml", "-o", "full").ok()
    pl.read_parquet(job / "results.parquet").clear().write_parquet(job / "results.parquet")
    run("screen", "spec.yaml", "-o", "hollow").ok()
    done = run("stack", "results", "full", "hollow").ok()
    assert "hollow gave no rows of results" in done.stderr
    assert "full" not in done.stderr
    assert pl.read_csv(done.stdout)["artifact"].to_list() == ["full", "full"]
