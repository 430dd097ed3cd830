"""What `heldout kernels` prints, against its tables."""

import polars as pl

from ...engine.kernels.studies import (
    DRUG,
    GENOTYPE,
    kernels,
    model,
    plain,
    spec_of,
    treated,
)


def printed(result):
    return " ".join(result.run.text.split())


def test_it_opens_with_the_score_and_gives_each_curves_peak():
    samples, events = plain()
    result = kernels(spec_of(), samples.with_columns(-pl.col("response")), events)
    score, peak = result.summary["reference_r2"], result["kernels"].row(1, named=True)
    said = printed(result)
    assert said.startswith(f"The model base explains {score:.1%} of the variance of response in")
    assert "95% interval over subjects" in said
    assert "cue {estimate:.3g} 0.1 s {lower:.3g} to {upper:.3g}".format(**peak) in said
    assert "alone" not in said


def test_one_recording_speaks_of_blocks_and_of_one_subject():
    samples, events = (table.drop("subject", "session") for table in plain(subjects="a"))
    result = kernels(spec_of(), samples, events)
    assert result.manifest["spec"]["validation"]["group_by"] == "block"
    for words in ("5 blocks in 5 folds", "this one subject alone", "interval over blocks"):
        assert words in printed(result)


def test_held_out_sessions_are_counted_as_subjects_unless_there_is_one():
    spec = spec_of(
        model(kernels=model()["kernels"], alphas=[1]), validation={"group_by": "session"}
    )
    for subjects, unit in (("abc", "subjects"), ("a", "sessions")):
        said = printed(kernels(spec, *treated(subjects=subjects)[:2]))
        assert f"interval over {unit}" in said
        assert ("this one subject alone" in said) == (subjects == "a")


def test_a_contrast_is_given_where_it_is_clearest():
    result = kernels(spec_of(contrasts=[GENOTYPE, DRUG]), *treated(subjects="abcdef"))
    for own in result["curve_contrasts"].partition_by("factor"):
        row = own.sort("p_adjusted", -(pl.col("difference") / pl.col("se")).abs()).row(
            0, named=True
        )
        line = "{level} less {baseline} cue {n_level}, {n_baseline} {difference:+.3g} "
        assert (line + "{position:.4g} s {p_adjusted:.3g}").format(**row) in printed(result)


def test_a_contrast_without_enough_curves_has_no_figure():
    samples, events, conditions = treated()
    events = events.filter(pl.col("subject") != "a")
    result = kernels(spec_of(contrasts=[GENOTYPE]), samples, events, conditions)
    assert "ko less wt cue 1, 2 - - -" in printed(result)


def test_channels_are_listed_and_the_rest_speaks_of_the_first():
    result = kernels(spec_of(response=["speed", "response"]), *plain())
    noise, signal = result["alternatives"]["r2"]
    said = printed(result)
    assert said.startswith("The model base predicts speed no better")
    assert f"speed {noise:.4f} response {signal:.4f} The other figures here are for speed" in said


def test_a_failed_first_channel_is_named():
    samples, events = plain()
    result = kernels(spec_of(response=["flat", "response"]), samples.with_columns(flat=1), events)
    assert printed(result).startswith("The reference, base, failed for flat")
    assert "flat constant_response response 0.8" in printed(result)
