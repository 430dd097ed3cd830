"""An analysis that no shared code knows of gets every shared command from one registration."""

import json
from pathlib import Path
from unittest import mock

import jsonschema
import polars as pl
import pytest
from scipy import stats
from support import centre, read_artifact, run

from heldout.cli import notebook, registry

VALUES = "group;y\na;1\nb;2\nc;3\nd;10\n"
# By hand: each value against the mean, and the median, of the other three.
BY_MEAN, BY_MEDIAN = [4, 8 / 3, 4 / 3, 8], [2, 1, 1, 8]


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("values.csv").write_text(VALUES)
    Path("spec.yaml").write_text("values: values.csv\n")
    with mock.patch.dict(registry.COMMANDS):
        registry.register(registry.Command("centre", f"{centre.__name__}:CENTRE", "Try centres."))
        yield


def analysed(out, *options):
    return run("centre", "spec.yaml", "-o", out, *options)


def test_it_is_a_command_that_writes_an_artifact():
    assert "Try centres." in run("--help").ok().text
    done = analysed("out", "--workers", 2).ok()

    artifact = read_artifact(Path("out"))
    assert artifact["errors"]["error"].to_list() == pytest.approx(BY_MEAN)
    assert artifact.manifest["schema"] == "heldout.centre/1"
    assert artifact.manifest["spec"]["centre"] == "mean"
    assert "[few_groups]" in done.stderr
    assert analysed("out", "--fail-on", "few_groups").code == 1


def test_its_refusals_name_the_key_or_the_line():
    analysed("out", "--set", "center=median").refused("--set", "did you mean centre")
    Path("values.csv").write_text(VALUES + "e;many\n")
    analysed("out").refused("values.csv", "line 6", '"many"')
    Path("values.csv").write_text(VALUES + "b;4\n")  # which only its engine refuses
    analysed("out").refused("values.csv", "line 3", "line 6", "one row")


def test_its_spec_has_a_json_schema():
    validator = jsonschema.Draft202012Validator(json.loads(run("schema", "centre").ok().text))
    assert validator.is_valid({"values": "a.csv", "centre": "median"})
    assert not validator.is_valid({"values": "a.csv", "centre": "mode"})


def test_it_is_skipped_until_its_spec_or_its_values_change():
    assert "skipped" not in analysed("out").ok().stderr
    assert "skipped" in analysed("out").ok().stderr
    foretold = analysed("out", "--dry-run", "--set", "centre=median").ok()
    assert "the spec changed (centre)" in foretold.text
    Path("values.csv").write_text(VALUES + "e;4\n")
    assert "skipped" not in analysed("out").ok().stderr


def test_it_is_shown():
    analysed("out").ok()
    assert "The held-out error is 4.000." in run("show", "out").ok().text
    assert run("show", "out", "errors").ok().text.splitlines()[:2] == ["group,error", "a,4.0"]


def test_it_is_verified_and_recomputed(monkeypatch):
    analysed("out").ok()
    assert "reproduced" in run("verify", "out", "--recompute").ok().text

    monkeypatch.setattr(centre, "_error", lambda shared, held_out: 0.0)
    run("verify", "out", "--inputs").ok()
    again = run("verify", "out", "--recompute")
    assert again.code == 1
    assert "table errors differs" in again.text

    Path("out/errors.parquet").write_bytes(b"")
    assert "errors.parquet is changed" in run("verify", "out").text


def test_its_scores_are_subtracted_only_on_equal_evidence():
    analysed("mean").ok()
    analysed("median", "--set", "centre=median").ok()
    Path("values.csv").write_text(VALUES.replace("10", "11"))
    analysed("other").ok()

    done = run("compare", "mean", "median", "other", "--json").ok()

    median, other = json.loads(done.text)["others"]
    oracle = stats.ttest_rel(BY_MEDIAN, BY_MEAN).confidence_interval()
    assert (median["status"], median["delta"]) == ("direct", pytest.approx(-1))
    assert [median["lower"], median["upper"]] == pytest.approx([*oracle])
    assert (other["status"], other["delta"]) == ("descriptive_only", None)


def test_its_report_has_its_summary_its_tables_and_the_comparison():
    analysed("mean").ok()
    analysed("median", "--set", "centre=median").ok()
    run("report", "mean", "median", "-o", "report.html").ok()

    page = Path("report.html").read_text(encoding="utf-8")
    assert "The held-out error is 3.000." in page
    assert "2.667" in page
    assert "paired over 4 groups" in page


def test_a_notebook_gets_the_same_result_from_a_frame():
    analysed("out").ok()
    artifact = read_artifact(Path("out"))

    results = notebook.analyse("centre", {"values": pl.read_csv("values.csv", separator=";")})

    assert results["errors"].equals(artifact["errors"])
    assert results.evidence == artifact.manifest["evidence"]
