"""How the sampler is compiled: so that its cached code loads quickly, and gives the same draws."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba.core.runtime import rtsys

from heldout.engine.numerics.compiled import compiled


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """With leave to reorder sums. NaN and infinity keep their meaning.

    It is always inlined. A call would reach one copy of it in the run that compiles and another in
    later runs, and the two would round differently.
    """
    result = compiled(function, fastmath={"reassoc", "contract", "nsz"}, forceinline=True)
    if cache := getattr(result, "_cache", None):
        cache.load_overload = partial(_without_compiler, cache.load_overload)
    return result


def _without_compiler(load: Callable[[Any, Any], Any], signature: Any, context: Any) -> Any:
    """Setting up the compiler takes as long as a usual fit, and cached code needs only the runtime.

    If nothing is cached, the compiler sets itself up.
    """
    context.refresh = partial(rtsys.initialize, context)  # Numba holds its lock meanwhile
    try:
        return load(signature, context)
    finally:
        del context.refresh
