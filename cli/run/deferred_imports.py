"""Parts of NumPy that importing SciPy would load, and that no analysis needs at once."""

import importlib.util
import sys

import numpy as np

# Not `polynomial`, whose submodules Numba and SciPy import by name: if another thread is loading
# the lazy package just then, each waits for the other for ever.
UNUSED = ("f2py", "testing", "ma", "fft", "char", "strings", "rec", "ctypeslib")


def defer_unused_numpy() -> None:
    """SciPy's `from numpy import *` would spend 60 ms on them. Each now loads on first use."""
    for name in UNUSED:
        if f"numpy.{name}" in sys.modules:
            continue
        if (spec := importlib.util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)
