"""`verify --inputs`, `verify --recompute` and `lineage`."""

import os
import shutil
import sys

import polars as pl
import pytest
from support import CASES, run
from support.jobs import EXAMPLES, as_json, flip_outcome, forge, link_chain, resave, snapshot

pytestmark = pytest.mark.slow

LEARNER = """
class Mean:
    def fit(self, x, y):
        self.mean = y.mean()

    def predict(self, x):
        return [self.mean] * len(x)
"""


def states(*arguments, code):
    (entry,) = as_json("verify", *arguments, code=code)
    return {each["name"]: each["state"] for each in entry["inputs"]}


def test_verify_reports_the_artifacts_around_one_that_is_absent(rules, out):
    rules(out="b").ok()
    done = run("verify", "out", "absent", "b")
    assert (done.code, done.text) == (2, "out: ok\nb: ok\n")
    assert "absent: there is no such artifact" in done.stderr
    entries = as_json("verify", "out", "absent", "b", code=2)
    assert [entry["ok"] for entry in entries] == [True, False, True]


def test_a_missing_input_is_told_from_a_changed_one_and_a_resaved_one(job, out):
    resave(job / "folds.csv")
    found = {"visits": "current", "grid": "current", "folds": "resaved"}
    assert states("out", "--inputs", code=0) == found
    assert run("verify", "out", "--inputs", "--quiet").ok().text == ""
    flip_outcome(job / "visits.csv")
    (job / "grid.csv").unlink()
    assert states("out", "--inputs", code=1) == found | {"visits": "changed", "grid": "missing"}
    assert "out: input grid (grid.csv) is missing\n" in run("verify", "out", "--inputs").text
    run("verify", "out").ok()


def test_an_input_that_no_longer_reads_is_changed(job, out):
    (job / "visits.csv").write_text("a,b\n1,2\n")
    assert states("out", "--inputs", code=1)["visits"] == "changed"


def test_a_pipe_in_an_inputs_place_is_not_waited_for(job, out):
    (job / "visits.csv").unlink()
    os.mkfifo(job / "visits.csv")
    assert states("out", "--inputs", code=1)["visits"] == "missing"


def test_an_input_that_is_copied_to_the_output_is_stale_when_its_bytes_change(job):
    shutil.copytree(CASES / "screen" / "four-replications", job, dirs_exist_ok=True)
    results = pl.read_csv("results.csv")
    results.with_columns(note=pl.lit("a")).write_csv("results.csv")
    run("screen", "spec.yaml", "-o", "out").ok()
    results.with_columns(note=pl.lit("b")).write_csv("results.csv")
    assert states("out", "--inputs", code=1)["results"] == "changed"
    forecast = as_json("screen", "spec.yaml", "-o", "out", "--dry-run")
    assert forecast["reasons"] == ["input results was resaved"]


def test_a_new_shard_changes_a_folder(job, rules):
    (job / "shards").mkdir()
    shutil.copy("visits.csv", "shards/a.csv")
    rules("--set", "visits=shards").ok()
    assert states("out", "--inputs", code=0)["visits"] == "current"
    shutil.copy("visits.csv", "shards/b.csv")
    assert states("out", "--inputs", code=1)["visits"] == "changed"


def test_a_moved_input_is_found_by_name(job, out):
    (job / "visits.csv").rename(job / "moved.csv")
    assert "--input NAME=PATH" in run("verify", "out", "--recompute").text
    assert "reproduced" in run("verify", "out", "--recompute", "--input", "visits=moved.csv").text
    assert states("out", "--input", "visits=grid.csv", code=1)["visits"] == "changed"
    run("verify", "out", "--input", "visit=moved.csv").refused("did you mean visits")
    run("verify", "out", "--input", "moved.csv").refused("NAME=PATH")
    run("verify", "out", "--input", "visits=-").refused("pipe")


def test_an_artifact_moves_with_its_inputs(job, out, tmp_path_factory):
    moved = shutil.copytree(job, tmp_path_factory.mktemp("elsewhere") / "job")
    (job / "visits.csv").unlink()
    run("verify", moved / "out", "--recompute").ok()


def test_a_parents_table_is_stale_only_if_its_values_change(job, rules, out):
    rules("--set", "folds=out/folds.parquet", out="child").ok()
    rules("--force").ok()
    assert states("child", "--inputs", code=0)["folds"] == "current"
    rules("--set", "se_multiple=2").ok()
    assert states("child", "--recompute", code=0)["folds"] == "rebuilt"
    rules("--set", "folds=2").ok()
    assert states("child", "--inputs", code=1)["folds"] == "rebuilt"
    (out / "folds.parquet").write_text("x")
    assert states("child", "--inputs", code=1)["folds"] == "damaged"


def test_a_whole_parent_is_current_rebuilt_damaged_or_missing(job):
    link_chain(job)
    assert run("verify", "--recompute", *job.glob("runs/*")).ok().text.count("reproduced") == 4
    refit = ["link", "fit", "link.yaml", "-o", "runs/link"]
    run(*refit, "--force").ok()
    assert states("runs/score", "--inputs", code=0)["fit"] == "current"
    shutil.copytree("runs/link", "copy")
    (job / "runs/link/items.parquet").unlink()
    assert states("runs/score", "--inputs", code=1)["fit"] == "damaged"
    run(*refit, "--set", "estimator=fixed_shape_offset").ok()
    assert states("runs/score", "--inputs", code=1)["fit"] == "rebuilt"
    shutil.rmtree("runs/link")
    assert states("runs/score", "--inputs", code=1)["fit"] == "missing"
    run("verify", "runs/score", "--recompute", "--input", "fit=copy").ok()


@pytest.mark.parametrize(("factor", "code"), [(1 + 1e-12, 0), (1 + 1e-6, 1)])
def test_recomputing_allows_rounding_and_no_more(job, out, factor, code):
    forge(out, "deviances", lambda table: table.with_columns(pl.col("deviance") * factor))
    run("verify", "out", "--inputs").ok()
    before = snapshot(job)
    done = run("verify", "out", "--recompute")
    assert done.code == code
    assert ("table deviances differs when recomputed (in deviance)" in done.text) == bool(code)
    assert snapshot(job) == before


def test_a_piped_input_is_recomputed_from_the_bytes_kept(job, rules):
    rules("--set", "visits=-", stdin=(job / "visits.csv").read_bytes()).ok()
    (job / "visits.csv").unlink()
    assert as_json("verify", "out", "--recompute")[0]["reproduced"] is True
    assert "visits: out/inputs/visits (240 rows, piped)" in run("lineage", "out").text


def test_an_artifact_never_causes_an_import(job, out, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (job / "plain_mean.py").write_text(LEARNER)
    learner = ["--learner", "plain_mean:Mean"]
    external = ["--set", "learner={kind: external}", "--set", "outer=null", *learner]
    run("select", EXAMPLES / "select" / "example" / "spec.yaml", "-o", "own", *external).ok()
    del sys.modules["plain_mean"]
    run("verify", "own", "--inputs").ok()
    run("verify", "own", "--recompute").refused("--learner")
    run("verify", "own", *learner).refused("--recompute")
    assert "plain_mean" not in sys.modules
    assert run("verify", "out", "own", "--recompute", *learner).ok().text.count("reproduced") == 2


def test_lineage_marks_what_is_stale_or_missing_and_all_made_from_it(job):
    link_chain(job)
    assert "[" not in run("lineage", "runs/score").ok().text
    flip_outcome(job / "this_year.csv")
    (job / "held_out.csv").unlink()

    lines = run("lineage", "runs/score").ok().text.splitlines()
    assert [(line.split(" (")[0], line.partition("[")[2]) for line in lines] == [
        ("runs/score", ""),
        ("├── fit: runs/link", "stale: through its inputs]"),
        ("│   ├── hub.artifact: runs/last_year", ""),
        ("│   │   └── observations: last_year.csv", ""),
        ("│   ├── spoke.artifact: runs/this_year", "stale: through its inputs]"),
        ("│   │   └── observations: this_year.csv", "stale, changed: the values used differ]"),
        ("│   ├── judge.artifact: runs/last_year", ""),
        ("│   └── cross: cross.csv", ""),
        ("└── pairs: held_out.csv", "missing]"),
    ]
    tree = as_json("lineage", "runs/score")
    fit, pairs = tree["inputs"]
    assert (tree["stale"], fit["state"], pairs["state"]) == (True, "current", "missing")
    assert fit["recorded_run"] == fit["parent"]["run"]
    assert [each["stale"] for each in fit["parent"]["inputs"]] == [False, True, False, False]


def test_lineage_ends_where_rebuilt_artifacts_form_a_loop(rules, out):
    rules("--set", "folds=out/folds.parquet", out="b").ok()
    rules("--set", "folds=b/folds.parquet", "--set", "se_multiple=2").ok()
    assert run("lineage", "out").ok().text.count("see above") == 1
