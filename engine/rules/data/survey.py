"""The modelled visits as arrays, in an order that does not depend on the table's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.schemas.fingerprint import fingerprint
from heldout.schemas.labels import coded, levels
from heldout.schemas.refusal import Refusal, check_limit, did_you_mean, quoted
from heldout.schemas.rules.spec import RulesSpec
from heldout.schemas.table import folded

MOST_TERMS = 200


@dataclass(frozen=True)
class Survey:
    """Visits are sorted by group, and then by factor levels."""

    rows: Ints  # each visit's row in the table
    groups: pl.DataFrame  # `group`, `n_visits`, `n_detect`, by name
    dropped: pl.DataFrame  # likewise, with a `reason`
    group: Ints  # (n,)
    detected: Flags  # (n,)
    covariates: Floats  # (n, covariates)
    offset: Floats  # (n,): zeros if the spec names none
    factors: Ints  # (n, factors): level codes
    indicators: Flags  # (n, levels other than the references)
    terms: list[str]  # the covariates, then the indicators

    @property
    def group_starts(self) -> Ints:
        return np.searchsorted(self.group, np.arange(self.groups.height))


def build_survey(spec: RulesSpec, visits: pl.DataFrame) -> Survey:
    names, group = coded(visits[spec.group])
    detected = visits[spec.response].to_numpy()
    n_visits = np.bincount(group, minlength=len(names))
    n_detect = np.bincount(group[detected], minlength=len(names))
    counts = pl.DataFrame(
        {"group": pl.Series(names, dtype=pl.String), "n_visits": n_visits, "n_detect": n_detect}
    )
    informative = (n_detect > 0) & (n_detect < n_visits)
    reason = pl.when(pl.col("n_detect") == 0).then(pl.lit("never")).otherwise(pl.lit("always"))

    first = [spec.group, *spec.factors, spec.response, *spec.covariates]
    keys = [visits[name] for name in dict.fromkeys([*first, *sorted(visits.columns)])]
    order = visits.select(pl.arg_sort_by(keys)).to_series().to_numpy().astype(np.intp)
    rows = order[informative[group[order]]]
    factors = [coded(visits[name].gather(rows)) for name in spec.factors]
    terms, indicators = list(spec.covariates), []
    for name, (present, codes) in zip(spec.factors, factors):
        reference = _reference(spec, visits[name], present)
        for code, level in enumerate(present):
            if level != reference:
                terms.append(f"{name}={level}")
                indicators.append((codes, code))
    fix = "use fewer covariates or coarser factors; a numeric column belongs in `covariates`"
    check_limit(len(terms), MOST_TERMS, "nuisance terms", fix, key="factors")

    def matrix(columns: list[Floats] | list[Ints] | list[Flags]) -> Floats:
        return np.array(columns, np.float64).reshape(len(columns), len(rows)).T

    return Survey(
        rows=rows,
        groups=counts.filter(informative),
        dropped=counts.filter(~informative).with_columns(reason=reason),
        group=(np.cumsum(informative) - 1)[group[rows]],
        detected=detected[rows],
        covariates=matrix([visits[name].to_numpy()[rows] for name in spec.covariates]),
        offset=visits[spec.offset].to_numpy()[rows] if spec.offset else np.zeros(len(rows)),
        factors=matrix([codes for _, codes in factors]).astype(np.intp),
        indicators=matrix([codes == code for codes, code in indicators]).astype(bool),
        terms=terms,
    )


def _reference(spec: RulesSpec, factor: pl.Series, present: list[str]) -> str | None:
    references = {folded(name): level for name, level in spec.reference.items()}
    chosen = references.get(folded(factor.name))
    if chosen is None:
        return present[0] if present else None
    if chosen not in (known := levels(factor).to_list()):
        problem = (
            f"no visit has the {factor.name} level {quoted(chosen)}{did_you_mean(chosen, known)}"
        )
        raise Refusal(problem, "name a level that occurs", key="reference")
    return chosen


def unseen_level_visits(survey: Survey, fold: Ints) -> int:
    """Visits with a level that occurs in their own fold only."""
    visit_fold = fold[survey.group]
    unseen = np.zeros(len(visit_fold), bool)
    for level in survey.factors.T:
        present = np.zeros((level.max() + 1, fold.max() + 1), bool)
        present[level, visit_fold] = True
        unseen |= (present.sum(axis=1) == 1)[level]
    return int(unseen.sum())


def evidence(spec: RulesSpec, visits: pl.DataFrame, survey: Survey, fold: Ints) -> str:
    roles = {"group": spec.group, "response": spec.response}
    roles |= {f"covariate {folded(name)}": name for name in spec.covariates}
    roles |= {f"factor {folded(name)}": name for name in spec.factors}
    roles |= {"offset": spec.offset} if spec.offset else {}
    scored = pl.DataFrame({role: visits[name] for role, name in roles.items()})[survey.rows]
    return fingerprint(scored.with_columns(fold=fold[survey.group] + 1).sort(sorted(roles)))
