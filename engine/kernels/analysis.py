"""`heldout kernels` from its inputs to its tables."""

import polars as pl

from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.fit.lanes import fit_lanes
from heldout.engine.kernels.output.comparisons import comparison_tables
from heldout.engine.kernels.output.tables import model_tables, study_tables
from heldout.engine.kernels.output.warnings import notices
from heldout.engine.kernels.plan import Plan, prepare
from heldout.engine.parallel.workers import Workers
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Result, one_row

__all__ = ["compute", "prepare"]


def compute(plan: Plan, workers: Workers) -> Result:
    spec, study, lanes = plan.spec, plan.study, fit_lanes(plan, workers)
    models = model_tables(entry for lane in lanes.values() for entry in lane.values())
    comparisons = comparison_tables(spec, lanes, study.groups)
    tables = {
        "summary": _summary(spec, study, comparisons["comparisons"].filter(lane="own")),
        "alternatives": models["alternatives"],
    }
    tables |= comparisons | models | study_tables(study)
    evidence = lanes["own"][spec.reference].mask.evidence
    return Result(tables, evidence, notices(spec, study, lanes, tables))


def _summary(spec: KernelsSpec, study: Study, own: pl.DataFrame) -> pl.DataFrame:
    comparable = own["r2"].filter(own["status"].is_in(["reference", "direct"]))
    return one_row(
        intent=(str, spec.intent),
        reference=(str, spec.reference),
        reference_r2=(float, own["reference_r2"][0]),
        alternatives=(int, own.height),
        succeeded=(int, own["r2"].count()),
        failed=(int, own["r2"].null_count()),
        comparable=(int, len(comparable)),
        descriptive_only=(int, (own["status"] == "descriptive_only").sum()),
        r2_min=(float, comparable.min()),
        r2_max=(float, comparable.max()),
        subjects=(int, len({each.subject for each in study.recordings})),
        recordings=(int, len(study.recordings)),
        groups=(int, len(study.groups)),
        folds=(int, study.folds),
        interval=(float, study.interval),
    )
