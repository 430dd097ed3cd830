"""What a user should know before trusting a scale or a link."""

import polars as pl

from heldout.engine.link.data.judgments import IS_CROSS, flagged
from heldout.engine.link.data.prepared import Prepared
from heldout.engine.link.estimates import Estimate
from heldout.engine.link.model import Model
from heldout.schemas.link.control import Control
from heldout.schemas.link.spec import ROLES
from heldout.schemas.refusal import counted, listed
from heldout.schemas.result import Warnings

UNBALANCED = 0.95  # of a set's cross judgments, with it shown on one side


def control_warnings(control: Control) -> Warnings:
    warnings = Warnings()
    if control.initial:
        message = "control.initial is recorded but not used: a fit depends on its evidence alone"
        warnings.add("initial_ignored", message)
    return warnings


def evidence_warnings(prepared: Prepared) -> Warnings:
    warnings, rows = control_warnings(prepared.control), prepared.tables["observations"]
    if prepared.needs_rescaling:
        warnings.add(
            "judge_frozen",
            "a scale holds too few draws of its judge, or none if 0.1.0 made it, so the judge is "
            "frozen and the intervals are too narrow; run `heldout link scale` again",
        )
    cross = rows.filter(IS_CROSS, ~flagged(rows, "unordered"))
    as_a, as_b = (dict(cross[side].value_counts().rows()) for side in ("a_set", "b_set"))
    for name in prepared.sets["set_id"]:
        first, second = as_a.get(name, 0), as_b.get(name, 0)
        if max(first, second) > UNBALANCED * (first + second):
            warnings.add(
                "order_unbalanced",
                f"{name} was shown first in {first:,} of its {first + second:,} cross "
                "judgments, so any error in the position bias goes into the offset",
            )
            break
    return warnings


def warn_of_fit(names: pl.Series, model: Model, estimate: Estimate, warnings: Warnings) -> None:
    """`names` are the sets', the hub's first."""
    if (modes := estimate.statistics.get("n_modes", 1)) > 1:
        warnings.add("multimodal", f"the posterior has {modes} competing modes; add cross rows")
    for role, size in zip(ROLES, model.set_sizes):
        if (rank := estimate.statistics.get(f"{role}_rank", size)) < size - 1:
            warnings.add(
                "rank_deficient_bridge",
                f"the {role}'s draws span {rank:.0f} of its {size - 1} directions, "
                "so uncertainty is understated: supply more draws than items",
            )
    if len(unjoined := names.filter(~model.joined)):
        warnings.add(
            "prior_only",
            f"no chain of judgments joins {listed(unjoined)} to {names[0]}, so the offset is "
            "only its prior; add judgments across the sets",
        )


def warn_of_scale(points: pl.DataFrame, warnings: Warnings) -> None:
    if (count := points["component"].n_unique()) > 1:
        message = f"the judgments form {count} components, which only the prior relates"
        warnings.add("disconnected", message)
    judged, wins = points["n_comparisons"], points["n_wins"]
    one_sided = (judged > 0) & (points["n_ties"] == 0) & ((wins == 0) | (wins == judged))
    for code, which, what in (
        ("one_sided_items", one_sided, "never won or never lost"),
        ("unjudged_items", judged == 0, "had no judgments"),
    ):
        if len(ids := points["item_id"].filter(which)):
            warnings.add(code, f"{counted(len(ids), 'item')} {what}: {listed(ids)}")
