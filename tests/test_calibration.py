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


def test_a_widely_spread_scale_converges_though_full_newton_steps_would_run_away():
    (design,) = (
        each for each in link_studies.DESIGNS if each.condition == "link: 250 items, varied"
    )

    assert set(replicate(design, 13)[0].flags) == set(design.claims)


def test_clopper_pearson_covers_at_least_its_level_at_every_rate():
    assert 0.95 <= screen_coverage.clopper_pearson(20).min() < 0.97
