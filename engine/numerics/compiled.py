"""Numba's compiler. Importing it is slow, so import a module of kernels only where it is used."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba


def compiled[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    """Without the GIL. Cached beside its source or, if that is read-only, in the user's cache."""
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # neither place can be written
        return cast(Function, jit()(function))


def vectorised[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled with leave to reorder sums. NaN and infinity keep their meaning."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})
