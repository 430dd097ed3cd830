import os

import pytest
from hypothesis import HealthCheck, settings

from heldout.engine.parallel import workers

pytest.register_assert_rewrite("support")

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
