"""Every table against the dense oracle."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
from scipy import stats

from heldout.cli.analyses.kernels import KERNELS
from heldout.engine.kernels.design import grams
from heldout.engine.kernels.fit import alternatives, regression, submodels

from .hard_studies import hard
from .oracle.tables import expected_tables
from .studies import CUE, DRUG, GENOTYPE, SIZED, changed, kernels, model, plain, spec_of, treated


def assert_agrees(spec, *tables):
    result, expected = kernels(spec, *tables), expected_tables(spec, *tables)
    for name, table in result.tables.items():
        assert table.height == len(expected[name]), name
        for got, wanted in zip(table.to_dicts(), expected[name]):
            for column, value in wanted.items():
                if isinstance(value, float):
                    # At alpha 0, the Gram matrix squares a condition number that reaches 1e4.
                    value = pytest.approx(value, rel=1e-6, abs=1e-7)
                assert got[column] == value, (name, column, value, got)
    return result


@pytest.mark.parametrize("seed", range(1, 4))
def test_tables_equal_the_oracle(seed):
    assert_agrees(*hard(seed))


@pytest.mark.slow
def test_tables_equal_the_oracle_in_studies_of_every_kind():
    seen = set()
    for spec, *tables in map(hard, range(4, 60)):
        result = assert_agrees(spec, *tables)
        if result["kernels"].height:
            seen |= {spec["curves"], spec["validation"]["group_by"], spec["validation"]["baseline"]}
            seen |= {name for name, table in result.tables.items() if table.height}
            seen |= {*result["curve_contrasts"].drop_nulls()["factor"], *result["masks"]["column"]}
            seen |= {"undetermined"} if result["subject_curves"]["estimate"].has_nulls() else set()
    assert seen >= {*KERNELS.tables, "ridge", "unpenalised", "recording", "shared", "undetermined"}
    assert seen >= {"subject", "session", "block", "genotype", "drug", "red", "green"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60, 70))
def test_tables_equal_the_oracle_by_fft_and_with_unshared_grams(seed, monkeypatch):
    monkeypatch.setattr(grams, "FFT_FROM", 0)
    monkeypatch.setattr(
        alternatives, "_sharing_grams", lambda models, *_: ([each] for each in models)
    )
    monkeypatch.setattr(alternatives, "RESPONSES_TOGETHER", 1)
    assert_agrees(*hard(seed))


@pytest.mark.parametrize("baseline", ["recording", "shared"])
@pytest.mark.parametrize(("room", "factored"), [(10**6, 1), (0, 3)])
def test_a_chain_of_models_is_factored_once_if_there_is_room(baseline, room, factored, monkeypatch):
    monkeypatch.setattr(submodels, "ROOM", room)
    monkeypatch.setattr(regression, "ridge", ridge := mock.Mock(wraps=regression.ridge))
    cue, tone = ({event: {"window": [0, 0.4]}} for event in ("cue", "tone"))
    chain = (
        model("cue", kernels=cue),
        model("tone", kernels=cue | tone),
        model("speed", kernels=cue | tone, covariates=["speed"]),
    )
    assert_agrees(spec_of(*chain, validation={"baseline": baseline}), *plain())
    assert len({len(call.args[0]) for call in ridge.call_args_list}) == factored


@pytest.mark.slow
@pytest.mark.parametrize("baseline", ["recording", "shared"])
@pytest.mark.parametrize("group_by", ["session", "block"])
def test_models_that_extend_one_another_equal_the_oracle(group_by, baseline):
    """They share Cholesky factors. The twin leaves the widest singular."""
    additions = [
        {"kernels": CUE},
        {"kernels": CUE | SIZED},
        {"kernels": CUE | SIZED, "covariates": ["speed"]},
        {"kernels": CUE | SIZED, "covariates": ["speed", "twin"]},
    ]
    models = [model(f"m{n}", **keys, alphas=[0, 3]) for n, keys in enumerate(additions)]
    validation = {"group_by": group_by, "baseline": baseline, "folds": 3}
    spec = spec_of(*models, validation=validation, response=["response", "red"], traces=True)
    samples, *others = plain(subjects="a") if group_by == "block" else treated()
    spec["contrasts"] = [GENOTYPE, DRUG] * (group_by != "block")
    samples = samples.with_columns(twin=2 * pl.col("speed"), red=pl.col("response") ** 2)
    for count in (3, 4):
        result = assert_agrees(spec | {"alternatives": models[:count]}, samples, *others)
        assert result.summary["succeeded"] == count


def test_models_too_unlike_to_share_grams_equal_the_oracle():
    models = [
        model(event, kernels={event: {"window": [-4, 4]}}, alphas=[1]) for event in ("cue", "tone")
    ]
    assert_agrees(spec_of(*models), *plain())


@pytest.mark.slow
def test_default_and_long_grids_equal_the_oracle():
    long = model("long", extends="base", alphas=np.geomspace(0.01, 100, 20).tolist())
    assert_agrees(spec_of(model(), long | {"kernels": model()["kernels"]}), *plain(subjects="abc"))


def test_a_response_flat_but_for_rounding_keeps_its_hugely_negative_r2():
    samples, events = plain()
    flat = changed(samples, pl.col("subject") == "a", response=33.3 + 1e-9 * pl.col("speed"))
    spec = spec_of(model(kernels=model()["kernels"], alphas=[1]))
    assert assert_agrees(spec, flat, events)["group_scores"]["r2"][0] < -1e17


def test_constant_residuals_have_no_lag1():
    samples, events = plain()
    flat = changed(samples, pl.col("subject") == "a", response=0.1)
    spec = spec_of(validation={"folds": 3, "baseline": "shared"})
    scores = assert_agrees(spec, flat, events.filter(pl.col("subject") != "a"))["group_scores"]
    assert scores["lag1"].is_null().to_list() == [True, False, False, False]


@pytest.mark.slow
def test_band_takes_the_quantile_of_the_largest_standardised_deviation():
    samples, events = plain(subjects="abcdefgh")
    base = model(kernels=model()["kernels"], alphas=[1])
    spec = spec_of(base, uncertainty={"simultaneous": True, "draws": 100_000, "level": 0.9})
    result = kernels(spec, samples, events)
    without = [
        expected_tables(spec, *(t.filter(pl.col("subject") != s) for t in (samples, events)))
        for s in "abcdefgh"
    ]
    correlation = np.corrcoef(
        [[row["estimate"] for row in t["kernels"]] for t in without], rowvar=0
    )
    critical, table = result["alternatives"]["band_critical"][0], result["kernels"]
    reach = np.full(5, critical / stats.t.ppf(0.95, 7) * stats.norm.ppf(0.95))

    inside = stats.multivariate_normal(cov=correlation, seed=0).cdf(reach, lower_limit=-reach)

    assert inside == pytest.approx(0.9, abs=0.004)  # four Monte Carlo standard errors
    widened = result["alternatives"]["band_widened"][0]
    assert critical <= widened <= stats.t.ppf(1 - 0.05 / 5, 7) + 1e-9
    for column, sign in (("band_lower", -1), ("band_upper", 1)):
        np.testing.assert_allclose(table[column], table["estimate"] + sign * widened * table["se"])
