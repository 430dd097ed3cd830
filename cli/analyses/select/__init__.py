"""`heldout select` as the shared commands see it."""

from heldout.cli.analyses.select.map_summary import summarise_map
from heldout.cli.analyses.select.retired import retired
from heldout.cli.analyses.select.summary import headline, summarise
from heldout.cli.run.analysis import Analysis
from heldout.schemas.select.map import MapSpec
from heldout.schemas.select.spec import SelectSpec

SELECT = Analysis(
    spec=SelectSpec,
    engine="heldout.engine.select.analysis",
    tables=(
        "summary", "selected", "history", "folds", "fold_sizes", "predictions", "variogram",
        "split", "estimation", "outer", "outer_selected", "frequency", "training", "distances",
    ),
    warnings=(
        "rows_dropped", "random_folds", "blocks_below_range", "no_range", "k_reduced",
        "folds_unbalanced", "rows_unscored", "set_unscorable", "constant_candidate",
        "nothing_selected", "split_refined", "holdout_failed", "outer_failed", "wide_extent",
        "looks_like_degrees", "no_skill", "range_ignored",
    ),
    summarise=summarise,
    headline=headline,
    report="heldout.cli.analyses.select.report:REPORT",
    retired=retired,
)  # fmt: skip

MAP = Analysis(
    spec=MapSpec,
    engine="heldout.engine.select.mapping.analysis",
    tables=("summary", "predictions", "variables", "raster"),
    warnings=("no_skill", "unseen_levels", "learner_changed"),
    summarise=summarise_map,
    report="heldout.cli.analyses.select.map_report:REPORT",
)
