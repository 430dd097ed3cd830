"""`heldout rules` as the shared commands see it."""

from heldout.cli.analyses.rules.summary import headline, summarise
from heldout.cli.run.analysis import Analysis
from heldout.schemas.rules.spec import RulesSpec

RULES = Analysis(
    spec=RulesSpec,
    engine="heldout.engine.rules.analysis",
    tables=(
        "summary", "rules", "folds", "dropped", "deviances", "fits", "coefficients", "honest",
        "seeds", "boot_recs",
    ),
    warnings=(
        "not_converged", "separated", "unseen_levels", "terms_dropped", "few_groups",
        "no_recommendation", "no_better_than_null", "wrong_direction", "unmatched_value",
        "missing_rule_inputs",
    ),
    summarise=summarise,
    headline=headline,
    report="heldout.cli.analyses.rules.report:REPORT",
)  # fmt: skip
