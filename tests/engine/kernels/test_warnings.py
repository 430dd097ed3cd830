"""Each warning is given for its own cause, and alone. Those of failures are tested with them."""

import polars as pl
import pytest

from .studies import CUE, DRUG, GENOTYPE, changed, kernels, model, plain, spec_of, treated

SAMPLES, EVENTS = plain()
IN_A, AT_ONE = pl.col("subject") == "a", pl.col("time") == 1
TWINS = CUE | {"twin": CUE["cue"] | {"event": "cue"}}
CAUSES = {
    "descriptive_only": (
        {
            "spec": spec_of(model(), model("moving", extends="base", covariates=["speed"])),
            "samples": changed(SAMPLES, IN_A & AT_ONE, speed=None),
        },
        ["moving", "common_mask"],
    ),
    "dropped_frames": ({"samples": SAMPLES.filter(~(IN_A & AT_ONE))}, ["1 dropped", "a/d1"]),
    "events_outside": (
        {"events": changed(EVENTS, IN_A & (pl.col("event") == "tone"), time=-pl.col("end"))},
        ["4 events", "a/d1"],
    ),
    "duplicate_events": ({"events": pl.concat([EVENTS, EVENTS.head(1)])}, ["1 event", "a/d1"]),
    "events_missing": (
        {"events": EVENTS.filter(~IN_A | (pl.col("event") == "cue"))},
        ["tone", "none in a/d1"],
    ),
    "too_few_subjects": (
        dict(zip(("samples", "events", "conditions"), treated(subjects="abcdef")))
        | {"spec": spec_of(contrasts=[GENOTYPE, DRUG])},
        ["ko less wt has 3 subjects against 3", "below 0.1"],
    ),
    "constant_group": (
        {"spec": spec_of(validation={"folds": 3}), "samples": changed(SAMPLES, IN_A, response=0.1)},
        ["constant in a"],
    ),
    "singular_design": ({"spec": spec_of(model(kernels=TWINS, alphas=[1]))}, ["base"]),
    "alpha_at_edge": (
        {"spec": spec_of(model(kernels=CUE, alphas=[0, 1e-3])), "samples": plain(noise=3)[0]},
        ["base", "0.001"],
    ),
    "no_skill": ({"spec": spec_of(model(covariates=["speed"], alphas=[1]))}, ["base"]),
    "optimistic_score": (
        {"spec": spec_of(validation={"alpha_selection": "same_folds"})},
        ["same_folds"],
    ),
}


@pytest.mark.parametrize("code", CAUSES)
def test_a_warning_names_its_cause(code):
    changes, words = CAUSES[code]
    result = kernels(**{"spec": spec_of(), "samples": SAMPLES, "events": EVENTS} | changes)
    assert result.warnings == [code]
    assert all(word in result.manifest["warnings"][0]["message"] for word in words)


@pytest.mark.parametrize(
    "spec",
    [
        spec_of(),
        spec_of(
            model(kernels=TWINS, alphas=[1]),
            validation={"alpha_selection": "same_folds"},
            curves="ridge",
        ),
    ],
    ids=["defaults", "one positive alpha"],
)
def test_a_sound_study_has_no_warning(spec):
    assert kernels(spec, SAMPLES, EVENTS).warnings == []


def test_an_event_type_that_half_the_recordings_lack_is_not_missing():
    events = EVENTS.filter((pl.col("subject") > "b") | (pl.col("event") == "cue"))
    assert kernels(spec_of(), SAMPLES, events).warnings == []


@pytest.mark.parametrize(
    ("subjects", "contrast", "warns"), [("abcde", DRUG, True), ("abcdefg", GENOTYPE, False)]
)
def test_too_few_subjects_is_exactly_where_no_p_can_be_below_5_percent(subjects, contrast, warns):
    result = kernels(spec_of(contrasts=[contrast]), *treated(subjects=subjects))
    assert result.warnings == ["too_few_subjects"] * warns
