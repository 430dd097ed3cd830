"""What a reader of the results should know."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from heldout.engine.kernels.data.conditions import ContrastSides
from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.fit.alternatives import LaneResult, Lanes
from heldout.engine.kernels.fit.contrasts import relabellings
from heldout.schemas.kernels.spec import KernelsSpec
from heldout.schemas.refusal import counted, listed
from heldout.schemas.result import Failure, Warnings

SIGNIFICANT = 0.05


def warn_of_models(
    spec: KernelsSpec, lanes: Lanes, tables: dict[str, pl.DataFrame], warnings: Warnings
) -> None:
    """Of one response."""
    for entries in lanes.values():
        for entry in entries.values():
            _of_model(spec, entry, warnings)
    apart = pl.col("status") == "descriptive_only"
    names = [
        _named(name, lane)
        for table, column in (("comparisons", "alternative"), ("contributions", "family"))
        for name, lane in tables[table].filter(apart).select(column, "lane").rows()
    ]
    if names:
        fix = "set `common_mask: true` to get one"
        if spec.common_mask is True:
            fix = "`common_mask` gives one in lane common"
        message = f"no difference is given for {listed(names)}, as other samples were scored; {fix}"
        warnings.add("descriptive_only", message)
    chooses = any(len(model.alphas) > 1 for model in spec.alternatives)
    if chooses and spec.validation.alpha_selection == "same_folds":
        message = "under same_folds the scored groups chose the penalty, so R² is optimistic"
        warnings.add("optimistic_score", message)
    for sides in lanes["own"][spec.reference].mask.study.contrasts:
        _of_contrast(sides, tables["curve_contrasts"], warnings)


def _of_contrast(sides: ContrastSides, table: pl.DataFrame, warnings: Warnings) -> None:
    contrast = sides.contrast
    counts = table.filter(**contrast.model_dump()).select("n_level", "n_baseline", "kernel")
    for (level, baseline), own in counts.group_by("n_level", "n_baseline", maintain_order=True):
        if min(level, baseline) < 2:
            outcome = "there is no contrast"
        elif (least := 1 / len(relabellings(level, baseline, sides.paired, 0))) >= SIGNIFICANT:
            outcome = f"no p_adjusted can be below {least:.3g}"
        else:
            continue
        units = f"{counted(level, 'subject')} against {baseline}"
        if sides.paired:
            units = counted(level, "pair")
        kernels = listed(own["kernel"].unique(maintain_order=True))
        message = f"{contrast.level} less {contrast.baseline} has {units} for {kernels}"
        warnings.add("too_few_subjects", f"{message}, so {outcome}")


def _named(name: str, lane: str) -> str:
    return name if lane == "own" else f"{name} (lane {lane})"


def _of_model(spec: KernelsSpec, entry: LaneResult, warnings: Warnings) -> None:
    name, fit, alphas = _named(entry.name, entry.lane), entry.outcome, entry.model.alphas
    response = "the response"
    if isinstance(spec.response, list):
        response = entry.mask.study.signals[entry.mask.response]
        name = f"{name} for {response}"
    if isinstance(fit, Failure):
        code = "reference_failed" if entry.name == spec.reference else "alternative_failed"
        return warnings.add(code, f"{name} failed ({fit.code}): {fit.reason}")
    for group in np.flatnonzero(~fit.varies):
        label = entry.mask.study.groups[group]
        warnings.add("constant_group", f"{response} is constant in {label}, which has no R²")
    if fit.singular:
        message = (
            f"{name} has columns that are collinear, or empty once a group is left out; collinear "
            "ones share their weight, and empty ones get none"
        )
        warnings.add("singular_design", message)
    if len(alphas) > 1 and fit.scores.alpha == alphas[-1]:
        warnings.add(
            "alpha_at_edge", f"{name} chose its largest alpha, {alphas[-1]:g}; add larger ones"
        )
    if fit.scores.r2 <= 0:
        message = f"{name} predicts no better than each group's own mean (R² {fit.scores.r2:.3g})"
        warnings.add("no_skill", message)


def warn_of_recordings(study: Study, table: pl.DataFrame, warnings: Warnings) -> None:
    repeats = [
        sum(int(np.sum(np.diff(events["time"]) == 0)) for events in each.events.values())
        for each in study.recordings
    ]

    def add(code: str, counts: Sequence[int] | pl.Series, noun: str, what: str) -> None:
        if where := [each.name for each, count in zip(study.recordings, counts) if count]:
            warnings.add(code, f"{counted(sum(counts), noun)} {what}, in {listed(where)}")

    add("dropped_frames", table["dropped"], "dropped frame", "left masked")
    outside = table["events_outside"]
    add("events_outside", outside, "event", "outside the recording, and still counted")
    add("duplicate_events", repeats, "event", "at the time of another of its type, and added to it")
    for kind in study.event_types:
        lacking = [each.name for each in study.recordings if kind not in each.events]
        if 0 < len(lacking) < len(study.recordings) / 2:
            message = f"most recordings have {kind} events, but there are none in {listed(lacking)}"
            warnings.add("events_missing", message)
