"""A spec's Python objects as a run's inputs."""

import io
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from heldout.cli.notebook.results import Results, StrPath
from heldout.cli.reading.code import Code
from heldout.cli.reading.inputs import LoadedInputs
from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.spec import SpecSource, read_spec
from heldout.cli.reading.table import read_file
from heldout.cli.store.parquet import to_parquet
from heldout.schemas.inputs import ArtifactInput, Input, TableInput
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading

type SpecLike = Mapping[str, Any] | StrPath

IN_MEMORY = "<in memory>"


@dataclass
class HeldInputs(LoadedInputs):
    held: Mapping[str, object] = field(default_factory=dict)  # frames and results, by dotted key
    code: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @staticmethod
    def of(spec: SpecLike, code: Mapping[str, Callable[..., Any]]) -> HeldInputs:
        held: dict[str, object] = {}
        if isinstance(spec, str | os.PathLike):
            source = read_spec(os.path.expanduser(spec), [])
        elif isinstance(spec, Mapping) and not isinstance(spec, Results):
            source = SpecSource("spec", None, _plain_data(spec, "", held), [])
        else:
            raise Refusal("this is not a spec", "give a dict, or a YAML file's path", where="spec")
        return HeldInputs(source, Path.cwd(), held=held, code=code)

    def origins(self) -> dict[str, Path | Results]:
        """Where each input came from, other than those whose bytes are kept."""
        parents = {key: each for key, each in self.held.items() if isinstance(each, Results)}
        paths = {key: Path(each.path) for key, each in self.records.items() if not each.kept}
        return paths | parents

    def from_out(self, path: Path) -> str:
        return str(path.parent.resolve() / path.name)  # there is no artifact to start from yet

    def load_code(self, option: str, name: str) -> Code:
        return Code(self.code[option], None, [name])

    def read_one(self, key: str, item: Input, reading: Reading) -> None:
        given = self.held.get(key, self.held.get(f"{key}.path"))
        if given is None:
            super().read_one(key, item, reading)
        elif isinstance(item, ArtifactInput) and isinstance(given, Results):
            self.add_parent(key, item, given.artifact, str(given.path or IN_MEMORY))
        elif isinstance(item, TableInput) and not isinstance(given, Results):
            # By way of Parquet, so that a frame meets the very checks that a file does.
            content = self.kept[f"inputs/{key}"] = _as_parquet(given, key)
            table = read_file(key, lambda: content, TableRequest.of(key, item, reading))
            self.add_table(key, table, f"inputs/{key}", kept=True)
        else:
            wanted = "a result" if isinstance(item, ArtifactInput) else "a table"
            raise Refusal(f"this must be {wanted}", "give that, or its path", key=key)


def _plain_data(value: Any, key: str, held: dict[str, object]) -> Any:
    """The spec as YAML would give it. Its frames and results go into `held`."""
    # Arrays, series and a frame's column names are lists, though some are Arrow streams too.
    for method in ("tolist", "to_list"):
        if hasattr(type(value), method):
            return _plain_data(getattr(value, method)(), key, held)
    if isinstance(value, Results | pl.LazyFrame) or hasattr(value, "__arrow_c_stream__"):
        held[key] = value
        return IN_MEMORY
    if isinstance(value, Mapping):
        inner = f"{key}." if key else ""
        return {name: _plain_data(each, f"{inner}{name}", held) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain_data(each, f"{key}.{n}", held) for n, each in enumerate(value, start=1)]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_parquet(table: Any, key: str) -> bytes:
    content, pandas = io.BytesIO(), sys.modules.get("pandas")
    try:
        if isinstance(table, pl.DataFrame | pl.LazyFrame):
            return to_parquet(table.lazy().collect())
        if pandas and isinstance(table, pandas.DataFrame):
            # Its Arrow stream would lose a named index of row numbers, and add an unnamed one.
            named = [name for name in table.index.names if name is not None and name not in table]
            table.reset_index(named).to_parquet(content, engine="pyarrow", index=False)
        else:
            pq.write_table(pa.table(table), content)
    except (pa.ArrowException, pl.exceptions.PolarsError, ValueError, OverflowError) as error:
        problem = f"this table cannot be read: {'; '.join(map(str, error.args))}"
        raise Refusal(problem, "give each column its own name and one type", key=key) from error
    return content.getvalue()
