"""Which visits each rule takes in. Rules that agree on every visit are one pattern."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlglot import exp

from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.rules.predicate import Term, Translator, column_term
from heldout.schemas.refusal import nearest
from heldout.schemas.rules.predicate import column_names, parse, refusal
from heldout.schemas.table import folded

type Bits = NDArray[np.uint8]  # (rules or patterns, visits / 8)
BLOCK_BYTES = 1 << 24
CROSSED_ROWS = 1 << 17


@dataclass(frozen=True)
class Patterns:
    of_rule: Ints  # numbered from 0, by first appearance
    bits: Bits


def unpacked(bits: Bits, visits: int) -> Flags:
    """(visits, patterns)."""
    return np.unpackbits(np.ascontiguousarray(bits.T), axis=0, count=visits).view(bool)


def find_patterns(
    rule_in: str, visits: pl.DataFrame, header: list[str], modelled: Ints, grid: pl.DataFrame
) -> Patterns:
    tree = parse(rule_in)
    terms: dict[str, Term] = {}
    sides: dict[str, dict[str, pl.Series]] = {"visits": {}, "grid": {}}
    for name in column_names(tree):
        table, values = _home(name, visits, header, grid)
        # Polars would read some column names as patterns.
        alias = _alias(name)
        terms[folded(name)] = column_term(values, alias, table)
        sides[table][alias] = values
    visit_side = pl.DataFrame({"row": np.arange(visits.height)} | sides["visits"])[modelled]
    grid_side = pl.DataFrame({"rule": np.arange(grid.height)} | sides["grid"])
    numbers: dict[bytes, int] = {}
    of_rule = []
    for block in batches(grid.height, 8 * BLOCK_BYTES // len(modelled)):
        try:
            bits = _Evaluator(Translator(terms), visit_side, grid_side[block]).bits(tree, False)
        except RecursionError:
            raise refusal("is nested too deeply", "simplify it") from None
        of_rule += [numbers.setdefault(row.tobytes(), len(numbers)) for row in bits]
    distinct = np.frombuffer(b"".join(numbers), np.uint8).reshape(len(numbers), -1)
    return Patterns(np.array(of_rule), distinct)


def _alias(name: str) -> str:
    return "c" + folded(name).encode().hex()


def _home(
    name: str, visits: pl.DataFrame, header: list[str], grid: pl.DataFrame
) -> tuple[str, pl.Series]:
    homes = [
        (table, values)
        for table, frame in (("visits", visits), ("grid", grid))
        for values in frame
        if folded(values.name) == folded(name)
    ]
    if not homes:
        hint = nearest(name, [*header, *grid.columns])
        problem = f"column {name} is in neither visits nor grid{hint}"
        raise refusal(problem, "correct the name; text goes in 'single quotes'")
    if len(homes) > 1:
        raise refusal(f"column {name} is in both visits and grid", "rename it in one of them")
    return homes[0]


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
        read = {_alias(name) for name in column_names(node)}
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
