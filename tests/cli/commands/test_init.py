"""`heldout init`."""

import errno
import json
import re
import shlex
import tomllib
from pathlib import Path
from unittest import mock

import pytest
from jsonschema import validate
from support import ROOT, run
from support.jobs import snapshot

from heldout.cli import registry
from heldout.cli.commands.examples import ANALYSES
from heldout.cli.reading import yaml_data

pytestmark = pytest.mark.slow

every_analysis = pytest.mark.parametrize("analysis", registry.families())


@every_analysis
def test_the_printed_commands_run_spec_yaml_as_it_stands(analysis, tmp_path):
    text = run("init", analysis, "my study/first", cwd=tmp_path).ok().text
    (_, folder), (_, *arguments), *_ = map(shlex.split, re.findall("^  (.*)", text, re.MULTILINE))
    assert "spec.yaml" in arguments
    # The demo's test runs these to the end.
    assert "would run" in run(*arguments, "--dry-run", cwd=tmp_path / folder).ok().text


@every_analysis
def test_every_spec_points_at_a_schema_beside_it_that_accepts_it(analysis, tmp_path):
    run("init", analysis, tmp_path).ok()
    specs = list(tmp_path.glob("*.yaml"))
    assert tmp_path / "spec.yaml" in specs
    for spec in specs:
        first, second, *_ = spec.read_text().splitlines()
        file = re.fullmatch(r"# yaml-language-server: \$schema=(\S+)", first)[1]
        validate(yaml_data.load(spec.read_text()), json.loads((tmp_path / file).read_text()))
        assert second.startswith("# ")


def test_other_files_in_the_folder_are_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "cd " not in run("init", "rules", ".", cwd=tmp_path).ok().text
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["spec.yaml", "visits.csv", "rules.schema.json"])
@pytest.mark.parametrize("make", [Path.touch, Path.mkdir, lambda path: path.symlink_to("gone")])
def test_one_name_that_is_taken_stops_every_write(name, make, tmp_path):
    make(tmp_path / name)
    run("init", "rules", tmp_path).refused(name, "fix:")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rule", "new"], "did you mean rules"),
        (["../examples/rules", "new"], "no analysis"),
        (["rules", "spec.yaml"], "not a folder"),
        (["rules", "spec.yaml/new"], "not a folder"),
        (["rules", "out"], "is an artifact"),
        (["rules", "out/new"], "is an artifact"),
    ],
)
def test_a_bad_analysis_or_place_is_refused(job, out, arguments, words):
    before = snapshot(job)
    run("init", *arguments).refused(words, "fix:")
    assert snapshot(job) == before


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr("os.fsync", mock.Mock(side_effect=[None, None, full]))
    assert run("init", "rules", tmp_path / "a" / "b").code == 1
    assert list(tmp_path.iterdir()) == []


def test_the_package_takes_every_file_of_the_examples():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = settings["package-data"]["*"]
    packaged = {path for pattern in patterns for path in ANALYSES.parent.glob(pattern)}
    assert set(ANALYSES.glob("*/example/*")) <= packaged
