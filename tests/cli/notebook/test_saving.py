"""A saved result is an artifact like the command's."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from support import ROOT, run

import heldout


def manifest(folder):
    stored = json.loads(Path(folder, "manifest.json").read_text())
    return {key: stored[key] for key in stored.keys() - {"environment", "checksum"}}


def assert_sound(folder):
    assert "reproduced" in run("verify", "--recompute", folder).ok().stdout.decode()
    assert not json.loads(run("lineage", "--json", folder).ok().stdout.decode())["stale"]


def test_it_is_what_the_command_writes_and_then_skips(out, rules):
    heldout.rules("spec.yaml").save("saved")
    assert manifest("saved") == manifest(out)
    assert "skipped" in rules(out="saved").ok().stderr


def test_a_frame_is_kept_and_paths_survive_a_change_of_folder(job, spec, monkeypatch):
    result = heldout.rules(spec | {"visits": pl.read_csv("visits.csv")})
    Path("visits.csv").unlink()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    result.save("runs/a")
    assert_sound(job / "elsewhere/runs/a")

    heldout.open("runs/a").save(job / "copy")
    shutil.rmtree("runs")
    assert_sound(job / "copy")


def test_a_parent_is_saved_first_and_must_still_be_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = ROOT / "cli/analyses/link/example"
    fit = heldout.link("fit", example / "spec.yaml")
    scored = heldout.link("predict", {"fit": fit, "pairs": example / "held_out.csv"})
    with pytest.raises(heldout.Refusal, match=r"fit: .* has not been saved"):
        scored.save("scored")

    fit.save("fit")
    with pytest.raises(heldout.Refusal, match="an input of this run"):
        scored.save("fit", force=True)
    scored.save("scored")
    assert_sound("scored")

    heldout.link("prepare", example / "spec.yaml").save("fit", force=True)
    with pytest.raises(heldout.Refusal, match="no longer where it was saved"):
        scored.save("again")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (".", r"save\(\) would replace"),
        ("notes", "files that are not an artifact's"),
        ("notes/mine.txt", "this is a file"),
        ("out/inner", "inside the artifact"),
    ],
)
def test_no_file_of_the_users_is_replaced(out, path, words):
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("mine")
    with pytest.raises(heldout.Refusal, match=words):
        heldout.open(out).save(path, force=True)
    assert Path("notes/mine.txt").read_text() == "mine"


def test_a_damaged_artifact_is_not_opened(out):
    (out / "rules.parquet").write_bytes(b"")
    with pytest.raises(heldout.Refusal, match=r"rules\.parquet is changed"):
        heldout.open(out)
