"""The jobs that a learner refuses, found without fitting it."""

import numpy as np

from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.learners.neighbourhoods import Neighbourhoods
from heldout.schemas.refusal import Refusal, check_limit
from heldout.schemas.select.spec import Gwr, Linear, SelectSpec

MOST_GRAM_ENTRIES = 250_000_000
MOST_GWR_ROWS = 500_000
MOST_MOMENTS = 1_000_000_000
MOST_LOCAL_WORK = 10**12


def check_size(spec: SelectSpec, sample: Sample, folds: int, tested: int) -> None:
    """For a learner that knows the sample's levels, and predicts `tested` rows."""
    if isinstance(spec.learner, Linear):
        entries = folds * sum(sample.widths) ** 2
        check_limit(entries, MOST_GRAM_ENTRIES, "Gram entries", "use fewer folds", key="k")
        if spec.family != "gaussian":
            values = folds * len(sample) * sum(sample.widths)
            check_limit(values, MOST_GRAM_ENTRIES, "folds × rows × columns", "use fewer", key="k")
    elif isinstance(spec.learner, Gwr):
        fix = "set max_vars, give a bandwidth, or use fewer rows, candidates or levels"
        check_limit(tested, MOST_GWR_ROWS, "rows for gwr", "use fewer rows", key="learner")
        always = len(spec.always)
        widths = sample.widths[:always] + sorted(sample.widths[always:], reverse=True)
        # Each selected column keeps an array of moments, but for the last variable's.
        arrays = max(8, 3 + sum(widths[: spec.max_vars and spec.max_vars + always][:-1]))
        moments = arrays * len(spec.bandwidths) * tested * sum(widths)
        check_limit(moments, MOST_MOMENTS, "local moments", fix, key="learner")
        if spec.unseen_levels == "average":  # otherwise a category of rare levels is never fitted
            work = len(spec.bandwidths) * tested * max(widths, default=0) ** 3
            fix = "merge the rarer levels of the widest category, or use another learner"
            check_limit(work, MOST_LOCAL_WORK, "rows × levels³ for gwr", fix, key="learner")


def check_folds(spec: SelectSpec, sample: Sample, folds: list[Fold]) -> None:
    check_size(spec, sample, len(folds), len(sample))
    usable = [fold for fold in folds if fold.can_train]
    if not any(_is_predicted(spec, sample, fold) for fold in usable):
        problem = "no row can be scored: even the null model predicts none"
        raise Refusal(problem, "lower the buffer, or widen the bandwidth")
    if spec.metric == "auc" and not any(np.ptp(sample.response[fold.test]) for fold in usable):
        problem = "no fold holds both a presence and an absence, so there is no auc"
        raise Refusal(problem, "use fewer folds, or another metric", key="metric")


def _is_predicted(spec: SelectSpec, sample: Sample, fold: Fold) -> bool:
    if not isinstance(spec.learner, Gwr):
        return True
    around = Neighbourhoods(spec.learner, spec.bandwidths, sample.place[fold.train])
    return around.reaches(sample.place[fold.test])
