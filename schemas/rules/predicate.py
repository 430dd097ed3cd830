"""What `rule_in` may be: one row-wise SQL expression. It is parsed here and never executed."""

import logging
from functools import cache

import sqlglot
from sqlglot import exp

from heldout.schemas.refusal import Refusal, quoted

MOST_CHARACTERS = 20_000
ROW_WISE = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.Like, exp.ILike),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Least, exp.Greatest),
    *(exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Pow),
    *(exp.Abs, exp.Sign, exp.Sqrt, exp.Exp, exp.Ln, exp.Log, exp.Floor, exp.Ceil, exp.Round),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Cast, exp.DataType),
)
NOT_ROW_WISE = {
    "a subquery": (exp.Query, exp.From, exp.Table),
    "a window function": (exp.Window,),
    "an aggregate": (exp.AggFunc,),
}
FIX = "use columns, comparisons, AND, OR, NOT, BETWEEN, IN, IS NULL, CASE and arithmetic"

# sqlglot logs syntax that it cannot read; we refuse it instead.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@cache
def parse(text: str) -> exp.Expr:
    if len(text) > MOST_CHARACTERS:
        raise refusal(f"is past the limit of {MOST_CHARACTERS:,} characters", "shorten it")
    try:
        trees = [tree for tree in sqlglot.parse(text) if tree is not None]
    except RecursionError:
        raise refusal("is nested too deeply", "simplify it") from None
    except Exception as error:  # sqlglot's function builders raise all kinds
        details = getattr(error, "errors", None)
        near = f" near {quoted(details[0]['highlight'])}" if details else ""
        raise refusal(f"does not parse as SQL{near}", FIX) from None
    if len(trees) != 1:
        raise refusal("must be one SQL expression", FIX)
    (tree,) = trees
    for what, kinds in NOT_ROW_WISE.items():
        if tree.find(*kinds):
            raise refusal(f"holds {what}, but must test each visit by itself", FIX)
    for node in tree.walk():
        if isinstance(node, exp.Alias):
            raise refusal(f"does not parse as SQL near {quoted(node.alias)}", FIX)
        if type(node) not in ROW_WISE:
            raise refusal(f"holds {quoted(node.sql())}, which is not supported", FIX)
        if isinstance(node, exp.Column) and node.table:
            raise refusal(f"names {node.sql()}", 'put a name with a dot in quotes: "water.temp"')
    return tree


def column_names(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in tree.find_all(exp.Column)))


def refusal(problem: str, fix: str) -> Refusal:
    return Refusal(problem, fix, key="rule_in")
