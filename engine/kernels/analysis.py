"""`heldout kernels` from its inputs to its tables."""

import polars as pl

from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.fit.alternatives import fit_alternatives
from heldout.engine.kernels.output.comparisons import comparison_tables
from heldout.engine.kernels.output.tables import model_tables, study_tables
from heldout.engine.kernels.output.warnings import warn_of_models, warn_of_recordings
from heldout.engine.kernels.plan import Plan, prepare
from heldout.engine.parallel.workers import Workers
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Result, Warnings, one_row
from heldout.schemas.table import folded

__all__ = ["compute", "prepare"]


def compute(plan: Plan, workers: Workers) -> Result:
    spec, study = plan.spec, plan.study
    results = fit_alternatives(plan, workers)
    warnings, by_response = Warnings(), []
    for name, lanes in zip(spec.responses, results.values()):
        models = model_tables([entry for lane in lanes.values() for entry in lane.values()], spec)
        own = {"alternatives": models["alternatives"]}
        own |= comparison_tables(spec, lanes, study.groups) | models
        warn_of_models(spec, lanes, own, warnings)
        if isinstance(spec.response, list):
            label = pl.lit(name, pl.Enum(spec.responses)).alias("response")
            own = {key: table.select(label, pl.all()) for key, table in own.items()}
        by_response.append(own)
    first = by_response[0]
    tables = {"summary": _summary(spec, study, first["comparisons"].filter(lane="own"))}
    tables |= {name: pl.concat(own[name] for own in by_response) for name in first}
    tables |= study_tables(study)
    warn_of_recordings(study, tables["recordings"], warnings)
    evidence = results[folded(spec.responses[0])]["own"][spec.reference].mask.evidence
    return Result(tables, evidence, warnings.notices())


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
        subjects=(int, len(study.subjects)),
        recordings=(int, len(study.recordings)),
        groups=(int, len(study.groups)),
        folds=(int, study.folds),
        interval=(float, study.interval),
    )
