"""What a user should know before trusting the scores."""

from collections.abc import Iterator

import numpy as np

from heldout.engine.rules.careful import REASONS
from heldout.engine.rules.grid import MAIN
from heldout.engine.rules.selection import TIE
from heldout.engine.rules.tables import Scored
from heldout.schemas.refusal import counted, listed

FEW_GROUPS = 10


def warnings(scored: Scored, has_prior: bool) -> Iterator[tuple[str, str]]:
    survey, folds = scored.survey, scored.folds
    reasons, null_reasons = scored.fits.reason[:, :folds], scored.null.reason[:, :folds]
    if reasons.any() or null_reasons.any():
        causes = listed(REASONS[code] for code in np.union1d(reasons, null_reasons) if code)
        failed = counted(int(reasons.any(axis=1).sum()), "pattern")
        also = " and the null model" if null_reasons.any() else ""
        advice = "a finite prior_sd holds a level that has one outcome only"
        if has_prior:
            advice = "look for a covariate that separates the outcomes, or use a smaller prior_sd"
        yield "not_converged", f"{failed}{also} failed to converge ({causes}); {advice}"
    if separated := int(scored.separated.sum()):
        yield (
            "separated",
            f"{counted(separated, 'pattern')} separated the outcomes in a training set, where the "
            "rule's coefficient was fixed at 20 or -20",
        )
    if unseen := scored.unseen_level_visits:
        yield (
            "unseen_levels",
            f"{counted(unseen, 'visit')} had a factor level that occurs in one fold only, and was "
            "scored as the reference level",
        )
    dropped = np.isnan(scored.null.coef[0, :folds, :-1]).any(axis=0)
    if dropped.any():
        terms = listed(survey.terms[term] for term in np.flatnonzero(dropped))
        yield "terms_dropped", f"dropped from some fits, as absent or aliased in training: {terms}"
    if (groups := survey.groups.height) < FEW_GROUPS:
        yield "few_groups", f"with only {groups} modelled groups, the standard errors are rough"
    yield from _choice_warnings(scored)


def _choice_warnings(scored: Scored) -> Iterator[tuple[str, str]]:
    choice = scored.choice
    if None in choice.recommended.values():
        cause = "no rule converged" if choice.best is None else "the whole region is below d_floor"
        yield "no_recommendation", f"no rule is recommended: {cause}"
    elif choice.score[choice.recommended[MAIN]] >= scored.null_deviance.sum() - TIE:
        yield (
            "no_better_than_null",
            "the recommended rule predicts no better than no rule (the null)",
        )
