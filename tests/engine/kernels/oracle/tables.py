"""Every table of a run."""

from collections import defaultdict

import numpy as np

from .design import Study
from .fit import Fit, t_interval
from .signals import event_averages, traces
from .subjects import condition_curves, curve_contrasts, subject_curves


def compare(other, baseline):
    """The comparison's row, and its differences by group."""
    row = dict.fromkeys(["delta", "group_delta", "se", "lower", "upper", "groups"])
    if other.r2 is None or baseline.r2 is None:
        return row | {"status": "failed"}, {}
    if other is baseline:
        return row | {"status": "reference", "delta": 0.0}, {}
    if not all(map(np.array_equal, other.masks, baseline.masks, strict=False)):
        return row | {"status": "descriptive_only"}, {}
    deltas = {
        g: None if r2 is None else r2 - baseline.by_group[g] for g, r2 in other.by_group.items()
    }
    study, by_unit = other.study, defaultdict(list)
    for group, delta in deltas.items():
        if delta is not None:
            by_unit[study.unit_of[group]].append(delta)
    known = [np.mean(each) for each in by_unit.values()]
    row = {"status": "direct", "delta": other.r2 - baseline.r2, "group_delta": np.mean(known)}
    return row | {"groups": len(known)} | t_interval(np.mean(known), known, study.level), deltas


def lane_tables(spec, lane, fits, tables):
    reference, pairs = fits[spec["reference"]], {}
    for name, fit in fits.items():
        leading = {"lane": lane, "alternative": name}
        if fit.r2 is not None:
            for table in (
                subject_curves,
                curve_contrasts,
                condition_curves,
                event_averages,
                traces,
            ):
                fit.tables[table.__name__] = [*table(fit)]
        for table, rows in fit.tables.items():
            tables[table] += [leading | row for row in rows]
        row, pairs[name, reference.name] = compare(fit, reference)
        tables["comparisons"].append(leading | row | {"r2": fit.r2, "reference_r2": reference.r2})
    for each in spec.get("contributions", []):
        full, reduced = fits[each["full"]], fits[each["reduced"]]
        row, pairs[full.name, reduced.name] = compare(full, reduced)
        whole, part = ({*fit.kernels, *fit.ramps, *fit.covariates} for fit in (full, reduced))
        row |= {"removed": ", ".join(sorted(whole - part)), "lane": lane}
        tables["contributions"].append(each | row | {"full_r2": full.r2, "reduced_r2": reduced.r2})
    tables["group_deltas"] += [
        {"lane": lane, "alternative": name, "baseline": baseline, "group": group, "delta": delta}
        for name in fits
        for (other, baseline), deltas in pairs.items()
        for group, delta in deltas.items()
        if other == name
    ]


def summary(spec, study, comparisons):
    own = [row for row in comparisons if row["lane"] == "own"]
    comparable = [row["r2"] for row in own if row["status"] in ("reference", "direct")]
    return {
        "intent": spec["intent"],
        "reference": spec["reference"],
        "reference_r2": own[0]["reference_r2"],
        "alternatives": len(own),
        "succeeded": sum(row["r2"] is not None for row in own),
        "failed": sum(row["r2"] is None for row in own),
        "comparable": len(comparable),
        "descriptive_only": sum(row["status"] == "descriptive_only" for row in own),
        "r2_min": min(comparable, default=None),
        "r2_max": max(comparable, default=None),
        "subjects": len(study.subjects),
        "recordings": len(study.recordings),
        "groups": len(study.groups),
        "folds": study.folds,
        "interval": study.delta,
    }


def expected_tables(spec, samples, events, conditions=None):
    study, tables = Study(spec, samples, events, conditions), defaultdict(list)
    models, given = spec["alternatives"], spec.get("response", "response")
    responses = given if isinstance(given, list) else [given]
    covariates = [name for model in models for name in model.get("covariates", [])]
    lanes = {"own": []}
    if listed := spec.get("common_mask"):
        lanes["common"] = covariates if listed is True else listed
    for response in responses:
        own, channel = defaultdict(list), {"response": response} if given is responses else {}
        for lane, columns in lanes.items():
            fits = {model["name"]: Fit(study, model, response, columns) for model in models}
            lane_tables(spec, lane, fits, own)
        tables.setdefault("summary", [summary(spec, study, own["comparisons"])])
        for name, rows in own.items():
            tables[name] += [channel | row for row in rows]
    used = sorted({*covariates, *lanes.get("common", [])} & {*samples.columns})
    for each in study.recordings:
        slots = [each.snap(event["time"], study.delta) for event in each.events]
        outside = sum(not 0 <= slot < len(each.slots) for slot in slots)
        tables["recordings"].append(
            each.key
            | {"slots": len(each.slots), "dropped": each.dropped, "interval": each.interval}
            | {"jitter": each.jitter, "events": len(slots), "events_outside": outside}
        )
        tables["masks"] += [
            each.key | {"column": name, "invalid": np.isnan(each.column(name)).sum()}
            for name in dict.fromkeys([*responses, *used])
        ]
    return tables
