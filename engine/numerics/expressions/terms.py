"""The parts of an expression, and when one kind of value may serve as another."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

import polars as pl

from heldout.engine.numerics.expressions.dates import OTHER_SPELLING, parse_dates
from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.cells import loose_numbers, stray_words, to_logical, to_number
from heldout.schemas.refusal import Refusal

type Kind = Literal["a number", "logical", "a date", "text", "null"]

# In order of precedence, where several kinds meet.
DTYPES: dict[Kind, pl.DataType] = {
    "a number": pl.Float64(),
    "logical": pl.Boolean(),
    "a date": pl.Datetime("us"),
    "text": pl.String(),
    "null": pl.Float64(),
}
DATE_FIX = "write dates as 2021-03-04, and times as 2021-03-04 09:30:00"


@dataclass(frozen=True)
class Term:
    expression: pl.Expr
    kind: Kind
    sql: str
    values: pl.Series | None = None  # of a column or a literal, which may serve as another kind
    table: str | None = None  # of a column
    exact: Decimal | None = None  # of a literal number

    @classmethod
    def of_column(cls, values: pl.Series, alias: str, table: str) -> Term:
        kind: Kind = "logical" if values.dtype == pl.Boolean else "text"
        kind = "a number" if values.dtype.is_numeric() else kind
        expression = pl.col(alias).cast(DTYPES[kind])
        return cls(expression, kind if values.count() else "null", values.name, values, table)

    @cached_property
    def words(self) -> pl.Series:
        """The distinct values of text that is known beforehand."""
        if self.kind != "text" or self.values is None:
            return pl.Series(dtype=pl.String)
        return self.values.alias("").drop_nulls().unique().cast(pl.String).sort()

    @cached_property
    def dates(self) -> pl.DataFrame:
        """A row for each of `words`."""
        return parse_dates(self.words)

    @property
    def is_dates(self) -> bool:
        return len(self.words) > 0 and not self.dates["local"].has_nulls()


def as_one_kind(terms: list[Term], ordered: bool = False) -> tuple[list[pl.Expr], Kind]:
    """Terms that are compared, or chosen among."""
    kinds, texts = {term.kind for term in terms}, [term for term in terms if term.kind == "text"]
    columns = [term for term in texts if term.table]
    if (
        (ordered and any(term.words.str.contains(OTHER_SPELLING).any() for term in texts))
        or any(term.is_dates for term in columns)
        or (texts and all(t.is_dates for t in texts))
    ):
        kinds.add("a date")
    else:
        # Numbers that a stray word turned into text must not be put in alphabetical order. Nor
        # are fractions taken for codes, unless they are set against some text.
        numbers = [loose_numbers(term.words).drop_nulls() for term in columns]
        fractions = len(columns) == len(texts) and any((each % 1 > 0).any() for each in numbers)
        if fractions or (ordered and any(map(len, numbers))):
            kinds.add("a number")
    kind = next(kind for kind in DTYPES if kind in kinds)
    # Instants are compared only if all have a zone; otherwise clocks are, as they were written.
    given = [term for term in terms if term.kind != "null"]
    if kind == "a date" and all(t.is_dates and not t.dates["utc"].has_nulls() for t in given):
        return [_as_date(t, "utc") if t.is_dates else as_kind(t, kind) for t in terms], kind
    return [as_kind(term, kind) for term in terms], kind


def as_kind(term: Term, kind: Kind) -> pl.Expr:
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
        if not (truth := to_logical(term.words)).has_nulls():
            return term.expression.is_in(term.words.filter(truth).implode())
    elif values is not None and change == ("text", "a date"):
        return _as_date(term, "local")
    elif values is not None and change == ("text", "a number"):
        if not (numbers := to_number(term.words)).has_nulls():
            return term.expression.replace_strict(term.words, numbers.fill_nan(None), default=None)
        if (stray := stray_words(values)).any():
            fix = "correct those cells, or list the word under `read.missing`"
            raise _bad_column(term, stray, "a number", fix)
    wanted = "logical (true or false)" if kind == "logical" else kind
    fix = "compare like with like; text goes in 'single quotes', and the whole must be a test"
    raise Refusal(f"{term.sql} is {term.kind}, but must be {wanted} there", fix)


def _as_date(term: Term, clock: str) -> pl.Expr:
    if term.is_dates:
        return term.expression.replace_strict(term.words, term.dates[clock], default=None)
    if term.table is None or term.values is None:
        raise Refusal(f"{term.sql} is used as a date, but is no ISO date", DATE_FIX)
    others = term.words.filter(term.dates["local"].is_null())
    wrong = term.values.alias("").cast(pl.String).is_in(others.implode()).fill_null(False)
    raise _bad_column(term, wrong, "an ISO date", DATE_FIX)


def _bad_column(term: Term, wrong: pl.Series, wanted: str, fix: str) -> Refusal:
    assert term.values is not None
    rule = f"uses column {term.sql} as {wanted}, so each cell must be {wanted} or missing"
    return bad_cells(term.values, wrong, rule, fix, term.table)
