"""What each operator and function computes."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.expressions.terms import Kind

type Operation = Callable[..., Any]

EQUALITIES: dict[type, Operation] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.Is: pl.Expr.eq_missing,
    exp.NullSafeEQ: pl.Expr.eq_missing,
    exp.NullSafeNEQ: pl.Expr.ne_missing,
}
ORDERINGS: dict[type, Operation] = {
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
CHOICES: dict[type, Operation] = {
    exp.Coalesce: pl.coalesce,
    exp.Nullif: lambda value, other: pl.when(value.ne_missing(other)).then(value),
    exp.Least: pl.min_horizontal,
    exp.Greatest: pl.max_horizontal,
}
# On literals alone these are done in decimal, so that 0.1 + 0.2 is 0.3.
EXACT: dict[type, Operation] = {
    exp.Neg: operator.neg,
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
}


def _by_numpy(function: Callable[..., Floats]) -> Operation:
    """Polars divides by way of a reciprocal, so 3 / 10 would miss a threshold at 0.3."""

    def apply(columns: Any) -> pl.Series:
        with np.errstate(all="ignore"):
            return pl.Series(function(*(each.to_numpy() for each in columns)), nan_to_null=True)

    return lambda *operands: pl.map_batches(operands, apply, pl.Float64, is_elementwise=True)


def _round(value: Floats, digits: Floats | float = 0.0) -> Floats:
    """Halves go away from zero."""
    unit, fractional = 10.0 ** np.abs(digits), np.greater_equal(digits, 0)
    scaled = np.where(fractional, value * unit, value / unit)
    whole = np.trunc(scaled)
    whole += np.sign(scaled) * (np.abs(scaled - whole) >= 0.5)
    return np.where(fractional, whole / unit, whole * unit)


def _log(base: Floats, value: Floats) -> Floats:
    """Exact at powers of ten and of two, where a threshold is likely to sit."""
    return np.where(base == 2, np.log2(value), np.log10(value) / np.log10(base))


def _power(base: Floats, exponent: Floats) -> Floats:
    """NumPy takes NaN, which stands for NULL, to the power 0 as 1."""
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


ARITHMETIC: dict[type, Operation] = EXACT | {
    exp.Div: np.divide,
    exp.Mod: np.fmod,
    exp.Pow: _power,
    exp.Abs: np.abs,
    exp.Sign: np.sign,
    exp.Sqrt: np.sqrt,
    exp.Exp: np.exp,
    exp.Ln: np.log,
    exp.Log: _log,
    exp.Floor: np.floor,
    exp.Ceil: np.ceil,
    exp.Round: _round,
}
# Each node's operation, the kind of its operands, and the kind of its result.
FUNCTIONS: dict[type, tuple[Operation, Kind, Kind]] = {
    exp.And: (operator.and_, "logical", "logical"),
    exp.Or: (operator.or_, "logical", "logical"),
    exp.Not: (operator.invert, "logical", "logical"),
    exp.Lower: (lambda text: text.str.to_lowercase(), "text", "text"),
    exp.Upper: (lambda text: text.str.to_uppercase(), "text", "text"),
    exp.Trim: (lambda text: text.str.replace_all(r"^\p{Zs}+|\p{Zs}+$", ""), "text", "text"),
    exp.Length: (lambda text: text.str.len_chars(), "text", "a number"),
    exp.Year: (lambda date: date.dt.year(), "a date", "a number"),
    exp.Month: (lambda date: date.dt.month(), "a date", "a number"),
    exp.DayOfYear: (lambda date: date.dt.ordinal_day(), "a date", "a number"),
}
FUNCTIONS |= {node: (_by_numpy(each), "a number", "a number") for node, each in ARITHMETIC.items()}
