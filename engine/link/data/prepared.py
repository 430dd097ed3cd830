"""All that a fit needs, the same whether it was just made or read back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from heldout.engine.link.data import judgments
from heldout.engine.link.data.judge import pilot_law
from heldout.engine.link.data.payloads import ScaledSet
from heldout.engine.link.data.points_and_draws import stored_thetas
from heldout.engine.link.model import JudgeLaw, Model
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.inputs import Parent
from heldout.schemas.link.control import E2, E3, SAMPLERS, Control
from heldout.schemas.link.spec import ROLES, has_bias, has_lapses, recorded_control
from heldout.schemas.result import one_row

ALWAYS = ("summary", "items", "observations", "sources", "fingerprints")
ONLY_RECORDED = ("centering", "draws", "stretch")  # the last by 0.1.0


@dataclass(frozen=True)
class Prepared:
    tables: dict[str, pl.DataFrame]  # but for ONLY_RECORDED
    draws: list[Floats]  # E2: each set's, centred, as (draws, items)
    control: Control
    needs_rescaling: bool  # E2: or the judge would have been estimated
    given: Sequence[ScaledSet] = ()  # the points or draws before centring; none once read back

    @classmethod
    def stored(cls, parent: Parent) -> Prepared:
        summary, draws, control = parent.summary, [], recorded_control(parent)
        if summary["estimator"] == E2:
            values = stored_thetas(parent)
            hub_draws = (parent.table("centering")["set_id"] == summary["hub_set_id"]).sum()
            parts = np.split(values, [int(hub_draws) * summary["n_hub"]])
            draws = [part.reshape(-1, summary[f"n_{role}"]) for part, role in zip(parts, ROLES)]
        names = [name for name in parent.manifest.tables if name not in ONLY_RECORDED]
        tables = {name: parent.table(name) for name in dict.fromkeys([*ALWAYS, *names])}
        if parent.manifest.version == 1:
            return _from_version_1(parent, tables, draws, control)
        is_frozen = any(each.code == "judge_frozen" for each in parent.manifest.warnings)
        return cls(tables, draws, control, is_frozen)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self.tables["summary"].row(0, named=True)

    @property
    def evidence(self) -> str:
        """Of the sets' payloads and the cross rows."""
        return json_digest(self.tables["fingerprints"]["fingerprint"].head(3).to_list())

    @cached_property
    def sets(self) -> pl.DataFrame:
        by_set = self.tables["items"].group_by("set_id", maintain_order=True)
        return by_set.agg(n_items=pl.len().cast(pl.Int64))

    def model(self) -> Model:
        summary, tables, spread = self.summary, self.tables, self.control.shape_sd
        variant, is_estimated = summary["model_variant"], summary["judge_estimated"]
        law, judge_draws = JudgeLaw(), []
        if "judge_prior" in tables:
            stored = tables["judge_prior"].drop("term").to_numpy()
            law = JudgeLaw(stored[:, 0], stored[:, 1:])
        if "judge_draws" in tables:
            by_set = tables["judge_draws"].partition_by("set_id")
            judge_draws = [each.select("beta", "epsilon").to_numpy() for each in by_set]
        return Model(
            judgments.as_numbers(tables["observations"], tables["items"], summary["per_judge"]),
            self.sets["n_items"].to_list(),
            beta=None if is_estimated and has_bias(variant) else summary["beta"] or 0.0,
            epsilon=None if is_estimated and has_lapses(variant) else summary["epsilon"] or 0.0,
            spread=None if spread == "estimate" else spread or 1.0,
            offset_mean=summary["prior_mean"],
            offset_sd=summary["prior_sd"],
            judge_law=law,
            draws=self.draws,
            judge_draws=judge_draws,
        )


def law_table(law: JudgeLaw) -> pl.DataFrame:
    terms = ["beta", "logit_epsilon"]
    precisions = {f"precision_{term}": column for term, column in zip(terms, law.precision)}
    return pl.DataFrame({"term": terms, "mean": law.mean} | precisions)


def _from_version_1(
    parent: Parent, tables: dict[str, pl.DataFrame], draws: list[Floats], control: Control
) -> Prepared:
    """It kept only the estimates and SDs of a judge that came from a scale."""
    summary, inputs = parent.summary, parent.manifest.inputs
    is_from_posterior = (
        "judge.artifact" in inputs
        and summary["model_variant"] != "btl"
        and control.engine in SAMPLERS
    )
    is_estimated = is_from_posterior and summary["estimator"] == E3
    own = [f"the scale of {summary[f'{role}_set_id']}" for role in ROLES]
    if is_estimated and summary["judge_source"] not in own:
        tables["judge_prior"] = law_table(pilot_law(summary))
    added = one_row(n_sets=(int, 2), judge_estimated=(bool, is_estimated), per_judge=(bool, False))
    tables["summary"] = tables["summary"].hstack(added)
    from_scales = all(f"{role}.artifact" in inputs for role in ROLES)
    needs_rescaling = is_from_posterior and from_scales and not is_estimated
    return Prepared(tables, draws, control, needs_rescaling)
