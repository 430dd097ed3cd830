"""A rule's effect, and the bar on rules that point the wrong way, wherever a rule is chosen."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from support import analyse, assert_refused

from . import oracle
from .surveys import cuts, fold_of, folds_for, in_groups, job, relabel, survey

VISITS = survey()
# r0 is the opposite of the true rule, r1 a poorer rule that points the right way.
SIDES = "side * (width - cut) >= 0"
GRID = cuts(2, 1, 3.5, side=[-1, 1, 1])


def score(visits, grid, **spec):
    """With the summary printed."""
    spec, frames = job(visits, grid, **spec)
    return analyse("rules", spec, **frames)


def first_paragraph(run):
    return " ".join(run.run.text.split("\n\n")[0].split())


def model_of(visits):
    return oracle.Model.of(visits, ["log_area"], ["data_set", "era"], 2.5, {})


def test_a_barred_rule_keeps_its_score_and_is_never_chosen():
    spec = {"rule_in": SIDES, "extra": True, "n_boot": 30, "seeds_more": [1, 2]}
    run, either = (score(VISITS, GRID, direction=d, **spec) for d in ("positive", "either"))
    assert either["summary"]["best", "recommended"].row(0) == ("r0", "r0")
    assert "wrong_direction" not in either.warnings
    assert_frame_equal(run["deviances"], either["deviances"])

    assert run["summary"]["best", "pick", "recommended"].row(0) == ("r1",) * 3
    barred = run["rules"].row(0, named=True)
    assert barred["ddev_best"] < 0
    assert (barred["in_region"], barred["boot_region_share"]) == (False, 0)
    chosen = [*run["honest"]["rule"], *run["boot_recs"]["rule"]]
    chosen += run["seeds"]["best", "pick", "recommended"].to_numpy().ravel().tolist()
    assert set(chosen) <= {"r1", "r2"}
    (warning,) = run.manifest["warnings"]
    assert (warning["code"], warning["message"].split()[0]) == ("wrong_direction", "r0")
    assert first_paragraph(run).startswith(
        f"The nested score is {run['honest']['dev_rec'].sum():.2f}"
    )
    assert "Keep the default" not in run.run.text


def test_negative_on_the_negated_rules_chooses_as_positive_does():
    run = score(VISITS, GRID, rule_in=SIDES)
    negated = score(VISITS, GRID, rule_in=f"({SIDES}) IS NOT TRUE", direction="negative")
    same = ["dev_heldout", "in_region", "pick", "recommended"]
    assert_frame_equal(run["rules"][same], negated["rules"][same])
    assert_allclose(run["rules"]["effect"], -negated["rules"]["effect"], atol=1e-6)
    assert "predicts more detections inside" in first_paragraph(negated)


def test_the_effect_is_the_mean_coefficient_and_the_summary_shows_the_rates():
    run = score(VISITS, cuts(2), folds=3)
    inside = VISITS["width"].to_numpy() >= 2
    fits = model_of(VISITS).cross_validate(inside, fold_of(run))[1]
    effect = np.mean([fit["rule"] for fit in fits.values()])
    assert run["rules"]["effect", "rate_ratio"].row(0) == pytest.approx((effect, np.exp(effect)))
    found = VISITS["U"].to_numpy()
    rates = f"{found[inside].mean():.3f} {found[~inside].mean():.3f} {np.exp(effect):.2f}"
    assert f"recommended {rates} default {rates}" in " ".join(run.run.text.split())


def coefficients_and_effect(visits):
    run = score(visits, cuts(2), folds=folds_for(visits))
    betas = run["coefficients"].filter(term="rule")["estimate"].to_list()
    return betas, run["rules"]["effect", "rate_ratio"].row(0)


def test_a_dropped_coefficient_counts_as_zero():
    (dropped, *rest), (effect, _) = coefficients_and_effect(
        relabel(VISITS, ~in_groups(0, 3, 6, 9), width=0.0)
    )
    assert dropped is None
    assert effect == pytest.approx(sum(rest) / 3)


def test_separated_folds_count_only_if_all_are():
    sorted_out = pl.col("U") & (pl.col("width") < 2)
    (fixed, *rest), (effect, ratio) = coefficients_and_effect(
        relabel(VISITS, sorted_out & ~in_groups(0, 3, 6, 9), width=3.0)
    )
    assert fixed == 20
    assert (effect, ratio) == pytest.approx((np.mean(rest), np.exp(np.mean(rest))))
    assert coefficients_and_effect(relabel(VISITS, sorted_out, width=3.0))[1] == (20, None)


def test_nested_selection_takes_the_effect_from_its_own_fits():
    # The first fold has a strong effect, and the others a weak one the other way.
    first = in_groups(0, 3, 6, 9)
    visits = pl.concat(
        [
            survey(size=150, effect=2.5, base=-2.5).filter(first),
            survey(size=150, effect=-0.4).filter(~first),
        ]
    )
    run = score(visits, cuts(2), folds=folds_for(visits), extra=True, n_boot=1)
    assert run["rules"]["effect"].item() > 0
    assert run["honest"]["rule"].to_list() == [None, "r0", "r0"]


def test_no_rule_can_be_the_answer():
    run = score(VISITS, cuts(2, -1), rule_in="width < cut", extra=True, n_boot=1)
    assert run["rules"].filter("recommended")["rule", "effect", "rate_ratio"].row(0) == ("r1", 0, 1)
    assert first_paragraph(run).startswith("No rule is the answer")


def test_nothing_is_recommended_when_every_rule_is_barred():
    run = score(VISITS, cuts(2, 3), rule_in="width < cut")
    assert run["summary"]["best", "recommended", "region_n"].row(0) == (None, None, 0)
    assert run.warnings == ["wrong_direction", "no_recommendation"]
    assert first_paragraph(run).startswith("No rule is recommended: every converged rule predicts")


@pytest.mark.parametrize(
    ("width", "words"),
    [(pl.col("width").first().over("wsg"), "absorb"), (pl.col("width") + 10, "thresholds")],
)
def test_rules_that_vary_in_no_modelled_group_are_refused(width, words):
    left_out = relabel(VISITS.head(40), True, wsg="barren", U=False)
    spec, frames = job(pl.concat([VISITS.with_columns(width=width), left_out]), cuts(1, 2))
    assert_refused("rules", spec, ["wsg", "coarser", words], **frames)
