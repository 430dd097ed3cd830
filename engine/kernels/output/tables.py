"""The tables of the alternatives and of the recordings."""

from typing import Any

import numpy as np
import polars as pl

from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.fit.alternatives import LaneResult, ModelFit
from heldout.engine.kernels.fit.residuals import STATISTICS
from heldout.engine.kernels.output import curve_tables
from heldout.engine.kernels.output.traces import trace_table
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.result import Failure, Schema, floats, texts

LEADING: Schema = {"lane": str, "alternative": str}
RECORDING: Schema = {"subject": str, "session": str}
SCHEMAS: dict[str, Schema] = {
    "alternatives": texts("id", "rationale", "status", "failure", "reason")
    | {"columns": int, "samples": int}
    | floats("r2", "r2_same_folds", "alpha", "intercept", "band_critical", "band_widened")
    | floats("pooled_r2", *STATISTICS)
    | {"evidence": str},
    "group_scores": {"group": str, "fold": int, "sessions": int, "samples": int}
    | floats("alpha", "r2", *STATISTICS),
    "alpha_scores": {"alpha": float, "fold": int, "r2": float},
    "evidence": RECORDING
    | {"slots": int, "retained": int, "coverage": float, "runs": int, "fingerprint": str},
}


def model_tables(entries: list[LaneResult], spec: KernelsSpec) -> dict[str, pl.DataFrame]:
    schemas = SCHEMAS | curve_tables.SCHEMAS
    parts = {name: [pl.DataFrame(schema=LEADING | schema)] for name, schema in schemas.items()}
    for entry in entries:
        own: list[tuple[str, Any]] = [("alternatives", [_alternative(entry)])]
        own += [("evidence", _evidence(entry))]
        if fit := entry.fit:
            own += [("group_scores", _groups(entry, fit)), ("alpha_scores", _alphas(entry, fit))]
            own += curve_tables.parts(entry, fit, spec)
        for name, rows in own:
            frame = pl.DataFrame(rows, schemas[name])
            leading = (
                pl.Series(column, [label]).new_from_index(0, frame.height)
                for column, label in zip(LEADING, (entry.lane, entry.name))
            )
            parts[name].append(pl.DataFrame([*leading, *frame]))
    tables = {name: pl.concat(frames) for name, frames in parts.items()}
    return tables | ({"traces": trace_table(entries)} if spec.traces else {})


def _alternative(entry: LaneResult) -> dict[str, Any]:
    declared, fit = entry.model.declared, entry.outcome
    row = {"id": declared.identifier(entry.mask.study.validation), "rationale": declared.rationale}
    if isinstance(fit, Failure):
        return row | {"status": "failed", "failure": fit.code, "reason": fit.reason}
    samples = int(entry.mask.counts.sum())
    statistics = fit.held_out.residuals.statistics(slice(None))
    return {
        **row,
        **statistics,
        "status": "ok",
        "columns": entry.model.width,
        "samples": samples,
        "r2": fit.scores.r2,
        "r2_same_folds": fit.scores.r2_same_folds,
        "alpha": fit.scores.alpha,
        "intercept": fit.curves.intercept,
        **fit.curves.bands,
        "pooled_r2": 1 - samples * statistics["rmse"] ** 2 / fit.response_scatter,
        "evidence": entry.mask.evidence,
    }


def _groups(entry: LaneResult, fit: ModelFit) -> list[dict[str, Any]]:
    study, rows = entry.mask.study, []
    for group, (label, fold) in enumerate(zip(study.groups, entry.mask.fold_of.tolist())):
        own = study.group_of == group
        counts = {"sessions": int(own.sum()), "samples": entry.mask.group_counts[group]}
        scores = {"alpha": fit.scores.fold_alphas[fold], "r2": fit.scores.by_group[group]}
        scores |= fit.held_out.residuals.statistics(own)
        rows.append({"group": label, "fold": fold + 1} | counts | scores)
    return rows


def _alphas(entry: LaneResult, fit: ModelFit) -> dict[str, Any]:
    alpha, fold = np.indices(fit.scores.by_alpha.shape).reshape(2, -1)
    return {"alpha": entry.model.alphas[alpha], "fold": fold + 1, "r2": fit.scores.by_alpha.ravel()}


def _evidence(entry: LaneResult) -> dict[str, Any]:
    mask, recordings = entry.mask, entry.mask.study.recordings
    return {
        "subject": [each.subject for each in recordings],
        "session": [each.session for each in recordings],
        "slots": [len(each.clock) for each in recordings],
        "retained": mask.counts,
        "coverage": mask.coverage,
        "runs": mask.runs,
        "fingerprint": mask.fingerprints,
    }


def study_tables(study: Study) -> dict[str, pl.DataFrame]:
    recordings, masks = [], []
    for each in study.recordings:
        names, clock = {"subject": each.subject, "session": each.session}, each.clock
        slots = {"slots": len(clock), "dropped": clock.dropped}
        timing = {"interval": clock.interval, "jitter": clock.jitter}
        events = {"events": each.event_count, "events_outside": each.events_outside}
        recordings.append(names | slots | timing | events)
        masks += [
            names | {"column": name, "invalid": int(np.count_nonzero(np.isnan(each.signals[key])))}
            for key, name in study.signals.items()
        ]
    return {"recordings": pl.DataFrame(recordings), "masks": pl.DataFrame(masks)}
