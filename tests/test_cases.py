"""The reference cases. fixtures/README.md gives their format."""

import shlex
import shutil

import polars as pl
import pytest
import yaml
from support import CASES, read_artifact, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "source",
    sorted(file.parent for file in CASES.glob("*/*/case.yaml")),
    ids=lambda folder: f"{folder.parent.name}/{folder.name}",
)
def test_case_gives_its_reference_result(source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "case")
    case = yaml.safe_load((folder / "case.yaml").read_text())
    pins = [f"--set={key}={value}" for key, value in case.get("pin", {}).items()]
    *earlier, last = ([*shlex.split(line), *pins] for line in case["run"])
    for arguments in earlier:
        run(*arguments, cwd=folder).ok()

    before = files_in(folder)
    done = run(*last, cwd=folder)

    if "refuses" in case:
        done.refused(*case["refuses"])
        assert files_in(folder) == before
    else:
        done.ok()
        assert case.get("expect") or case["warns"]
        for check in case.get("expect", []):
            assert_table_agrees(folder, check)
        for artifact, code in case.get("warns", {}).items():
            assert code in read_artifact(folder / artifact).warnings


def files_in(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def assert_table_agrees(folder, check):
    got = pl.read_parquet(folder / check["table"])
    if check["equals"].endswith(".parquet"):
        text = pl.read_parquet(folder / check["equals"], columns=check["columns"]).cast(pl.String)
    else:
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
