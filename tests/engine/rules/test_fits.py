"""Coefficients and held-out deviances against dense fits that share no code with the engine."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import assert_refused

from . import oracle
from .surveys import (
    INF,
    cuts,
    estimates,
    fold_of,
    folds_for,
    in_groups,
    job,
    relabel,
    score,
    scores_by_rule,
    survey,
)

# Coefficients are promised to 1e-7; a held-out deviance moves by some tens of times as much.
COEFFICIENT, DEVIANCE = 2e-7, 1e-5
PRIORS = [{"prior_sd": 2.5}, {"prior_sd": INF}, {"prior_sd": INF, "fit": "dense"}]
any_prior = pytest.mark.parametrize("prior", PRIORS, ids=["prior", "no_prior", "dense"])


def checked(visits, grid, solve=oracle.by_scipy, **spec):
    """A run whose every estimate, flag and deviance has been compared with the oracle's."""
    model = {"covariates": ["log_area"], "factors": ["data_set", "era"], "prior_sd": 2.5}
    model |= {"reference": {}, "offset": None}
    model = {key: spec.get(key, value) for key, value in model.items()}
    run = score(visits, grid, folds=folds_for(visits), **spec)
    dense, folds = oracle.Model.of(visits, **model, solve=solve), fold_of(run)
    assert run["fits"]["converged"].all(), run["fits"]
    for row, scores in zip(run["rules"].rows(named=True), scores_by_rule(run).T):
        x = visits["width"].to_numpy() >= row["cut"]
        expected, fits = dense.cross_validate(x, folds)
        for fold, fit in fits.items():
            here = {"pattern": row["pattern"], "fold": fold}
            found = dict(run["coefficients"].filter(**here)["term", "estimate"].rows())
            wanted = {term: fit.get(term) for term in dense.columns(x)}
            assert found == pytest.approx(wanted, abs=COEFFICIENT)
            separated = abs(fit.get("rule", 0)) == 20
            assert run["fits"].filter(**here)["separated"].item() == separated
        assert_allclose(scores, expected, atol=DEVIANCE)
        assert row["dev_heldout"] == pytest.approx(scores.sum(), abs=1e-9)
    null, _ = dense.cross_validate(np.zeros(len(visits), bool), folds)
    assert_allclose(run["folds"]["dev_null"], null, atol=DEVIANCE)
    return run


@pytest.mark.slow
@pytest.mark.parametrize("covariates", [[], ["log_area"], ["log_area", "depth", "shade"]])
@pytest.mark.parametrize("factors", [[], ["data_set", "era"]])
class TestNuisanceTerms:
    def test_without_a_prior_fits_equal_statsmodels(self, covariates, factors):
        spec = {"covariates": covariates, "factors": factors, "prior_sd": INF}
        checked(survey(), cuts(1, 2, 3), oracle.by_statsmodels, **spec)

    def test_with_a_prior_fits_equal_a_dense_minimum(self, covariates, factors):
        checked(survey(1), cuts(1, 2, 3), covariates=covariates, factors=factors, prior_sd=0.3)

    @pytest.mark.parametrize("fit", ["fe", "dense"])
    def test_with_an_offset_fits_equal_statsmodels(self, covariates, factors, fit):
        visits = survey().with_columns(effort=5 + pl.col("width").sin() / 2)
        spec = {"covariates": covariates, "factors": factors, "prior_sd": INF, "fit": fit}
        checked(visits, cuts(1, 2), oracle.by_statsmodels, offset="effort", **spec)


@pytest.mark.parametrize("value", [None, float("nan"), -INF])
def test_an_offset_must_be_a_finite_number(value):
    visits = survey()
    visits[3, "depth"] = value
    spec, frames = job(visits, cuts(2), offset="depth")
    assert_refused("rules", spec, ["depth", "row 4"], **frames)


@pytest.mark.parametrize("column", ["U", "log_area"])
def test_an_offset_has_no_other_role(column):
    spec, frames = job(survey(), cuts(2), offset=column)
    assert_refused("rules", spec, ["offset", "two roles"], **frames)


def test_the_evidence_covers_the_offset():
    runs = (score(survey(), cuts(2), offset=offset) for offset in (None, "depth", "shade"))
    assert len({run.manifest["evidence"] for run in runs}) == 3


def test_a_time_in_seconds_since_1970_is_kept():
    visits = survey().with_columns((pl.col("log_area") * 20).round())
    clock = visits.with_columns(pl.col("log_area") + 1.7e9)
    near, far = (score(each, cuts(1, 2)) for each in (visits, clock))
    assert_allclose(estimates(far, "log_area"), estimates(near, "log_area"), rtol=1e-7)
    assert_allclose(scores_by_rule(far), scores_by_rule(near), atol=DEVIANCE)


def with_rain(sign):
    """In rain, nothing is ever found or (with a positive sign) ever missed."""
    rain = (pl.col("U") == (sign > 0)) & (pl.col("shade") > 0.3)
    return survey().with_columns(rain=rain.cast(pl.Float64))


@any_prior
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("others", [[], ["log_area"]])
def test_a_separating_covariate_is_fixed_at_twenty_and_the_rest_fitted(sign, others, prior):
    run = checked(with_rain(sign), cuts(1, 2), covariates=[*others, "rain"], **prior)
    assert estimates(run, "rain") == pytest.approx([20 * sign] * 6)
    assert [(each["code"], each["message"][:4]) for each in run.manifest["warnings"]] == [
        ("separated", "rain")
    ]
    assert run.summary["best"] == "r1"


@any_prior
def test_a_covariate_is_fixed_only_in_the_folds_where_it_separates(prior):
    visits = with_rain(-1)
    visits[0, "rain"] = 1.0
    run = checked(visits, cuts(2), covariates=["rain"], **prior)
    assert [b == pytest.approx(-20) for b in estimates(run, "rain")] == [True, False, False]


def test_the_coding_of_a_separating_covariate_changes_no_score():
    recoded = with_rain(-1).with_columns(rain=7 - 3 * pl.col("rain"))
    runs = (score(each, cuts(1, 2), covariates=["rain"]) for each in (with_rain(-1), recoded))
    assert_allclose(*map(scores_by_rule, runs), atol=DEVIANCE)


@any_prior
@pytest.mark.parametrize("seed", range(4))
def test_a_perfect_rule_converges_whatever_the_nuisance_terms(seed, prior):
    visits = survey(seed, groups=7, size=25).with_columns(width=1.5 + pl.col("U"))
    run = score(visits, cuts(0, 2), covariates=["log_area", "depth"], offset="shade", **prior)
    assert run["rules"]["converged", "separated"].row(1) == (True, True)
    assert run.summary["best"] == "r1"


def test_the_named_reference_level_is_the_one_without_a_term():
    run = checked(survey(), cuts(2), reference={"data_set": "c", "era": "late"})
    terms = {"log_area", "data_set=B", "data_set=a", "era=early", "rule"}
    assert set(run["coefficients"]["term"]) == terms


@any_prior
def test_a_skewed_covariate_with_outliers_is_fitted_exactly(prior):
    # The covariate stands in for the rule, so the slope is far from the null model's.
    visits = survey(2, effect=2.5, base=-2.5).with_columns(log_area=pl.col("width").exp() / 10)
    outlier = pl.int_range(pl.len()) % 53 == 7
    visits = relabel(visits, outlier & ~pl.col("U"), log_area=-40.0)
    checked(relabel(visits, outlier & pl.col("U"), log_area=15.0), cuts(1, 2, 3), **prior)


@any_prior
def test_common_detections_are_fitted_exactly(prior):
    visits = survey(3, base=0.5, effect=0.7)
    assert visits["U"].mean() > 0.8
    checked(visits, cuts(1, 2, 3), **prior)


@any_prior
@pytest.mark.parametrize("sign", [1, -1])
def test_a_separated_rule_is_fixed_at_twenty_and_the_rest_fitted(sign, prior):
    visits = survey(4)
    barren = pl.col("width") < 0.6 if sign > 0 else pl.col("width") >= 3.4
    visits = relabel(visits, barren & pl.col("U"), width=2.5)
    # One stray detection: only the fit that holds out its group is separated.
    visits[0, "width"] = 0.1 if sign > 0 else 3.9
    run = checked(visits, cuts(0.6 if sign > 0 else 3.4, 2), **prior)
    assert [b == 20 * sign for b in estimates(run, "rule")] == [True] + [False] * 5
    assert run["rules"]["separated"].to_list() == [True, False]
    assert run["summary"]["separated"].item() == 1


@any_prior
def test_a_rule_whose_every_visit_in_is_a_detection_is_separated(prior):
    visits = relabel(survey(5), (pl.col("width") >= 3.7) & ~pl.col("U"), width=3.0)
    assert estimates(checked(visits, cuts(3.7), **prior), "rule") == [20] * 3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("covariates", [[], ["log_area"]])
def test_a_perfect_rule_is_best_and_scores_almost_nothing(sign, covariates):
    visits = survey().with_columns(width=2 + (pl.col("U") - 0.5) * sign)
    run = score(visits, cuts(0, 2), covariates=covariates, direction="either")
    assert estimates(run, "rule")[5:] == [20 * sign] * 5
    assert 0 < run["rules"]["dev_heldout"][1] < 1e-3
    assert run["summary"]["best"].item() == "r1"


@any_prior
def test_aliased_covariates_are_dropped_in_the_order_given(prior):
    visits = survey().with_columns(
        twice=2 * pl.col("log_area") + pl.col("depth").mean().over("wsg"),
        by_group=pl.col("shade").mean().over("wsg"),
        zero=0.0,
        local=pl.col("shade") * in_groups(0, 3),
    )
    covariates = ["by_group", "twice", "zero", "log_area", "local"]
    run = checked(visits, cuts(2), covariates=covariates, **prior)
    for term in ("by_group", "zero", "log_area"):
        assert estimates(run, term) == [None] * 3
    assert [b is None for b in estimates(run, "local")] == [True, False, False]


@any_prior
def test_a_level_that_the_groups_carry_is_zero_with_a_prior_and_dropped_without(prior):
    run = checked(relabel(survey(), in_groups(0, 1, 2), data_set="d"), cuts(2), **prior)
    expected = None if prior["prior_sd"] == INF else pytest.approx(0, abs=COEFFICIENT)
    assert estimates(run, "data_set=d") == [expected] * 3


@any_prior
def test_a_rule_constant_within_groups_scores_as_the_null(prior):
    visits = survey().with_columns(width=pl.col("width") / 5 + in_groups(0, 1, 2, 3) * 2)
    run = checked(visits, cuts(-1, 2, 9, 0.4), **prior)  # only the last divides a group
    assert estimates(run, "rule")[:9] == [None] * 9
    assert_allclose(run["rules"]["ddev_null"][:3], 0, atol=1e-6)


@any_prior
def test_a_rule_equal_to_a_level_is_dropped_only_without_a_prior(prior):
    visits = survey().with_columns(width=(pl.col("era") == "late") * 3.0)
    run = checked(visits, cuts(2), **prior)
    assert (estimates(run, "rule") == [None] * 3) == (prior["prior_sd"] == INF)


@any_prior
def test_a_rule_equal_to_a_covariate_is_dropped(prior):
    visits = survey().with_columns(log_area=(pl.col("width") >= 2) * 3.0 + 1)
    assert estimates(checked(visits, cuts(2, 1), **prior), "rule")[:3] == [None] * 3


@any_prior
@pytest.mark.parametrize("level", ["A", "z"], ids=["the_reference", "another"])
def test_a_level_unseen_in_training_has_no_effect_and_is_counted(level, prior):
    rare = in_groups(0, 3) & (pl.col("shade") > 0)
    visits = relabel(survey(), rare, data_set=level)
    run = checked(visits, cuts(2), **prior)
    assert run["summary"]["unseen_level_visits"].item() == len(visits.filter(rare))
    assert run["rules"]["unseen_level_visits"].item() == len(visits.filter(rare))


def test_a_rule_that_fails_to_converge_is_never_chosen():
    # With this rule, and only then, the covariate separates the outcomes.
    visits = survey().with_columns(U=pl.col("log_area") + 2 * (pl.col("width") >= 2) > 1.5)
    run = score(visits, cuts(2, 1), factors=[])
    assert run["rules"]["converged", "in_region"].rows() == [(False, False), (True, True)]
    assert run.summary["best"] == run.summary["recommended"] == "r1"


def barren_level():
    return relabel(survey(), ~pl.col("U") & (pl.col("shade") > 1), data_set="z")


def test_the_prior_holds_a_level_without_detections_to_a_few_units():
    assert all(-6 < b < -2 for b in estimates(checked(barren_level(), cuts(2)), "data_set=z"))


@pytest.mark.parametrize("fit", ["fe", "dense"])
def test_without_a_prior_such_a_level_runs_away_and_nothing_is_chosen(fit):
    run = score(barren_level(), cuts(1, 2), prior_sd=INF, fit=fit)
    assert set(run["fits"]["converged", "reason"].rows()) == {(False, "runaway")}
    assert np.isfinite(run["rules"]["dev_heldout"].to_numpy()).all()
    assert run["summary"]["not_converged", "region_n"].row(0) == (2, 0)
    assert run["summary"]["best", "pick", "recommended"].row(0) == (None,) * 3
    assert set(run["rules"]["ddev_best", "se_diff"].rows()) == {(None, None)}
    assert set(run["rules"]["in_region", "pick", "recommended"].rows()) == {(False,) * 3}


@pytest.mark.parametrize("seed", [0, 3, 6, 21])
def test_in_small_skewed_surveys_fe_and_dense_converge_alike(seed):
    visits = survey(seed, groups=6, size=12, effect=4).with_columns(pl.col("log_area").exp() ** 2)
    spec = {"folds": folds_for(visits), "prior_sd": INF}
    fe, dense = (score(visits, cuts(0.4, 2, 3.6), fit=fit, **spec) for fit in ("fe", "dense"))
    assert fe["fits"].drop("reason").equals(dense["fits"].drop("reason"))
    converged = fe["fits"].filter("converged").select("pattern", "fold")
    found = [run["coefficients"].join(converged, on=converged.columns) for run in (fe, dense)]
    assert converged.height
    assert_allclose(*(each.sort(pl.all())["estimate"] for each in found), atol=COEFFICIENT)
