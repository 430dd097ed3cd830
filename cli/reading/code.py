"""Code that the command line names. Nothing else ever leads to an import."""

import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heldout.schemas.fingerprint import sha256
from heldout.schemas.refusal import Refusal

FIX = "write pkg.module:Name, for a module that is installed or in the working folder"


@dataclass(frozen=True)
class Code:
    target: Callable[..., Any]
    file: Path | None
    identity: list[str]  # its name, and the hash of its module's file


def import_code(option: str, name: str) -> Code:
    where = f"--{option} {name}"
    module, colon, attribute = name.partition(":")
    if not (module and colon and attribute):
        raise Refusal("this does not name a module and a class", FIX, where=where)
    # Last, so that a stray file there cannot stand in for a library.
    sys.path.append(str(Path.cwd()))
    try:
        target = pkgutil.resolve_name(name)
    except Exception as error:
        problem = f"cannot be imported: {type(error).__name__}: {error}"
        raise Refusal(problem, FIX, where=where) from None
    if not callable(target):
        raise Refusal("this is not a class", FIX, where=where)
    path = getattr(sys.modules[module], "__file__", None)
    file = Path(path) if path and Path(path).is_file() else None
    return Code(target, file, [name, sha256(file.read_bytes() if file else b"")])
