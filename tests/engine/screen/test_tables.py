"""Every table against the brute-force oracle: values, column order, row order and types."""

import random

import polars as pl
import pytest
from support import assert_refused

from . import oracle
from .studies import PAIR, SPEC, all_contrasts, frames, grid, screen, shuffled, study

TYPES = {
    pl.String: "condition baseline replicate target metric rule uncertainty_unit",
    pl.Boolean: "affected flag complete",
    pl.Float64: "level wanted_mcse rate difference mcse mc_lower mc_upper p_value "
    "all_trials_lower all_trials_upper complete_rate complete_difference complete_lower "
    "complete_upper complete_p_value",
}
TYPE_OF = {name: dtype for dtype, names in TYPES.items() for name in names.split()}


def assert_agrees(roster, results, **spec):
    got, wanted = screen(roster, results, **spec), oracle.tables(roster, results, **SPEC, **spec)
    assert set(got.tables) == set(wanted)
    for name, rows in wanted.items():
        types = TYPE_OF | ({"reported": pl.Boolean} if name == "outcomes" else {})
        assert got[name].dtypes == [types.get(column, pl.Int64) for column in got[name].columns]
        for ours, row in zip(got[name].iter_rows(named=True), rows, strict=True):
            assert list(ours) == list(row)
            # The oracle's limits come from root finders that stop at about 1e-12.
            assert ours == pytest.approx(row, abs=1e-10), name
    return got


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 2)) for n in range(16)]
)
def test_tables_equal_the_oracle(seed):
    roster, results = study(seed)
    level, wanted_mcse = [(0.95, 0.01), (0.5, 0.5), (0.999, 0.003)][seed % 3]
    assert_agrees(
        roster, results, level=level, wanted_mcse=wanted_mcse, contrasts=all_contrasts(roster)
    )


@pytest.mark.slow
def test_long_conditions_equal_the_oracle():
    rng = random.Random(1)
    roster = grid("ab", map(str, range(700)), "xyz")
    results = [(*row[:3], rng.random() < 0.3) for row in roster if rng.random() < 0.9]
    assert_agrees(roster, results, contrasts=PAIR)


def test_results_without_rows_leave_every_trial_unknown():
    assert assert_agrees(grid(), [], contrasts=PAIR).summary["unavailable"] == 8


def test_contrasts_keep_their_columns_when_there_are_none():
    empty, filled = (screen(grid(), grid(), contrasts=c)["contrasts"] for c in ([], PAIR))
    assert (empty.height, empty.schema) == (0, filled.schema)


def own_labels():
    """Conditions times replicate labels pass 2**20, where the layout stops tabulating them."""
    return [
        (f"c{c}", f"{c}-{r}", target, target == "y")
        for c in range(110)
        for r in range(90)
        for target in "xy"
    ]


@pytest.mark.slow
def test_conditions_with_their_own_replicate_labels_equal_the_oracle():
    rng, roster = random.Random(2), shuffled(own_labels())
    results = [(*row[:3], rng.random() < 0.3) for row in own_labels() if rng.random() < 0.9]
    assert_agrees(roster, results)


@pytest.mark.slow
@pytest.mark.parametrize("key", [("c0", "1-0"), ("c99", "0-0"), ("c5", "new"), ("new", "0-0")])
def test_a_replicate_of_another_condition_is_not_in_the_roster(key):
    tables = frames(own_labels(), [(*key, "x", True)])
    assert_refused("screen", SPEC, ["not in the roster", *key], **tables)


def test_warnings_count_unknowns_and_name_partial_contrasts():
    roster = grid("a", "123") + grid("b", "12")
    got = screen(roster, [*roster[3:], (*roster[0][:3], None)], contrasts=PAIR)
    assert got.warnings == ["unavailable_outcomes", "contrast_partial"]
    assert "2 omitted rows, 1 missing flag" in got.run.stderr
    assert "a against b (2 shared)" in got.run.stderr
    assert screen(grid(), grid(), contrasts=PAIR).warnings == []
