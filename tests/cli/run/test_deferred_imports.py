"""NumPy's deferred parts, beside the libraries that worker threads import."""

import subprocess
import sys

import pytest

SCRIPT = """
import builtins
from heldout.cli.run.deferred_imports import UNUSED

def watched(name, scope=None, *rest, own=builtins.__import__, **more):
    is_inner = name.startswith(tuple(f"numpy.{each}." for each in UNUSED))
    if is_inner and not (scope or {}).get("__name__", "").startswith("numpy"):
        print(name)
    return own(name, scope, *rest, **more)

builtins.__import__ = watched
import numba, scipy.spatial, scipy.stats, statsmodels.api
numba.njit(lambda: 0)()
"""


@pytest.mark.slow
def test_no_library_imports_a_submodule_of_a_deferred_package_which_could_deadlock():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == ""
