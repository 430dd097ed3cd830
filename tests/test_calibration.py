"""`make calibrate` is too slow for every change, but its parts must keep working."""

import kernels_studies
import link_studies
import numpy as np
import pytest
import rules_studies
import screen_coverage
import select_studies
from scipy.stats import binomtest
from studies import Design, Trial, rated, replicate

pytestmark = pytest.mark.slow

MODULES = (link_studies, kernels_studies, rules_studies, select_studies)


@pytest.mark.parametrize("design", [each.DESIGNS[0] for each in MODULES], ids=lambda d: d.analysis)
def test_a_study_decides_every_claim_that_it_plans(design):
    trial, _ = replicate(design, 0)

    assert set(trial.flags) == set(design.claims)
    assert np.isfinite(list(trial.measures.values())).all()


def test_a_failed_study_stays_counted():
    trials = [Trial({"holds": n < 7}) for n in range(9)] + [Trial()]
    exact = binomtest(7, 9).proportion_ci()

    (row,) = rated(Design("any", "one", 10, ("holds",), None), trials).to_dicts()

    assert (row["failed"], row["studies"]) == (1, 10)
    assert [row["lower"], row["upper"]] == pytest.approx([100 * exact.low, 100 * exact.high])


@pytest.mark.parametrize(
    "kind", ["ties", "judges", "five sets", "30 items, varied", "ties, judges"]
)
def test_each_kind_of_link_study_decides_its_claims(kind):
    design = next(each for each in link_studies.DESIGNS[1:] if each.name == kind)

    assert set(replicate(design, 0)[0].flags) == set(design.claims)


def test_ranks_that_avoid_the_ends_are_not_passed_as_uniform():
    trials = [
        Trial({"holds": True}, tenths={"even": n % 10, "wide": 1 + n % 8}) for n in range(200)
    ]

    table = rated(Design("any", "one", 200, ("holds",), None), trials)

    p_values = dict(table["claim", "value"].rows())
    assert p_values["even"] == 1
    assert p_values["wide"] < 0.001


def test_clopper_pearson_covers_at_least_its_level_at_every_rate():
    assert 0.95 <= screen_coverage.clopper_pearson(20).min() < 0.97
