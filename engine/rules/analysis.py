"""`heldout rules` from its inputs to its tables."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.parallel.workers import Workers
from heldout.engine.rules import stability
from heldout.engine.rules.data.counts import Counts, check_some_rule_varies, count_patterns
from heldout.engine.rules.data.folds import main_folds, stratified_folds
from heldout.engine.rules.data.grid import Grid, build_grid
from heldout.engine.rules.data.patterns import Patterns, find_patterns
from heldout.engine.rules.data.survey import Survey, build_survey, evidence, unseen_level_visits
from heldout.engine.rules.selection import Selector
from heldout.engine.rules.tables import Scored, main_tables
from heldout.engine.rules.training_sets import TrainingSets
from heldout.engine.rules.warnings import notices
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import Refusal, check_limit
from heldout.schemas.result import Result
from heldout.schemas.rules.spec import RulesSpec

MOST_RULE_VISITS = 2e10
MOST_STORED = 2e8  # deviances and coefficients
MOST_DENSE_CELLS = 1e8


@dataclass(frozen=True)
class Plan:
    spec: RulesSpec
    grid: Grid
    survey: Survey
    training: TrainingSets
    patterns: Patterns
    counts: Counts
    evidence: str


def prepare(spec: RulesSpec, inputs: Inputs) -> Plan:
    visits = inputs.tables["visits"]
    grid, survey = build_grid(spec, inputs), build_survey(spec, visits)
    training = _training_sets(spec, inputs, survey)
    _check_size(spec, survey, training, grid.table.height)
    patterns = find_patterns(
        spec.rule_in, visits, inputs.headers["visits"], survey.rows, grid.table
    )
    counts = count_patterns(survey, patterns.bits)
    check_some_rule_varies(counts, survey, spec.group)
    digest = evidence(spec, visits, survey, training.splits[0])
    return Plan(spec, grid, survey, training, patterns, counts, digest)


def compute(plan: Plan, workers: Workers) -> Result:
    from heldout.engine.rules.fitting.fits import Fitter, fit_patterns  # which imports Numba

    spec, grid, survey = plan.spec, plan.grid, plan.survey
    training, patterns = plan.training, plan.patterns
    fitter = Fitter(survey, training.train, spec.prior_sd, dense=spec.fit == "dense")
    null = fitter.fit(np.zeros_like(patterns.bits[:1]))
    fits = fit_patterns(fitter, patterns.bits, workers)
    scores = training.of_split(fits, 0)
    null_deviance = training.of_split(null, 0).deviance[0]
    selector = Selector(grid, patterns.of_rule, spec.se_multiple, spec.direction)
    choice = selector.choose(scores)
    fold = training.splits[0]
    unseen = unseen_level_visits(survey, fold)
    scored = Scored(
        survey, grid, patterns, plan.counts, fold, unseen, fits, null, scores, null_deviance, choice
    )

    tables = main_tables(scored, spec.response)
    if spec.extra:
        resampled = stability.bootstrap(spec, selector, scores, workers)
        tables["rules"] = tables["rules"].with_columns(resampled.shares)
        tables["honest"] = stability.nested_selection(
            training, fits, selector, scores, null_deviance
        )
        tables["seeds"] = stability.more_seeds(spec.seeds_more, training, fits, selector, choice)
        tables["boot_recs"] = resampled.recommendations
    warnings = patterns.notices + notices(scored, spec)
    return Result(tables, plan.evidence, warnings)


def _training_sets(spec: RulesSpec, inputs: Inputs, survey: Survey) -> TrainingSets:
    fold = main_folds(spec, inputs, survey)
    folds, refit = int(fold.max()) + 1, spec.extra and spec.nested == "refit"
    if refit and folds == 2:
        problem = "`nested: refit` leaves out two folds at a time, so it needs 3 folds, not 2"
        raise Refusal(problem, "use more folds, or `nested: reuse`", key="nested")
    more = [stratified_folds(survey, folds, seed) for seed in spec.seeds_more] if spec.extra else []
    return TrainingSets([fold, *more], with_pairs=refit)


def _check_size(spec: RulesSpec, survey: Survey, training: TrainingSets, rules: int) -> None:
    visits, groups, terms = len(survey.rows), survey.groups.height, len(survey.terms) + 1
    smaller = "use a coarser grid, fewer folds or fewer seeds"
    check_limit(
        rules * visits, MOST_RULE_VISITS, "rules times modelled visits", smaller, key="grid"
    )
    scorings = len(training.splits) + (training.folds - 1 if training.with_pairs else 0)
    stored = rules * (groups * scorings + terms * training.sets) + 8 * groups * training.sets
    check_limit(stored, MOST_STORED, "deviances and coefficients", smaller, key="grid")
    if spec.extra:
        check_limit(spec.n_boot * groups, MOST_STORED, "resampled groups", "lower it", key="n_boot")
    if spec.fit == "dense":
        cells = visits * (groups + terms)
        check_limit(cells, MOST_DENSE_CELLS, "cells in the design", "use `fit: fe`", key="fit")
