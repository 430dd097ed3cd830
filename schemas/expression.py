"""A row expression: SQL that tests each row by itself. It is parsed here and never executed."""

import logging
from dataclasses import dataclass
from functools import cache

from sqlglot import Dialect, exp, parser

from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.table import absent_column

MOST_CHARACTERS = 20_000
COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
ROW_WISE = (
    exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren,
    exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike,
    *COMPARISONS, exp.NullSafeEQ, exp.NullSafeNEQ,
    exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Least, exp.Greatest,
    exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Pow,
    exp.Abs, exp.Sign, exp.Sqrt, exp.Exp, exp.Ln, exp.Log, exp.Floor, exp.Ceil, exp.Round,
    exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Cast, exp.DataType,
    exp.Year, exp.Month, exp.DayOfYear,
)  # fmt: skip
# Other dialects take more.
MOST_OPERANDS: dict[type[exp.Expr], int] = {exp.Floor: 1, exp.Ceil: 1, exp.Round: 2}
NOT_ROW_WISE = {
    "a subquery": (exp.Query, exp.From, exp.Table),
    "a window function": (exp.Window,),
    "an aggregate": (exp.AggFunc,),
}
FIX = "use columns, comparisons, AND, OR, NOT, BETWEEN, IN, IS NULL, CASE and arithmetic"

# sqlglot logs syntax that it cannot read; we refuse it instead.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class _Parser(parser.Parser):
    # As in DuckDB, whose whole dialect takes as long again to import: `a <= b IS NOT FALSE`.
    IS_PREDICATE_PRECEDENCE = parser.IsPredicatePrecedence.LOW


@dataclass(frozen=True)
class Expression:
    tree: exp.Expr
    key: str  # of the spec, which refusals name

    @property
    def columns(self) -> list[str]:
        return column_names(self.tree)

    def refusal(self, problem: str, fix: str = FIX) -> Refusal:
        return Refusal(problem, fix, key=self.key)

    def no_column(self, name: str, header: list[str]) -> Refusal:
        fix = "correct the name; text goes in 'single quotes'"
        refusal = absent_column(f"there is no column {name}", name, header, header, fix)
        refusal.key = self.key
        return refusal


@cache
def parse(text: str, key: str) -> Expression:
    if len(text) > MOST_CHARACTERS:
        problem = f"is past the limit of {MOST_CHARACTERS:,} characters"
        raise Refusal(problem, "shorten it", key=key)
    try:
        trees = list(filter(None, _Parser().parse(Dialect().tokenize(text), text)))
    except RecursionError:
        raise Refusal("is nested too deeply", "simplify it", key=key) from None
    except Exception as error:  # sqlglot's function builders raise all kinds
        details = getattr(error, "errors", None)
        near = f" near {quoted(details[0]['highlight'])}" if details else ""
        raise Refusal(f"does not parse as SQL{near}", FIX, key=key) from None
    if len(trees) != 1:
        raise Refusal("must be one SQL expression", FIX, key=key)
    expression = Expression(trees[0], key)
    for what, kinds in NOT_ROW_WISE.items():
        if expression.tree.find(*kinds):
            raise expression.refusal(f"holds {what}, but must test each row by itself")
    for node in expression.tree.walk():
        _check_node(node, expression)
    return expression


def column_names(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in tree.find_all(exp.Column)))


def _check_node(node: exp.Expr, expression: Expression) -> None:
    if isinstance(node, exp.Alias):
        raise expression.refusal(f"does not parse as SQL near {quoted(node.alias)}")
    if type(node) not in ROW_WISE or node.error_messages():
        raise expression.refusal(f"holds {quoted(node.sql())}, which is not supported")
    if isinstance(node, exp.Log) and not node.expression:
        raise expression.refusal("LOG has no agreed base", "write LN(x), LOG10(x) or LOG(base, x)")
    operands = len(list(node.iter_expressions()))
    if type(node) in MOST_OPERANDS and not 1 <= operands <= MOST_OPERANDS[type(node)]:
        raise expression.refusal(f"holds {quoted(node.sql())}, which is not supported")
    if isinstance(node, exp.Column) and node.table:
        fix = 'put a name with a dot in quotes: "water.temp"'
        raise expression.refusal(f"names {node.sql()}", fix)
    if isinstance(node, COMPARISONS) and isinstance(outer := node.parent, COMPARISONS):
        inner = node.left, node.right
        sides = (outer.left, *inner) if node is outer.right else (*inner, outer.right)
        low, middle, high = (side.sql() for side in sides)
        if isinstance(node, exp.GT | exp.GTE):
            low, high = high, low
        raise expression.refusal(
            f"chains two comparisons, in {low} ... {middle} ... {high}",
            f"write {middle} BETWEEN {low} AND {high}, which takes in both ends, "
            "or join two comparisons with AND",
        )
