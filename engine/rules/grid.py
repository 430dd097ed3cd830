"""The rules to score, from a table or from axes."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from heldout.engine.arrays import Flags, Ints
from heldout.schemas.cells import stray_words
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import SHOWN, Refusal, check_limit, nearest, quoted
from heldout.schemas.rules.spec import START_PREFIX, Axes, Block, RulesSpec, Setting
from heldout.schemas.table import bad_cells, check_unique, folded

MOST_RULES = 1_000_000
MAIN = ""
ALWAYS_REPORTED_START = "_flow"
RESULT_COLUMNS = (
    *("pattern", "n_visits", "n_detect", "n_wsg", "unseen_level_visits", "n_wsg_varies"),
    *("converged", "separated", "dev_heldout", "ddev_best", "se_diff", "ddev_null", "in_region"),
    *("n_in", "n_detect_in", "raw_rate_in", "raw_rate_out", "boot_region_share"),
)
RESULT_COLUMNS_BY_START = ("pick", "recommended", "boot_rec_share")


@dataclass(frozen=True)
class Grid:
    table: pl.DataFrame  # one row per rule
    departures: dict[str, Ints]  # by the suffix of a start's results: "", "_flow", ...
    default: int
    above_floor: Flags

    def name(self, rule: int | None) -> str | None:
        return None if rule is None else str(self.table["rule"][rule])

    @property
    def reported_starts(self) -> list[str]:
        return list(dict.fromkeys([MAIN, ALWAYS_REPORTED_START, *self.departures]))


def build_grid(spec: RulesSpec, inputs: Inputs) -> Grid:
    table = _from_axes(spec.grid) if isinstance(spec.grid, Axes) else inputs.tables["grid"]
    if table.is_empty():
        raise Refusal("the grid is empty", "give it a row for each rule", table="grid")
    check_limit(table.height, MOST_RULES, "rules", "use a coarser grid", table="grid")
    check_unique(table["rule"], "grid", "give each rule its own name and values")
    grid = Grid(table, _departures(table), _default(table), _above_floor(table, spec))
    by_start = (name + start for name in RESULT_COLUMNS_BY_START for start in grid.reported_starts)
    results = {folded(name) for name in (*RESULT_COLUMNS, *by_start)}
    if taken := [name for name in table.columns if folded(name) in results]:
        raise Refusal(f"grid column {taken[0]} has the name of a result", "rename it", table="grid")
    return grid


def _departures(table: pl.DataFrame) -> dict[str, Ints]:
    starts = [c for c in table if folded(c.name).startswith(START_PREFIX) and c.count()]
    for counts in (table["departures"], *starts):
        wrong = counts.is_null() | (counts < 0 if counts.dtype.is_numeric() else True)
        if wrong.any():
            rule = f"column {counts.name} must be a whole number, 0 or more"
            fix = "count the ways in which each rule differs from that start"
            raise bad_cells(counts, wrong, rule, fix, "grid")
    return {
        counts.name[len("departures") :]: counts.to_numpy().astype(np.intp)
        for counts in (table["departures"], *starts)
    }


def _default(table: pl.DataFrame) -> int:
    rows = table["is_default"].arg_true()
    if len(rows) != 1:
        raise Refusal(
            f"column is_default must be true for exactly one rule, but is for {len(rows)}",
            "mark only the rule that is in use now",
            table="grid",
            rows={row: quoted(table["rule"][row]) for row in rows.head(SHOWN)},
        )
    return int(rows[0])


def _above_floor(table: pl.DataFrame, spec: RulesSpec) -> Flags:
    if spec.floor_column is None:
        return np.ones(table.height, bool)
    values = next((c for c in table if folded(c.name) == folded(spec.floor_column)), None)
    if values is None:
        hint = nearest(spec.floor_column, table.columns)
        problem = f"the grid has no column {spec.floor_column}{hint}"
        raise Refusal(problem, "name a numeric grid column, or null for none", key="floor_column")
    if not values.dtype.is_numeric():
        stray = stray_words(values)
        rule = f"the floor_column, {values.name}, must be numeric"
        fix = "give numbers there, or name another floor_column"
        raise bad_cells(values, stray if stray.any() else values.is_not_null(), rule, fix, "grid")
    return (values >= spec.d_floor).fill_null(True).to_numpy()


def _from_axes(grid: Axes) -> pl.DataFrame:
    sizes = [sum(math.prod(map(len, b.values())) for b in axis) for axis in grid.axes.values()]
    rules = math.prod(sizes)
    check_limit(rules, MOST_RULES, "rules", "use fewer values", key="grid.axes")
    _check_columns(grid)
    options = [_options(name, blocks) for name, blocks in grid.axes.items()]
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
        problem = f"no axis has a column {unknown[0]}{nearest(unknown[0], columns)}"
        raise Refusal(problem, "correct or remove it", key=key)
    own = [{name: point.get(name) for name in axis[0]} for axis in axes]
    for option, axis in zip(own, axes):
        if option not in axis:
            values = ", ".join(f"{name} {quoted(value)}" for name, value in option.items())
            problem = f"is not on the grid: no axis has the option {values}"
            raise Refusal(problem, "add those values to their axis, or choose others", key=key)
    return [axis.index(option) for option, axis in zip(own, axes)]
