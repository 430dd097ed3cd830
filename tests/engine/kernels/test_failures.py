"""A model that cannot be fitted is kept, with the first reason that applies."""

import polars as pl
import pytest

from .studies import CUE, SIZED, changed, kernels, model, plain, spec_of

SAMPLES, EVENTS = plain()
IN_A = pl.col("subject") == "a"
WINDOW = {"window": [0, 0.4]}


def on_cue(**keys):
    return {"kernels": {"faulty": {"event": "cue"} | WINDOW | keys}}


# In order of precedence: what fails, and words of its reason.
FAULTS = {
    "missing_column": (on_cue(value="sise"), ["faulty", "sise", "size"]),
    "empty_window": (on_cue(window=[0.02, 0.07]), ["faulty"]),
    "bad_basis": (on_cue(basis="raised_cosine", functions=6), ["faulty", "6", "5"]),
    "no_events": (on_cue(event="tome"), ["faulty", "tome", "tone"]),
    "missing_value": (on_cue(event="tone", value="size"), ["faulty", "a/d1", "size"]),
    "tied_events": (on_cue(event="twice", value="size", back=1), ["faulty", "a/d1"]),
    "overlapping_intervals": ({"progress": {"faulty": {"event": "twice"}}}, ["faulty", "a/d1"]),
    "low_coverage": ({"covariates": ["patchy"]}, ["a/d1", "40"]),
    "too_few_samples": (on_cue(window=[0, 39.9]), ["faulty", "400"]),
    "unsupported_column": (on_cue(window=[20, 20.1]), ["faulty"]),
    "constant_covariate": ({"covariates": ["dose"]}, ["dose"]),
}


def faulty_tables():
    samples = SAMPLES.with_columns(
        patchy=pl.when(~IN_A | (pl.col("time") < 4)).then("speed"),
        dose=pl.when(IN_A).then("speed").otherwise(0.1),
    )
    twice = EVENTS.head(1).with_columns(event=pl.lit("twice"))
    events = changed(EVENTS, IN_A & (pl.col("event") == "tone"), size=float("inf"))
    return samples, pl.concat([events, twice, twice])


@pytest.mark.parametrize("code", FAULTS)
def test_a_failure_is_retained_with_its_reason(code):
    keys, words = FAULTS[code]
    result = kernels(spec_of(model(), model("bad", **keys)), *faulty_tables())
    good, bad = result["alternatives"].to_dicts()
    assert (good["status"], bad["status"], bad["failure"]) == ("ok", "failed", code)
    assert all(word in bad["reason"] for word in words)
    assert set([*bad.values()][7:]) == {None}
    assert result["evidence"].filter(alternative="bad").height == 4
    assert result["comparisons"].select("status", "reference_r2").row(1) == ("failed", good["r2"])
    assert "alternative_failed" in result.warnings


def test_the_first_failure_that_applies_is_kept():
    keys, models = {"kernels": {}, "progress": {}, "covariates": []}, []
    for code, (fault, _) in reversed(FAULTS.items()):
        ((block, added),) = fault.items()
        added = (
            keys[block] + added if block == "covariates" else keys[block] | {code: added["faulty"]}
        )
        keys = keys | {block: added}
        models.append(model(code, **keys))
    samples, events = faulty_tables()
    flat = changed(samples, IN_A, response=1.0)

    table = kernels(spec_of(model("constant_response"), *models), flat, events)["alternatives"]

    assert table["failure"].to_list() == table["alternative"].to_list()


def test_an_absent_covariate_fails_the_reference_which_is_never_replaced():
    result = kernels(spec_of(model("bad", covariates=["sped"]), model()), SAMPLES, EVENTS)
    bad, good = result["alternatives"].to_dicts()
    assert bad["failure"] == "missing_column"
    assert "speed" in bad["reason"]
    rows = result["comparisons"].select("status", "r2", "reference_r2", "delta").rows()
    assert rows == [("failed", None, None, None), ("failed", good["r2"], None, None)]
    assert (result.summary["reference"], result.summary["comparable"]) == ("bad", 0)
    assert result.warnings == ["reference_failed"]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        (on_cue(value="end"), "missing_column"),
        (on_cue(value="duration"), "missing_value"),
        (on_cue(at="end"), "missing_value"),
        ({"progress": {"cue": {}}}, "missing_value"),
    ],
)
def test_a_model_that_needs_an_end_fails_without_that_column(keys, code):
    result = kernels(spec_of(model(**keys)), SAMPLES, EVENTS.drop("end"))
    assert result["alternatives"]["failure"].to_list() == [code]


def test_too_few_retained_slots_in_one_recording_is_low_coverage():
    for least, failure in ((100, None), (101, "low_coverage")):
        result = kernels(spec_of(validation={"min_samples": least}), SAMPLES, EVENTS)
        assert result["alternatives"]["failure"][0] == failure


def test_a_covariate_that_varies_only_by_rounding_in_training_is_constant():
    samples = changed(SAMPLES, ~IN_A, speed=0.1 + 1e-12 * pl.col("speed"))
    result = kernels(spec_of(model(covariates=["speed"])), samples, EVENTS)
    assert result["alternatives"]["failure"][0] == "constant_covariate"


def test_only_an_inner_step_needs_a_covariate_to_vary_without_two_folds():
    samples = changed(SAMPLES, pl.col("subject") > "b", speed=0.1)
    models = [model(f"m{n}", covariates=["speed"], alphas=[1, 2][:n]) for n in (1, 2)]
    failures = kernels(spec_of(*models), samples, EVENTS)["alternatives"]["failure"]
    assert failures.to_list() == [None, "constant_covariate"]


def test_with_no_events_every_table_is_still_written_with_its_types():
    whole, empty = (kernels(spec_of(), SAMPLES, events) for events in (EVENTS, EVENTS.clear()))
    assert empty["alternatives"]["failure"].to_list() == ["no_events"]
    assert empty["kernels"].is_empty()
    assert {n: t.schema for n, t in empty.tables.items()} == {
        n: t.schema for n, t in whole.tables.items()
    }


def test_a_covariate_that_differs_only_between_recordings_needs_a_shared_baseline():
    samples = SAMPLES.with_columns(dose=pl.col("subject").rank("dense") / 10)
    for baseline, failure in (("recording", "constant_covariate"), ("shared", None)):
        spec = spec_of(model(covariates=["dose"]), validation={"baseline": baseline})
        assert kernels(spec, samples, EVENTS)["alternatives"]["failure"][0] == failure


@pytest.mark.parametrize("clock", [0, 1.7e9])
def test_durations_that_differ_by_rounding_are_not_scaled_up_into_a_predictor(clock):
    later = pl.col("^(time|end)$") + clock
    samples, events = SAMPLES.with_columns(later), EVENTS.with_columns(pl.col("end") + 0.003)
    events = events.with_columns(later)
    assert (events["end"] - events["time"]).n_unique() > 1
    timed = {"timed": SIZED["sized"] | {"value": "duration"}}

    row = kernels(spec_of(model(kernels=CUE | timed)), samples, events)["alternatives"].row(0)

    assert {"unsupported_column", "timed adds nothing, as every cue has the same duration"} < {*row}


@pytest.mark.parametrize("baseline", ["recording", "shared"])
@pytest.mark.parametrize(("keys", "folds"), [({}, 5), ({"progress": {"cue": {}}}, 2)])
def test_a_block_with_no_retained_sample_is_named(keys, folds, baseline):
    samples, events = plain(subjects="a")
    samples = changed(samples, pl.col("time") > 4.95, response=None)
    validation = {"folds": folds, "baseline": baseline, "alpha_selection": "same_folds"}
    table = kernels(spec_of(model(**keys), validation=validation), samples, events)["alternatives"]
    assert table["failure"][0] == "constant_response"
    assert f"block {folds // 2 + 1 + folds % 2} retains no sample" in table["reason"][0]


def test_a_window_that_leaves_too_few_rows_between_blocks_fails():
    spec = spec_of(model(kernels={"cue": {"window": [0, 4]}}))
    table = kernels(spec, *plain(subjects="a"))["alternatives"]
    assert table["failure"][0] == "too_few_samples"
    assert "longest window" in table["reason"][0]


def test_events_with_no_row_need_name_no_subject():
    result = kernels(spec_of(model(covariates=["speed"]), model("cued")), SAMPLES, "event,time\n")
    assert result["alternatives"]["failure"].to_list() == [None, "no_events"]


def test_a_channel_fails_alone():
    result = kernels(spec_of(response=["flat", "response"]), SAMPLES.with_columns(flat=1), EVENTS)
    assert result["alternatives"]["failure"].to_list() == ["constant_response", None]
    assert result["kernels"]["response"].unique().to_list() == ["response"]
    assert result.summary["reference_r2"] is None


def test_a_model_can_fail_in_lane_common_alone():
    spec = spec_of(model(kernels=CUE), common_mask=["patchy"])
    rows = kernels(spec, *faulty_tables())["alternatives"].select("lane", "failure").rows()
    assert rows == [("own", None), ("common", "low_coverage")]
