"""The table of rules that a spec's axes stand for."""

import math
from itertools import product

import numpy as np
import polars as pl

from heldout.schemas.refusal import Refusal, check_limit, did_you_mean, listed, quoted
from heldout.schemas.rules.spec import START_PREFIX, Axes, Block, Setting
from heldout.schemas.table import folded

MOST_RULES = 1_000_000


def from_axes(grid: Axes, read: list[str]) -> pl.DataFrame:
    """`read` names the columns that the predicate reads."""
    sizes = [sum(math.prod(map(len, b.values())) for b in axis) for axis in grid.axes.values()]
    rules = math.prod(sizes)
    check_limit(rules, MOST_RULES, "rules", "use fewer values", key="grid.axes")
    _check_columns(grid)
    options = [_options(name, blocks) for name, blocks in grid.axes.items()]
    for (name, blocks), size in zip(grid.axes.items(), sizes):
        if size > 1 and set(map(folded, blocks[0])).isdisjoint(map(folded, read)):
            raise Refusal(
                f"has {size:,} options, but rule_in never reads {listed(blocks[0])}, "
                "so they are all one rule",
                "use that column in rule_in, or remove the axis",
                key=f"grid.axes.{name}",
            )
    # Each rule's option on each axis, the last axis varying fastest.
    chosen = [
        np.arange(rules) // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)
    ]

    def departures(point: dict[str, Setting], key: str) -> pl.Series:
        at = _locate(point, options, key)
        return pl.Series(np.sum([option != own for option, own in zip(chosen, at)], axis=0))

    columns = [
        _typed(name, [option[name] for option in axis]).gather(rows)
        for axis, rows in zip(options, chosen)
        for name in axis[0]
    ]
    parts = [
        pl.Series([_label(option) for option in axis], dtype=pl.String).gather(rows)
        for axis, rows in zip(options, chosen)
    ]
    names = pl.select(pl.concat_str(parts, separator="|", ignore_nulls=True)).to_series()
    from_default = departures(grid.default, "grid.default")
    starts = [
        departures(point, f"grid.starts.{name}").alias(START_PREFIX + name)
        for name, point in grid.starts.items()
    ]
    is_default = (from_default == 0).alias("is_default")
    return pl.DataFrame(
        [names.alias("rule"), *columns, from_default.alias("departures"), *starts, is_default]
    )


def _check_columns(grid: Axes) -> None:
    owners: dict[str, str] = {}
    for axis, blocks in grid.axes.items():
        key = f"grid.axes.{axis}"
        if any(block.keys() != blocks[0].keys() for block in blocks):
            fix = "give every block the same columns, with null where one does not apply"
            raise Refusal("its blocks have different columns", fix, key=key)
        for name in blocks[0]:
            own = folded(name)
            if own in ("rule", "departures", "is_default") or own.startswith(START_PREFIX):
                raise Refusal(f"column {name} has the name of a result", "rename it", key=key)
            if own in owners:
                problem = f"column {name} is on two axes, {owners[own]} and {axis}"
                raise Refusal(problem, "keep it on one axis", key=key)
            owners[own] = axis


def _options(axis: str, blocks: list[Block]) -> list[dict[str, Setting]]:
    options = [
        {name: values[list(block).index(name)] for name in blocks[0]}
        for block in blocks
        for values in product(*block.values())
    ]
    seen = set()
    for label in map(_label, options):
        if label in seen:
            problem = f"the option {label or 'null'} is repeated"
            raise Refusal(problem, "list it once", key=f"grid.axes.{axis}")
        seen.add(label)
    return options


def _label(option: dict[str, Setting]) -> str | None:
    given = {name: value for name, value in option.items() if value is not None}
    parts = (f"{name}={v if isinstance(v, str) else quoted(v)}" for name, v in given.items())
    return "|".join(parts) or None


def _typed(name: str, values: list[Setting]) -> pl.Series:
    types = {type(value) for value in values if value is not None} or {float}
    if len(types) > 1:
        problem = f"column {name} mixes numbers, text or logicals"
        raise Refusal(problem, "use one kind of value, and null for none", key="grid.axes")
    return pl.Series(name, values, dtype=pl.DataType.from_python(types.pop()))


def _locate(point: dict[str, Setting], axes: list[list[dict[str, Setting]]], key: str) -> list[int]:
    """The point's option on each axis. A column that it leaves out is null."""
    columns = [name for axis in axes for name in axis[0]]
    if unknown := [name for name in point if name not in columns]:
        problem = f"no axis has a column {unknown[0]}{did_you_mean(unknown[0], columns)}"
        raise Refusal(problem, "correct or remove it", key=key)
    own = [{name: point.get(name) for name in axis[0]} for axis in axes]
    for option, axis in zip(own, axes):
        if option not in axis:
            values = ", ".join(f"{name} {quoted(value)}" for name, value in option.items())
            problem = f"is not on the grid: no axis has the option {values}"
            raise Refusal(problem, "add those values to their axis, or choose others", key=key)
    return [axis.index(option) for option, axis in zip(own, axes)]
