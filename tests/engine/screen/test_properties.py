"""What must hold of any study."""

import random
import tempfile
from itertools import product
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from support import analyse

from .oracle import FAMILIES, event
from .studies import (
    PAIR,
    SPEC,
    STUDIES,
    frame,
    frames,
    grid,
    screen,
    screen_shards,
    shuffled,
    study,
)

pytestmark = pytest.mark.slow


def assert_same(one, other, **options):
    assert one.manifest["evidence"] == other.manifest["evidence"]
    for name, table in one.tables.items():
        assert_frame_equal(table, other[name], check_exact=True, **options)


@given(STUDIES, st.integers(1, 5))
def test_shuffling_and_resharding_results_changes_no_table(rows, count):
    roster, results = rows
    shards = {
        f"{at}.{'csv' if at % 2 else 'parquet'}": frame(shuffled(results)[at::count], "flag")
        for at in range(count)
    }
    with tempfile.TemporaryDirectory() as folder:
        sharded = screen_shards(Path(folder), roster, shards, contrasts=PAIR)
    assert_same(screen(*rows, contrasts=PAIR), sharded)


@given(STUDIES)
def test_shuffling_the_roster_changes_only_row_order(rows):
    other = screen(shuffled(rows[0]), rows[1], contrasts=PAIR)
    assert_same(screen(*rows, contrasts=PAIR), other, check_row_order=False)


@given(STUDIES)
def test_csv_and_parquet_twins_are_the_same_run(rows):
    text = analyse("screen", SPEC, **{n: table.write_csv() for n, table in frames(*rows).items()})
    binary = screen(*rows)
    assert_same(text, binary)
    assert text.manifest["run"] == binary.manifest["run"]


@given(STUDIES)
def test_an_omitted_row_is_a_missing_flag_but_for_reported(rows):
    known = {row[:3]: row[3] for row in rows[1] if row[3] is not None}
    omitted = screen(rows[0], [(*key, flag) for key, flag in known.items()], contrasts=PAIR)
    missing = screen(rows[0], [(*r[:3], known.get(r[:3])) for r in rows[0]], contrasts=PAIR)
    assert omitted.manifest["evidence"] == missing.manifest["evidence"]
    for name in set(omitted.tables) - {"results"}:
        assert_frame_equal(*(r[name].drop("reported", strict=False) for r in (omitted, missing)))


@given(st.lists(st.sampled_from([None, True, False]), min_size=8, max_size=8))
def test_all_trial_bounds_are_the_extremes_over_all_fillings(flags):
    roster = grid("ab", "12", "xz")
    got = screen(roster, [(*row[:3], flag) for row, flag in zip(roster, flags)], contrasts=PAIR)

    def figures(filling):
        ax, az, bx, bz = (sum(filling[at : at + 3 : 2]) / 2 for at in (0, 1, 4, 5))
        a, b = ((event(filling[i : i + 2]) + event(filling[i + 2 : i + 4])) / 2 for i in (0, 4))
        return ax, az, bx, bz, a, b, a - b, ax - bx, az - bz

    fillings = product(*([False, True] if flag is None else [flag] for flag in flags))
    bounds = [
        row
        for name in ("by_target", "by_family", "contrasts")
        for row in got[name].select("all_trials_lower", "all_trials_upper").drop_nulls().rows()
    ]
    assert bounds == [(min(each), max(each)) for each in zip(*map(figures, fillings))]
    assert (got["by_family"]["complete_screens"] <= got["by_family"]["available"]).all()


@given(STUDIES)
def test_a_family_of_one_equals_its_target(rows):
    kept = {row[0]: row[2] for row in rows[0]}
    got = screen(*([row for row in table if row[2] == kept[row[0]]] for table in rows))
    families = got["by_family"].filter(targets=1)
    assert families["metric"].to_list() == [FAMILIES[a] for a in got["by_target"]["affected"]]
    assert_frame_equal(
        families[:, "planned":"replications_needed"], got["by_target"][:, "planned":]
    )


@given(STUDIES)
def test_cloning_a_target_leaves_the_family_rates_alone(rows):
    target = rows[0][0][2]
    cloned = (t + [(*row[:2], "clone", row[3]) for row in t if row[2] == target] for t in rows)
    assert_frame_equal(*(screen(*r)["by_family"].drop("targets") for r in (rows, cloned)))


@given(st.integers(1, 500), st.floats(0.01, 0.9999))
def test_limits_without_any_flag_have_closed_forms(n, level):
    roster = grid("ab", map(str, range(n)), "x")
    got = screen(roster, roster, level=level, contrasts=PAIR)
    assert got["by_target"]["mc_upper"][0] == pytest.approx(1 - ((1 - level) / 2) ** (1 / n))
    z = stats.norm.ppf((1 + level) / 2)
    limit = z**2 / (n + z**2)
    limits = got["contrasts"].select("mc_lower", "mc_upper").row(0)
    assert limits == pytest.approx((-limit, limit), rel=0, abs=1e-11)


@given(STUDIES)
def test_swapping_condition_and_baseline_mirrors_a_contrast(rows):
    both = screen(*rows, contrasts=[*PAIR, {"condition": "b", "baseline": "a"}])["contrasts"]
    one, other = (both.filter(condition=name).sort("metric", "target") for name in "ab")
    mirrored = other.select(
        "p_value",
        "complete_p_value",
        complete_difference=-pl.col("complete_difference"),
        complete_lower=-pl.col("complete_upper"),
        difference=-pl.col("difference"),
        mc_lower=-pl.col("mc_upper"),
        mc_upper=-pl.col("mc_lower"),
        all_trials_lower=-pl.col("all_trials_upper"),
        all_trials_upper=-pl.col("all_trials_lower"),
    )
    assert_frame_equal(one.select(mirrored.columns), mirrored, rel_tol=0, abs_tol=1e-11)


@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.1]))
def test_results_lost_at_random_leave_the_complete_rate_unbiased(seed, lost):
    rng, roster = random.Random(seed), grid("a", map(str, range(2000)), "abcdefghij")
    flags = [(*row[:3], rng.random() < 0.02) for row in roster if rng.random() > lost]
    family = screen(roster, flags, level=1 - 1e-6)["by_family"].row(0, named=True)
    truth = 1 - 0.98**10
    assert family["complete_lower"] < truth < family["complete_upper"]
    assert family["rate"] > truth + 0.02


@given(st.lists(st.booleans(), min_size=4, max_size=4))
def test_over_every_way_to_lose_results_the_complete_rate_averages_to_the_full_rate(flags):
    roster = grid("a", "12", "xz")
    losses = list(product([False, True], repeat=4))
    planned = [(str(n), *row[1:]) for n in range(len(losses)) for row in roster]
    results = [
        (str(n), *row[1:3], flag)
        for n, lost in enumerate(losses)
        for row, flag, is_lost in zip(roster, flags, lost)
        if not is_lost
    ]
    rates = screen(planned, results)["by_family"]["complete_rate"]
    assert rates.mean() == pytest.approx((any(flags[:2]) + any(flags[2:])) / 2)


def test_evidence_ignores_flags_rule_and_level():
    roster, results = study(3)
    flipped = [(*row[:3], None if row[3] is None else not row[3]) for row in results]
    other = screen(roster, flipped, rule="Another", level=0.8)
    assert other.manifest["evidence"] == screen(roster, results).manifest["evidence"]


def test_evidence_follows_key_truth_and_availability():
    roster = grid()
    studies = [(rows, rows) for rows in (roster, grid("ac"), grid("ab", "13"), grid(targets="wy"))]
    studies += [([(*row[:3], row[3] and row[0] == "a") for row in roster], roster)]
    studies += [(roster, roster[:at] + roster[at + 1 :]) for at in range(len(roster))]
    assert len({screen(*rows).manifest["evidence"] for rows in studies}) == len(studies)
