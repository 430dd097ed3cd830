"""Bad input is refused with its place and a fix."""

from datetime import date

import polars as pl
import pytest
from support import assert_refused

from .studies import PAIR, SPEC, frame, frames, grid, run_shards

GOOD = frames(grid(), grid())
TABLES = [("roster", "affected"), ("results", "flag")]


def refused(words, *options, spec=None, **tables):
    return assert_refused("screen", SPEC | (spec or {}), words, *options, **GOOD | tables)


@pytest.mark.parametrize(("name", "logical"), TABLES)
def test_an_absent_or_repeated_column_is_refused(name, logical):
    for column in ("condition", "target", logical):
        refused([name, f"no column {column}"], **{name: GOOD[name].drop(column)})
    refused([name, logical, "twice"], **{name: GOOD[name].with_columns(**{logical.upper(): True})})


def test_an_empty_roster_is_refused():
    refused(["roster.parquet", "empty"], roster=GOOD["roster"].clear())
    refused(["roster.csv", "empty"], roster=GOOD["roster"].clear().write_csv())


def test_a_folder_without_shards_is_refused(tmp_path):
    run_shards(tmp_path, grid(), {}).refused("shards", "no shards", "fix:")


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize(
    ("good", "bad"),
    [("1", None), ("1", ""), ("1", " "), ("1", "NA"), (1, None), (1.0, float("nan"))],
)
def test_a_missing_identifier_is_refused(name, good, bad):
    table = GOOD[name].with_columns(replicate=pl.Series([good, good, bad, *[good] * 5]))
    refused([f"{name}.parquet", "column replicate", "row 3"], **{name: table})


@pytest.mark.parametrize("value", [True, date(2024, 1, 1), [1], b"1", float("inf")])
def test_an_identifier_of_another_type_is_refused(value):
    results = GOOD["results"].with_columns(target=pl.Series([value] * 8))
    refused(["results.parquet", "column target must be"], results=results)


def test_an_infinite_identifier_is_refused_among_shards_of_other_types(tmp_path):
    rows = frame([("a", "inf", "x", True)], "flag")
    shards = {"1.parquet": rows.clear(), "2.parquet": rows.cast({"replicate": pl.Float64})}
    shards["3.csv"] = rows.with_columns(target=pl.lit("y"))
    run_shards(tmp_path, grid("a", ["inf"]), shards).refused("2.parquet", "column replicate")


def test_a_missing_truth_is_refused():
    roster = frame([*grid()[:7], ("b", "2", "y", None)], "affected")
    refused(["roster.parquet", "affected", "row 8"], roster=roster)


@pytest.mark.parametrize(("name", "logical"), TABLES)
@pytest.mark.parametrize(("good", "bad"), [(1.0, 0.73), (1, 2), ("true", "perhaps"), ("0", "0.73")])
def test_a_logical_that_is_anything_else_is_refused(name, logical, good, bad):
    table = GOOD[name].with_columns(pl.Series(logical, [good, bad, *[good] * 6]))
    refused([f"{name}.parquet", logical, "row 2", bad], **{name: table})
    refused([f"{name}.csv", logical, "line 3", bad], **{name: table.write_csv()})


@pytest.mark.parametrize(("name", "logical"), TABLES)
@pytest.mark.parametrize("kept", [8, 7], ids=["added", "in place of another row"])
def test_a_duplicate_key_is_refused_even_with_equal_values(name, logical, kept):
    table = frame([*grid()[:kept], grid()[1]], logical)
    refused([f"{name}.parquet", "duplicate", "row 2", f"row {kept + 1}"], **{name: table})


@pytest.mark.parametrize("key", ["c1x", "a3x", "a1z", "b1y", "b2x", "c3z"])
def test_a_result_that_was_not_planned_is_refused(key):
    tables = frames(grid("a") + grid("b", "1", "x"), [(*key, True)])
    done = refused(["results.parquet", "not in the roster", "row 1"], **tables)
    assert "the roster has" not in done.stderr


@pytest.mark.parametrize(
    ("ours", "theirs"), [("7", "07"), ("r1", "R1"), ("r1", "r1 "), ("é", "e\u0301")]
)
def test_a_near_miss_shows_the_label_of_the_roster(ours, theirs):
    tables = frames(grid("a", [ours]), grid("a", [theirs]))
    refused([f'"{theirs}"', f'the roster has replicate "{ours}"'], **tables)


def test_a_near_miss_is_sought_only_where_the_label_fails_in_its_own_condition():
    roster = grid("a", ["1", "01"]) + grid("b", ["01"])
    stray = refused("not in the roster", **frames(roster, [("a", "1", "z", True)]))
    assert "the roster has" not in stray.stderr
    refused('the roster has replicate "01"', **frames(roster, [("b", "1", "x", True)]))


def test_a_hole_in_the_grid_is_named():
    words = ["roster.parquet", 'condition "b"', 'replicate "2"', 'target "x"']
    refused(words, roster=frame(grid()[:6] + grid()[7:], "affected"))


def test_a_truth_that_changes_within_a_condition_is_named():
    roster = frame([*grid()[:7], ("b", "2", "y", False)], "affected")
    refused(["roster.parquet", 'target "y"', 'condition "b"', "row 6", "row 8"], roster=roster)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('rule=" "', ["rule", "blank"]),
        *((f"level={value}", "level") for value in (0, 1, 95, ".nan")),
        *((f"wanted_mcse={value}", "wanted_mcse") for value in (0.00009, 0.51, ".nan")),
        ("contrasts=[{condition: a, baseline: c}]", ["contrasts.1.baseline", 'no condition "c"']),
        ("contrasts=[{condition: a, baseline: a}]", ["contrasts.1", "itself"]),
        ("contrasts=[&c {condition: a, baseline: b}, *c]", ["contrasts.2", "repeated"]),
        *(
            (f"contrasts=[{{condition: a, baseline: {label}}}]", ["baseline", "quote"])
            for label in ("Null", "true", "0.10")
        ),
    ],
)
def test_a_bad_spec_is_refused(setting, words):
    refused(words, "--set", setting)


def test_a_contrast_without_a_shared_replicate_is_refused():
    tables = frames(grid("a", "1") + grid("b", "2"), [])
    refused(["contrasts.1", "no shared replicate"], spec={"contrasts": PAIR}, **tables)


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "place"), [("csv", "line 3"), ("parquet", "row 2")])
def test_a_bad_row_in_shard_173_of_200_is_located(tmp_path, suffix, place):
    roster = grid("a", map(str, range(1, 201)))
    rows = frame(roster, "flag").cast({"flag": pl.String})
    shards = {f"{at:03}.{suffix}": shard for at, shard in enumerate(rows.iter_slices(2), start=1)}
    run_shards(tmp_path, roster, shards).ok()
    name = f"173.{suffix}"
    for column, value, words in [
        ("flag", "maybe", ['"maybe"', "fix: write true or false"]),
        ("target", None, ["column target", "fix: fill in"]),
        ("target", "z", ["not in the roster", "fix: identifiers match"]),
        ("replicate", "7", ["duplicate", f"007.{suffix}", "fix: keep one row"]),
    ]:
        bad = shards[name].with_columns(pl.Series(column, [shards[name][column][0], value]))
        run_shards(tmp_path, roster, {name: bad}).refused(name, place, *words)
