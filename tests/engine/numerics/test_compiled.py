"""Cached code is used only if it is what would be compiled now."""

import runpy
import sys
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from heldout.engine.numerics.compiled import compiled


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Each call gives the function as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "kernels", ModuleType("kernels"))

    def define(body):
        (path := tmp_path / "kernels.py").write_text(f"def f(x): return {body}")
        return runpy.run_path(path, run_name="kernels")["f"]

    return define


def test_a_full_disk_stops_no_run_and_leaves_no_older_code_in_use(define, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    assert compiled(define("x + 1"))(0) == 1
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", fail)
        assert compiled(define("x + 22"))(0) == 22
    for hits in (0, 1):
        function = compiled(define("x + 22"))
        assert (function(0), len(function.stats.cache_hits)) == (22, hits)


def test_code_that_a_race_filed_under_another_type_is_not_used(define, tmp_path):
    function = compiled(define("x[0] + 1"))
    function(np.ones(1)), function(np.ones(1, np.int64))
    of_floats, of_integers = sorted(tmp_path.rglob("*.nbc"))
    of_integers.replace(of_floats)

    assert compiled(define("x[0] + 1"))(np.ones(1)) == 2


def test_other_options_compile_again(define):
    assert compiled(define("1 / x"))(0.0) == np.inf
    with pytest.raises(ZeroDivisionError):
        compiled(define("1 / x"), error_model="python")(0.0)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_mends_itself(define, tmp_path, pattern):
    compiled(define("x + 1"))(0)
    next(tmp_path.rglob(pattern)).write_bytes(b"")

    functions = [compiled(define("x + 1")) for _ in range(3)]
    assert [function(0) for function in functions] == [1, 1, 1]
    assert functions[-1].stats.cache_hits
