"""What one set brings to a link: its items, and its points, draws or judgments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from heldout.engine.link.data import judgments
from heldout.engine.link.data.items import check_covers, item_table, judged_items
from heldout.engine.link.data.points_and_draws import (
    check_no_counter,
    draw_values,
    point_values,
    stored_thetas,
)
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.fingerprint import json_digest, sha256
from heldout.schemas.inputs import Inputs, Parent
from heldout.schemas.link.spec import ItemSet
from heldout.schemas.refusal import Refusal, quoted

RESCALE = "run `heldout link scale` again"


@dataclass(frozen=True)
class _Set:
    key: str  # the spec key that supplied it
    items: pl.DataFrame
    source: dict[str, Any]

    @property
    def set_id(self) -> str:
        return str(self.items["set_id"][0])


@dataclass(frozen=True)
class JudgedSet(_Set):
    """A set given by its judgments, for E3."""

    observations: pl.DataFrame

    def fingerprint(self) -> str:
        return judgments.evidence(self.observations)


@dataclass(frozen=True)
class ScaledSet(_Set):
    """A set given by its points, for E1, or by its draws, for E2."""

    values: Floats  # (draws, items), or the points as one row; not yet centred
    draw_numbers: pl.Series | None = None

    @cached_property
    def means(self) -> Floats:
        """(draws, 1)."""
        means: Floats = self.values.mean(axis=1, keepdims=True)
        return means

    def fingerprint(self) -> str:
        """The same in any order of rows, draws or columns."""
        rows = sorted(sha256((row + 0.0).astype("<f8").tobytes()) for row in self.values)
        return json_digest([self.set_id, self.items["item_id"].to_list(), rows])


type Payload = JudgedSet | ScaledSet


def read_payload(role: str, side: ItemSet, kind: str, inputs: Inputs, variant: str) -> Payload:
    """`kind` is the payload that the estimator takes, and `variant` the judge's."""
    if side.artifact:
        return _from_scale(role, side, kind, inputs, variant)
    return _from_table(role, side, kind, inputs)


def check_claimed_count(role: str, payload: Payload) -> None:
    if isinstance(payload, JudgedSet):
        claimed, rows = payload.source["n_observations"], payload.observations.height
        if claimed not in (None, rows):
            problem = f"this says {claimed}, but the set has {rows} judgments"
            fix = "correct it, or supply all the judgments"
            raise Refusal(problem, fix, key=f"{role}.source.n_observations")


def _from_table(role: str, side: ItemSet, kind: str, inputs: Inputs) -> Payload:
    key, given = f"{role}.{kind}", inputs.tables.get(f"{role}.items")
    table, source = inputs.tables[key], side.source.model_dump()
    items_key = key if given is None else f"{role}.items"
    if kind == "observations":
        rows = judgments.within_set(judgments.read(inputs, key), side.set_id, key)
        items = item_table(side.set_id, judged_items(rows), given, items_key)
        judgments.check_known(rows, items, key)
        return JudgedSet(key, items, source, rows)
    numbers = None
    if kind == "points":
        ids, values = point_values(table, key)
    else:
        ids, values, numbers = draw_values(table, key)
    items = item_table(side.set_id, ids, given, items_key)
    check_covers(ids, items, key)
    if kind == "draws" and given is None:
        check_no_counter(ids, values, key)
    return ScaledSet(key, items, source, values, numbers)


def valid_summary(scale: Parent, key: str) -> dict[str, Any]:
    summary = scale.summary
    if not summary["fit_valid"]:
        problem = f"this scale is not a valid fit ({summary['failure_code']})"
        raise Refusal(problem, f"see its warnings, then {RESCALE}", key=key)
    return summary


def _from_scale(role: str, side: ItemSet, kind: str, inputs: Inputs, variant: str) -> Payload:
    key = f"{role}.artifact"
    scale = inputs.parents[key]
    summary = valid_summary(scale, key)
    points, rows = scale.table("points"), scale.table("observations")
    for name, wanted, asker, fix in (
        ("set_id", side.set_id, "the spec", "correct `set_id`, or name the other scale"),
        ("model_variant", variant, "the judge", "scale the set under the judge's variant"),
        ("n_items", points.height, "its points", RESCALE),
        ("n_observations", rows.height, "its judgments", RESCALE),
    ):
        if summary[name] not in (wanted, None):
            problem = f"the scale's {name} is {quoted(summary[name])}, against {quoted(wanted)} for"
            raise Refusal(f"{problem} {asker}", fix, key=key)
    if judgments.evidence(rows) != scale.manifest.evidence:
        problem = "the scale's judgments do not match its evidence fingerprint"
        raise Refusal(problem, RESCALE, key=key)
    items = item_table(side.set_id, points["item_id"], points, key)
    if (given := inputs.tables.get(f"{role}.items")) is not None:
        items = _reconciled(items, given, f"{role}.items")
    source = _source(role, side, scale)
    if kind == "observations":
        rows = rows.with_columns(a_set=pl.lit(side.set_id), b_set=pl.lit(side.set_id))
        is_numbered = judgments.flagged(rows, "numbered").any()
        return JudgedSet(
            key, items, source, judgments.numbered(rows, role) if is_numbered else rows
        )
    if kind == "points":
        return ScaledSet(key, items, source, points["theta"].to_numpy()[None])
    draws = stored_thetas(scale).reshape(-1, points.height)
    return ScaledSet(key, items, source, draws, pl.int_range(1, len(draws) + 1, eager=True))


def _reconciled(scaled: pl.DataFrame, given: pl.DataFrame, key: str) -> pl.DataFrame:
    items = item_table(scaled["set_id"][0], given["item_id"], given, key)
    if odd := sorted(set(items["item_id"]) ^ set(scaled["item_id"])):
        problem = f"item {quoted(odd[0])} is in only one of this table and the scale"
        raise Refusal(problem, "list exactly the scale's items, or remove `items`", table=key)
    ours, theirs = items["global_item_id"], scaled["global_item_id"]
    for row in (ours != theirs).arg_true():
        problem = f"item {quoted(items['item_id'][row])} has the global_item_id {quoted(ours[row])}"
        raise Refusal(f"{problem}, but {quoted(theirs[row])} in the scale", "correct it", table=key)
    return items.with_columns(ours.fill_null(theirs))


def _source(role: str, side: ItemSet, scale: Parent) -> dict[str, Any]:
    source, summary = side.source.model_dump(), scale.summary
    known = {
        "artifact_hash": scale.manifest.run,
        "evidence_hash": scale.manifest.evidence,
        "n_observations": summary["n_observations"],
        "trait": summary["trait"] or source["trait"],
    }
    for name, value in known.items():
        if source[name] not in (None, value):
            problem = f"this says {source[name]}, but the scale's is {value}"
            raise Refusal(problem, "correct or remove it", key=f"{role}.source.{name}")
    return source | known
