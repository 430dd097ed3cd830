"""Bad specs, bad data and work past a limit."""

import polars as pl
import pytest
from support import assert_refused

from heldout.engine.kernels import plan
from heldout.engine.kernels.design import limits

from .studies import CUE, DRUG, GENOTYPE, changed, model, plain, spec_of, treated

SAMPLES, EVENTS = plain()
IN_A, TIME = pl.col("subject") == "a", pl.col("time")
MOVING = model("moving", extends="base", covariates=["speed"])


def refused(words, *options, spec=None, samples=SAMPLES, events=EVENTS):
    assert_refused("kernels", spec or spec_of(), words, *options, samples=samples, events=events)


def with_cue(**keys):
    return spec_of(model(kernels={"cue": CUE["cue"] | keys}))


def with_other(**keys):
    return spec_of(model(), MOVING | keys)


def removal(full="moving", reduced="base", times=1, **keys):
    pair = {"family": "f", "full": full, "reduced": reduced}
    return with_other(**keys) | {"contributions": [pair] * times}


SPECS = {
    "own validation": (with_other(validation={"folds": 3}), ["moving", "folds", "shared"]),
    "own validation key": (with_other(group_by="session"), ["moving", "group_by", "validation"]),
    "same model": (with_other(covariates=[]), ["moving", "base", "same model"]),
    "same model but for case": (
        spec_of(*(model(v, kernels={"cue": CUE["cue"] | {"value": v}}) for v in ("size", "Size"))),
        ["same model"],
    ),
    "huge fill": (with_cue(value="size", fill=1e300), ["fill"]),
    "bare mask column": (spec_of(common_mask="speed"), ["common_mask", "[speed]"]),
    "same name": (with_other(name="base"), ["base", "repeated"]),
    "blank rationale": (with_other(rationale=" "), ["rationale", "blank"]),
    "unknown reference": (spec_of(reference="bass"), ["reference", "bass", "base"]),
    "later extends": (spec_of(MOVING, model()), ["extends", "earlier", "base"]),
    "unknown drop": (with_other(drop=["cues"]), ["drop", "cues"]),
    "no predictor": (with_other(drop=["cue"], covariates=[]), ["moving", "no predictor"]),
    "one name twice": (with_other(progress={"cue": {}}), ["two predictors", "cue"]),
    "repeated alpha": (with_other(alphas=[1, 1.0]), ["alphas", "repeated"]),
    "negative alpha": (with_other(alphas=[-1]), ["alphas"]),
    "unknown full": (removal(full="x"), ["contributions.1.full"]),
    "unknown reduced": (removal(reduced="x"), ["contributions.1.reduced"]),
    "repeated family": (removal(times=2), ["family", "repeated"]),
    "nothing removed": (removal(full="base"), ["same alternative"]),
    "an addition": (removal("base", "moving"), ["speed"]),
    "other alphas": (removal(alphas=[1]), ["alphas"]),
    "other window": (removal(kernels={"cue": {"window": [0, 1]}}), ["changes cue"]),
    "backward window": (with_cue(window=[1, 0]), ["window", "after"]),
    "functions without a basis": (with_cue(functions=3), ["raised_cosine"]),
    "a basis without functions": (with_cue(basis="raised_cosine"), ["functions"]),
    "back without a value": (with_cue(back=1), ["back", "value"]),
    "a label as a value": (with_cue(value="event"), ["event", "numeric"]),
    "a label as a covariate": (with_other(covariates=["session"]), ["session", "numeric"]),
    "the response as a covariate": (with_other(covariates=["Response"]), ["is the response"]),
    "absent response": (spec_of(response="respons"), ["respons", "no column"]),
    "absent mask column": (spec_of(common_mask=["sped"]), ["sped", "speed"]),
    "nested in two folds": (spec_of(validation={"folds": 2}), ["same_folds", "one alpha"]),
    "one fold": (spec_of(validation={"folds": 1}), ["validation.folds"]),
    "loose rate": (spec_of(validation={"rate_tolerance": 0.2}), ["rate_tolerance"]),
    "no channel": (spec_of(response=[]), ["response", "from 1"]),
    "repeated channel": (spec_of(response=["response", "Response"]), ["response", "repeated"]),
    "absent channel": (spec_of(response=["response", "sped"]), ["sped", "speed"]),
    "a channel as a covariate": (
        with_other() | {"response": ["response", "speed"]},
        ["speed is the response"],
    ),
    "bare traced subject": (spec_of(traces="a"), ["traces", "[a]"]),
    "unknown traced subject": (spec_of(traces=["a", "e"]), ["traces", "no subject e"]),
    "blocks of several recordings": (spec_of(validation={"group_by": "block"}), ["single", "4"]),
    "a contrast without conditions": (spec_of(contrasts=[DRUG]), ["contrasts", "conditions"]),
    "few draws": (spec_of(uncertainty={"draws": 99}), ["draws"]),
}
FIRST = IN_A & (TIME == 0)
BAD_SAMPLES = {
    "missing subject": (changed(SAMPLES, FIRST, subject=None), ["subject"]),
    "missing time": (changed(SAMPLES, FIRST, time=None), ["time"]),
    "text response": (changed(SAMPLES, FIRST, response=pl.lit("high")), ["response", "high"]),
    "huge response": (changed(SAMPLES, FIRST, response=1e200), ["response", "read.missing"]),
    "repeated time": (changed(SAMPLES, FIRST, time=0.1), ["a/d1", "repeated time"]),
    "two rows": (SAMPLES.filter(~IN_A | (TIME < 0.2)), ["a/d1", "3 rows"]),
    "stray time": (changed(SAMPLES, FIRST, time=-91), ["a/d1", "10 slots"]),
    "jitter": (changed(SAMPLES, FIRST, time=0.03), ["a/d1", "sampling_tolerance"]),
    "another rate": (changed(SAMPLES, IN_A, time=TIME * 1.02), ["a/d1", "rate_tolerance"]),
    "events without samples": (SAMPLES.filter(~IN_A), ["a/d1", "no samples"]),
    "misspelt flag": (
        SAMPLES.with_columns(pl.lit(True).alias("Response Valid")),
        ["Response Valid", "response_valid"],
    ),
    "one group": (changed(SAMPLES, True, subject=pl.lit("a"), session="subject"), ["2 groups"]),
    "no subject": (SAMPLES.drop("subject"), ["samples", "no column subject", "several"]),
}
FIRST_CUE = pl.int_range(pl.len()) == 0
BAD_EVENTS = {
    "missing type": (changed(EVENTS, IN_A, event=None), ["event"]),
    "types alike but for case": (
        changed(EVENTS, FIRST_CUE, event=pl.lit("Cue")),
        ['"Cue"', "case"],
    ),
    "types alike but for spaces": (changed(EVENTS, FIRST_CUE, event=pl.lit("c ue")), ['"c ue"']),
    "no subject": (EVENTS.drop("subject"), ["events", "no column subject", "several"]),
    "missing event time": (changed(EVENTS, IN_A, time=None), ["time"]),
    "end at time": (changed(EVENTS, IN_A, end=TIME), ["end", "after time"]),
    "milliseconds": (changed(EVENTS.drop("end"), IN_A, time=1000 * TIME + 50), ["a/d1", "outside"]),
}


@pytest.mark.parametrize("fault", SPECS)
def test_a_bad_spec_is_refused(fault):
    spec, words = SPECS[fault]
    refused(words, spec=spec)


@pytest.mark.parametrize("fault", BAD_SAMPLES)
def test_bad_samples_are_refused(fault):
    samples, words = BAD_SAMPLES[fault]
    refused(words, samples=samples)


@pytest.mark.parametrize("fault", BAD_EVENTS)
def test_bad_events_are_refused(fault):
    events, words = BAD_EVENTS[fault]
    refused(words, events=events)


LABELS = treated()[2]
BAD_CONTRASTS = {
    "level as baseline": ([DRUG | {"level": "saline"}], LABELS, ["contrasts.1.baseline", "same"]),
    "repeated": ([DRUG, DRUG], LABELS, ["cno less saline", "repeated"]),
    "absent factor": ([DRUG | {"factor": "drugs"}], LABELS, ["no column drugs", "drug"]),
    "unknown level": ([GENOTYPE, DRUG | {"level": "cnoo"}], LABELS, ["contrasts.2.level", "cno"]),
    "absent recording": ([DRUG], LABELS[:-1], ["no row for d/d2"]),
    "misspelt subject": (
        [DRUG],
        changed(LABELS, IN_A, subject=pl.lit("A")),
        ["no row for a/d1, a/d2", 'rows for "A/d1"'],
    ),
    "two labels": ([DRUG], LABELS.drop("session"), ["two labels", "drug", "session"]),
    "all blank": ([DRUG], changed(LABELS, True, drug=None), ["drug", "blank"]),
    "one on a side": ([GENOTYPE], changed(LABELS, IN_A, genotype=None), ["ko has 1 subject"]),
    "one pair": (
        [DRUG],
        changed(LABELS, ~IN_A, drug=pl.lit("cno")),
        ["1 subject had both cno and saline"],
    ),
    "sessions that are not listed": (
        [{"factor": "session", "level": "d2", "baseline": "d1"}],
        LABELS.select("subject").unique(),
        ["conditions", "no column session"],
    ),
}


@pytest.mark.parametrize("fault", BAD_CONTRASTS)
def test_a_bad_contrast_is_refused(fault):
    (contrasts, conditions, words), (samples, events, _) = BAD_CONTRASTS[fault], treated()
    tables = {"samples": samples, "events": events, "conditions": conditions}
    assert_refused("kernels", spec_of(contrasts=contrasts), words, **tables)


def test_events_of_an_unnamed_session_are_refused_where_a_subject_has_two():
    samples, events, _ = treated()
    refused(["events", "no column session"], samples=samples, events=events.drop("session"))


def test_more_blocks_than_the_recording_can_fill_are_refused():
    samples, events = plain(subjects="a")
    spec = spec_of(validation={"folds": 34})
    refused(["100 samples", "34 blocks"], spec=spec, samples=samples, events=events)


def test_traces_past_their_limit_are_refused(monkeypatch):
    monkeypatch.setattr(plan, "MOST_TRACE_ROWS", 399)
    refused(["400 rows of traces", "traces: ["], spec=with_other() | {"traces": ["a", "b"]})


def test_a_dry_run_checks_the_clocks():
    samples, words = BAD_SAMPLES["jitter"]
    refused(words, "--dry-run", samples=samples)


def test_a_covariate_or_value_that_is_text_is_refused():
    refused(["speed", "number"], spec=with_other(), samples=SAMPLES.with_columns(speed="subject"))
    refused(
        ["size", "number"], spec=with_cue(value="size"), events=EVENTS.with_columns(size="event")
    )


def test_two_recordings_with_one_label_are_refused():
    samples = changed(SAMPLES, IN_A, subject=pl.lit("b/x"))
    samples = changed(samples, pl.col("subject") == "b", session=pl.lit("x/d1"))
    refused("b/x/d1", spec=spec_of(validation={"group_by": "session"}), samples=samples)


@pytest.mark.parametrize(
    ("limit", "size", "what"),
    [
        ("MOST_COLUMNS", 6, "columns"),
        ("MOST_GRAM_ENTRIES", 4 * 6**2, "groups times squared columns"),
        ("MOST_BASIS_ENTRIES", 5 * 4, "lags times functions and groups"),
        ("MOST_LAGGED_EVENTS", 8 * 5, "events times lags"),
        ("MOST_DENSE_ENTRIES", 100, "slots times covariates"),
        ("MOST_FITS", (4 + 6) * 6, "fits"),
    ],
)
def test_work_past_a_limit_is_refused(limit, size, what, monkeypatch):
    monkeypatch.setattr(limits, limit, size - 1)
    spec = spec_of(model(kernels=CUE, covariates=["speed"]))
    refused([f"{size} {what}", f"limit of {size - 1}", "alternatives.1"], spec=spec)


def test_a_window_in_milliseconds_is_refused_before_its_basis_is_built():
    spec = with_cue(window=[0, 4e6], basis="raised_cosine", functions=10)
    refused(["limit", "shorter windows"], spec=spec)


def test_a_window_too_many_slots_from_its_event_is_refused():
    samples, events = (table.with_columns(TIME * 1e-8) for table in (SAMPLES, EVENTS))
    refused(
        ["from an event", "limit"],
        spec=with_cue(window=[-1e12, -1e12]),
        samples=samples,
        events=events,
    )
