"""What must hold of any survey: above all, that nothing held out leaks into a selection."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from .surveys import (
    FOREST,
    GWR,
    LINEAR,
    SPEC,
    assert_identical,
    changed,
    select,
    stage,
    survey,
    variables,
)

pytestmark = pytest.mark.slow

SEEDS = st.integers(0, 1000)
AUTO = {"kind": "gwr", "kernel": "gaussian"}
every_learner = pytest.mark.parametrize("learner", [LINEAR, GWR, AUTO, FOREST], ids=str)
least_squares = pytest.mark.parametrize("learner", [LINEAR, GWR], ids=str)


def revisited(seed):
    """Many rows share a place, so that their order rests on the response."""
    return survey(seed).with_columns(pl.col("east", "north") // 300 * 300)


def scrambled(points, where, *names):
    rng = np.random.default_rng(0)
    return points.with_columns(
        pl.when(where).then(rng.normal(50, 1000, points.height)).otherwise(name).alias(name)
        for name in names
    )


@every_learner
@given(SEEDS, st.sampled_from([{"select_on": "split"}, {"method": "random_kfold"}]))
def test_shuffling_rows_changes_only_row(learner, seed, spec):
    points = revisited(seed).with_row_index("site")
    spec = {
        "id": "site",
        "learner": learner,
        "outer": None if "select_on" in spec else {"k": 2},
    } | spec
    one = select(points, **spec)
    other = select(points.sample(fraction=1, shuffle=True, seed=seed), **spec)

    assert one.manifest["evidence"] == other.manifest["evidence"]
    for name, table in one.tables.items():
        assert ("row" in table) == ("id" in table)
        pair = (each.drop("row", strict=False) for each in (table, other[name]))
        assert_frame_equal(*pair, check_exact=True, check_row_order="row" not in table)


@least_squares
@pytest.mark.parametrize(
    "change",
    [
        pl.col("east", "north") - 3e6,
        pl.col("z") + 1e6,
        pl.col("a") + 1e7,
        pl.col("a") * -1e90,
        pl.col("a") * 1e-200,
    ],
    ids=str,
)
def test_shifts_and_scales_change_no_result(learner, change):
    one, other = (
        select(points, learner=learner, outer={"k": 3})
        for points in (survey(), survey().with_columns(change))
    )
    for name in ("summary", "history", "outer", "variogram"):
        # A shift of 1e7 rounds the input itself by 1e-9.
        assert_frame_equal(one[name], other[name], rel_tol=1e-7, abs_tol=1e-7)


@every_learner
@given(SEEDS, st.sampled_from(["block_kfold", "random_kfold"]))
def test_feeding_the_folds_back_gives_the_same_history(learner, seed, method):
    spec = {"learner": learner, "buffer": 50}
    first = select(survey(seed), method=method, **spec)
    again = select(survey(seed), folds={"table": "f.parquet"}, tables={"f": first["folds"]}, **spec)

    assert_identical(first, again, "history", "predictions", "fold_sizes")
    assert first.manifest["evidence"] == again.manifest["evidence"]


@every_learner
@given(SEEDS)
def test_the_estimation_half_and_the_buffer_change_only_the_holdout(learner, seed):
    spec = {"learner": learner, "select_on": "split", "buffer": 301, "k": 2}
    points = revisited(seed).vstack(revisited(seed + 1))
    one = select(points, **spec)
    other = select(scrambled(points, one["split"]["half"] != "selection", "z", "a"), **spec)

    assert_identical(one, other, "history", "folds", "fold_sizes", "variogram", "split")
    assert stage(one, "inner").equals(stage(other, "inner"))
    assert one.summary["null_score_holdout"] != other.summary["null_score_holdout"]


@every_learner
@given(SEEDS, st.integers(1, 3), st.sampled_from(["block_kfold", "random_kfold"]))
def test_an_outer_folds_responses_touch_neither_its_selection_nor_its_predictions(
    learner, seed, fold, method
):
    spec = {"learner": learner, "outer": {"k": 3}, "method": method, "k": 3}
    one = select(revisited(seed), **spec)
    other = select(scrambled(revisited(seed), stage(one, "outer")["fold"] == fold, "z"), **spec)

    def own(result):
        return (
            result["outer_selected"].filter(outer_fold=fold).rows(),
            result["outer"]["inner_score"][fold - 1],
        )

    assert own(one) == own(other)
    # Responses order the rows of one place, and BLAS may round a row by its position.
    pair = (
        stage(each, "outer").filter(fold=fold).select("row", "predicted") for each in (one, other)
    )
    assert_frame_equal(*pair, check_row_order=False, rel_tol=1e-12, abs_tol=1e-12)
    assert one.summary["score_outer"] != other.summary["score_outer"]


@least_squares
@pytest.mark.parametrize("name", ["a", "soil"])
def test_a_copy_of_a_selected_variable_gains_nothing(learner, name):
    points = survey().with_columns(z=pl.col("z") + 5 * (pl.col("soil") == "clay"), copy=name)
    result = select(points, learner=learner, candidates=[name, "copy"])

    assert variables(result) == [name]
    assert result["history"]["gain"][-1] == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize("kernel", ["bisquare", "gaussian"])
@pytest.mark.parametrize("bandwidth", [1e12, 1e300])
def test_gwr_with_a_vast_bandwidth_equals_linear(kernel, bandwidth):
    learner = {"kind": "gwr", "bandwidth": bandwidth, "adaptive": False, "kernel": kernel}
    histories = (select(survey(), learner=each)["history"] for each in (learner, LINEAR))
    assert_frame_equal(*(each.drop("bandwidth") for each in histories), rel_tol=1e-10)


@every_learner
def test_lowering_max_vars_gives_a_prefix(learner):
    whole = select(survey(n=200), learner=learner)
    capped = select(survey(n=200), learner=learner, max_vars=2)

    assert capped["selected"].equals(whole["selected"].head(2))
    assert capped.summary["estimated_fits"] == 5 * (4 + 3)


@every_learner
def test_results_do_not_depend_on_workers(learner):
    spec = {"learner": learner, "method": "random_kfold", "outer": {"k": 2}}
    assert_identical(*(select(survey(), "--workers", count, **spec) for count in (1, 3)))


@pytest.mark.parametrize(
    ("spec", "table"), [({"learner": FOREST}, "history"), ({"method": "random_kfold"}, "folds")]
)
def test_another_seed_gives_another_forest_and_other_folds(spec, table):
    one, other = (select(survey(), seed=seed, **spec)[table] for seed in (1, 2))
    assert not one.equals(other)


def test_on_pure_noise_the_score_flatters_and_the_outer_score_does_not():
    names, summaries = [f"v{n}" for n in range(20)], []
    for seed in range(12):
        noise = pl.DataFrame(np.random.default_rng(seed).normal(size=(60, 21)), ["z", *names])
        points = survey(seed + 100, n=60).with_columns(*noise)
        result = select(points, candidates=names, metric="r2", outer={"k": 4}, max_vars=4)
        summaries.append(result["summary"])
    mean = pl.concat(summaries).fill_null(0).mean().row(0, named=True)

    assert mean["score"] > 0.05
    assert mean["score_outer"] < 0


def test_evidence_ignores_the_learner_and_the_candidates():
    changes = [{}, {"learner": GWR}, {"learner": FOREST, "candidates": ["b"], "tol": 1}]
    found = {select(revisited(0), outer={"k": 3}, **c).manifest["evidence"] for c in changes}
    assert len(found) == 1


def test_evidence_covers_the_rows_the_folds_at_every_level_the_buffer_and_the_metric():
    nested = {"outer": {"column": "zone"}}
    specs = [{}, {"k": 4}, {"buffer": 1}, {"metric": "MAE"}, {"select_on": "split"}, nested]
    results = [select(survey(), **spec) for spec in [*specs, {"outer": {"k": 4}}]]
    results += [select(changed(survey(), [5], **{name: 0.5})) for name in ("z", "east")]

    assert len({result.manifest["evidence"] for result in results}) == len(results)


@pytest.mark.parametrize("value", [None, np.nan, np.inf])
@pytest.mark.parametrize("name", ["z", "north", "noise"])
def test_an_incomplete_row_is_dropped_before_all_else(name, value):
    points = survey().with_row_index("site")
    spec = {"id": "site", "folds": {"column": "zone"}, "outer": {"k": 3}}
    spoilt = changed(points, [119, 120], east=0.0, soil="chalk", zone=None, **{name: value})
    result = select(changed(changed(spoilt, [119], site=None), [120], site=3), **spec)

    tables = set(result.tables) - {"summary"}
    assert_identical(result, select(points.head(118), **spec), *tables)
    assert (result.summary["n_rows"], result.summary["n_dropped"]) == (120, 2)


@pytest.mark.parametrize("name", ["z", "a"])
def test_logicals_are_numbers_in_parquet_and_in_text(name):
    logical = survey().with_columns(pl.col(name) > 0)
    numeric = select(logical.with_columns(pl.col(name).cast(pl.Float64)))

    assert_identical(select(logical), numeric)
    assert_identical(select(logical.write_csv()), numeric)


def test_codes_listed_as_categorical_are_levels():
    codes = survey().with_columns(pl.col("soil").replace_strict({"Peat": 10, "clay": 2, "loam": 3}))
    one, other = select(codes, categorical=["soil"]), select(survey())
    assert_identical(one, other, *set(one.tables) - {"training"})


def test_any_column_name_serves_and_none_overwrites_another():
    names = {"z": "y", "a": "x", "b": "row", "soil": "^s.*", "noise": "[b]<none>"}
    points = pl.DataFrame([each.alias(names.get(each.name, each.name)) for each in survey(n=300)])
    candidates = [names[name] for name in SPEC["candidates"]]
    result = select(points, response="y", candidates=candidates, select_on="split")
    plain = select(survey(n=300), select_on="split")

    assert variables(result) == [names[name] for name in variables(plain)]
    assert result["estimation"].rows() == plain["estimation"].rows()
    assert result["estimation"].columns[:4] == ["row", "x", "y", "y_input"]
