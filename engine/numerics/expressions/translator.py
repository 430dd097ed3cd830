"""A parsed row expression, over the columns of some tables, as a Polars expression."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import polars as pl
from sqlglot import exp

from heldout.engine.numerics.expressions.operations import (
    CHOICES,
    EQUALITIES,
    EXACT,
    FUNCTIONS,
    ORDERINGS,
)
from heldout.engine.numerics.expressions.terms import DTYPES, Kind, Term, as_kind, as_one_kind
from heldout.schemas.cells import to_number
from heldout.schemas.expression import FIX, Expression
from heldout.schemas.labels import loosened
from heldout.schemas.refusal import Refusal, did_you_mean, quoted
from heldout.schemas.table import folded


def alias(name: str) -> str:
    """What a frame must call a column, since Polars would read some names as patterns."""
    return "c" + folded(name).encode().hex()


class Translator:
    def __init__(
        self, expression: Expression, columns: Mapping[str, tuple[str, pl.Series]], tested: str
    ) -> None:
        """`columns` has the table and values of each name. `tested` is the table of the rows."""
        self.expression, self.tested = expression, tested
        self.columns = {
            folded(name): Term.of_column(values, alias(name), table)
            for name, (table, values) in columns.items()
        }
        # A sentence for each text that is tested for equality, and that no row has.
        self.unmatched: dict[str, None] = {}
        self.sought = {literal.name for literal in expression.tree.find_all(exp.Literal)}

    def test(self, node: exp.Expr | None = None) -> pl.Expr:
        """The whole expression, or this part of it, which must be true, false or null."""
        try:
            return as_kind(self._term(node or self.expression.tree), "logical")
        except RecursionError:
            raise self.expression.refusal("is nested too deeply", "simplify it") from None
        except Refusal as refusal:
            if refusal.table:
                refusal.problem = f"{self.expression.key} {refusal.problem}"
            else:
                refusal.key = self.expression.key
            raise

    def _term(self, node: exp.Expr) -> Term:
        if isinstance(node, exp.Paren):
            return self._term(node.this)
        if isinstance(node, exp.Column):
            return self.columns[folded(node.name)]
        if isinstance(node, exp.Literal | exp.Boolean | exp.Null):
            return _literal(node)
        try:
            if type(node) in FUNCTIONS:
                return _function(node, [self._term(child) for child in _operands(node)])
            expression, kind = self._compound(node)
        except TypeError:
            raise Refusal(f"holds {quoted(node.sql())}, which is not supported", FIX) from None
        return Term(~expression if node.args.get("negate") else expression, kind, node.key)

    def _compound(self, node: exp.Expr) -> tuple[pl.Expr, Kind]:
        if isinstance(node, exp.Case | exp.If):
            return self._case(node)
        if isinstance(node, exp.Cast):
            return self._cast(node)
        operands = [self._term(child) for child in _operands(node)]
        if isinstance(node, exp.Like | exp.ILike):
            return _like(node, operands[0]), "logical"
        if isinstance(node, exp.In) and node.expressions:
            first, *rest = self._equated(operands)
            return pl.any_horizontal(first == other for other in rest), "logical"
        if equality := EQUALITIES.get(type(node)):
            return equality(*self._equated(operands)), "logical"
        ordered = not isinstance(node, exp.Coalesce | exp.Nullif)
        (first, *rest), kind = as_one_kind(operands, ordered)
        if type(node) in CHOICES:
            return CHOICES[type(node)](first, *rest), kind
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            return (first >= rest[0]) & (first <= rest[1]), "logical"
        if ordering := ORDERINGS.get(type(node)):
            return ordering(first, *rest), "logical"
        raise TypeError

    def _equated(self, terms: list[Term]) -> list[pl.Expr]:
        """The first term is tested for equality with each of the others."""
        expressions, kind = as_one_kind(terms)
        for other in terms[1:] if kind == "text" else ():
            for column, wanted in ((terms[0], other), (other, terms[0])):
                if column.table == self.tested != wanted.table and len(column.words):
                    self._check_matched(column, wanted.words)
        return expressions

    def _check_matched(self, column: Term, wanted: pl.Series) -> None:
        known, loose = column.words, _loose(column.words)
        for word in wanted.filter(~wanted.is_in(known.implode())).head(100):
            absent = f"no row of {self.tested} has {quoted(word)} as {column.sql}"
            # To list a spelling beside the one that occurs is only caution.
            for twin in known.filter(loose == _loose(pl.Series([word]))[0]):
                if twin not in self.sought and twin not in wanted:
                    fix = "write it as the table does: letter case and spaces count"
                    raise Refusal(f"{absent}, but some have {quoted(twin)}", fix)
            self.unmatched[absent + did_you_mean(word, known.head(10_000))] = None

    def _case(self, node: exp.Case | exp.If) -> tuple[pl.Expr, Kind]:
        is_case = isinstance(node, exp.Case)
        branches = node.args["ifs"] if is_case else [node]
        if is_case and node.this is not None:
            subject, *keys = self._equated([self._term(n.this) for n in (node, *branches)])
            tests = [subject == key for key in keys]
        else:
            tests = [as_kind(self._term(branch.this), "logical") for branch in branches]
        otherwise = node.args.get("default" if is_case else "false") or exp.Null()
        outcomes = [branch.args["true"] for branch in branches] + [otherwise]
        results, kind = as_one_kind([self._term(outcome) for outcome in outcomes])
        chosen = results.pop()
        for test, result in zip(reversed(tests), reversed(results)):
            chosen = pl.when(test).then(result).otherwise(chosen)
        return chosen, kind

    def _cast(self, node: exp.Cast) -> tuple[pl.Expr, Kind]:
        """Only casts on which SQL dialects agree."""
        term = self._term(node.this)
        if node.to.is_type(*exp.DataType.FLOAT_TYPES):
            return as_kind(term, "a number"), "a number"
        if node.to.is_type("boolean"):
            return as_kind(term, "logical"), "logical"
        if node.to.is_type("date"):
            return as_kind(term, "a date").dt.truncate("1d"), "a date"
        if node.to.is_type("timestamp", "datetime"):
            return as_kind(term, "a date"), "a date"
        raise TypeError


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Trim) and node.args.get("position"):
        raise TypeError
    given: list[Any] = [node.args.get(name) for name in node.arg_types]
    flat = [item for value in given for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, exp.Expr)]


def _function(node: exp.Expr, operands: list[Term]) -> Term:
    operation, takes, gives = FUNCTIONS[type(node)]
    if type(node) in EXACT and all(operand.exact is not None for operand in operands):
        return _number(EXACT[type(node)](*(operand.exact for operand in operands)))
    result = operation(*(as_kind(operand, takes) for operand in operands)).cast(DTYPES[gives])
    if gives == "text" and (text := operands[0]).values is not None and text.kind == "text":
        values = operation(text.values.alias("").cast(pl.String))
        return Term(result, gives, f"{node.key.upper()}({text.sql})", values, text.table)
    return Term(result, gives, node.key)


def _literal(node: exp.Expr) -> Term:
    if isinstance(node, exp.Null):
        return Term(pl.lit(None), "null", "NULL")
    if isinstance(node, exp.Boolean):
        return Term(pl.lit(bool(node.this)), "logical", node.sql())
    if node.is_string:
        return Term(pl.lit(node.this), "text", node.sql(), pl.Series([node.this]))
    if (number := to_number(pl.Series([node.this]))[0]) is None:
        raise Refusal(f"does not parse as SQL near {quoted(node.this)}", FIX)
    return _number(Decimal(repr(number)))


def _number(exact: Decimal) -> Term:
    number = float(exact)
    known = exact if abs(number) < 1e18 else None
    return Term(pl.lit(number), "a number", f"{number:g}", pl.Series([number]), exact=known)


def _like(node: exp.Expr, text: Term) -> pl.Expr:
    if not node.expression.is_string:
        raise TypeError
    wildcards = {"%": ".*", "_": "."}
    pattern = re.sub(
        r"[\W_]", lambda c: wildcards.get(c[0], rf"\x{{{ord(c[0]):x}}}"), node.expression.this
    )
    flags = "(?si)" if isinstance(node, exp.ILike) else "(?s)"
    return as_kind(text, "text").str.contains(f"{flags}^{pattern}$")


def _loose(text: pl.Series) -> pl.Series:
    return loosened(text).str.replace_all(r"\s", "")
