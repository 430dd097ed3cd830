"""Row expressions against DuckDB, whose meaning they have."""

import datetime as dt
import itertools

import duckdb
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from heldout.engine.numerics.expressions.translator import Translator, alias
from heldout.schemas.expression import parse
from heldout.schemas.refusal import Refusal

MOMENTS = [None, dt.datetime(2020, 12, 31), dt.datetime(2021, 5, 3), dt.datetime(2021, 5, 3, 9, 30)]
ROWS = pl.DataFrame(
    itertools.product(
        [None, -2.5, 0.0, 0.3, 3.0, 1000.0],
        [None, -1.0, 3.0, 10.0],
        [None, "oak", "Ash "],
        [None, True, False],
        MOMENTS,
    ),
    {"x": float, "y": float, "tree": str, "wet": bool, "seen": dt.datetime},
    orient="row",
).with_columns(visited=pl.col("seen").dt.date().reverse())
DUCKDB = duckdb.connect()
DUCKDB.from_arrow(ROWS.to_arrow()).create("rows")


def translated(text, rows=ROWS):
    # As the readers give them, dates are text.
    columns = {c.name: ("rows", c.cast(pl.String) if c.dtype.is_temporal() else c) for c in rows}
    translator = Translator(parse(text, "test"), columns, "rows")
    frame = pl.DataFrame({alias(name): values for name, (_, values) in columns.items()})
    return frame.with_columns(test=translator.test())["test"].to_list(), [*translator.unmatched]


def ours(text, **columns):
    return translated(text, pl.DataFrame(columns) if columns else ROWS)[0]


def theirs(text):
    return DUCKDB.sql(f"SELECT {text} FROM rows").pl().to_series().to_list()


def either(*forms):
    """Each form is a template and the strategies of its blanks. No parentheses are added."""

    @st.composite
    def filled(draw):
        template, *parts = forms[draw(st.integers(0, len(forms) - 1))]
        return template.format(*map(draw, parts))

    return filled()


def one_of(text):
    return st.sampled_from(text.split("|"))


TEXT = one_of("tree|TRIM(tree)|COALESCE(tree, 'oak')|'oak'|'elm'")
DATE = one_of("seen|visited|DATE '2021-05-03'|CAST(seen AS DATE)|LEAST(seen, visited)")
COMPARED = one_of("=|<>|<|<=|>|>=|IS DISTINCT FROM|IS NOT DISTINCT FROM")


def numbers(depth):
    """No form gives NaN, of which we make NULL where DuckDB has a value or an error."""
    plain = one_of("x|y|x|y|0|1|3|0.3|2.5|-1|1e3|YEAR(seen)|MONTH(visited)|DAYOFYEAR(seen)")
    if not depth:
        return plain
    number = numbers(depth - 1)
    return plain | either(
        ("{} {} {}", number, one_of("+|-|*"), number),
        ("{} {} {}", number, one_of("/|%"), one_of("10|3|-2|0.5")),
        ("{}({})", one_of("ABS|SIGN|FLOOR|CEIL|ROUND|- |"), number),
        ("ROUND({}, {})", number, one_of("-1|1")),
        ("{}({}, {})", one_of("LEAST|GREATEST|COALESCE|NULLIF"), number, number),
        ("{}(NULLIF(ABS({}), 0))", one_of("LOG10|LOG2|SQRT"), one_of("x|y")),
        ("POWER({}, {})", one_of("x|y"), one_of("0|2")),
        ("CASE WHEN {} THEN {} ELSE {} END", one_of("wet|x > y"), number, number),
        ("CASE tree WHEN 'oak' THEN {} END", number),
    )


def predicates(depth):
    number = numbers(2)
    plain = either(
        ("{} {} {}", number, COMPARED, number | one_of("NULL")),
        ("{} {} {}", TEXT, COMPARED, TEXT),
        ("{} {} {}", DATE, COMPARED, DATE | one_of("'2021-05-03'|'2020-12-31 00:00:00'")),
        ("{} {}BETWEEN {} AND {}", number, one_of("|NOT "), number, number),
        ("{} {}IN ({}, {})", number, one_of("|NOT "), number, number),
        ("{} {} {}", TEXT, one_of("LIKE|ILIKE|NOT LIKE"), one_of("'a%'|'_ak'|'%'")),
        ("{}", one_of("wet|TRUE|x IS NULL|y IS NOT NULL")),
    )
    if not depth:
        return plain
    test = predicates(depth - 1)
    return plain | either(
        ("{} {} {}", test, one_of("AND|OR"), test),
        ("{} IS {}{}", test, one_of("|NOT "), one_of("TRUE|FALSE|NULL")),
        ("{} {} wet", test, one_of("=|IS DISTINCT FROM")),
        ("{}({})", one_of("|NOT "), test),
        ("NOT {}", test),
    )


@settings(max_examples=400)
@given(predicates(3))
def test_a_random_expression_means_what_it_does_in_duckdb(text):
    try:
        expected = theirs(text)
    except duckdb.ParserException as error:
        # A chain of IS DISTINCT FROM is no slip for BETWEEN, so we take it from the left.
        if "Chained" in str(error) and text.count("DISTINCT") < 2:
            with pytest.raises(Refusal):
                ours(text)
        return
    except duckdb.Error:
        assume(False)
    assert ours(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "x <= y IS NOT FALSE",
        "wet = x IS NULL",
        "x IS NULL = wet",
        "NOT x IS NULL",
        "LOG10(x + 3 * (x <= 0)::DOUBLE) >= 3",
        "x / 10 <= 0.3",
        "x >= 0.1 + 0.2",
        "y + x % 2 > 0",
        "seen <= '2021-05-03'",
        "seen = visited",
        "seen > '2021-5-3T09:00:00'",
    ],
)
def test_an_expression_that_is_easily_misread_means_what_it_does_in_duckdb(text):
    assert ours(text) == theirs(text)


def test_what_is_no_number_is_null():
    assert ours("x / x IS NULL AND SQRT(x - 1) IS NULL AND 1 / x > 1e300", x=[0.0]) == [True]


@pytest.mark.parametrize("chain", ["0 < x <= y", "y > x > 0", "0 = x < y"])
def test_a_chain_of_comparisons_is_refused_with_the_form_to_use(chain):
    with pytest.raises(Refusal, match="x BETWEEN 0 AND y"):
        ours(chain)


def test_a_zone_counts_only_where_both_sides_have_one():
    late = ["2021-05-03T23:30:00-03:30"]
    assert ours("t < '2021-05-04' AND DAYOFYEAR(t) = 123", t=late) == [True]
    assert ours("t = '2021-05-04 03:00:00Z'", t=late) == [True]


@pytest.mark.parametrize(
    "other", ["3/4/2021", "03.04.21", "2021/04/03", "4 Mar 2021", "March 4, 2021", "9:30"]
)
def test_a_date_in_another_spelling_is_never_put_in_order(other):
    for text, cell in ((f"t < '{other}'", "2021-03-04"), ("t < '2021-03-04'", other)):
        with pytest.raises(Refusal, match="ISO"):
            ours(text, t=[cell])
    with pytest.raises(Refusal, match="ISO"):
        ours("t < u", t=[other], u=[other])
    assert ours(f"t = '{other}'", t=[other]) == [True]


def test_a_stray_cell_among_dates_is_named():
    with pytest.raises(Refusal, match='row 2: "2021-02-30"'):
        ours("t >= '2021-01-01'", t=["2021-02-28", "2021-02-30"])


@pytest.mark.parametrize(
    "test", ["tree = {}", "{} <> tree", "tree IN ('Ash ', {})", "CASE tree WHEN {} THEN wet END"]
)
def test_text_that_no_row_has_is_noted_or_if_nearly_there_refused(test):
    (note,) = translated(test.format("'oaks'"))[1]
    assert '"oaks"' in note
    assert "did you mean oak?" in note
    with pytest.raises(Refusal, match='some have "oak"'):
        ours(test.format("' Oak'"))


def test_text_is_sought_as_the_expression_changes_it():
    assert translated("LOWER(TRIM(tree)) = 'ash'")[1] == []
    assert len(translated("tree IN ('oak', 'OAK')")[1]) == 1
    with pytest.raises(Refusal, match='some have "oak"'):
        ours("LOWER(tree) = 'Oak'")


def test_a_long_sum_takes_no_more_than_its_length():
    assert ours(" + ".join(["x"] * 100) + " = 300", x=[3.0]) == [True]
