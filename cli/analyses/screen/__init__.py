"""`heldout screen` as the shared commands see it."""

from heldout.cli.analyses.screen.summary import headline, summarise
from heldout.cli.run.analysis import Analysis
from heldout.schemas.screen.spec import ScreenSpec

SCREEN = Analysis(
    spec=ScreenSpec,
    engine="heldout.engine.screen.analysis",
    tables=(
        "summary", "by_target", "by_family", "outcomes", "family_outcomes", "roster", "results",
        "contrasts",
    ),
    warnings=(
        "unavailable_outcomes", "contrast_partial", "unaligned_replicates", "unmatched_value",
    ),
    summarise=summarise,
    headline=headline,
    report="heldout.cli.analyses.screen.report:REPORT",
)  # fmt: skip
