"""`heldout link` as the shared commands see it."""

from heldout.cli.analyses.link.summary import (
    headline,
    summarise_fit,
    summarise_predictions,
    summarise_prepared,
    summarise_scale,
)
from heldout.cli.run.analysis import Analysis
from heldout.schemas.link.spec import FitSpec, PredictSpec, PrepareSpec, ScaleSpec

FAILURES = ("optimizer_failure", "variational_failure", "sampler_failure", "mcmc_audit_gate_failed")

SCALE = Analysis(
    spec=ScaleSpec,
    engine="heldout.engine.link.scale",
    tables=("summary", "points", "draws", "observations", "stretch", "gates"),
    warnings=("disconnected", "one_sided_items", "unjudged_items", "initial_ignored", *FAILURES),
    summarise=summarise_scale,
    report="heldout.cli.analyses.link.report:SCALE",
)
PREPARE = Analysis(
    spec=PrepareSpec,
    engine="heldout.engine.link.prepare",
    tables=(
        *("summary", "items", "observations", "sources", "fingerprints"),
        *("centering", "draws", "stretch"),
    ),
    warnings=("initial_ignored",),
    summarise=summarise_prepared,
    report="heldout.cli.analyses.link.report:PREPARE",
)
FIT = Analysis(
    spec=PrepareSpec,
    spec_forms={"prepared": FitSpec},
    engine="heldout.engine.link.fit",
    tables=(
        *("summary", "items", "observations", "sources", "fingerprints"),
        *("posterior", "covariance", "modes", "judge_moves", "draws", "gates"),
    ),
    warnings=(
        *("initial_ignored", "rank_deficient_bridge", "multimodal", "mode_is_shrunk"),
        *("hessian_not_pd", "quadrature_failure", *FAILURES),
    ),
    summarise=summarise_fit,
    report="heldout.cli.analyses.link.report:FIT",
)
PREDICT = Analysis(
    spec=PredictSpec,
    engine="heldout.engine.link.predict",
    tables=("summary", "predictions"),
    warnings=(),
    summarise=summarise_predictions,
    headline=headline,
    report="heldout.cli.analyses.link.report:PREDICT",
)
