"""Which visits each rule takes in. Rules that agree on every visit are one pattern."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlglot import exp

from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.numerics.expressions.translator import Translator, alias
from heldout.engine.numerics.slices import batches
from heldout.schemas.expression import Expression, column_names, parse
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import counted, did_you_mean, listed
from heldout.schemas.result import Warnings
from heldout.schemas.table import folded

type Bits = NDArray[np.uint8]  # (rules or patterns, visits / 8)
BLOCK_BYTES = 1 << 21
CROSSED_ROWS = 1 << 15


@dataclass(frozen=True)
class Patterns:
    of_rule: Ints  # numbered from 0, by first appearance
    bits: Bits
    notices: list[Notice]


def unpacked(bits: Bits, visits: int) -> Flags:
    """(visits, patterns)."""
    return np.unpackbits(np.ascontiguousarray(bits.T), axis=0, count=visits).view(bool)


def find_patterns(
    rule_in: str, visits: pl.DataFrame, header: list[str], modelled: Ints, grid: pl.DataFrame
) -> Patterns:
    predicate = parse(rule_in, "rule_in")
    columns = {
        name: _find_column(name, predicate, visits, header, grid) for name in predicate.columns
    }
    sides: dict[str, dict[str, pl.Series]] = {"visits": {}, "grid": {}}
    for name, (table, values) in columns.items():
        sides[table][alias(name)] = values
    visit_side = pl.DataFrame({"row": np.arange(visits.height)} | sides["visits"])[modelled]
    grid_side = pl.DataFrame({"rule": np.arange(grid.height)} | sides["grid"])
    warnings = Warnings()
    read = [values.gather(modelled) for values in sides["visits"].values()]
    _check_missing(read, predicate, warnings)

    translator = Translator(predicate, columns, "visits")
    numbers: dict[bytes, int] = {}  # by digest, so that the patterns are held only once
    of_rule, distinct = [], bytearray()
    for block in batches(grid.height, 8 * BLOCK_BYTES // len(modelled)):
        try:
            bits = _Evaluator(translator, visit_side, grid_side[block]).bits(predicate.tree, False)
        except RecursionError:
            raise predicate.refusal("is nested too deeply", "simplify it") from None
        for row in bits:
            if (digest := sha256(row).digest()) not in numbers:
                numbers[digest] = len(numbers)
                distinct += row.data
            of_rule.append(numbers[digest])
    if translator.unmatched:
        warnings.add("unmatched_value", listed(translator.unmatched, separator="; "))
    bits = np.frombuffer(distinct, np.uint8).reshape(len(numbers), -1)
    return Patterns(np.array(of_rule), bits, warnings.notices())


def _find_column(
    name: str, predicate: Expression, visits: pl.DataFrame, header: list[str], grid: pl.DataFrame
) -> tuple[str, pl.Series]:
    found = [
        (table, values)
        for table, frame in (("visits", visits), ("grid", grid))
        for values in frame
        if folded(values.name) == folded(name)
    ]
    if not found:
        hint = did_you_mean(name, [*header, *grid.columns])
        problem = f"column {name} is in neither visits nor grid{hint}"
        raise predicate.refusal(problem, "correct the name; text goes in 'single quotes'")
    if len(found) > 1:
        problem = f"column {name} is in both visits and grid"
        raise predicate.refusal(problem, "rename it in one of them")
    return found[0]


def _check_missing(read: list[pl.Series], predicate: Expression, warnings: Warnings) -> None:
    """`read` has the modelled visits' values, for each visit column in the predicate."""
    for values in read:
        if not values.count():
            problem = f"reads column {values.name}, which is missing for every modelled visit"
            raise predicate.refusal(problem, "fill it in, or take it out of the rule")
    if partly := [values for values in read if values.has_nulls()]:
        counts = listed(f"{values.name} for {values.null_count():,}" for values in partly)
        warnings.add(
            "missing_rule_inputs",
            f"of {counted(len(read[0]), 'modelled visit')}, rule_in lacks {counts}; "
            "a visit whose test is NULL falls outside the rule",
        )


@dataclass(frozen=True)
class _Evaluator:
    """Splits the predicate at AND, OR and NOT, so that each part meets only its own settings."""

    translator: Translator
    visits: pl.DataFrame
    rules: pl.DataFrame

    def bits(self, node: exp.Expr, negated: bool) -> Bits:
        # With NOT pushed down to the leaves, NULL can be read as false there.
        if isinstance(node, exp.Paren | exp.Not):
            return self.bits(node.this, negated ^ isinstance(node, exp.Not))
        if not isinstance(node, exp.And | exp.Or):
            return self._leaf(node, negated)
        combine = np.bitwise_and if isinstance(node, exp.And) ^ negated else np.bitwise_or
        first, *rest = node.flatten()
        bits = self.bits(first, negated)
        for part in rest:
            combine(bits, self.bits(part, negated), out=bits)
        return bits

    def _leaf(self, node: exp.Expr, negated: bool) -> Bits:
        test = self.translator.test(node)
        test = (~test if negated else test).fill_null(False)
        read = {alias(name) for name in column_names(node)}
        visits = self.visits.select("row", *read.intersection(self.visits.columns))
        keys = sorted(read.intersection(self.rules.columns))
        first_alike = pl.col("rule").first().over(keys or pl.lit(0)) - pl.col("rule").first()
        alike = self.rules.with_columns(rule=first_alike)["rule"].to_numpy()
        firsts, setting_of_rule = np.unique(alike, return_inverse=True)
        settings = self.rules.select("rule", *keys)[firsts]
        packed = []
        for some in batches(settings.height, CROSSED_ROWS // visits.height):
            crossed = settings[some].join(visits, how="cross", maintain_order="left_right")
            inside = crossed.with_columns(inside=test)["inside"].to_numpy()
            packed.append(np.packbits(inside.reshape(-1, visits.height), axis=1))
        return np.concatenate(packed)[setting_of_rule]
