"""The Makefile, the crontab line and the pipe of docs/pipelines.md, run as they stand there."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from support import HELDOUT, ROOT, read_artifact
from support.jobs import EXAMPLES, flip_outcome, resave

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "pipelines.md").read_text()
ESTIMATORS = ("fixed_shape_offset", "gaussian_posterior_bridge", "joint_offset")
FITS, SCORES = ({f"{step}_{name}" for name in ESTIMATORS} for step in ("fit", "score"))


def block(language):
    (text,) = re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return text


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a script with this heldout on the PATH."""
    tools = tmp_path_factory.mktemp("bin")
    (tools / "heldout").write_text(f'#!/bin/sh\nexec {shlex.join(HELDOUT)} "$@"\n')
    (tools / "heldout").chmod(0o755)
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    env["PATH"] = f"{tools}{os.pathsep}{env['PATH']}"

    def shell(script, folder, code=0):
        command = ["bash", "-c", script]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done

    return shell


@pytest.fixture(scope="module")
def first_build(tmp_path_factory, shell):
    folder = shutil.copytree(
        EXAMPLES / "link" / "example", tmp_path_factory.mktemp("make") / "essays"
    )
    (folder / "Makefile").write_text(block("make"))
    shell("make -j2", folder)
    return folder


@pytest.fixture
def built(first_build, tmp_path):
    """A copy, with its modification times."""
    return shutil.copytree(first_build, tmp_path / "essays")


def remake(shell, folder):
    """The runs that Make started, and those that wrote their tables anew."""

    def times():
        return {run.name: (run / "summary.parquet").stat().st_mtime_ns for run in runs}

    runs = list((folder / "runs").iterdir())
    before = times()
    started = set(re.findall(r"-o runs/(\w+)", shell("make -j2", folder).stdout))
    shell("make -q", folder)
    return started, {name for name, time in times().items() if time != before[name]}


def test_the_makefile_compares_three_estimators_and_then_rests(built, shell):
    assert (built / "comparison.txt").read_text().count("direct:") == 2
    assert remake(shell, built) == (set(), set())
    assert shell("heldout verify --inputs runs/*", built).stdout.count(": ok") == 8


@pytest.mark.parametrize(
    ("file", "dependents"),
    [("held_out.csv", SCORES), ("this_year.csv", {"this_year", *FITS, *SCORES})],
)
def test_an_edited_value_rebuilds_only_what_depends_on_it(built, shell, file, dependents):
    before = (built / "comparison.txt").read_text()
    flip_outcome(built / file)
    assert remake(shell, built) == (dependents, dependents)
    assert (built / "comparison.txt").read_text() != before


def test_other_line_ends_recompute_nothing(built, shell):
    resave(built / "this_year.csv")
    assert remake(shell, built) == ({"this_year", *FITS, *SCORES}, set())


def test_the_pipe_scores_a_subset_and_fails_if_its_source_does(built, shell):
    shell(block("bash"), built)
    whole = read_artifact(built / "runs" / "score_joint_offset")["predictions"]
    subset = read_artifact(built / "runs" / "subset")["predictions"]
    expected = whole.filter(a_set="last_year")["observation_id"].to_list()
    assert 0 < len(expected) < whole.height
    assert subset["observation_id"].to_list() == expected
    shutil.rmtree(built / "runs" / "score_joint_offset")
    assert "nothing was piped in" in shell(block("bash"), built, code=2).stderr


def test_the_crontab_line_is_silent_when_nothing_has_changed(job, shell):
    line = block("crontab").split(maxsplit=5)[5]
    line = line.replace("/srv/coho", str(job)).replace("/opt/heldout/bin/", "")
    assert "warning" in shell(line, job).stderr
    again = shell(line, job)
    assert again.stdout + again.stderr == ""


def test_a_fatal_warning_fails_every_make_until_it_is_allowed(job, shell):
    recipe = "heldout rules spec.yaml -o out $(STRICT)"
    (job / "Makefile").write_text(f"out/manifest.json:\n\t{recipe}\n.DELETE_ON_ERROR:\n")
    for _ in range(2):
        assert "--fail-on few_groups:" in shell("make STRICT=--fail-on=few_groups", job, 2).stderr
    shell("make && heldout verify out", job)
