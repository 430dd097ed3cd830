"""The functions for notebooks give what the command line gives, and refuse what it refuses."""

import re

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from support import ROOT, read_artifact, run

from heldout.cli import notebook
from heldout.schemas.refusal import Refusal

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "cli" / "analyses"
QUICK = {"select": {"learner": {"kind": "linear"}}, "rules": {"extra": False}}


def with_frames(spec, folder):
    if isinstance(spec, dict):
        return {key: with_frames(value, folder) for key, value in spec.items()}
    if isinstance(spec, str) and spec.endswith(".csv"):
        return pl.read_csv(folder / spec, infer_schema_length=None, null_values="NA")
    if isinstance(spec, str) and spec.endswith(".parquet"):
        return pl.read_parquet(folder / spec)
    return spec


def example(name):
    spec = yaml.safe_load((EXAMPLES / name / "example" / "spec.yaml").read_text())
    return with_frames(spec, EXAMPLES / name / "example") | QUICK.get(name, {})


@pytest.mark.parametrize("kind", ["rules", "select", "kernels", "screen", "link fit"])
def test_frames_give_the_tables_of_the_command(kind, tmp_path):
    name, *step = kind.split()
    changes = [f"--set={key}={value}" for key, value in QUICK.get(name, {}).items()]
    run(
        name, *step, EXAMPLES / name / "example" / "spec.yaml", "-o", tmp_path / "out", *changes
    ).ok()
    written = read_artifact(tmp_path / "out")

    results = getattr(notebook, name)(*step, example(name))

    assert list(results) == list(written.tables)
    for table in set(results) - {"roster", "results"}:  # whose carried columns keep their types
        assert_frame_equal(results[table], written[table], check_exact=True)
    assert results.evidence == written.manifest["evidence"]
    assert [warning.code for warning in results.warnings] == written.warnings


def test_an_unsaved_selection_is_mapped_and_drawn():
    grid = pl.read_csv(EXAMPLES / "select" / "example" / "grid.csv")
    selection = notebook.select(example("select"))

    mapped = notebook.map({"selection": selection, "grid": grid})

    assert mapped.summary["score_outer"] == selection.summary["score_outer"]
    assert mapped["predictions"]["x"].to_list() == grid["x"].to_list()
    assert list(mapped.figures()) == ["map", "weights"]


def test_a_bad_cell_is_refused_with_its_table_and_row():
    spec = example("rules")
    spec["visits"] = spec["visits"].with_columns(spec["visits"]["caught"].scatter(6, 2))

    with pytest.raises(Refusal, match=r"visits: column caught must be true or false(.|\n)*row 7"):
        notebook.rules(spec)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"fods": 3}, "did you mean folds"),
        ({"covariates": [pl.DataFrame()]}, "covariates.1: this key takes neither"),
    ],
)
def test_a_bad_spec_is_refused(change, words):
    with pytest.raises(Refusal, match=words):
        notebook.rules(example("rules") | change)


def test_a_frame_and_a_result_cannot_stand_for_each_other():
    spec = example("link")
    with pytest.raises(Refusal, match="must be a result"):
        notebook.link("predict", {"fit": spec["cross"], "pairs": spec["cross"]})
    with pytest.raises(Refusal, match="must be a table"):
        notebook.link("fit", spec | {"cross": notebook.link("prepare", spec)})


def test_an_estimator_is_passed_as_a_class():
    spec = example("select") | {"outer": None, "se_mult": None, "max_vars": np.int64(1)}

    external = notebook.select(spec | {"learner": {"kind": "external"}}, learner=LinearRegression)

    assert external.summary["score"] == pytest.approx(notebook.select(spec).summary["score"])


def test_the_docs_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("rules", "link"):
        run("init", name, name).ok()
    names = {}

    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, names)

    assert names["scored"].summary["log_loss"] < np.log(2)
