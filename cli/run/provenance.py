"""What identifies a run, and what is only recorded about it."""

import os
import platform
import sys
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from types import ModuleType
from typing import Any

import heldout.cli
import heldout.engine
import heldout.schemas
from heldout.cli.reading.inputs import LoadedInputs
from heldout.schemas.fingerprint import json_digest, sha256
from heldout.schemas.manifest import Manifest
from heldout.schemas.spec import Spec, with_path

LIBRARIES = ("numpy", "scipy", "polars", "pyarrow", "pydantic", "sqlglot", "numba", "pyproj")


@cache
def source_digest() -> str:
    """Any change to heldout's code could change a number, so it ends every skip."""
    packages = heldout.cli, heldout.engine, heldout.schemas
    return json_digest([each for package in packages for each in sorted(_sources(package))])


def _sources(package: ModuleType) -> Iterator[list[str]]:
    """Each module's path and hash. Pathlib would take twice as long over hundreds of files."""
    root = f"{package.__path__[0]}/"
    for folder, folders, names in os.walk(root):
        folders[:] = (name for name in folders if name != "__pycache__")
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            with open(path, "rb", buffering=0) as file:
                yield [path.removeprefix(root), sha256(file.read())]


def spec_with_paths(spec: Spec, paths: Mapping[str, str | None]) -> dict[str, Any]:
    content = spec.as_json()
    for key, path in paths.items():
        content = with_path(content, key, path)
    return content


def with_inputs(manifest: Manifest, spec: Spec, inputs: LoadedInputs) -> Manifest:
    """The manifest with what every run finds anew, skipped or not."""
    paths = {key: record.path for key, record in inputs.records.items()}
    from_engine = [notice for notice in manifest.warnings if not inputs.is_own(notice)]
    found = {"inputs": inputs.records, "warnings": inputs.warnings + from_engine}
    return manifest.model_copy(update=found | {"spec": spec_with_paths(spec, paths)})


def run_digest(schema: str, spec: Spec, identities: Mapping[str, list[str]]) -> str:
    pathless = spec_with_paths(spec, dict.fromkeys(spec.inputs()))
    return json_digest([schema, source_digest(), pathless, identities])


def environment(workers: int, started_ns: int, code: Mapping[str, str]) -> dict[str, Any]:
    return {
        "heldout": heldout.cli.__version__,
        "source": source_digest(),
        "python": platform.python_version(),
        "libraries": {
            name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules
        },
        "code": dict(code),
        "workers": workers,
        "time": datetime.fromtimestamp(started_ns / 1e9, UTC).isoformat(timespec="seconds"),
        "duration": round((time.time_ns() - started_ns) / 1e9, 3),
    }
