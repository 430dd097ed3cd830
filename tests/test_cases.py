"""The reference cases. fixtures/README.md gives their format."""

import shlex
import shutil

import polars as pl
import pytest
import yaml
from support import CASES, run


@pytest.mark.parametrize(
    "source",
    sorted(file.parent for file in CASES.glob("*/*/case.yaml")),
    ids=lambda folder: f"{folder.parent.name}/{folder.name}",
)
def test_case_gives_its_reference_result(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "case")
    case = yaml.safe_load((folder / "case.yaml").read_text())
    *earlier, last = map(shlex.split, case["run"])
    for arguments in earlier:
        run(*arguments, cwd=folder).ok()

    done = run(*last, cwd=folder)

    if "refuses" in case:
        done.refused(*case["refuses"])
        assert "-o" not in last or not (folder / last[last.index("-o") + 1]).exists()
    else:
        done.ok()
        for check in case["expect"]:
            assert_table_agrees(folder, check)


def assert_table_agrees(folder, check):
    got = pl.read_parquet(folder / check["table"])
    text = pl.read_csv(folder / check["equals"], infer_schema=False)
    got = pl.DataFrame([comparable(got[name]) for name in text.columns])
    wanted = text.cast(got.schema)
    assert check.get("subset") or got.height == wanted.height, check["table"]

    rows = dict(keyed_rows(got, check.get("key")))
    rtol, atol = float(check.get("rtol", 1e-6)), float(check.get("atol", 1e-9))
    for key, expected in keyed_rows(wanted, check.get("key")):
        for column, value in expected.items():
            if isinstance(value, float):
                value = pytest.approx(value, rel=0, abs=atol + rtol * abs(value))
            assert rows[key][column] == value, f"{check['table']}, row {key}, column {column}"


def comparable(values):
    return values.cast(pl.Float64 if values.dtype.is_numeric() else pl.String)


def keyed_rows(table, key):
    keys = table.select(key).rows() if key else range(1, table.height + 1)
    return zip(keys, table.iter_rows(named=True))
