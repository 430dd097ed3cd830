"""Identifiers and logicals of any stored type, and the further columns that are carried."""

from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import analyse

from .studies import SPEC, frame, frames, grid, screen_shards

GOOD = frames(grid("a"), grid("a"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "dtype", "text"),
    [
        (7, pl.Int8, "7"),
        (-7, pl.Int64, "-7"),
        (2**63 + 1, pl.UInt64, "9223372036854775809"),
        (100000.0, pl.Float64, "100000"),
        (1e22, pl.Float64, "1" + "0" * 22),
        (-0.0, pl.Float64, "0"),
        (0.1, pl.Float64, "0.1"),
        (1e-7, pl.Float64, "1e-07"),
        (0.1, pl.Float32, "0.1"),
        (2.0**30, pl.Float32, "1073741824"),
        (Decimal("7.00"), pl.Decimal(5, 2), "7"),
        ("007", pl.Categorical, "007"),
        ("b", pl.Enum(["unused", "b"]), "b"),
    ],
)
def test_a_stored_identifier_matches_its_text_alone_and_among_shards(tmp_path, value, dtype, text):
    roster = grid("a", [text])
    results = frame(roster, "flag").with_columns(replicate=pl.Series([value] * 2, dtype=dtype))
    alone = analyse("screen", SPEC, roster=frame(roster, "affected"), results=results)
    shards = {"1.parquet": results[:1], "2.csv": frame(roster[1:], "flag")}
    assert alone["results"].rows() == roster
    assert screen_shards(tmp_path, roster, shards)["results"].rows() == roster


def test_shards_may_store_flags_and_order_columns_as_they_like(tmp_path):
    stored = [[True, None], [1, 0], [float("nan"), 1.0], ["FALSE", "NA"], [None, None]]
    roster = grid("a", "12345")
    shards = {
        f"{at}.parquet": rows.drop("flag").with_columns(FLAG=pl.Series(flags))[:, ::-1]
        for at, (rows, flags) in enumerate(zip(frame(roster, "flag").iter_slices(2), stored))
    }
    flags = screen_shards(tmp_path, roster, shards)["outcomes"]["flag"].to_list()
    assert flags == [True, None, True, False, None, True, False, None, None, None]


def test_further_columns_keep_their_types_and_follow_the_roster():
    further = pl.DataFrame(
        {
            "seed": pl.Series([1, None, 2**63 + 1, 4], dtype=pl.UInt64),
            "infit": pl.Series([0.1, 2, None, float("inf")], dtype=pl.Float32),
            "converged": [True, False, None, True],
            "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
            "path": [[1], [], None, [2, 3]],
            "message": [" padded ", None, "007", "007"],
            "nothing": [None] * 4,
        }
    )
    tables = {name: table.hstack(further) for name, table in GOOD.items()}
    got = analyse("screen", SPEC, roster=tables["roster"], results=tables["results"][:0:-1])
    assert_frame_equal(got["roster"], tables["roster"])
    assert_frame_equal(got["results"], tables["results"][1:])


def test_further_columns_of_a_csv_are_text_and_row_names_are_dropped():
    text = '"",condition,replicate,target,flag,infit\n1,a,1,x,0,1.50\n2,a,1,y,1,NA\n3,a,2,x,0,\n'
    got = analyse("screen", SPEC, roster=GOOD["roster"], results=text)["results"]
    assert got[:, 4:].to_dict(as_series=False) == {"infit": ["1.50", None, None]}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["^a.*$", "*", "reported", "row", "len", "literal", " a b "])
@pytest.mark.parametrize("values", [["u", "NA", None, "v"], [1.5, float("nan"), None, 2.5]])
def test_a_further_column_may_have_any_name(tmp_path, name, values):
    def extended(table):
        return pl.DataFrame([*table, pl.Series(name, values)])

    tables = {key: extended(table) for key, table in GOOD.items()}
    got = analyse("screen", SPEC, **tables)
    shards = {"1.parquet": tables["results"][:2], "2.csv": tables["results"][2:]}
    sharded = screen_shards(tmp_path, grid("a"), shards)["results"]
    wanted = [values[0], None, None, values[3]]
    for table in (got["roster"], got["results"]):
        assert table[:, 4:].to_dict(as_series=False) == {name: wanted}
    assert sharded[:, 4:].to_dict(as_series=False) == {name: [v and str(v) for v in wanted]}


def test_truth_in_the_results_and_flags_in_the_roster_are_never_used():
    roster = GOOD["roster"].with_columns(flag=True)
    got = analyse("screen", SPEC, roster=roster, results=GOOD["results"].with_columns(affected=9))
    assert_frame_equal(got["outcomes"], analyse("screen", SPEC, **GOOD)["outcomes"])
    assert got["results"]["affected"].to_list() == [9] * 4


def united(folder, *further):
    shards = {
        f"{at}.parquet": GOOD["results"][at].with_columns(pl.Series(k, [v]) for k, v in c.items())
        for at, c in enumerate(further)
    }
    return screen_shards(folder, grid("a"), shards)["results"][:, 4:]


def test_further_columns_of_shards_are_united_by_name(tmp_path):
    got = united(tmp_path, {"n": 1, "mix": 1, "one": 5}, {"N": 2.5, "mix": "x", "one": None}, {})
    wanted = {"n": [1.0, 2.5, None], "mix": ["1", "x", None], "one": [5, None, None]}
    assert_frame_equal(got, pl.DataFrame(wanted))


def test_columns_that_a_shard_tells_apart_by_case_stay_apart(tmp_path):
    got = united(tmp_path, {"n": 1}, {"n": 2, "N": 20}, {"N": 30})
    assert_frame_equal(got, pl.DataFrame({"n": [1, 2, None], "N": [None, 20, 30]}))


def test_editing_a_further_column_changes_the_run_but_no_fingerprint():
    one, other = (
        analyse("screen", SPEC, **GOOD | {"results": GOOD["results"].with_columns(note=n)}).manifest
        for n in (1, 2)
    )
    assert one["run"] != other["run"]
    assert one["evidence"] == other["evidence"]
    assert one["inputs"]["results"]["fingerprint"] == other["inputs"]["results"]["fingerprint"]
