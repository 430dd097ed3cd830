"""The jobs that a learner refuses, found without fitting it."""

from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.gwr import any_weighted
from heldout.engine.select.learners.interface import Fold
from heldout.schemas.refusal import Refusal, check_limit
from heldout.schemas.select.spec import Gwr, Linear, SelectSpec

MOST_GRAM_ENTRIES = 250_000_000
MOST_GWR_ROWS = 500_000
MOST_MOMENTS = 1_000_000_000


def check_size(spec: SelectSpec, sample: Sample, folds: int, tested: int) -> None:
    """For a learner that knows the sample's levels, and predicts `tested` rows."""
    if isinstance(spec.learner, Linear):
        entries = folds * sum(sample.widths) ** 2
        check_limit(entries, MOST_GRAM_ENTRIES, "Gram entries", "use fewer folds", key="k")
    elif isinstance(spec.learner, Gwr):
        fix = "set max_vars, give a bandwidth, or use fewer rows, candidates or levels"
        check_limit(tested, MOST_GWR_ROWS, "rows for gwr", "use fewer rows", key="learner")
        widths = sorted(sample.widths, reverse=True)
        # Each selected column keeps an array of moments, but for the last variable's.
        arrays = max(8, 3 + sum(widths[: spec.max_vars][:-1]))
        moments = arrays * len(spec.bandwidths) * tested * sum(widths)
        check_limit(moments, MOST_MOMENTS, "local moments", fix, key="learner")


def check_folds(spec: SelectSpec, sample: Sample, folds: list[Fold]) -> None:
    check_size(spec, sample, len(folds), len(sample))
    usable = [fold for fold in folds if fold.can_train]
    if not usable or (
        isinstance(spec.learner, Gwr)
        and not any_weighted(sample.xy, usable, spec.learner, spec.bandwidths)
    ):
        problem = "no row can be scored: even the null model predicts none"
        raise Refusal(problem, "lower the buffer, or widen the bandwidth")
