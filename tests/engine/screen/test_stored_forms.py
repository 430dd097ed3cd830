"""Factors, scores and replicates as people write them, and the refusals of what is unclear."""

import polars as pl
import pytest
from support import analyse, assert_refused, read_artifact, run, write_job

SPEC = {"factors": ["k"], "replicates": 2, "affected": False, "flag": "p < 0.05"}
ROSTERED = {key: value for key, value in SPEC.items() if key != "replicates"}


def results(*levels, replicates=(1, 2)):
    rows = (f"{k},{r},{p}\n" for k in levels for r, p in zip(replicates, (0.01, 0.5)))
    return "k,replicate,p\n" + "".join(rows)


def rates(spec, *columns, **tables):
    table = analyse("screen", spec, **tables)["by_target"]
    return table.select(columns or ("k", "available", "positive")).rows()


def test_a_score_that_is_missing_in_any_spelling_is_unavailable():
    text = "k,p\na,0.01\na,NA\na,NaN\na,\na,nan\na,NULL\na,0.5\na,Inf\n"
    assert rates(SPEC | {"replicates": 8}, results=text) == [("a", 3, 1)]
    assert rates(SPEC, results="k,p\na,NA\na,NA\n") == [("a", 0, 0)]


def test_a_statistic_that_cannot_be_computed_is_unavailable():
    spec = SPEC | {"replicates": 4, "flag": "ABS(est) / SQRT(var) > 2"}
    assert rates(spec, results="k,est,var\na,3,1\na,1,1\na,0,0\na,1,-1\n") == [("a", 2, 1)]


def test_a_lost_row_stays_unknown_whatever_flag_makes_of_null():
    spec = SPEC | {"replicates": 3, "flag": "COALESCE(p < 0.05, FALSE)"}
    assert rates(spec, results="k,p\na,0.01\na,NA\n") == [("a", 2, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planned", "returned", "level"),
    [
        (pl.Series([0.1, 2], dtype=pl.Float32), "0.10", 0.1),
        ([1.0, 2.5], "1", 1.0),
        ([1, 2], "1.0", 1),
        (["0.10", "auto"], "0.10", "0.10"),
        (["01", "auto"], "01", "01"),
        ([True, False], "TRUE", True),
        ([True, False], "1", True),
        ([1, 0], "True", 1),
        (["TRUE", "auto"], "TRUE", "TRUE"),
    ],
)
def test_a_level_matches_the_roster_or_levels_whatever_type_its_table_gave_it(
    planned, returned, level
):
    roster = pl.DataFrame({"k": planned}).join(pl.DataFrame({"replicate": [1, 2]}), how="cross")
    got = rates(ROSTERED, roster=roster, results=results(returned))
    assert [got[0], got[1][1:]] == [(level, 2, 1), (0, 0)]
    assert type(got[0][0]) is type(level)
    if isinstance(planned, list):
        assert rates(SPEC | {"levels": {"k": planned}}, results=results(returned)) == got


@pytest.mark.slow
@pytest.mark.parametrize("level", [0.1, "0.10", "1e-1"])
@pytest.mark.parametrize("other", [2, "auto"])
def test_a_contrast_finds_a_level_by_its_value(level, other):
    spec = SPEC | {"contrasts": [{"factor": "K", "level": level, "baseline": other}]}
    got = analyse("screen", spec, results=results("0.10", other))["contrasts"]
    assert got["condition"][0] == ("k=0.1" if other == 2 else "k=0.10")


def run_sharded(folder, first, second):
    (folder / "shards").mkdir()
    rows = pl.DataFrame({"k": first}).with_columns(replicate=1, p=0.01)
    rows.write_parquet(folder / "shards/1.parquet")
    (folder / "shards/2.csv").write_text(results(*second, replicates=[2]))
    write_job(folder, SPEC | {"results": "shards"})
    return run("screen", "spec.yaml", "-o", "out", cwd=folder)


@pytest.mark.parametrize(
    ("first", "second"),
    [(pl.Series([0.1, 1], dtype=pl.Float32), ["0.10", "1.0"]), ([True, False], ["TRUE", "False"])],
)
def test_shards_may_store_a_factor_in_different_types(tmp_path, first, second):
    got = read_artifact(tmp_path / "out", run_sharded(tmp_path, first, second).ok())
    assert got["by_target"]["available"].to_list() == [2, 2]


@pytest.mark.parametrize(("first", "second"), [([1.0], ["1.0", "auto"]), ([True], ["1"])])
def test_two_spellings_of_a_level_never_split_a_condition(tmp_path, first, second):
    run_sharded(tmp_path, first, second).refused("column k has both", "fix:")


@pytest.mark.slow
@pytest.mark.parametrize("levels", [[1, 2], [0.5, 1], [True, False], ["a", "none"], [1, "none"]])
def test_levels_plan_a_study_that_returned_nothing(levels):
    got = rates(SPEC | {"levels": {"k": levels}}, "k", "planned", "available", results=results())
    wanted = list(map(str, levels)) if "none" in levels else levels
    assert got == [(level, 2, 0) for level in wanted]


def test_levels_may_list_conditions():
    spec = SPEC | {"factors": [], "levels": {"condition": ["01", "b"]}}
    got = rates(spec, "condition", "available", results="condition,p\n01,0.5\n")
    assert got == [("01", 1), ("b", 0)]


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [("1.0", "2.0"), ("001", "002"), ("1e+00", "2")])
def test_counted_replicates_are_read_as_numbers(replicates):
    assert rates(SPEC, results=results("a", replicates=replicates)) == [("a", 2, 1)]


def test_of_a_column_in_both_tables_flag_reads_the_results_and_affected_the_roster():
    spec = ROSTERED | {"flag": "x > limit_", "affected": "x = 1"}
    roster = "k,replicate,x,limit_\na,1,1,9\na,2,1,3\n"
    got = analyse("screen", spec, roster=roster, results="k,replicate,x\na,2,5\na,1,6\n")
    assert got["outcomes"]["affected", "flag"].rows() == [(True, False), (True, True)]


def test_lost_trials_take_the_truth_of_the_others():
    spec = SPEC | {"affected": None, "replicates": 3}
    got = analyse("screen", spec, results="k,affected,p\na,TRUE,0.5\na,NA,0.5\nb,FALSE,0.5\n")
    assert got["outcomes"]["affected"].to_list() == [True] * 3 + [False] * 3


def test_the_truth_may_be_a_factor():
    spec = SPEC | {"factors": ["affected"], "affected": None}
    got = rates(spec, "affected_factor", "affected", results="affected,p\nyes,0.5\nno,0.5\n")
    assert got == [(True, True), (False, False)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["condition", "rate", "metric", "factor", "complete_rate"])
def test_a_factor_named_like_one_of_our_columns_is_renamed(name):
    spec = SPEC | {"factors": ["k", name], "replicates": 1}
    spec["contrasts"] = [{"factor": "k", "level": "a", "baseline": "b"}]
    got = analyse("screen", spec, results=f"k,{name},p\na,7,0.5\nb,7,0.5\n")
    for table in ("by_target", "by_family", "contrasts"):
        assert set(got[table][f"{name}_factor"]) == {7}


def test_targets_with_unequal_rows_and_no_replicate_are_warned_of():
    got = analyse("screen", SPEC, results="k,target,p\na,x,0.5\na,x,0.5\na,y,0.5\n")
    assert "unaligned_replicates" in got.warnings


def by_k(**changed):
    return {"contrasts": [{"factor": "k", "level": "a", "baseline": "b"} | changed]}


@pytest.mark.parametrize(
    ("spec", "text", "words"),
    [
        ({}, results("a", replicates=(0, 1)), ["1 to 2", "count from 0"]),
        ({"replicates": 1}, results("a"), ["1 to 1", "line 3"]),
        ({}, "k,p\na,1\na,1\na,1\n", ["list every factor", "line 4"]),
        ({}, results(), ["no results", "levels"]),
        ({}, results("a", "NA"), ["column k", "line 4"]),
        ({}, results("a", "a "), 'both "a" and "a "'),
        ({}, results(5, "None"), ["column k", "rename that level"]),
        ({}, "k,p\na,<0.001\na,0.5\n", ["column p", "<0.001"]),
        ({"levels": {"k": ["A"]}}, results("a"), 'the plan has condition "k=A"'),
        ({"affected": "p < 0.1"}, results("a"), ["changes", "line 2", "line 3"]),
        ({"affected": "p < 2", "levels": {"k": ["a", "b"]}}, results("a"), "no trial tells"),
        ({"flag": "q < 1"}, results("a"), ["flag", "no column q"]),
        ({"flag": "p"}, results("a"), ["flag", "logical"]),
        ({"flag": None, "rule": "x", "factors": ["flag"]}, results("a"), "cannot be a factor"),
        ({"thresholds": {"cut": [1]}}, results("a"), "does not read"),
        ({"thresholds": {"p": [1]}}, results("a"), "also a column"),
        (by_k(level=None), results("a", "b"), ["level", "quote"]),
        (by_k(level="c"), results("a", "b"), 'no level "c"'),
        (by_k(), "k,p\na,1\na,1\nb,1\n", ['"k=b" lacks 1', "replicate"]),
        (by_k() | {"factors": ["k", "j"]}, "k,j,p\na,1,1\nb,2,1\n", "differ only"),
    ],
)
def test_what_is_unclear_is_refused(spec, text, words):
    assert_refused("screen", SPEC | spec, words, results=text)
