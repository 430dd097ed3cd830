"""What must and must not change the scores."""

from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from .surveys import (
    INF,
    TRUE_CUT,
    cuts,
    fold_of,
    folds_for,
    relabel,
    score,
    scores_by_rule,
    survey,
)

pytestmark = pytest.mark.slow

seeds = st.integers(0, 10_000)
GRID = cuts(1, 1.8, 2, 2.2, 3, departures=[0, 1, 2, 2, 1])
VISITS = survey()
FOLDS = folds_for(VISITS)


@cache
def plain():
    return score(VISITS, GRID, folds=FOLDS)


def assert_same_scores(run, other):
    # Within the margin at which scores count as tied.
    assert_allclose(run["rules"]["dev_heldout"], other["rules"]["dev_heldout"], atol=1e-6, rtol=0)
    assert run.summary["dev_null"] == pytest.approx(other.summary["dev_null"], abs=1e-6)


@given(seeds)
def test_shuffling_visits_changes_no_score_fold_or_evidence(seed):
    run, shuffled = (
        score(VISITS, GRID),
        score(VISITS.sample(fraction=1, shuffle=True, seed=seed), GRID),
    )
    assert_same_scores(run, shuffled)
    assert fold_of(run) == fold_of(shuffled)
    assert run.manifest["evidence"] == shuffled.manifest["evidence"]


@given(st.booleans(), st.sampled_from(["a", "g05x", "z"]))
def test_a_group_with_one_outcome_changes_no_score_or_evidence(outcome, name):
    # Its level would be the reference, were it modelled.
    added = relabel(VISITS.head(7), True, wsg=name, U=outcome, data_set="A")
    run, more = score(VISITS, GRID), score(pl.concat([added, VISITS]), GRID)
    assert_same_scores(run, more)
    assert run.manifest["evidence"] == more.manifest["evidence"]


@given(st.permutations(["007", "7", "é", "Z", "a b", *"cdefghi"]))
def test_with_the_folds_given_renaming_groups_changes_no_score(names):
    names = dict(zip(FOLDS["group"], names))
    visits = VISITS.with_columns(pl.col("wsg").replace(names))
    folds = FOLDS.with_columns(pl.col("group").replace(names))
    assert_same_scores(score(visits, GRID, folds=folds), plain())


@given(st.floats(-1e4, 1e4), st.sampled_from([1e-12, 1e-6, -1e-3, -1, 50, 1e6, 1e12]))
def test_shifting_or_scaling_a_covariate_changes_no_score(shift, scale):
    visits = VISITS.with_columns((pl.col("log_area") + shift) * scale)
    assert_same_scores(score(visits, GRID, folds=FOLDS), plain())


@given(seeds)
def test_negating_a_rule_changes_no_score_even_if_it_is_separated(seed):
    visits = survey(seed)
    visits, grid = relabel(visits, pl.col("U") & (pl.col("width") < 0.5), width=1.5), cuts(0.5, 2)
    assert_same_scores(score(visits, grid), score(visits, grid, rule_in="NOT (width >= cut)"))


@given(st.lists(st.floats(0, 4), max_size=30), st.integers(0, len(GRID) - 1))
def test_a_rule_scores_the_same_among_any_others(others, rule):
    run = score(VISITS, cuts(*others, GRID["cut"][rule]), folds=FOLDS)
    assert_allclose(scores_by_rule(run)[:, -1], scores_by_rule(plain())[:, rule], atol=1e-6, rtol=0)
    assert run.manifest["evidence"] == plain().manifest["evidence"]


@given(seeds)
def test_without_a_prior_fe_equals_dense(seed):
    visits = survey(seed)
    assert_same_scores(score(visits, GRID, prior_sd=INF), score(visits, GRID, fit="dense"))


@given(seeds, st.integers(1, 3))
def test_responses_in_a_fold_reach_neither_its_coefficients_nor_its_nested_choice(seed, fold):
    held = pl.col("wsg").is_in(FOLDS.filter(fold=fold)["group"].to_list())
    # A strong signal at another threshold, which would sway any choice that saw it.
    visits = survey(seed, effect=0.6)
    changed = visits.with_columns(U=pl.when(held).then(pl.col("width") >= 2.9).otherwise("U"))
    one, other = (score(v, GRID, folds=FOLDS, extra=True, n_boot=1) for v in (visits, changed))
    coefficients = [run["coefficients"].filter(fold=fold) for run in (one, other)]
    assert_frame_equal(*coefficients, abs_tol=2e-7, rel_tol=0)
    assert one["honest"]["rule"][fold - 1] == other["honest"]["rule"][fold - 1]
    assert one.manifest["evidence"] != other.manifest["evidence"]


@given(seeds, st.integers(2, 6), st.integers(0, 9))
def test_dealt_folds_are_balanced_by_detections_and_can_be_fed_back(seed, k, spare):
    groups = k + spare
    visits = survey(seed, groups, size=60)
    detections = np.random.default_rng(seed).permutation(groups) + 15  # no ties in the ranking
    visits = visits.with_columns(U=np.arange(len(visits)) % 60 < np.repeat(detections, 60))
    run = score(visits, GRID, folds=k, seed=seed)

    dealt = run["folds"].sort("n_detect", descending=True)["fold"].to_list()
    sizes = [dealt.count(fold) for fold in range(1, k + 1)]
    assert sum(sizes) == groups
    assert max(sizes) - min(sizes) <= 1
    blocks = [dealt[start : start + k] for start in range(0, groups, k)]
    assert all(len(set(block)) == len(block) for block in blocks)
    again = score(visits, GRID, folds=run["folds"].reverse())
    assert_same_scores(run, again)
    assert run.manifest["evidence"] == again.manifest["evidence"]


def test_a_folds_table_may_hold_rows_for_other_groups():
    visits = pl.concat([VISITS, relabel(VISITS.head(3), True, wsg="none", U=False)])
    others = pl.DataFrame({"group": ["none", "far", "far"], "fold": [9, 1, 2]})
    assert_same_scores(score(visits, GRID, folds=pl.concat([others, FOLDS])), plain())


@given(seeds)
def test_the_best_is_in_the_region_and_bootstrap_shares_tally(seed):
    run = score(survey(seed, effect=0.7), GRID, extra=True, n_boot=25, seed_boot=seed)
    rules, tally = run["rules"], Counter(run["boot_recs"]["rule"])
    best = rules.filter(rule=run.summary["best"])
    assert best["in_region", "se_diff", "ddev_best"].row(0) == (True, 0, 0)
    assert run["boot_recs"]["resample"].to_list() == list(range(1, 26))
    assert_allclose(rules["boot_rec_share"], [tally[rule] / 25 for rule in rules["rule"]])
    assert (rules["boot_rec_share"] <= rules["boot_region_share"]).all()


@given(seeds, st.sampled_from([3, FOLDS]))
def test_a_seeds_row_equals_a_plain_run_with_that_seed(seed, folds):
    visits = survey(seed, effect=0.5)
    main = score(visits, GRID, folds=folds, extra=True, n_boot=1, seeds_more=[seed + 1, seed])
    assert main["seeds"]["seed"].to_list() == [seed + 1, seed]
    for row in main["seeds"].rows(named=True):
        run = score(visits, GRID, folds=3, seed=row.pop("seed"))
        main_rule = run["rules"].filter(rule=main.summary["recommended"])
        assert row.pop("main_rec_in_region") == main_rule["in_region"].item()
        assert row == {key: run.summary[key] for key in row}


@given(seeds)
def test_with_enough_data_the_generating_rule_is_best(seed):
    run = score(survey(seed, size=500), cuts(1, 1.7, TRUE_CUT, 2.3, 3))
    assert run.summary["best"] == "r2"


@pytest.mark.parametrize("tasks_per_fork", [1, 10**6], ids=["forks", "threads"])
def test_two_workers_give_the_tables_of_one_to_the_last_bit(tasks_per_fork, monkeypatch):
    monkeypatch.setattr("heldout.engine.parallel.workers.TASKS_PER_FORK", tasks_per_fork)
    monkeypatch.setattr("heldout.engine.rules.fitting.fits.PATTERNS_IN_BATCH", 16)
    visits, grid = survey(groups=16, size=60), cuts(*np.linspace(0, 4, 1500))
    spec = {"extra": True, "n_boot": 10, "seeds_more": [1], "folds": 3}
    one, two = (score(visits, grid, workers, **spec) for workers in (1, 2))
    assert one.summary["patterns"] > 600
    assert one.summary["separated"] > 0
    assert one.tables.keys() == two.tables.keys()
    for name, table in one.tables.items():
        assert_frame_equal(table, two[name], check_exact=True)
