"""What must hold of any study."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from heldout.schemas.kernels.spec import KernelsSpec

from .hard_studies import hard
from .studies import (
    CUE,
    DRUG,
    GENOTYPE,
    SIZED,
    changed,
    kernels,
    model,
    named,
    plain,
    spec_of,
    treated,
)

pytestmark = pytest.mark.slow

SEEDS = st.integers(0, 10**6)
EXACT = model(kernels=CUE, alphas=[0])
MOVING = model("moving", extends="base", covariates=["speed"])
TONE = {"tone": {"window": [-0.2, 0.3]}}


def assert_same(one, other, names=None, **options):
    for name in names or one.tables:
        assert_frame_equal(one[name], other[name], **options)


def assert_recovered(result, curve):
    """Noise-free least squares on a well-conditioned design leaves only rounding."""
    assert_allclose(result["kernels"]["estimate"], curve, atol=1e-9)
    assert result["alternatives"]["rmse"][0] < 1e-9


@given(SEEDS)
def test_a_noise_free_kernel_is_recovered_at_alpha_0(seed):
    assert_recovered(kernels(spec_of(EXACT), *plain(seed, noise=0)), [1, 3, 2, 1, 0.5])


def test_no_event_reaches_the_next_recording_on_the_same_clock():
    samples, events = plain(noise=0)
    last = (pl.col("subject") == "a") & (pl.col("time") == 9.9)
    samples = changed(samples, last, response=1.0).with_columns(
        pl.col("time") + 10 * pl.col("subject").rank("dense")
    )
    events = pl.concat([events, named({"event": "cue", "time": [9.9]}, "a")], how="diagonal")
    events = events.select(
        "subject", "session", "event", pl.col("time") + 10 * pl.col("subject").rank("dense")
    )
    assert_recovered(kernels(spec_of(EXACT), samples, events), [1, 3, 2, 1, 0.5])


def test_two_events_in_one_sample_add_up():
    samples, events = plain(noise=0)
    doubled = pl.col("subject") == "a"
    samples = changed(samples, doubled, response=2 * pl.col("response"))
    events = pl.concat([events, events.filter(doubled).with_columns(pl.col("time") + 0.02)])
    assert_recovered(kernels(spec_of(EXACT), samples, events), [1, 3, 2, 1, 0.5])


def test_a_kernel_planted_at_an_odd_rate_comes_back_unshifted_after_an_hour():
    rate = 20.4992
    time = (np.arange(int(3700 * rate)) / rate).round(3)  # as a logger would write it
    cues = np.arange(int(3600 * rate), len(time) - 50, 97)
    signal = np.convolve(np.bincount(cues, minlength=len(time)), [0, 0, 5, 1], "full")[: len(time)]
    samples = pl.concat(named({"time": time, "response": signal}, s) for s in "ab")
    events = pl.concat(named({"event": "cue", "time": cues / rate}, s) for s in "ab")

    result = kernels(spec_of(EXACT), samples, events)

    assert_recovered(result, [0, 0, 5, 1, 0, 0, 0, 0, 0])
    assert_allclose(result["kernels"]["position"], np.arange(9) / rate, rtol=1e-6)


def test_rounded_timestamps_cost_a_window_neither_end():
    wide = model(kernels={"cue": {"window": [-0.3, 0.7]}})
    samples, events = plain()
    for stretch in (1 - 1e-4, 1 + 1e-4):
        stretched = samples.with_columns(pl.col("time") * stretch)
        assert kernels(spec_of(wide), stretched, events)["kernels"].height == 11


def test_as_many_raised_cosines_as_lags_equal_fir():
    smooth = model(kernels={"cue": CUE["cue"] | {"basis": "raised_cosine", "functions": 5}})
    fir, bumps = (kernels(spec_of(each), *plain()) for each in (model(), smooth))
    assert_same(fir, bumps, ["kernels", "coefficients", "group_scores"], rel_tol=1e-9)


@given(SEEDS, st.sampled_from(["recording", "shared"]))
def test_a_folds_responses_change_neither_its_nested_alpha_nor_its_predictions(seed, baseline):
    samples, events = plain(seed, noise=4)
    spec = spec_of(model(kernels=CUE, alphas=np.geomspace(0.1, 1000, 15).tolist()))
    spec["validation"] = {"baseline": baseline}

    def first_group(factor):
        own = changed(samples, pl.col("subject") == "a", response=factor * pl.col("response"))
        return kernels(spec, own, events)["group_scores"].row(0, named=True)

    zero, plus, minus = map(first_group, (0.5, 3.5, -2.5))

    assert zero["alpha"] == plus["alpha"] == minus["alpha"]
    # With p fixed, the mean of (c·y − p)² is a parabola in c, and its curvature is that of y alone.
    y = samples.filter(subject="a")["response"]
    y = y - y.mean() * (baseline == "recording")
    curvature = plus["rmse"] ** 2 + minus["rmse"] ** 2 - 2 * zero["rmse"] ** 2
    assert curvature == pytest.approx(18 * (y**2).mean(), rel=1e-9)
    assert plus["residual_mean"] - zero["residual_mean"] == pytest.approx(3 * y.mean(), abs=1e-9)


def test_with_one_alpha_nested_equals_same_folds():
    one = model(kernels=CUE, alphas=[3])
    nested, same = (
        kernels(spec_of(one, validation={"alpha_selection": way}), *plain())
        for way in ("nested", "same_folds")
    )
    assert_same(nested, same, ["summary", "group_scores", "kernels"], check_exact=True)


@given(st.sets(st.integers(1, 98), min_size=1, max_size=25))
def test_deleting_inner_rows_equals_blanking_them(slots):
    samples, events = plain()
    lost = (pl.col("subject") == "b") & (pl.col("time") * 10).round().cast(int).is_in(slots)
    spec = spec_of(model(), MOVING)
    deleted = kernels(spec, samples.filter(~lost), events)
    blanked = kernels(spec, changed(samples, lost, response=None, speed=None), events)
    assert_same(deleted, blanked, deleted.tables.keys() - {"recordings"}, rel_tol=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        pl.col("response") + 1e6,
        pl.col("speed") + 1e6,
        pl.col("speed") * 1e-7,
        pl.col("^(time|end)$") + 1e6 * (pl.col("subject") == "b"),
    ],
    ids=["response", "offset", "scale", "clock"],
)
def test_offsets_and_units_move_no_score(change):
    spec, (samples, events) = spec_of(model(), MOVING), plain()
    moved = events.with_columns(change) if change.meta.has_multiple_outputs() else events
    before, after = (
        kernels(spec, samples, events),
        kernels(spec, samples.with_columns(change), moved),
    )
    assert_same(before, after, ["group_scores", "alpha_scores"], rel_tol=0, abs_tol=1e-6)


@given(SEEDS, st.sampled_from([1e-9, 1e-3, -1, 1e3, 1e9]), st.sampled_from([0, 1, -40, 1e4]))
def test_a_values_unit_and_coding_change_no_score_and_curves_follow_them(seed, unit, origin):
    samples, events = plain(seed)
    spec = spec_of(model(kernels=CUE | SIZED))
    recoded = events.with_columns((pl.col("size") + origin) * unit)
    before, after = kernels(spec, samples, events), kernels(spec, samples, recoded)

    assert_same(before, after, ["group_scores", "alpha_scores", "event_averages"], rel_tol=1e-7)
    for name in ("kernels", "subject_curves"):
        (cue, sized), (new_cue, new_sized) = (
            [each["estimate"].to_numpy() for each in result[name].partition_by("kernel")]
            for result in (before, after)
        )
        assert_allclose(new_sized * unit, sized, atol=1e-8)
        assert_allclose(new_cue, cue - origin * sized, atol=1e-6)


@given(SEEDS, st.lists(st.sampled_from([0, -3, 1e3, 1e7]), min_size=8, max_size=8))
def test_a_baseline_added_to_each_recording_changes_no_score_curve_or_contrast(seed, offsets):
    samples, events, conditions = treated(seed)
    spec = spec_of(MOVING | {"extends": None, "kernels": CUE}, reference="moving")
    spec |= {"contrasts": [GENOTYPE, DRUG], "traces": True}
    offset = pl.Series(np.repeat(offsets, 100), dtype=pl.Float64)
    moved = samples.with_columns(pl.col("response") + offset, pl.col("speed") - offset)
    before, after = (kernels(spec, table, events, conditions) for table in (samples, moved))

    names = ["group_scores", "kernels", "coefficients", "subject_curves", "curve_contrasts"]
    assert_same(before, after, names, rel_tol=0, abs_tol=1e-6)
    shift = after["traces"]["predicted"] - before["traces"]["predicted"]
    assert_allclose(shift, offset, atol=1e-6, rtol=0)


@given(SEEDS)
def test_a_channel_alone_equals_it_among_others(seed):
    spec, *tables = hard(seed)
    channels = ["red", "response", "green"]
    among = kernels(spec | {"response": channels}, *tables)
    name = channels[seed % 3]
    alone = kernels(spec | {"response": name}, *tables)
    for table in alone.tables.keys() - {"summary", "recordings", "masks"}:
        own = among[table].filter(response=name).drop("response")
        assert_frame_equal(alone[table], own, rel_tol=1e-6, abs_tol=1e-7)
    assert (among.manifest["evidence"] == alone.manifest["evidence"]) == (name == "red")


@given(SEEDS, st.integers(4, 9), st.integers(4, 9))
def test_any_folds_from_four_up_share_evidence_on_four_subjects(seed, one, other):
    first, second = (kernels(spec_of(validation={"folds": n}), *plain(seed)) for n in (one, other))
    assert first.manifest["evidence"] == second.manifest["evidence"]
    assert_same(first, second, ["summary", "group_scores"], check_exact=True)


@given(SEEDS)
def test_a_block_and_the_window_beside_it_do_not_reach_its_prediction(seed):
    samples, events = plain(seed, subjects="a")
    spec = spec_of(validation={"baseline": "shared"}, traces=True)

    def third_block(first, last):
        spoilt = changed(samples, pl.col("time").is_between(first, last), response="speed")
        return kernels(spec, spoilt, events)["traces"]["predicted"][40:60]

    untouched = third_block(-2, -1)
    assert_allclose(third_block(3.6, 6.3), untouched, atol=1e-9)
    for wider in ((3.5, 6.3), (3.6, 6.4)):
        assert not np.allclose(third_block(*wider), untouched, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_the_responses_unit_changes_no_ratio(unit):
    samples, events = plain()
    scaled = samples.with_columns(pl.col("response") * unit)
    before, after = (
        kernels(spec_of(), table, events)["group_scores"].select("r2", "lag1", "durbin_watson")
        for table in (samples, scaled)
    )
    assert_frame_equal(before, after, rel_tol=1e-9)


def test_other_alternatives_change_no_id_or_figure_in_lane_own():
    samples, events = plain()
    samples = changed(samples, pl.col("time") < 1, speed=None)
    wide = model("wide", kernels={"cue": {"window": [-0.3, 0.9]}} | TONE)
    moving = model("moving", kernels=CUE, covariates=["speed"])
    alone = kernels(spec_of(), samples, events)
    spec = spec_of(wide, moving, model(), reference="base", common_mask=True)
    among = kernels(spec, samples, events)
    for name in ("alternatives", "group_scores", "alpha_scores", "kernels", "evidence"):
        own = among[name].filter(lane="own", alternative="base")
        assert_frame_equal(alone[name], own, rel_tol=1e-9, abs_tol=1e-12)


def test_extends_equals_the_model_written_out():
    base = model(kernels={"cue": {"window": [0, 1], "at": "end"}} | TONE, alphas=[1, 5])
    short = model("other", extends="base", drop=["tone"], kernels=CUE, covariates=["speed"])
    whole = model("other", kernels=CUE, covariates=["speed"], alphas=[1, 5])
    one, other = (kernels(spec_of(base, each), *plain()) for each in (short, whole))
    assert_same(one, other, check_exact=True)
    assert one.manifest["run"] == other.manifest["run"]
    assert not {"extends", "drop"} & one.manifest["spec"]["alternatives"][1].keys()


def test_an_id_follows_the_name_model_and_validation_alone():
    def identifier(changes=(), **keys):
        given = model(kernels=CUE | TONE, covariates=["x", "y"], alphas=[0, 10]) | dict(changes)
        spec = KernelsSpec.parse(spec_of(given, samples="s", events="e", **keys))
        return spec.alternatives[0].identifier(spec.validation)

    spelled = TONE | {"cue": {"event": "cue", "window": [-0.0, 0.4], "basis": "fir"}}
    same = {"kernels": spelled, "covariates": ["y", "x"], "alphas": [10.0, 0.0], "rationale": "No."}
    assert identifier(same, validation={"folds": 5}, common_mask=True) == identifier()
    changes = [{}, {"name": "other"}, {"alphas": [0]}, {"kernels": CUE}, {"covariates": ["x"]}]
    distinct = {*map(identifier, changes), identifier(validation={"folds": 4})}
    assert [len(each) for each in distinct] == [16] * 6


@given(SEEDS)
def test_a_common_mask_leaves_no_comparison_descriptive(seed):
    spec, *tables = hard(seed)
    result = kernels(spec | {"common_mask": True, "response": "response"}, *tables)
    fingerprints = (
        result["evidence"].filter(lane="common").unique(["subject", "session", "fingerprint"])
    )
    assert fingerprints.height == result["recordings"].height
    assert "descriptive_only" not in result["comparisons"].filter(lane="common")["status"]


@given(SEEDS)
def test_row_order_changes_no_table(seed):
    spec, *tables = hard(seed)
    keys = cs.by_name("subject", "session", "time", require_all=False)
    ordered = (table.sort(keys) for table in tables if table is not None)
    one, other = kernels(spec, *tables), kernels(spec, *ordered)
    assert_same(one, other, check_exact=True)
    assert one.manifest["evidence"] == other.manifest["evidence"]


@given(SEEDS)
def test_the_manifests_spec_parses_to_itself(seed):
    spec, *tables = hard(seed)
    added = model("added", extends="m0", progress={"late": {"event": "trial"}})
    spec["alternatives"].append(added)
    recorded = kernels(spec, *tables).manifest["spec"]
    given = KernelsSpec.parse(spec | {k: recorded[k] for k in ("samples", "events", "conditions")})
    assert KernelsSpec.parse(recorded).as_json() == recorded
    assert KernelsSpec.parse(recorded).model_dump() == given.model_dump()


def test_evidence_follows_the_scored_responses_and_the_validation_alone():
    samples, events = plain()
    first = pl.col("time") == 0

    def evidence(spec, table=samples):
        result = kernels(spec, table, events)
        assert result.manifest["evidence"] == result["alternatives"]["evidence"][0]
        return result.manifest["evidence"]

    assert evidence(spec_of(model(covariates=["speed"]))) == evidence(spec_of())
    others = [changed(samples, first, response=value) for value in (9.0, None)]
    distinct = {evidence(spec_of(), table) for table in (samples, *others)}
    assert len(distinct | {evidence(spec_of(validation={"folds": 3}))}) == 4
