"""The region, the choices and the counts, worked out again plainly."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from . import oracle
from .surveys import cuts, fold_of, in_groups, relabel, score, scores_by_rule, survey

GRID = cuts(
    0.5, 1.5, 1.8, 1.9, 2, 2, 2.1, 2.2, 2.5, 3.5,
    departures=[0, 1, 2, 2, 3, 3, 2, 2, 1, 1],
    departures_far=[3, 3, 2, 2, 1, 1, 0, 1, 2, 3],
    exc_d=[None, 100, 200, 100, None, None, 199, 500, 100, None],
)  # fmt: skip
ABOVE_FLOOR = GRID["exc_d"].fill_null(200).to_numpy() >= 200


def recommended(scores):
    allowed = oracle.region(scores)[2] & ABOVE_FLOOR
    return oracle.choose(scores, GRID["departures"].to_numpy(), allowed)


def name(index):
    return None if index is None else f"r{index}"


@pytest.mark.parametrize(("seed", "se_multiple"), [(0, 1), (1, 1), (2, 1.96), (3, 0.2), (4, 3)])
def test_region_and_choices_follow_from_the_deviances(seed, se_multiple):
    run = score(survey(seed), GRID, se_multiple=se_multiple)
    rules, summary = run["rules"], run["summary"].row(0, named=True)
    scores = scores_by_rule(run)
    totals, null = scores.sum(axis=0), run["folds"]["dev_null"].sum()
    best, se, inside = oracle.region(scores, se_multiple)

    assert_allclose(rules["ddev_best"], totals - totals[best], atol=1e-9)
    assert_allclose(rules["ddev_null"], totals - null, atol=1e-9)
    assert_allclose(rules["se_diff"], se, atol=1e-9)
    assert rules["in_region"].to_list() == inside.tolist()
    expected = {"best": name(best), "region_n": inside.sum(), "default_in_region": inside[0]}
    for flag, allowed in (("pick", inside), ("recommended", inside & ABOVE_FLOOR)):
        for start in ("_far", ""):
            chosen = oracle.choose(scores, GRID["departures" + start].to_numpy(), allowed)
            assert rules[flag + start].to_list() == [i == chosen for i in range(len(GRID))]
        expected[flag] = name(chosen)
    expected["dev_null"] = null
    expected["dev_heldout"] = None if chosen is None else totals[chosen]
    expected["ddev_null"] = None if chosen is None else totals[chosen] - null
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "spec", "expected"),
    [
        ({"exc_d": [199, 200, None]}, {}, "r1"),
        ({"exc_d": [199, 200, None]}, {"d_floor": 201}, "r2"),
        ({"exc_d": [1, 2, 3]}, {}, None),
        ({"gap": [1, 2, 300]}, {}, "r0"),
        ({"gap": [1, 2, 300], "exc_d": [500] * 3}, {"floor_column": "gap"}, "r2"),
    ],
)
def test_the_floor_moves_the_recommendation_but_not_the_pick(columns, spec, expected):
    run = score(survey(), cuts(2, 2, 2, **columns), **spec)
    assert run["summary"]["best", "pick", "recommended"].row(0) == ("r0", "r0", expected)


def test_results_for_the_flow_start_are_null_when_it_is_wholly_missing():
    grid = cuts(1, 2, departures_flow=pl.Series([None, None], dtype=pl.Int64))
    rules = score(survey(), grid, extra=True, n_boot=5)["rules"]
    flow = rules["pick_flow", "recommended_flow", "boot_rec_share_flow"]
    assert set(flow.rows()) == {(None,) * 3}


def test_counts_and_patterns_are_of_the_modelled_visits():
    visits = relabel(relabel(survey(), in_groups(0, 1), U=False, width=7.0), in_groups(2), U=True)
    run = score(visits, cuts(3.9, 9, 1, 5, 3.9, -1))
    modelled = visits.filter(~in_groups(0, 1, 2))

    assert run["rules"]["pattern"].to_list() == [1, 2, 3, 2, 1, 4]
    assert sorted(run["dropped"]["group", "n_visits", "n_detect", "reason"].rows()) == [
        ("g00", 40, 0, "never"),
        ("g01", 40, 0, "never"),
        ("g02", 40, 40, "always"),
    ]
    by_group = modelled.group_by("wsg").agg(pl.len(), pl.col("U").sum())
    assert sorted(run["folds"]["group", "n_visits", "n_detect"].rows()) == sorted(by_group.rows())
    summary = {"response": "U", "visits_in": 480, "visits_modelled": 360, "groups": 9}
    summary |= {"detections": modelled["U"].sum(), "groups_never": 2, "groups_always": 1}
    summary |= {"folds": 5, "rules": 6, "patterns": 4}
    assert run["summary"].select(list(summary)).row(0, named=True) == summary
    for row in run["rules"].rows(named=True):
        inside, outside = (modelled.filter((pl.col("width") >= row["cut"]) == x) for x in (1, 0))
        expected = {
            "n_visits": 360,
            "n_detect": modelled["U"].sum(),
            "n_wsg": 9,
            "n_wsg_varies": len(set(inside["wsg"]) & set(outside["wsg"])),
            "n_in": len(inside),
            "n_detect_in": inside["U"].sum(),
            "raw_rate_in": inside["U"].mean(),
            "raw_rate_out": outside["U"].mean(),
        }
        assert {key: row[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("nested", "seed"), [("refit", 1), ("reuse", 1), ("reuse", 2)])
def test_nested_selection_chooses_outside_each_fold_and_scores_inside_it(nested, seed):
    visits = survey(seed, effect=0.8)
    run = score(visits, GRID, folds=3, extra=True, n_boot=2, nested=nested)
    model = oracle.Model.of(visits, ["log_area"], ["data_set", "era"], 2.5, {})
    folds, scores = fold_of(run), scores_by_rule(run)

    assert run["honest"]["fold"].to_list() == [1, 2, 3]
    for row in run["honest"].rows(named=True):
        held = run["folds"]["fold"].to_numpy() == row["fold"]
        inner = scores[~held]
        if nested == "refit":
            others = {group: k for group, k in folds.items() if k != row["fold"]}
            patterns = [visits["width"].to_numpy() >= cut for cut in GRID["cut"]]
            inner = np.column_stack([model.cross_validate(x, others)[0] for x in patterns])
        chosen = recommended(inner)
        assert row == pytest.approx(
            {
                "fold": row["fold"],
                "rule": name(chosen),
                "n_wsg": held.sum(),
                "dev_rec": None if chosen is None else scores[held, chosen].sum(),
                "dev_default": scores[held, 0].sum(),
                "dev_null": run["folds"]["dev_null"].to_numpy()[held].sum(),
            }
        )


def test_bootstrap_shares_agree_with_independent_resamples():
    run = score(survey(effect=0.8), GRID, extra=True, n_boot=1500, nested="reuse")
    scores, rng = scores_by_rule(run), np.random.default_rng(0)
    draws = [rng.choice(scores, len(scores)) for _ in range(1500)]
    in_region = np.mean([oracle.region(draw)[2] for draw in draws], axis=0)
    chosen = np.array([recommended(draw) for draw in draws])
    # Two shares of 1,500 draws differ with a standard deviation of at most 0.018.
    assert_allclose(run["rules"]["boot_region_share"], in_region, atol=0.06)
    shares = [(chosen == i).mean() for i in range(len(GRID))]
    assert_allclose(run["rules"]["boot_rec_share"], shares, atol=0.06)


def test_a_run_with_nothing_to_recommend_has_null_extras():
    run = score(survey(), cuts(1, 2, exc_d=[1, 1]), extra=True, n_boot=4, seeds_more=[1])
    assert run["boot_recs"].rows() == [(i, None) for i in (1, 2, 3, 4)]
    assert set(run["honest"]["rule", "dev_rec"].rows()) == {(None, None)}
    assert run["seeds"]["recommended"].to_list() == [None]
    assert run["rules"]["boot_rec_share"].to_list() == [0, 0]
