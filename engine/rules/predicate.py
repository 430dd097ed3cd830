"""`rule_in` as a Polars expression. Every number is a float, and NaN is NULL throughout."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from sqlglot import exp

from heldout.schemas.cells import loose_numbers, stray_words, to_logical, to_number
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.rules.predicate import FIX, refusal
from heldout.schemas.table import bad_cells, folded

Kind = Literal["a number", "text", "logical", "null"]
DTYPES = {"a number": pl.Float64, "text": pl.String, "logical": pl.Boolean, "null": pl.Float64}
Operation = Callable[..., pl.Expr]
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


def _round(value: pl.Expr, digits: pl.Expr | int = 0) -> pl.Expr:
    return (value * 10.0**digits).round(mode="half_away_from_zero") / 10.0**digits


def _log(first: pl.Expr, second: pl.Expr | None = None) -> pl.Expr:
    if second is None:
        raise refusal("LOG has no agreed base", "write LN(x), LOG10(x) or LOG(base, x)")
    # Exact at powers of ten, where a threshold is likely to sit.
    return pl.when(first == 10).then(second.log10()).otherwise(second.log(2) / first.log(2))


ARITHMETIC: dict[type, Operation] = {
    exp.Neg: operator.neg,
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.Mod: lambda a, b: a.abs() % b.abs() * a.sign(),  # SQL keeps the dividend's sign
    exp.Pow: operator.pow,
    exp.Abs: pl.Expr.abs,
    exp.Sign: pl.Expr.sign,
    exp.Sqrt: pl.Expr.sqrt,
    exp.Exp: pl.Expr.exp,
    exp.Ln: pl.Expr.log,
    exp.Log: _log,
    exp.Floor: lambda value: value.floor(),
    exp.Ceil: lambda value: value.ceil(),
    exp.Round: _round,
}
# Each node's operation, the kind of its operands, and the kind of its result.
FUNCTIONS: dict[type, tuple[Operation, Kind, Kind]] = {
    exp.And: (operator.and_, "logical", "logical"),
    exp.Or: (operator.or_, "logical", "logical"),
    exp.Not: (operator.invert, "logical", "logical"),
    exp.Lower: (lambda text: text.str.to_lowercase(), "text", "text"),
    exp.Upper: (lambda text: text.str.to_uppercase(), "text", "text"),
    exp.Trim: (lambda text: text.str.strip_chars(), "text", "text"),
    exp.Length: (lambda text: text.str.len_chars().cast(pl.Float64), "text", "a number"),
}
FUNCTIONS |= {node: (operation, "a number", "a number") for node, operation in ARITHMETIC.items()}


@dataclass(frozen=True)
class Term:
    expression: pl.Expr
    kind: Kind
    sql: str
    values: pl.Series | None = None  # of a column or a literal, which may serve as another kind
    table: str | None = None


def column_term(values: pl.Series, alias: str, table: str) -> Term:
    kind: Kind = "logical" if values.dtype == pl.Boolean else "text"
    kind = "a number" if values.dtype.is_numeric() else kind
    expression = pl.col(alias).cast(DTYPES[kind])
    return Term(expression, kind if values.count() else "null", values.name, values, table)


@dataclass(frozen=True)
class Translator:
    columns: Mapping[str, Term]  # by folded name

    def test(self, node: exp.Expr) -> pl.Expr:
        return _as(self.term(node), "logical")

    def term(self, node: exp.Expr) -> Term:
        if isinstance(node, exp.Paren):
            return self.term(node.this)
        if isinstance(node, exp.Column):
            return self.columns[folded(node.name)]
        if isinstance(node, exp.Literal | exp.Boolean | exp.Null):
            return _literal(node)
        try:
            expression, kind = self._compound(node)
        except TypeError:
            raise refusal(f"holds {quoted(node.sql())}, which is not supported", FIX) from None
        expression = ~expression if node.args.get("negate") else expression
        return Term(expression.fill_nan(None) if kind == "a number" else expression, kind, node.key)

    def _compound(self, node: exp.Expr) -> tuple[pl.Expr, Kind]:
        if isinstance(node, exp.Case | exp.If):
            return self._case(node)
        if isinstance(node, exp.Cast):
            return self._cast(node)
        operands = [self.term(child) for child in _operands(node)]
        if type(node) in FUNCTIONS:
            operation, takes, gives = FUNCTIONS[type(node)]
            return operation(*(_as(operand, takes) for operand in operands)), gives
        if isinstance(node, exp.Like | exp.ILike):
            return _like(node, operands[0]), "logical"
        ordered = type(node) in (*ORDERINGS, exp.Between, exp.Least, exp.Greatest)
        (first, *rest), kind = _alike(operands, ordered)
        if type(node) in CHOICES:
            return CHOICES[type(node)](first, *rest), kind
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            return (first >= rest[0]) & (first <= rest[1]), "logical"
        if isinstance(node, exp.In) and node.expressions:
            return pl.any_horizontal(first == other for other in rest), "logical"
        if comparison := (EQUALITIES | ORDERINGS).get(type(node)):
            return comparison(first, *rest), "logical"
        raise TypeError

    def _case(self, node: exp.Case | exp.If) -> tuple[pl.Expr, Kind]:
        is_case = isinstance(node, exp.Case)
        branches = node.args["ifs"] if is_case else [node]
        if is_case and node.this is not None:
            (subject, *keys), _ = _alike([self.term(n.this) for n in (node, *branches)])
            tests = [subject == key for key in keys]
        else:
            tests = [self.test(branch.this) for branch in branches]
        otherwise = node.args.get("default" if is_case else "false") or exp.Null()
        outcomes = [branch.args["true"] for branch in branches] + [otherwise]
        results, kind = _alike([self.term(outcome) for outcome in outcomes])
        chosen = results.pop()
        for test, result in zip(reversed(tests), reversed(results)):
            chosen = pl.when(test).then(result).otherwise(chosen)
        return chosen, kind

    def _cast(self, node: exp.Cast) -> tuple[pl.Expr, Kind]:
        """Only casts on which SQL dialects agree."""
        if node.to.is_type(*exp.DataType.FLOAT_TYPES):
            return _as(self.term(node.this), "a number"), "a number"
        if node.to.is_type("boolean"):
            return self.test(node.this), "logical"
        raise TypeError


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Trim) and node.args.get("position"):
        raise TypeError
    given: list[Any] = [node.args.get(name) for name in node.arg_types]
    flat = [item for value in given for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, exp.Expr)]


def _literal(node: exp.Expr) -> Term:
    if isinstance(node, exp.Null):
        return Term(pl.lit(None), "null", "NULL")
    if isinstance(node, exp.Boolean):
        return Term(pl.lit(bool(node.this)), "logical", node.sql())
    values = pl.Series([node.this])
    if node.is_string:
        return Term(pl.lit(node.this), "text", node.sql(), values)
    if (number := to_number(values)[0]) is None:
        raise refusal(f"does not parse as SQL near {quoted(node.this)}", FIX)
    return Term(pl.lit(number, pl.Float64), "a number", node.sql(), pl.Series([number]))


def _like(node: exp.Expr, text: Term) -> pl.Expr:
    if not node.expression.is_string:
        raise TypeError
    wildcards = {"%": ".*", "_": "."}
    pattern = re.sub(
        r"[\W_]", lambda c: wildcards.get(c[0], rf"\x{{{ord(c[0]):x}}}"), node.expression.this
    )
    flags = "(?si)" if isinstance(node, exp.ILike) else "(?s)"
    return _as(text, "text").str.contains(f"{flags}^{pattern}$")


def _alike(terms: list[Term], ordered: bool = False) -> tuple[list[pl.Expr], Kind]:
    kinds = {term.kind for term in terms}
    # Numbers that a stray word turned into text must not be put in alphabetical order. Nor are
    # fractions taken for codes, unless the rule sets them against some text.
    texts = [term for term in terms if term.kind == "text"]
    columns = [t.values.cast(pl.String) for t in texts if t.table and t.values is not None]
    numbers = [loose_numbers(values.unique()).drop_nulls() for values in columns]
    fractions = len(columns) == len(texts) and any((each % 1 > 0).any() for each in numbers)
    numeric = fractions or (ordered and any(map(len, numbers)))
    precedence: tuple[Kind, ...] = ("a number", "logical", "text", "null")
    kind = "a number" if numeric else next(kind for kind in precedence if kind in kinds)
    return [_as(term, kind) for term in terms], kind


def _as(term: Term, kind: Kind) -> pl.Expr:
    change, values = (term.kind, kind), term.values
    if term.kind == kind:
        return term.expression
    if term.kind == "null":
        return pl.lit(None, DTYPES[kind])
    if change == ("logical", "a number"):
        return term.expression.cast(pl.Float64)
    if values is not None and change == ("a number", "logical"):
        if values.cast(pl.Float64).drop_nulls().is_in([0.0, 1.0]).all():
            return term.expression == 1
    elif values is not None and change == ("text", "logical"):  # a factor is read as text
        words = values.cast(pl.String).drop_nulls().unique()
        if not (truth := to_logical(words)).has_nulls():
            return term.expression.is_in(words.filter(truth).implode())
    elif values is not None and change == ("text", "a number"):
        if to_number(values.cast(pl.String)).count() == values.count():
            return term.expression.str.strip_chars().cast(pl.Float64).fill_nan(None)
        if (stray := stray_words(values)).any():
            raise _stray_words(term, values, stray)
    wanted = "logical (true or false)" if kind == "logical" else kind
    fix = "compare like with like; text goes in 'single quotes', and the whole must be a test"
    raise refusal(f"{term.sql} is {term.kind}, but must be {wanted} there", fix)


def _stray_words(term: Term, values: pl.Series, stray: pl.Series) -> Refusal:
    rule = f"rule_in uses column {term.sql} as a number, so each cell must be a number or missing"
    fix = "correct those cells, or list the word under `read.missing`"
    return bad_cells(values, stray, rule, fix, term.table)
