"""`heldout demo`, and the transcripts of it in the README and the docs."""

import json
import re
import shutil
from hashlib import sha256
from unittest import mock

import pytest
from support import ROOT, read_artifact, run
from support.jobs import snapshot
from support.transcripts import assert_as_shown

from heldout.cli import registry
from heldout.cli.run.analysis import Analysis

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in registry.families())]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with mock.patch.dict("os.environ", COLUMNS="80"):
        return folder / "tour", run("demo", "tour", cwd=folder).ok()


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A demo of one quick analysis, in the working folder."""
    monkeypatch.setattr(registry, "families", lambda: ["screen"])
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def first_small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "families", lambda: ["screen"])
        run("demo", folder).ok()
    return folder


@pytest.fixture
def again(small, first_small):
    return shutil.copytree(first_small, small, dirs_exist_ok=True)


def transcripts(text):
    """What follows each `$ heldout` line, less the warnings, which go to stderr."""
    found = re.findall(r"^\$ (heldout .*)\n((?:(?!\$ |```|== |The report).*\n)*)", text, re.M)
    return {line: re.sub(r"\Awarning: .*\n(  .*\n)*", "", said).strip() for line, said in found}


def test_the_demo_runs_every_analysis_and_scores_every_estimator(whole):
    folder, done = whole
    artifacts = {path.parent: read_artifact(path.parent) for path in folder.rglob("manifest.json")}
    assert {path.relative_to(folder).parts[0] for path in artifacts} == {*registry.families()}
    run("verify", "--inputs", *artifacts).ok()
    scores = [each for each in artifacts.values() if "log_loss" in each.summary]
    assert len({each.summary["estimator"] for each in scores}) == 3
    assert len({each.manifest["evidence"] for each in scores}) == 1
    assert done.text.endswith("tour/report.html\n")
    report = (folder / "report.html").read_text()
    for word in ("near_river", "land_use", "this_year", "licks_for_reward", "cut_1.3"):
        assert word in report


def test_the_demos_summaries_fit_80_columns(whole):
    lines = [line for line in whole[1].text.splitlines() if not line.startswith("$ ")]
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_worked_example_is_what_the_demo_prints(page, whole):
    printed, shown = transcripts(whole[1].text), transcripts(page.read_text())
    both = shown.keys() & printed.keys()
    assert both
    for line in both:
        assert_as_shown(line, printed[line], shown[line])


def test_a_second_demo_recomputes_nothing_and_restores_what_is_missing(again, monkeypatch):
    (again / "screen" / "roster.csv").unlink()
    (again / "report.html").unlink()
    monkeypatch.setattr(Analysis, "compute", None)
    assert "note:" not in run("demo", ".").ok().stderr
    assert (again / "report.html").exists()


def test_edits_and_further_files_outlast_every_later_demo(again):
    spec, report, notes = again / "screen/spec.yaml", again / "report.html", again / "screen/notes"
    mine = {path: path.read_text() + "level: 0.8\n" for path in (spec, report)} | {notes: "mine"}
    for path, text in mine.items():
        path.write_text(text)
    for _ in range(2):
        done = run("demo", ".").ok()
        assert {path: path.read_text() for path in mine} == mine
        assert "80% interval" in done.text
        assert "your screen/spec.yaml" in done.stderr
        assert "your report.html" in done.stderr


def test_an_unedited_file_from_an_older_heldout_is_renewed(again):
    spec, record = again / "screen" / "spec.yaml", again / ".heldout-demo.json"
    current, older = spec.read_bytes(), b"retired_key: 1\n"
    spec.write_bytes(older)
    hashes = json.loads(record.read_text()) | {"screen/spec.yaml": sha256(older).hexdigest()}
    record.write_text(json.dumps(hashes))
    run("demo", ".").ok()
    assert spec.read_bytes() == current


@pytest.mark.parametrize("name", ["screen/spec.yaml", "report.html", ".heldout-demo.json"])
def test_a_folder_of_the_users_with_the_demos_names_is_refused(small, name):
    (small / name).parent.mkdir(exist_ok=True)
    (small / name).write_text("mine")
    before = snapshot(small)
    run("demo", ".").refused(name.split("/")[0], "fix:")
    assert snapshot(small) == before


def test_a_file_in_place_of_an_examples_folder_is_refused(again):
    shutil.rmtree(again / "screen")
    (again / "screen").write_text("mine")
    run("demo", ".").refused("screen", "not a folder")


@pytest.mark.parametrize(("stop", "code"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_a_stopped_step_stops_the_demo_and_the_next_goes_on(small, stop, code):
    with mock.patch.object(Analysis, "compute", side_effect=stop):
        assert run("demo", ".").code == code
    assert not (small / "report.html").exists()
    run("demo", ".").ok()
    assert (small / "report.html").exists()
