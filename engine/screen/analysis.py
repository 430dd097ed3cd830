"""`heldout screen` from its inputs to its tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.parallel.workers import Workers
from heldout.engine.screen.contrasts import Pairing, contrasts, pair_replicates
from heldout.engine.screen.rates import by_family, by_target
from heldout.engine.screen.trials import UNAVAILABLE, Trials, as_flags, evidence, match_results
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import counted
from heldout.schemas.result import Result, Warnings, one_row
from heldout.schemas.screen.spec import KEY, ScreenSpec


@dataclass(frozen=True)
class Plan:
    spec: ScreenSpec
    roster: pl.DataFrame
    results: pl.DataFrame
    trials: Trials
    pairings: list[Pairing]


def prepare(spec: ScreenSpec, inputs: Inputs) -> Plan:
    roster, results = inputs.tables["roster"], inputs.tables["results"]
    trials = match_results(roster, results)
    return Plan(spec, roster, results, trials, pair_replicates(trials.layout, spec))


def compute(plan: Plan, workers: Workers) -> Result:
    spec, roster, results, trials = plan.spec, plan.roster, plan.results, plan.trials
    unavailable = int(np.count_nonzero(trials.row_outcome == UNAVAILABLE))
    warnings = Warnings()
    if unavailable:
        omitted = roster.height - results.height
        warnings.add("unavailable_outcomes", _unavailable(roster.height, unavailable, omitted))
    differences = contrasts(trials, plan.pairings, spec.level, warnings)
    family_rates, family_outcomes = by_family(trials, spec)
    reported, flags = trials.result_row >= 0, as_flags(trials.row_outcome)
    outcomes = roster.select(*KEY, "affected", flags, reported=pl.Series(reported))
    rows = pl.Series(trials.result_row[reported].view(np.uint32))
    # Gathered as a frame: a Series would take its own name, if like ^a.*$, for a pattern.
    further = results.drop(*KEY, "flag")
    further = further[rows] if further.width else further
    summary = one_row(
        rule=(str, spec.rule),
        level=(float, spec.level),
        wanted_mcse=(float, spec.wanted_mcse),
        uncertainty_unit=(str, "replication"),
        conditions=(int, len(trials.layout.conditions)),
        planned=(int, roster.height),
        reported=(int, results.height),
        available=(int, roster.height - unavailable),
        unavailable=(int, unavailable),
    )
    tables = {
        "summary": summary,
        "by_target": by_target(trials, spec),
        "by_family": family_rates,
        "outcomes": outcomes,
        "family_outcomes": family_outcomes,
        "roster": roster,
        "results": outcomes.filter("reported").select(*KEY, "flag").hstack(further.get_columns()),
        "contrasts": differences,
    }
    return Result(tables, evidence(trials), warnings.notices())


def _unavailable(planned: int, unavailable: int, omitted: int) -> str:
    causes = f"{counted(omitted, 'omitted row')}, {counted(unavailable - omitted, 'missing flag')}"
    return (
        f"{unavailable:,} of {counted(planned, 'planned trial')} have no outcome ({causes}); "
        "they count as unknown, never as negative"
    )
