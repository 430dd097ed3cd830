import shutil

import pytest
from support import CASES, run


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The working folder, holding a small job: spec.yaml, visits.csv, grid.csv and folds.csv."""
    shutil.copytree(CASES / "rules" / "worked_example", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def rules(job):
    """Runs the job."""

    def rules(*options, spec="spec.yaml", out="out", **how):
        return run("rules", spec, "-o", out, *options, **how)

    return rules


@pytest.fixture
def out(job, rules):
    """The job's artifact."""
    rules().ok()
    return job / "out"
