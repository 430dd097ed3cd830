"""Each subject's curves, and contrasts between conditions."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from heldout.engine.kernels.fit import contrasts
from heldout.schemas.kernels.spec import Uncertainty

from .oracle import subjects as oracle
from .studies import CUE, DRUG, GENOTYPE, SIZED, changed, kernels, model, plain, spec_of, treated

IN_A = pl.col("subject") == "a"


def undetermined(result):
    nulls = result["subject_curves"].filter(pl.col("estimate").is_null())
    return nulls.select("subject", "kernel").unique(maintain_order=True).rows()


@pytest.mark.parametrize("scale_values", [True, False])
@pytest.mark.parametrize(("size", "lost"), [(0.0, ["sized"]), (2.0, ["cue", "sized"])])
def test_one_size_alone_determines_the_plain_kernel_only_if_it_is_0(size, lost, scale_values):
    samples, events = plain()
    spec = spec_of(model(kernels=CUE | SIZED), validation={"scale_values": scale_values})
    result = kernels(spec, samples, changed(events, IN_A, size=size))
    assert undetermined(result) == [("a", kernel) for kernel in lost]


def test_a_subject_without_an_event_is_left_out_of_that_kernels_contrast_alone():
    samples, events, conditions = treated(subjects="abcde")
    events = events.filter((pl.col("subject") != "b") | (pl.col("event") == "cue"))
    spec = spec_of(model(kernels=CUE | {"tone": CUE["cue"]}), contrasts=[GENOTYPE, DRUG])

    result = kernels(spec, samples, events, conditions)

    assert undetermined(result) == [("b", "tone")]
    first = result["curve_contrasts"].filter(point=1)
    rows = first.select("kernel", "n_level", "n_baseline", pl.col("se").is_null()).rows()
    assert rows == [
        ("cue", 3, 2, False),
        ("tone", 3, 1, True),
        ("cue", 5, 5, False),
        ("tone", 4, 4, False),
    ]
    assert "there is no contrast" in str(result.manifest["warnings"])


def test_a_planted_effect_is_found_under_any_name_of_its_factor():
    samples, events, conditions = treated(subjects="abcdef")
    conditions = conditions.with_columns(dose=(pl.col("drug") == "cno") * 0.5)
    wanted = [
        DRUG,
        {"factor": "Session", "level": "d2", "baseline": "d1"},
        {"factor": "dose", "level": "0.5", "baseline": 0},
    ]

    table = kernels(spec_of(contrasts=wanted), samples, events, conditions)["curve_contrasts"]

    first, *others = table.partition_by("factor", include_key=False)
    assert_allclose(first["difference"], [1, 3, 2, 1, 0.5], atol=0.3)  # three standard errors
    assert first["p_adjusted"][1] == 2 / 2**6
    assert len(others) == 2
    for other in others:
        assert_frame_equal(first.drop("level", "baseline"), other.drop("level", "baseline"))


def test_conditions_of_subjects_that_were_not_recorded_change_nothing():
    samples, events, conditions = treated()
    more = pl.concat(
        [conditions, conditions[:2].with_columns(subject=pl.lit("z"), genotype="drug")]
    )
    spec = spec_of(contrasts=[GENOTYPE])
    one, other = (kernels(spec, samples, events, each) for each in (conditions, more))
    assert_frame_equal(one["curve_contrasts"], other["curve_contrasts"])


@pytest.mark.parametrize(("counts", "paired"), [((14, 14), True), ((9, 7), False)])
def test_drawn_relabellings_estimate_the_exact_p_and_count_the_observed_one(counts, paired):
    rng = np.random.default_rng(0)
    level, baseline = (
        rng.normal([0, 0.7, 1.2, 50], size=(counts[0], 4)),
        rng.normal(size=(counts[1], 4)),
    )
    test, null = (oracle.paired if paired else oracle.welch)(level, baseline)
    exact = np.mean(np.abs(null).max(axis=1)[:, None] >= np.abs(test.statistic) - 1e-9, axis=0)

    drawn, again = (
        contrasts.contrast(level, baseline, paired, Uncertainty(seed=seed))["p_adjusted"]
        for seed in (0, 1)
    )

    assert len(null) > contrasts.RELABELLINGS
    assert np.all(np.abs(drawn - exact) <= 4 * np.sqrt(exact * (1 - exact) / 1e4) + 1e-4)
    assert drawn[-1] >= 1e-4
    assert not np.array_equal(drawn, again)


@pytest.mark.parametrize("paired", [True, False])
def test_subjects_that_agree_exactly_give_an_interval_of_no_width(paired):
    level, baseline = np.tile([0.0, 0.3], (4, 1)), np.tile([0.0, 0.1], (4, 1))
    columns = contrasts.contrast(level, baseline, paired, Uncertainty())
    assert_allclose([columns["lower"], columns["upper"]], [[0, 0.2]] * 2)
    assert_allclose(columns["p_adjusted"], [1, 2 / 16 if paired else 2 / 70])
