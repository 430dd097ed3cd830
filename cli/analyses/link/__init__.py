"""`heldout link` as the shared commands see it."""

from heldout.cli.analyses.link.summary import (
    headline,
    summarise_fit,
    summarise_predictions,
    summarise_prepared,
    summarise_scale,
)
from heldout.cli.run.analysis import Analysis
from heldout.schemas.inputs import Inputs
from heldout.schemas.link.spec import FitSpec, PredictSpec, PrepareSpec, ScaleSpec
from heldout.schemas.manifest import Manifest

FAILURES = ("hmc_gate_failed", "sampler_failure", "mcmc_audit_gate_failed")
OF_EVIDENCE = ("initial_ignored", "judge_frozen", "order_unbalanced")


def _respelled(manifest: Manifest) -> dict[str, object]:
    """0.1.0's variational engine is gone, and its `mcmc` drew in other coordinates."""
    engine = manifest.spec["control"]["engine"]
    if manifest.version > 1 or engine not in ("variational", "mcmc"):
        return {}
    return {"control.engine": engine.replace("variational", "hmc")}


def _retired(manifest: Manifest, inputs: Inputs) -> str | None:
    return "the engine that made it is gone" if _respelled(manifest) else None


SCALE = Analysis(
    spec=ScaleSpec,
    engine="heldout.engine.link.scale",
    tables=("summary", "points", "judges", "draws", "observations", "judge_draws", "gates"),
    warnings=("disconnected", "one_sided_items", "unjudged_items", "initial_ignored", *FAILURES),
    summarise=summarise_scale,
    report="heldout.cli.analyses.link.report:SCALE",
    respelled=_respelled,
    retired=_retired,
)
PREPARE = Analysis(
    spec=PrepareSpec,
    engine="heldout.engine.link.prepare",
    tables=(
        "summary", "items", "observations", "sources", "fingerprints", "centering", "draws",
        "judge_prior", "judge_draws",
    ),
    warnings=OF_EVIDENCE,
    summarise=summarise_prepared,
    report="heldout.cli.analyses.link.report:PREPARE",
    respelled=_respelled,
    retired=_retired,
)  # fmt: skip
FIT = Analysis(
    spec=PrepareSpec,
    spec_forms={"prepared": FitSpec},
    engine="heldout.engine.link.fit",
    tables=(
        "summary", "items", "observations", "sources", "fingerprints", "posterior", "covariance",
        "modes", "draws", "judge_draws", "gates", "offsets", "sets", "judges", "judge_prior",
    ),
    warnings=(
        *OF_EVIDENCE, "prior_only", "rank_deficient_bridge", "multimodal", "mode_is_shrunk",
        "optimizer_failure", "hessian_not_pd", "quadrature_failure", *FAILURES,
    ),
    summarise=summarise_fit,
    report="heldout.cli.analyses.link.report:FIT",
    respelled=_respelled,
    retired=_retired,
)  # fmt: skip
PREDICT = Analysis(
    spec=PredictSpec,
    engine="heldout.engine.link.predict",
    tables=("summary", "predictions"),
    warnings=(),
    summarise=summarise_predictions,
    headline=headline,
    report="heldout.cli.analyses.link.report:PREDICT",
)
