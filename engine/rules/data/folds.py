"""Each modelled group's fold, numbered from 0."""

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Ints
from heldout.engine.rules.data.survey import Survey
from heldout.schemas.cell_checks import bad_cells, check_unique
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import Refusal, counted, listed
from heldout.schemas.rules.spec import RulesSpec


def main_folds(spec: RulesSpec, inputs: Inputs, survey: Survey) -> Ints:
    _check_enough_groups(survey, spec.folds if isinstance(spec.folds, int) else 2)
    if isinstance(spec.folds, int):
        return stratified_folds(survey, spec.folds, spec.seed)
    return _from_table(inputs.tables["folds"], survey)


def stratified_folds(survey: Survey, folds: int, seed: int) -> Ints:
    """Groups with like numbers of detections go to different folds."""
    rng = np.random.default_rng(seed)
    detections = survey.groups["n_detect"].to_numpy()
    ranked = np.lexsort((rng.random(len(detections)), -detections))
    dealt = np.concatenate([rng.permutation(folds) for _ in range(0, len(ranked), folds)])
    return dealt[np.argsort(ranked)]


def _check_enough_groups(survey: Survey, folds: int) -> None:
    groups = survey.groups.height
    if groups < folds:
        raise Refusal(
            f"{folds} folds need as many groups with both outcomes, but the visits have {groups} "
            f"(and {survey.dropped.height} with one outcome only)",
            "use fewer folds (2 or more), or divide the visits into more groups",
            key="folds",
        )


def _from_table(table: pl.DataFrame, survey: Survey) -> Ints:
    names, group = survey.groups["group"], table["group"].cast(pl.String)
    modelled = group.is_in(names.implode())
    only_modelled = pl.select(pl.when(modelled).then(group)).to_series()
    check_unique(only_modelled, "folds", "give each group one fold")
    if len(absent := names.filter(~names.is_in(group.implode()))):
        problem = (
            f"the folds table lacks {counted(len(absent), 'modelled group')}: {listed(absent)}"
        )
        raise Refusal(problem, "give every group with both outcomes a fold", table="folds")
    if (wrong := modelled & (table["fold"] < 1).fill_null(True)).any():
        rule = "column fold must be a whole number from 1"
        raise bad_cells(table["fold"], wrong, rule, "number the folds 1, 2, ...", "folds")
    fold = table["fold"].filter(modelled).gather(group.filter(modelled).arg_sort()).to_numpy() - 1
    used = np.unique(fold)
    _check_enough_groups(survey, int(used[-1]) + 1)
    if empty := sorted(set(range(max(used[-1] + 1, 2))) - set(used)):
        problem = f"fold {listed(k + 1 for k in empty)} is empty: it holds no modelled group"
        raise Refusal(problem, "number 2 or more folds 1, 2, ... with no gap", table="folds")
    return np.asarray(fold, np.intp)
