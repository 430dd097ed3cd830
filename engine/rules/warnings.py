"""What a user should know before trusting the scores."""

import numpy as np

from heldout.engine.rules.data.grid import MAIN
from heldout.engine.rules.fitting.results import REASONS
from heldout.engine.rules.selection import TIE
from heldout.engine.rules.tables import Scored
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import counted, listed
from heldout.schemas.result import Warnings
from heldout.schemas.rules.spec import RulesSpec

FEW_GROUPS = 10


def notices(scored: Scored, spec: RulesSpec) -> list[Notice]:
    warnings = Warnings()
    _of_convergence(scored, bool(np.isfinite(spec.prior_sd)), warnings)
    _of_terms(scored, warnings)
    _of_direction(scored, spec.direction, warnings)
    _of_choice(scored, warnings)
    return warnings.notices()


def _of_convergence(scored: Scored, has_prior: bool, warnings: Warnings) -> None:
    reasons = scored.fits.reason[:, : scored.folds]
    null_reasons = scored.null.reason[:, : scored.folds]
    if not (reasons.any() or null_reasons.any()):
        return
    causes = listed(REASONS[code] for code in np.union1d(reasons, null_reasons) if code)
    failed = counted(int(reasons.any(axis=1).sum()), "pattern")
    if null_reasons.any():
        failed += " and the null model"
    if has_prior:
        advice = "look for a covariate that separates the outcomes, or use a smaller prior_sd"
    else:
        advice = "a finite prior_sd holds a level that has one outcome only"
    warnings.add("not_converged", f"{failed} failed to converge ({causes}); {advice}")


def _of_terms(scored: Scored, warnings: Warnings) -> None:
    if separated := int(scored.separated.sum()):
        warnings.add(
            "separated",
            f"{counted(separated, 'pattern')} separated the outcomes in a training set, where the "
            "rule's coefficient was fixed at 20 or -20",
        )
    if len(separating := np.flatnonzero(scored.null.separating[0])):
        warnings.add(
            "separated",
            f"{listed(scored.survey.terms[term] for term in separating)} separated the outcomes in "
            "a training set, where the step between its two values was fixed at 20 or -20",
        )
    if unseen := scored.unseen_level_visits:
        warnings.add(
            "unseen_levels",
            f"{counted(unseen, 'visit')} had a factor level that occurs in one fold only, and was "
            "scored as the reference level",
        )
    dropped = np.isnan(scored.null.coef[0, : scored.folds, :-1]).any(axis=0)
    if dropped.any():
        terms = listed(scored.survey.terms[term] for term in np.flatnonzero(dropped))
        message = f"dropped from some fits, as absent or aliased in training: {terms}"
        warnings.add("terms_dropped", message)


def _of_direction(scored: Scored, direction: str, warnings: Warnings) -> None:
    if (rule := scored.choice.barred_best) is None:
        return
    has, wanted = ("fewer", "more") if direction == "positive" else ("more", "fewer")
    warnings.add(
        "wrong_direction",
        f"{scored.grid.name(rule)} has the lowest deviance, but predicts {has} detections inside "
        f"than outside, so `direction: {direction}` bars it. Negated, it would take the visits "
        f"that it now leaves out, predict {wanted} detections there and score the same: to try "
        "that, write rule_in as (...) IS NOT TRUE",
    )


def _of_choice(scored: Scored, warnings: Warnings) -> None:
    choice = scored.choice
    if (groups := scored.survey.groups.height) < FEW_GROUPS:
        message = f"with only {groups} modelled groups, the standard errors are rough"
        warnings.add("few_groups", message)
    if None in choice.recommended.values():
        if choice.best is not None:
            cause = "every rule near the best is below d_floor"
        elif choice.barred_best is not None:
            cause = "every converged rule has the wrong direction"
        else:
            cause = "no rule converged"
        warnings.add("no_recommendation", f"no rule is recommended: {cause}")
    elif choice.score[choice.recommended[MAIN]] >= scored.null_deviance.sum() - TIE:
        message = "the recommended rule predicts no better than no rule (the null)"
        warnings.add("no_better_than_null", message)
