"""`heldout kernels` as the shared commands see it."""

from heldout.cli.analyses.kernels.summary import headline, summarise
from heldout.cli.run.analysis import Analysis
from heldout.schemas.kernels.spec import KernelsSpec

KERNELS = Analysis(
    spec=KernelsSpec,
    engine="heldout.engine.kernels.analysis",
    tables=(
        "summary", "alternatives", "comparisons", "contributions", "group_deltas", "group_scores",
        "alpha_scores", "kernels", "coefficients", "evidence", "recordings", "masks",
        "subject_curves", "curve_contrasts", "condition_curves", "event_averages", "traces",
    ),
    warnings=(
        "reference_failed", "alternative_failed", "descriptive_only", "dropped_frames",
        "events_outside", "duplicate_events", "constant_group", "singular_design", "alpha_at_edge",
        "no_skill", "optimistic_score", "events_missing", "too_few_subjects",
    ),
    summarise=summarise,
    headline=headline,
    report="heldout.cli.analyses.kernels.report:REPORT",
)  # fmt: skip
