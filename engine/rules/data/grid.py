"""The rules to score, checked: their departures, the default, and the floor."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.rules.data.axes import MOST_RULES, from_axes
from heldout.schemas.cell_checks import bad_cells, check_unique
from heldout.schemas.cells import stray_words
from heldout.schemas.expression import parse
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import SHOWN, Refusal, check_limit, did_you_mean, quoted
from heldout.schemas.rules.spec import START_PREFIX, Axes, RulesSpec
from heldout.schemas.table import folded

MAIN = ""
ALWAYS_REPORTED_START = "_flow"
RESULT_COLUMNS = (
    "pattern", "n_visits", "n_detect", "n_wsg", "unseen_level_visits", "n_wsg_varies",
    "converged", "separated", "dev_heldout", "ddev_best", "se_diff", "ddev_null", "in_region",
    "n_in", "n_detect_in", "raw_rate_in", "raw_rate_out", "effect", "rate_ratio",
    "boot_region_share",
)  # fmt: skip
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
    read = parse(spec.rule_in, "rule_in").columns
    table = from_axes(spec.grid, read) if isinstance(spec.grid, Axes) else inputs.tables["grid"]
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
        hint = did_you_mean(spec.floor_column, table.columns)
        problem = f"the grid has no column {spec.floor_column}{hint}"
        raise Refusal(problem, "name a numeric grid column, or null for none", key="floor_column")
    if not values.dtype.is_numeric():
        stray = stray_words(values)
        rule = f"the floor_column, {values.name}, must be numeric"
        fix = "give numbers there, or name another floor_column"
        raise bad_cells(values, stray if stray.any() else values.is_not_null(), rule, fix, "grid")
    return (values >= spec.d_floor).fill_null(True).to_numpy()
