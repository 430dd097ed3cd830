import io
import json
from pathlib import Path

import polars as pl
import pytest
from support import read_artifact, run


def test_show_repeats_the_summary_and_warnings_of_the_run(rules):
    done, shown = rules().ok(), run("show", "out").ok()
    assert "default" in done.text
    assert shown == done


def test_show_reads_only_the_tables_of_its_summary(out, monkeypatch):
    read, read_bytes = set(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.add(path.name) or read_bytes(path))
    run("show", "out").ok()
    assert "summary.parquet" in read
    assert "deviances.parquet" not in read


@pytest.mark.parametrize("form", ["csv", "json", "ndjson", "parquet"])
def test_every_format_gives_back_the_tables_values(out, form):
    printed = run("show", "out", "deviances", "--format", form).ok().stdout
    table = getattr(pl, f"read_{form}")(io.BytesIO(printed))
    assert table.to_dicts() == read_artifact(out)["deviances"].to_dicts()


def test_a_pipe_gets_csv_and_a_table_can_be_asked_for(out):
    assert run("show", "out", "folds").text.startswith("group,fold,")
    assert run("show", "out", "folds", "--format", "table").text.split()[:2] == ["group", "fold"]


def test_csv_disarms_formulas_and_the_other_formats_are_exact(job, rules):
    grid = pl.read_csv(job / "grid.csv").with_columns(rule=pl.Series(["=1+1", "-1"]))
    grid.write_csv(job / "grid.csv")
    rules().ok()
    shown = run("show", "out", "rules").ok()
    assert pl.read_csv(shown.stdout)["rule"].to_list() == ["'=1+1", "-1"]
    assert "apostrophe" in shown.stderr
    assert json.loads(run("show", "out", "rules", "--format", "json").stdout)[0]["rule"] == "=1+1"


def test_a_name_cannot_style_the_terminal(job, rules):
    grid = job / "grid.csv"
    grid.write_text(grid.read_text().replace("\ndefault", "\n[red]\x1b[1mx"))
    for done in (rules(), run("show", "out", "rules", "--format", "table")):
        assert r"[red]\x1b[1mx" in done.ok().text
        assert "\x1b" not in done.text + done.stderr


def test_show_refuses_what_is_absent_or_damaged(out):
    run("show", "absent").refused("no such artifact")
    run("show", "out", "fold").refused("did you mean folds")
    (out / "folds.parquet").write_text("x")
    run("show", "out", "folds").refused("folds.parquet is changed")


def test_verify_lists_each_fault_of_each_artifact(rules, out):
    rules(out="good").ok()
    (out / "folds.parquet").unlink()
    (out / "rules.parquet").write_text("x")
    (out / "notes.txt").write_text("x")
    faults = {"folds.parquet is missing", "rules.parquet is changed", "notes.txt is foreign"}

    done = run("verify", "out", "good")
    assert done.code == 1
    assert set(done.text.splitlines()) == {"good: ok", *(f"out: {fault}" for fault in faults)}
    bad, good = json.loads(run("verify", "out", "good", "--json").stdout)
    assert (bad["ok"], set(bad["faults"])) == (False, faults)
    assert good == {"artifact": "good", "ok": True, "faults": []}
    assert run("verify", "good", "--quiet").ok().text == ""


def test_verify_notices_an_edited_manifest(out):
    manifest = out / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"rows": 240', '"rows": 241'))
    done = run("verify", "out")
    assert done.code == 1
    assert "checksum" in done.text
