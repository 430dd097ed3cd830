"""`heldout screen` from its inputs to its tables."""

from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from operator import or_

from heldout.engine.parallel.workers import Workers
from heldout.engine.screen.contrasts import contrasts
from heldout.engine.screen.keys import KeyedTable
from heldout.engine.screen.matching import Matching
from heldout.engine.screen.outcome_tables import by_trial, family_outcomes
from heldout.engine.screen.pairing import Pairing, pair_replicates
from heldout.engine.screen.rates import by_family, by_target
from heldout.engine.screen.roster import planned_trials
from heldout.engine.screen.trials import Trials, evidence
from heldout.engine.screen.warnings import warn_of_partial, warn_of_unaligned, warn_of_unavailable
from heldout.schemas.inputs import Inputs
from heldout.schemas.result import Result, Warnings, one_row
from heldout.schemas.screen.spec import ScreenSpec


@dataclass(frozen=True)
class Plan:
    spec: ScreenSpec
    matching: Matching
    trials: Trials
    pairings: list[Pairing]
    warnings: Warnings


def prepare(spec: ScreenSpec, inputs: Inputs) -> Plan:
    results, warnings = KeyedTable.of(spec, inputs.tables["results"], "results"), Warnings()
    roster = planned_trials(spec, inputs, results)
    if spec.factors:
        results = results.labelled_as(roster.designs)
    matching = Matching.of(roster, results, spec.replicates)
    trials = Trials.of(spec, matching, warnings)
    return Plan(spec, matching, trials, pair_replicates(spec, trials, matching), warnings)


def compute(plan: Plan, workers: Workers) -> Result:
    spec, matching, trials = plan.spec, plan.matching, plan.trials
    warnings = deepcopy(plan.warnings)
    planned, reported = len(matching.planned), len(matching.reported)
    unavailable = int(reduce(or_, (own.is_null() for own in trials.row_flags)).sum())
    warn_of_unavailable(planned, unavailable, planned - reported, warnings)
    warn_of_partial(trials, plan.pairings, warnings)
    warn_of_unaligned(matching.results, warnings)
    designs = range(len(trials.outcomes))
    families = [trials.events(design, truth) for design in designs for truth in (False, True)]
    summary = one_row(
        rule=(str, spec.rule or spec.flag),
        level=(float, spec.level),
        wanted_mcse=(float, spec.wanted_mcse),
        uncertainty_unit=(str, "replication"),
        conditions=(int, len(trials.conditions)),
        planned=(int, planned),
        reported=(int, reported),
        available=(int, planned - unavailable),
        unavailable=(int, unavailable),
    )
    outcomes, roster, results = by_trial(spec, matching, trials)
    tables = {
        "summary": summary,
        "by_target": by_target(trials, spec),
        "by_family": by_family(trials, families, spec),
        "outcomes": outcomes,
        "family_outcomes": family_outcomes(trials, families),
        "roster": roster,
        "results": results,
        "contrasts": contrasts(trials, families, plan.pairings, spec),
    }
    return Result(tables, evidence(trials), warnings.notices())
