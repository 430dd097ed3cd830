"""When the judge is frozen and when estimated, and what a link takes from a scale."""

import shutil

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, logit, polygamma
from support import read_artifact

from .studies import E1, E2, E3, LAPLACE, ROLES, Chain, message, simulate

pytestmark = pytest.mark.slow
STUDY = simulate(sizes=(5, 4), within=20, cross=40)
TERMS = ("beta", "epsilon")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Scales named hub and spoke; pilot, of other judgments; and contrary, of another judge's."""
    chain = Chain(tmp_path_factory.mktemp("scales"))
    spec = chain.scales(STUDY) | {"cross": "cross.parquet"}
    STUDY["cross"].write_parquet(chain.folder / "cross.parquet")
    for name, beta, role in ("pilot", 0.45, "hub"), ("contrary", -1.5, "spoke"):
        study = simulate(1, sizes=(5, 4), within=150, beta=beta)
        scale, frames = study.scale_job("btl_e_b", role)
        frames["observations"] = (
            frames["observations"].drop("observation_id").with_columns(judge=pl.lit(name))
        )
        chain.step("scale", scale, name, **frames)
    return chain.folder, spec


@pytest.fixture
def chain(built, tmp_path):
    return Chain(shutil.copytree(built[0], tmp_path / "chain"))


@pytest.fixture
def link(built, chain):
    def link(estimator, command="fit", **keys):
        return chain.step(command, built[1] | {"estimator": estimator} | keys, command)

    return link


def law_of(chain, name):
    """The mean and precision of β and logit ε."""
    draws = read_artifact(chain.folder / name)["judge_draws"]
    values = np.c_[draws["beta"], logit(draws["epsilon"].to_numpy())]
    return values.mean(axis=0), np.linalg.inv(np.cov(values.T))


def assert_prior_is(prepared, mean, precision):
    assert_allclose(prepared["judge_prior"].drop("term"), np.c_[mean, precision], rtol=1e-9)


@pytest.mark.parametrize("estimator", [E1, E2, E3])
def test_numbers_are_frozen(estimator, link):
    judge = {"model_variant": "btl_e_b", "beta": 0.3, "epsilon": 0.02, "source": "a pilot"}
    fit = link(estimator, judge=judge)
    assert fit["summary"]["beta", "beta_sd", "epsilon", "epsilon_sd"].row(0) == (
        0.3,
        None,
        0.02,
        None,
    )
    if estimator != E1:
        assert_allclose(fit["judge_draws"][TERMS], [[0.3, 0.02]] * 1000)


@pytest.mark.parametrize(("estimator", "control"), [(E1, {}), (E2, LAPLACE), (E3, LAPLACE)])
def test_without_a_sampler_a_scales_judge_is_frozen_at_its_estimate(
    estimator, control, link, chain
):
    fit, hub = link(estimator, control=control), read_artifact(chain.folder / "hub")
    numbers = {name: hub.summary[name] for name in ("model_variant", *TERMS)} | {"source": "x"}
    assert not fit.summary["judge_estimated"]
    assert fit["items"].equals(link(estimator, control=control, judge=numbers)["items"])


def test_e3_estimates_the_judge_of_its_own_scale_afresh_from_all_the_judgments(link, chain):
    fit, alone = link(E3), link(E3, judge={"model_variant": "btl_e_b"})
    assert fit["items"].equals(alone["items"])
    assert fit["summary"][TERMS].equals(alone["summary"][TERMS])
    assert 0 < fit.summary["beta_sd"] < read_artifact(chain.folder / "hub").summary["beta_sd"]


@pytest.mark.parametrize(("variant", "absent"), [("btl_b", "epsilon"), ("btl_e", "beta")])
def test_a_term_that_the_variant_lacks_is_zero_with_no_sd(variant, absent):
    spec, _ = STUDY.job(E3)
    judge = dict.fromkeys(spec["judge"]) | {"model_variant": variant}
    for summary in STUDY.fit(E3, judge=judge).summary, STUDY.scale(variant).summary:
        assert (summary[absent], summary[f"{absent}_sd"]) == (0, None)
        assert [summary[f"{name}_sd"] > 0 for name in TERMS if name != absent] == [True]


@pytest.mark.parametrize(("estimator", "control"), [(E1, {}), (E2, {}), (E3, LAPLACE)])
def test_only_a_sampled_e3_takes_a_variant_alone_but_btl_has_nothing_to_give(estimator, control):
    alone = dict.fromkeys([*TERMS, "source"])
    STUDY.refused(["cannot estimate the judge", E3], estimator, control, judge=alone)
    fit = STUDY.fit(estimator, control, judge=alone | {"model_variant": "btl"})
    assert fit["summary"]["beta", "epsilon", "fit_valid"].row(0) == (0, 0, True)


def test_a_pilots_law_replaces_the_priors(link, chain):
    keys, (mean, precision) = {"judge": {"artifact": "pilot"}}, law_of(chain, "pilot")
    assert_prior_is(link(E3, "prepare", **keys), mean, precision)
    # The two laws for β, multiplied, with the usual prior taken out of the first.
    own, sd = link(E3).summary, np.linalg.inv(precision)[0, 0] ** 0.5
    total = own["beta_sd"] ** -2 - 0.3**-2 + sd**-2
    wanted = (own["beta"] / own["beta_sd"] ** 2 + mean[0] / sd**2) / total
    found = link(E3, **keys).summary
    assert_allclose([found["beta"], found["beta_sd"]], [wanted, total**-0.5], atol=0.015)


@pytest.mark.parametrize(
    "parts", [["hub_observations"], ["hub_observations", "spoke_observations", "cross"]]
)
def test_a_scale_of_judgments_that_the_link_uses_too_is_no_pilot(parts, chain):
    names = ("hub_observations", "spoke_observations", "cross")
    rows = pl.concat(STUDY[name] for name in parts).drop("a_set", "b_set")
    chain.step("scale", {"model_variant": "btl_b"}, "own", observations=rows.reverse())
    spec = {"estimator": E3, "hub": {"set_id": "H"}, "judge": {"artifact": "own"}}
    prepared = chain.step("prepare", spec, "p", judgments=pl.concat(STUDY[name] for name in names))
    assert prepared.summary["judge_estimated"]
    assert "judge_prior" not in prepared.tables


@pytest.mark.parametrize("names", [["hub", "spoke"], ["pilot", "hub", "spoke"]])
def test_e2_multiplies_the_scales_laws_and_counts_the_prior_once(names, link, chain):
    prior = np.diag([0.3**-2, 1 / (polygamma(1, 2) + polygamma(1, 20))]) * (len(names) - 1)
    laws = [law_of(chain, name) for name in names]
    precision = sum(each for _, each in laws) - prior
    pull = sum(each @ mean for mean, each in laws) - prior @ [0, digamma(2) - digamma(20)]
    prepared = link(E2, "prepare", judge={"artifact": names[0]})
    assert_prior_is(prepared, np.linalg.solve(precision, pull), precision)


def test_e2_from_two_scales_comes_close_to_e3_and_is_wider_than_with_a_frozen_judge(link):
    bridged, joint = link(E2), link(E3).summary
    found = bridged.summary
    frozen = link(
        E2, judge={name: found[name] for name in ("model_variant", *TERMS)} | {"source": "x"}
    )

    assert (found["judge_estimated"], bridged.warnings) == (True, [])
    assert found["delta_mean"] == pytest.approx(joint["delta_mean"], abs=0.4 * joint["delta_sd"])
    assert_allclose([found["beta"], found["beta_sd"]], [joint["beta"], joint["beta_sd"]], atol=0.04)
    assert found["delta_sd"] > frozen.summary["delta_sd"]


def test_e2_with_its_judge_is_the_same_after_prepare(link, chain):
    link(E2, "prepare", seed=5)
    staged = chain.step("fit", {"prepared": "prepare"}, "staged")
    assert staged.manifest["tables"] == link(E2, seed=5).manifest["tables"]


def test_e2_freezes_the_judge_for_draws_from_a_table(link, chain):
    fit = link(E2, spoke={"set_id": "S", "draws": "spoke/draws.parquet"})
    assert (fit.summary["judge_estimated"], fit.warnings) == (False, [])
    assert fit.summary["beta"] == read_artifact(chain.folder / "hub").summary["beta"]


def test_e2_warns_that_a_scale_of_few_draws_freezes_the_judge(link, chain):
    chain.scales(STUDY, n_draws=20)
    link(E2, "prepare")
    fit = chain.step("fit", {"prepared": "prepare"}, "fit")
    assert not fit.summary["judge_estimated"]
    assert "link scale" in message(fit, "judge_frozen")


@pytest.mark.parametrize("estimator", [E1, E2, E3])
def test_scales_that_were_not_judged_alike_are_refused(estimator, built, chain, link):
    sets = {
        "hub": {"set_id": "H", "artifact": "pilot"},
        "spoke": {"set_id": "S", "artifact": "contrary"},
    }
    spec = built[1] | sets | {"estimator": estimator, "judge": {"artifact": "pilot"}}
    chain.refused(["position bias", "per_judge", "numbers", *ROLES.values()], "fit", spec)
    numbers = {"model_variant": "btl_e_b", "beta": 0, "epsilon": 0.1, "source": "a guess"}
    assert link(estimator, **sets, judge=numbers).summary["fit_valid"]


def test_per_judge_links_scales_that_were_not_judged_alike(built, chain):
    sets = {
        "hub": {"set_id": "H", "artifact": "pilot"},
        "spoke": {"set_id": "S", "artifact": "contrary"},
    }
    spec = built[1] | sets | {"estimator": E3, "judge": {"artifact": "pilot"}, "per_judge": True}
    fit = chain.step("fit", spec, "fit", cross=STUDY["cross"].with_columns(judge=pl.lit("pilot")))
    found = dict(fit["judges"]["judge", "beta"].rows())
    assert found == pytest.approx(
        {"pilot": 0.45, "contrary": -1.5}, abs=0.4
    )  # the prior shrinks them
