"""Every kind of spec and table gives the same run."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

import heldout

READERS = {
    "polars": pl.read_csv,
    "lazy": pl.scan_csv,
    "pandas": pd.read_csv,
    "pandas, index": lambda path: pd.read_csv(path, index_col=[0, 1]),
    "pandas, index too": lambda path: (f := pd.read_csv(path)).set_index(f.columns[0], drop=False),
    "arrow": pyarrow.csv.read_csv,
    "arrow stream": pyarrow.csv.open_csv,
    "duckdb": duckdb.read_csv,
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_any_table_gives_the_run_of_its_file(spec, read):
    found = heldout.rules(spec | {"visits": read("visits.csv")})
    assert found.artifact.manifest.run == heldout.rules(spec).artifact.manifest.run


@pytest.mark.parametrize(("name", "columns"), [("id", ["id"]), (None, [])])
def test_a_pandas_index_is_a_column_only_if_named(spec, name, columns):
    frame = pd.read_csv("visits.csv").rename_axis(name)[::-1]
    kept = heldout.rules(spec | {"visits": frame}).artifact.content("inputs/visits")
    assert pl.read_parquet(kept).columns == [*columns, *frame.columns]


def test_a_spec_file_has_paths_relative_to_itself(job, spec, monkeypatch):
    evidence = heldout.rules(spec).evidence
    monkeypatch.chdir(job.parent)
    assert heldout.rules(job / "spec.yaml").evidence == evidence


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": [1, "x"]}),
        pd.DataFrame([[1, 2]], columns=["a", "a"]),
        pl.DataFrame({"a": [object()]}),
        pl.LazyFrame({"a": [1]}).select("b"),
        pyarrow.chunked_array([[1]]),
    ],
    ids=["mixed", "twice", "objects", "bad query", "one column"],
)
def test_a_table_that_cannot_be_stored_is_refused(spec, table):
    with pytest.raises(heldout.Refusal, match="visits: this table cannot be read"):
        heldout.rules(spec | {"visits": table})


def test_a_frame_is_not_a_spec():
    with pytest.raises(heldout.Refusal, match="not a spec"):
        heldout.rules(pl.DataFrame())
