"""Numba's compiler. Importing it is slow, so import a module of kernels only where it is used."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pickle import UnpicklingError
from typing import Any, cast

import numba
from numba.core.runtime import rtsys


def compiled[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    """Without the GIL. Cached beside its source or, if that is read-only, in the user's cache."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        result = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither place can be written
        return cast(Function, numba.njit(**options)(function))
    # These are not public, and are absent under NUMBA_DISABLE_JIT. Without them it still works.
    with suppress(AttributeError):
        cache = result._cache
        cache._cache_file = _CheckedFiles(
            cache._cache_file, cache._cache_file._source_stamp, options
        )
        cache.load_overload = partial(_without_compiler, cache.load_overload)
    return cast(Function, result)


def vectorised[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled with leave to reorder sums. NaN and infinity keep their meaning.

    It is always inlined. A call would reach one copy of it in the run that compiles and another in
    later runs, and the two would round differently.
    """
    return compiled(function, fastmath={"reassoc", "contract", "nsz"}, forceinline=True)


def _without_compiler(load: Callable[[Any, Any], Any], signature: Any, context: Any) -> Any:
    """Setting up the compiler takes as long as a usual fit, and cached code needs only the runtime.

    If nothing is cached, the compiler sets itself up.
    """
    context.refresh = partial(rtsys.initialize, context)  # Numba holds its lock meanwhile
    try:
        return load(signature, context)
    finally:
        del context.refresh


@dataclass(frozen=True)
class _CheckedFiles:
    """Numba's cache files, each labelled with what it was compiled from.

    Numba writes its index before the code, and reuses file names. So after a full disk, an
    interrupt or two runs at once, the index may point to an older source's code, or another type's.
    """

    files: Any
    source_stamp: object
    options: dict[str, object]

    def load(self, key: object) -> object:
        with suppress(Exception):  # whatever cannot be read is compiled again
            label, code = self.files.load(key)
            if label == self._label(key):
                return code
        return None

    def save(self, key: object, code: object) -> None:
        with suppress(OSError):
            try:
                self.files.save(key, (self._label(key), code))
            except EOFError, UnpicklingError:  # a damaged index
                self.files.flush()

    def _label(self, key: object) -> object:
        return numba.__version__, self.source_stamp, self.options, key
