import json
import math
import os

import pytest
from support import read_artifact
from support.small_jobs import JOBS

from heldout.cli.reading import yaml_data
from heldout.cli.reading.spec import read_spec
from heldout.schemas.spec import with_value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-9", 1e-9),
        (".inf", math.inf),
        ("-3", -3),
        ("true", True),
        ("null", None),
        *[(word, word) for word in ("no", "on", "007", "2024-01-01", "1:30", "0x1F", "1_000")],
    ],
)
def test_plain_yaml_values_hold_no_surprises(text, value):
    loaded = yaml_data.load(f"key: {text}")["key"]
    assert (loaded, type(loaded)) == (value, type(value))


def test_an_override_leaves_the_other_use_of_an_anchor_alone(job):
    (job / "s.yaml").write_text("a: &block {x: 1, y: [1, 2]}\nb: *block\nc: {<<: *block, x: 3}")
    assert read_spec("s.yaml", ["b.y.2=[no, 1e3]", "d.e=-"]).data == {
        "a": {"x": 1, "y": [1, 2]},
        "b": {"x": 1, "y": [1, ["no", 1000.0]]},
        "c": {"x": 3, "y": [1, 2]},
        "d": {"e": "-"},
    }


ALIASES = "a0: &a0 [1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(7)
)
BAD_SPECS = {
    "unknown key": ("prior_ds: 1", ["prior_ds", "did you mean prior_sd"]),
    "unknown inner key": ("read: {encodng: utf-8}", ["read.encodng", "did you mean encoding"]),
    "repeated key": ("visits: other.csv", ["visits is repeated", "lines 1 and 5"]),
    "wrong type": ("seed: many", ["seed", "whole number", '"many"']),
    "fraction for a count": ("n_boot: 2.5", ["n_boot", "whole number", "not 2.5"]),
    "logical for a count": ("n_boot: true", ["n_boot", "whole number", "not true"]),
    "logical for a name": ("response: true", ["response", "quote it"]),
    "unknown encoding": ("read: {encoding: klingon}", ["read.encoding", "klingon"]),
    "tab": ("read:\n\tdecimal: ','", ["line 6", "tab"]),
    "open bracket": ("factors: [era", ["not valid YAML"]),
    "tag": ("seed: !!python/name:math.pi", ["line 5", "tag"]),
    "too deep": ("x: " + "[" * 70 + "]" * 70, ["limit of 64"]),
    "too many values": (ALIASES, ["limit of 1,000,000"]),
    "too long": ("#" * 10_000_000, ["10 MB"]),
}


@pytest.mark.parametrize(("added", "words"), BAD_SPECS.values(), ids=BAD_SPECS)
def test_a_bad_spec_is_refused_by_file_and_cause(job, rules, added, words):
    (job / "bad.yaml").write_text((job / "spec.yaml").read_text() + added)
    rules(spec="bad.yaml").refused("bad.yaml", "fix:", *words)
    assert not (job / "out").exists()


def test_a_missing_key_or_file_is_named(rules):
    rules(spec="-", stdin=b"grid: grid.csv\nrule_in: size > 1").refused("visits", "required")
    rules(spec="spec.yml").refused("no such file", "did you mean spec.yaml")
    rules("--set", "visits=visit.csv").refused("no such file", "did you mean visits.csv")


@pytest.mark.parametrize("override", ["seed", "=1", "seed=[", "seed=x", "sede=1"])
def test_a_bad_override_is_blamed_and_not_the_spec(rules, override):
    assert "spec.yaml" not in rules("--set", override).refused("--set").stderr


def test_the_last_override_wins_and_is_recorded(job, rules):
    rules("--set", "prior_sd=1", "--set", "prior_sd=.inf").ok()
    assert read_artifact(job / "out").manifest["spec"]["prior_sd"] == "inf"


@pytest.mark.parametrize("case", JOBS.values(), ids=JOBS)
def test_writing_out_every_default_is_the_same_run(case, tmp_path):
    manifest = case.result(case.copy(tmp_path)).manifest
    resolved = manifest["spec"]
    for key, record in manifest["inputs"].items():
        resolved = with_value(resolved, key, os.path.normpath(f"out/{record['path']}"))
    (tmp_path / "spec.yaml").write_text(json.dumps(resolved))
    assert "skipped" in case.run(tmp_path).ok().stderr


def test_a_number_is_the_same_with_or_without_its_point(rules):
    rules("--set", "folds=3").ok()
    again = ["folds=3.0", "n_boot=2e2", "seed=54.0", "se_multiple=1", "d_floor=200.0"]
    assert "skipped" in rules(*(f"--set={each}" for each in again)).ok().stderr


def test_paths_follow_the_spec_unless_overridden_or_piped(job, rules):
    (job / "below").mkdir()
    rules(spec="../spec.yaml", cwd="below").ok()
    rules("--set", "grid=../grid.csv", spec="../spec.yaml", cwd="below").ok()
    rules("--set", "grid=grid.csv", spec="../spec.yaml", cwd="below").refused("no such file")
    piped = (job / "spec.yaml").read_bytes()
    rules(spec="-", stdin=piped).ok()
    rules(spec="-", stdin=piped, cwd="below").refused("no such file")
