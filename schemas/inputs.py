"""What a spec asks to have read, and what the engine is then handed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from heldout.schemas.manifest import Manifest
from heldout.schemas.source import SourceBlock
from heldout.schemas.table import TableSchema


@dataclass(frozen=True)
class TableInput:
    source: str | SourceBlock
    schema: TableSchema
    # If its columns depend on an earlier result: the key of that, and the schema for it.
    schema_from: tuple[str, Callable[[Parent], TableSchema]] | None = None

    @property
    def block(self) -> SourceBlock:
        source = self.source
        return SourceBlock.model_construct(path=source) if isinstance(source, str) else source

    @property
    def path(self) -> str:
        return self.block.path


@dataclass(frozen=True)
class ArtifactInput:
    path: str
    kind: str
    other_kinds: tuple[str, ...] = ()  # that serve as well


@dataclass(frozen=True)
class RasterInput:
    path: str


def is_raster(path: str) -> bool:
    return path.lower().endswith((".tif", ".tiff"))


type Input = TableInput | ArtifactInput | RasterInput


class Raster(Protocol):
    """A grid of cells with named bands. Cells count from 0, row by row."""

    @property
    def crs(self) -> str: ...

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def transform(self) -> tuple[float, ...]:
        """a to f, for x = a·column + b·row + c and y = d·column + e·row + f."""

    @property
    def bands(self) -> list[str]: ...

    def read(self, bands: list[int], rows: slice) -> NDArray[np.float64]:
        """(bands, cells) of these whole rows; NaN where there is no data."""


class Parent(Protocol):
    """An earlier result, given whole as an input."""

    @property
    def manifest(self) -> Manifest: ...

    @property
    def summary(self) -> dict[str, Any]: ...

    def table(self, name: str, columns: list[str] | None = None) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Inputs:
    """Each by the dotted spec key that named it."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    # Unused columns too, so that a message can suggest the one that was meant.
    headers: dict[str, list[str]] = field(default_factory=dict)
    renamed: dict[str, Mapping[str, str]] = field(default_factory=dict)  # ours to the file's
    parents: dict[str, Parent] = field(default_factory=dict)
    rasters: dict[str, Raster] = field(default_factory=dict)
    code: dict[str, Callable[..., Any]] = field(default_factory=dict)  # by command-line option
    # Each one's name, and then the hash of its module's file if it was imported by that name.
    code_identities: dict[str, list[str]] = field(default_factory=dict)
