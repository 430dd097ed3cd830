"""A path as a message names it."""

import os
from pathlib import Path


def shown(path: Path) -> str:
    """Relative to the working folder, unless that is the longer way to say it."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except OSError:  # the working folder is gone
        return str(path)
