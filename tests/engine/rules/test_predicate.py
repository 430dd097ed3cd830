"""`rule_in` against SQLite, whose three-valued logic is the standard's."""

import itertools
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .surveys import cuts, score, survey

NUMBERS = [None, -1.5, 0.0, 1.0, 2.0]
ROWS = list(itertools.product(NUMBERS, [None, 0, 1, 3], [None, "a", "b"], [None, True, False]))
VISITS = survey(groups=4, size=len(ROWS) // 4).hstack(
    pl.DataFrame(ROWS, ["x", "n", "kind", "wet"], orient="row")
)
RULES = list(itertools.product([None, 0.0, 1.0], [None, 1, 3], [None, "a"]))
RULES.insert(0, RULES[0])
GRID = cuts(*range(len(RULES))).hstack(pl.DataFrame(RULES, ["low", "q", "want"], orient="row"))


def by_sqlite(predicate):
    with closing(sqlite3.connect(":memory:")) as db:
        for name, frame in (("visits", VISITS), ("grid", GRID)):
            db.execute(f"CREATE TABLE {name} ({', '.join(frame.columns)})")
            db.executemany(
                f"INSERT INTO {name} VALUES ({','.join('?' * frame.width)})", frame.rows()
            )
        query = f"SELECT visits.rowid, U FROM visits, grid WHERE rule = ? AND ({predicate}\n)"
        return [frozenset(db.execute(query, [rule])) for rule in GRID["rule"]]


def assert_as_sqlite(predicate, visits=VISITS):
    # The first rule always divides the groups, since a grid in which none does is refused.
    predicate = f"cut = 0 AND width > 2 OR cut > 0 AND ({predicate}\n)"
    rules = score(visits, GRID, rule_in=predicate, covariates=[], factors=[], folds=2)["rules"]
    inside = by_sqlite(predicate)
    patterns = list(dict.fromkeys(inside))
    expected = [(len(x), sum(u for _, u in x), patterns.index(x) + 1) for x in inside]
    assert rules["n_in", "n_detect_in", "pattern"].rows() == expected


@pytest.mark.parametrize(
    "predicate",
    [
        "x >= low OR n = q AND wet",
        "NOT (x >= low OR n = q)",
        "NOT (x >= low AND wet) AND kind <> want",
        "(x >= low OR wet) IS NULL",
        "(x >= low AND wet) IS NOT TRUE",
        "(x > low) = (n > q)",
        "x BETWEEN low AND q",
        "x NOT BETWEEN low AND q",
        "n IN (0, q)",
        "n NOT IN (0, q)",
        "n NOT IN (0, NULL)",
        "x IN (1, 2) OR n IN (1.0, 2.5)",
        "kind IN ('b', want)",
        "CASE q WHEN 1 THEN x WHEN 3 THEN n END <= low",
        "CASE want WHEN 'a' THEN x ELSE n END >= low",
        "CASE WHEN wet OR x > low THEN n > 0 ELSE q IS NULL END",
        "COALESCE(x, low, 5) > NULLIF(n, q)",
        "ABS(x) * 2 - -n > low + q",
        "x IS NOT DISTINCT FROM low",
        "kind LIKE 'a%' OR low IS NULL",
        "x = NULL OR wet",
        "NOT x / q > 0.5",
        "(n - 2) % q < 0",
        "ROUND(x) < -1.5 OR SIGN(x) = low",
        "UPPER(kind) NOT LIKE '_B' AND LENGTH(want) = 1",
        "x IS NOT NULL AND wet IS NOT FALSE",
        "wet + (x > low) >= q",
        "wet",
        "low > 0",
        "TRUE",
        'X > "low" -- whatever the letter case',
    ],
)
def test_a_predicate_selects_the_visits_that_sqlite_does(predicate):
    assert_as_sqlite(predicate)


LEAVES = ["x > low", "n <= q", "wet", "kind = want", "low IS NULL", "x BETWEEN 0 AND q", "q = 1"]
JOINS = ["({} AND {})", "({} OR {})", "{} OR {}", "NOT ({} AND {})", "NOT ({}) AND {}"]


def joined(parts):
    return st.builds(str.format, st.sampled_from(JOINS), parts, parts)


@given(joined(st.recursive(st.sampled_from(LEAVES), joined, max_leaves=4)))
def test_any_nesting_of_and_or_and_not_agrees_with_sqlite(predicate):
    assert_as_sqlite(predicate)


def test_nan_is_read_as_null():
    visits = VISITS.with_columns(pl.col("x").fill_null(float("nan")))
    assert_as_sqlite("x > low OR (x IS NULL AND wet)", visits)


@pytest.mark.parametrize("words", [("TRUE", "FALSE"), (1, 0), (True, False)])
def test_a_logical_column_serves_as_a_factor_and_as_a_test(words):
    visits = survey().with_columns(wet=pl.Series(words * 240))
    run = score(visits, cuts(2), factors=["wet"], rule_in="wet AND width >= cut AND wet = TRUE")
    assert run["rules"]["n_in"].item() == (visits["width"][::2] >= 2).sum()


def test_division_by_zero_is_infinite_unless_it_is_of_zero():
    # SQLite gives NULL for both.
    run = score(VISITS, cuts(0), folds=2, rule_in="x / cut > 1e300 OR NOT x / cut < 0")
    assert run["rules"]["n_in"].item() == (VISITS["x"] > 0).sum()


def test_a_wholly_missing_grid_column_is_numeric():
    visits = survey()
    grid = cuts(2, reach=pl.Series([None], dtype=pl.String))
    run = score(visits, grid, rule_in="width >= cut OR width < reach + 1")
    assert run["rules"]["n_in"].item() == (visits["width"] >= 2).sum()
