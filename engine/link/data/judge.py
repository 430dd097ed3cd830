"""What a link knows of its judge beforehand, and whether that is frozen or estimated."""

from dataclasses import dataclass, field
from itertools import combinations
from math import hypot
from typing import Any

import numpy as np
import polars as pl

from heldout.engine.link.data import judgments
from heldout.engine.link.data.payloads import valid_summary
from heldout.engine.link.model import BIAS_PRIOR_SD, JudgeLaw
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.inputs import Inputs, Parent
from heldout.schemas.link.control import E2, SAMPLERS
from heldout.schemas.link.spec import ROLES, PrepareSpec, has_bias, has_lapses
from heldout.schemas.refusal import Refusal

# The prior's mean and variance. For logit ε under Beta(2, 20), ψ(2) − ψ(20) and ψ′(2) + ψ′(20).
PRIOR_MEAN = np.array([0.0, -sum(1 / n for n in range(2, 20))])
PRIOR_VARIANCE = np.array([BIAS_PRIOR_SD**2, np.pi**2 / 3 - 1 - sum(n**-2 for n in range(1, 20))])
FEWEST_DRAWS = 50  # to regress a shape on the judge
APART_SDS, APART_LOGITS = 3.3, 0.3


@dataclass(frozen=True)
class KnownJudge:
    values: dict[str, Any]  # `Judge`'s keys, with a scale's estimates and their SDs
    is_estimated: bool = False
    law: JudgeLaw | None = None  # in place of the priors
    draws: list[pl.DataFrame] = field(default_factory=list)  # E2: β and ε, for each set's draws
    needs_rescaling: bool = False


def judge_values(spec: PrepareSpec, inputs: Inputs) -> dict[str, Any]:
    values = spec.judge.model_dump(exclude={"artifact"})
    if not spec.judge.artifact:
        return values
    scale = valid_summary(inputs.parents["judge.artifact"], "judge.artifact")
    names = ("model_variant", "beta", "epsilon", "beta_sd", "epsilon_sd")
    values |= {name: scale[name] for name in names if scale[name] is not None}
    return values | {"source": f"the scale of {scale['set_id'] or 'one set'}"}


def known_judge(spec: PrepareSpec, inputs: Inputs, rows: pl.DataFrame) -> KnownJudge:
    """`rows` are all the judgments in the likelihood."""
    values = judge_values(spec, inputs)
    if not spec.judge.artifact:
        return KnownJudge(values, spec.judge.is_unknown)
    source, variant = inputs.parents["judge.artifact"], values["model_variant"]
    keys = [f"{role}.artifact" for role in ROLES]
    scales = [inputs.parents[key] for key in keys if key in inputs.parents]
    if not spec.per_judge:
        _check_one_judge([*scales, source])
    if spec.control.engine not in SAMPLERS or variant == "btl":
        return KnownJudge(values)

    # A scale of judgments that are used here too would count them twice.
    within = rows.filter(~judgments.IS_CROSS).partition_by("a_set")
    used = [rows, *within, *(each.table("observations") for each in scales)]
    own = source.table("observations")
    is_pilot = not any(judgments.are_same(own, each, with_sets=False) for each in used)
    pilot = [_law_of(source, variant)] if is_pilot else []
    if spec.estimator != E2:
        return KnownJudge(values, True, _combined(pilot, variant) if pilot else None)
    if len(scales) < len(ROLES):
        return KnownJudge(values)
    draws = [_judge_draws(each) for each in scales]
    if min(map(len, draws)) < FEWEST_DRAWS:
        return KnownJudge(values, needs_rescaling=True)
    laws = [*(_law_of(each, variant) for each in scales), *pilot]
    return KnownJudge(values, True, _combined(laws, variant), draws)


def _check_one_judge(scales: list[Parent]) -> None:
    summaries = [each.summary for each in scales if each.summary["beta_sd"] is not None]
    for one, other in combinations(summaries, 2):
        apart = abs(one["beta"] - other["beta"])
        if apart > max(APART_LOGITS, APART_SDS * hypot(one["beta_sd"], other["beta_sd"])):
            found = (
                f"{s['beta']:.2f} (SD {s['beta_sd']:.2f}) for {s['set_id'] or 'one set'}"
                for s in (one, other)
            )
            raise Refusal(
                f"the scales were not judged alike: their position bias is {' and '.join(found)}",
                "give the judgments a `judge` column, and use joint_offset (E3) with "
                "`per_judge: true`; or give the judge as numbers",
                key="judge.artifact",
            )


def _judge_draws(scale: Parent) -> pl.DataFrame:
    if "judge_draws" not in scale.manifest.tables:
        return pl.DataFrame()
    return scale.table("judge_draws").filter(pl.col("judge").is_null()).select("beta", "epsilon")


def _terms(variant: str) -> Ints:
    return np.flatnonzero([has_bias(variant), has_lapses(variant)])


def _law_of(scale: Parent, variant: str) -> tuple[Floats, Floats]:
    """The mean and covariance of the variant's terms, among β and logit ε."""
    if len(draws := _judge_draws(scale)) < FEWEST_DRAWS:
        return _law_of_summary(scale.summary, variant)
    logit = (pl.col("epsilon") / (1 - pl.col("epsilon"))).log()
    values = draws.select("beta", logit).to_numpy()[:, _terms(variant)]
    return values.mean(axis=0), np.atleast_2d(np.cov(values.T))


def _law_of_summary(summary: dict[str, Any], variant: str) -> tuple[Floats, Floats]:
    epsilon, terms = summary["epsilon"] or 0.5, _terms(variant)
    mean = np.array([summary["beta"], np.log(epsilon / (1 - epsilon))])
    logit_sd = (summary["epsilon_sd"] or 0) / (epsilon * (1 - epsilon))  # by the delta method
    sd = np.array([summary["beta_sd"] or 0, logit_sd])
    return mean[terms], np.diag(sd[terms] ** 2)


def pilot_law(summary: dict[str, Any]) -> JudgeLaw:
    """From a scale's estimates and their SDs alone."""
    variant = summary["model_variant"]
    return _combined([_law_of_summary(summary, variant)], variant)


def _combined(laws: list[tuple[Floats, Floats]], variant: str) -> JudgeLaw:
    """The product of the laws, with the prior that each of them holds counted once."""
    terms, law = _terms(variant), JudgeLaw()
    precisions = [np.linalg.inv(covariance) for _, covariance in laws]
    precision = np.sum(precisions, axis=0)
    pull = np.sum([each @ mean for each, (mean, _) in zip(precisions, laws)], axis=0)
    surplus = np.diag((len(laws) - 1) / PRIOR_VARIANCE[terms])
    # Scales that say next to nothing can be, by chance, wider together than their priors.
    while np.linalg.eigvalsh(precision - 1.2 * surplus).min() <= 0:
        surplus /= 2
    law.precision[np.ix_(terms, terms)] = precision - surplus
    law.mean[terms] = np.linalg.solve(precision - surplus, pull - surplus @ PRIOR_MEAN[terms])
    return law
