"""How two specs, two lists of inputs or two sets of tables differ."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from heldout.schemas.manifest import Manifest
from heldout.schemas.refusal import counted, listed
from heldout.schemas.spec import with_value

# Rounding, as a share of the largest finite magnitude in the column, and at the least.
RELATIVE, ABSOLUTE = 1e-9, 1e-12


@dataclass(frozen=True)
class KeyChange:
    key: str
    reference: Any
    other: Any


@dataclass(frozen=True)
class Change:
    """Of an input or a table."""

    name: str
    change: Literal["added", "removed", "changed", "resaved"]
    detail: str


def as_written(value: object) -> str:
    """A spec's value as a user would write it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def spec_changes(reference: Manifest, other: Manifest) -> list[KeyChange]:
    """An input's path is no difference: its values are compared instead."""
    paths = reference.inputs.keys() & other.inputs.keys()
    specs = [reference.spec, other.spec]
    for key in paths:  # so that a path and a block differ only by the block's other keys
        specs = [with_value(spec, f"{key}.path", None) for spec in specs]
    changes = _key_changes("", *specs)
    empty: tuple[object, ...] = None, {}, []  # as a key is that an earlier format lacks
    return [c for c in changes if not (c.reference in empty and c.other in empty)]


def _key_changes(key: str, reference: Any, other: Any) -> Iterator[KeyChange]:
    ours, theirs = _entries(reference), _entries(other)
    if ours is not None and theirs is not None:
        for name in ours | theirs:
            inner = f"{key}.{name}" if key else name
            yield from _key_changes(inner, ours.get(name), theirs.get(name))
    elif reference != other:
        yield KeyChange(key, reference, other)


def _entries(value: Any) -> dict[str, Any] | None:
    """A block's keys, or a list of blocks by the numbers that --set gives them."""
    if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
        return {str(number): entry for number, entry in enumerate(value, 1)}
    return value if isinstance(value, dict) else None


def _one_sided(reference: Mapping[str, object], other: Mapping[str, object]) -> list[Change]:
    return [
        *(Change(name, "removed", "") for name in reference if name not in other),
        *(Change(name, "added", "") for name in other if name not in reference),
    ]


def input_changes(reference: Manifest, other: Manifest) -> list[Change]:
    changes = []
    for name, ours in reference.inputs.items():
        theirs = other.inputs.get(name, ours)
        if ours.fingerprint != theirs.fingerprint:
            detail = "other values" if ours.rows is not None else "another result"
            if ours.rows != theirs.rows:
                detail = f"{theirs.rows} rows, against {ours.rows}"
            changes.append(Change(name, "changed", detail))
        elif ours.sha256 != theirs.sha256:
            changes.append(Change(name, "resaved", "other bytes, but the same values are used"))
    return changes + _one_sided(reference.inputs, other.inputs)


def table_changes(reference: Mapping[str, bytes], other: Mapping[str, bytes]) -> list[Change]:
    """The Parquet tables that differ by more than rounding."""
    changes = [
        Change(name, "changed", detail)
        for name, content in reference.items()
        if other.get(name, content) != content
        and (detail := table_difference(pl.read_parquet(content), pl.read_parquet(other[name])))
    ]
    return changes + _one_sided(reference, other)


def table_difference(reference: pl.DataFrame, other: pl.DataFrame) -> str:
    """In words, or empty if there is none. Rows are matched by position, columns by name."""
    ours, theirs = reference.to_dict(), other.to_dict()
    found = [f"column {c.name} {c.change}" for c in _one_sided(ours, theirs)]
    if reference.height != other.height:
        found.append(f"{counted(other.height, 'row')}, against {reference.height:,}")
    elif unlike := [name for name in ours if name in theirs and _unlike(ours[name], theirs[name])]:
        found.append(f"in {listed(unlike)}")
    return listed(found, separator="; ")


def _unlike(ours: pl.Series, theirs: pl.Series) -> bool:
    ours, theirs = ours.alias(""), theirs.alias("")  # Polars would read some names as patterns
    if ours.dtype != theirs.dtype:
        return True
    if not ours.dtype.is_float():
        return not ours.equals(theirs)
    largest: Any = ours.filter(ours.is_finite()).abs().max()
    close = (ours - theirs).abs() <= RELATIVE * (largest or 0.0) + ABSOLUTE
    return not (close.fill_null(False) | ours.eq_missing(theirs)).all()
