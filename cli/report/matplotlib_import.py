"""Importing Matplotlib so that neither the user's set-up nor the lack of a home matters."""

import logging
import os
import tempfile
from importlib import import_module


def load_matplotlib() -> None:
    """It reads these variables, and lists its fonts into a cache, once, as it is imported."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(MPLCONFIGDIR=scratch, MPLBACKEND="svg", MPL_IGNORE_SYSTEM_FONTS="1")
        try:
            for module in ("matplotlib.figure", "matplotlib.style"):
                import_module(module)
        finally:
            os.environ.clear()
            os.environ.update(before)
