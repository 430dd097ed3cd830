"""Compare analysis choices on evidence they were not fitted to."""

from typing import TYPE_CHECKING

from heldout.cli import __version__
from heldout.schemas.refusal import Refusal

__all__ = [
    "Comparison",
    "HeldoutWarning",
    "Refusal",
    "Results",
    "__version__",
    "analyse",
    "compare",
    "kernels",
    "link",
    "map",
    "open",
    "rules",
    "screen",
    "select",
]

if TYPE_CHECKING:
    from heldout.cli.audit.compare_artifacts import Comparison
    from heldout.cli.notebook import (
        analyse,
        compare,
        kernels,
        link,
        map,
        open,
        rules,
        screen,
        select,
    )
    from heldout.cli.notebook.results import HeldoutWarning, Results
else:
    # On first use, since they import Polars, and every command imports this package.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'heldout' has no attribute {name!r}")
        from heldout.cli import notebook

        return getattr(notebook, name)

    def __dir__():
        return __all__
