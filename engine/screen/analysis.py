"""`heldout screen` from its inputs to its tables."""

from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from heldout.engine.parallel.workers import Workers
from heldout.engine.screen.contrasts import contrasts, warn_of_partial
from heldout.engine.screen.keys import Keyed
from heldout.engine.screen.matching import Matching
from heldout.engine.screen.pairing import Pairing, pair_replicates
from heldout.engine.screen.rates import by_family, by_target, family_outcomes
from heldout.engine.screen.roster import planned_trials
from heldout.engine.screen.trials import Trials, evidence
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import counted, listed
from heldout.schemas.result import Result, Warnings, one_row
from heldout.schemas.screen.spec import KEY, ScreenSpec
from heldout.schemas.table import clear_of


@dataclass(frozen=True)
class Plan:
    spec: ScreenSpec
    matching: Matching
    trials: Trials
    pairings: list[Pairing]
    warnings: Warnings


def prepare(spec: ScreenSpec, inputs: Inputs) -> Plan:
    results, warnings = Keyed.of(spec, inputs.tables["results"], "results"), Warnings()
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
    if unavailable:
        warnings.add("unavailable_outcomes", _unavailable(planned, unavailable, planned - reported))
    warn_of_partial(trials, plan.pairings, warnings)
    _warn_of_unaligned(matching.results, warnings)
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
    outcomes, roster, results = _by_trial(spec, matching, trials)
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


def _by_trial(spec: ScreenSpec, matching: Matching, trials: Trials) -> list[pl.DataFrame]:
    """The outcomes, the roster and the results. Each setting adds a column, and never rows."""
    layout, reported = trials.layout, matching.result_row >= 0
    truth = [
        np.tile(trials.affected[layout.targets.of(design)], count)
        for design, count in enumerate(layout.replicates.counts)
    ]
    roster = matching.roster.keys.with_columns(
        affected=np.concatenate(truth).take(matching.planned)
    )
    flags = [own.alias(f"flag{suffix}") for own, suffix in zip(trials.row_flags, trials.suffixes)]
    outcomes = roster.hstack([*flags, pl.Series("reported", reported)])
    results = outcomes.drop("affected").filter("reported").drop("reported")
    keys = KEY[1:] if spec.factors else KEY
    rows = pl.Series(matching.result_row[reported].view(np.uint32))
    # Gathered as a frame: a Series would take its own name, if like ^a.*$, for a pattern.
    further = matching.results.given.drop(*keys, *["flag"] * (not spec.flag), strict=False)
    planned = matching.roster.given.drop(*keys, *["affected"] * (not spec.affected), strict=False)
    return [
        outcomes,
        _joined(roster, planned),
        _joined(results, further[rows] if further.width else further),
    ]


def _joined(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    names = [*ours.columns, *theirs.columns]
    return ours.hstack(
        [
            each.alias(clear_of(each.name, names)) if each.name in ours.columns else each
            for each in theirs
        ]
    )


def _unavailable(planned: int, unavailable: int, omitted: int) -> str:
    causes = f"{counted(omitted, 'omitted row')}, {counted(unavailable - omitted, 'missing flag')}"
    return (
        f"{unavailable:,} of {counted(planned, 'planned trial')} have no outcome ({causes}); "
        "they count as unknown, never as negative"
    )


def _warn_of_unaligned(results: Keyed, warnings: Warnings) -> None:
    if not results.is_numbered:
        return
    sizes = results.keys.group_by("condition", "target", maintain_order=True).len()
    uneven = sizes.filter(pl.col("len").n_unique().over("condition") > 1)["condition"]
    if len(uneven):
        warnings.add(
            "unaligned_replicates",
            f"the targets of {listed(uneven.unique(maintain_order=True))} have unequal numbers of "
            "rows, so their families join rows of different replications; add a column replicate",
        )
