import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from heldout.engine.parallel import workers

pytest.register_assert_rewrite("support")

from support import CASES, run  # noqa: E402 (its asserts must be rewritten first)

# As pyproject.toml has it for this process, so for those that the tests start.
os.environ["PYTHONWARNINGS"] = (
    "error::DeprecationWarning,error::PendingDeprecationWarning,error::FutureWarning"
)

# The same examples on every run, and no verdict that depends on the machine's load.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=20,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# Jobs as small as the tests' would otherwise never meet a second thread.
workers.SHORT_MAP = 0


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
