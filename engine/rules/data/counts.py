"""How each pattern divides the modelled visits, and whether any divides a group."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.rules.data.patterns import Bits
from heldout.engine.rules.data.survey import Survey
from heldout.schemas.refusal import Refusal


@dataclass(frozen=True)
class Counts:
    """By pattern."""

    visits_in: Ints
    detections_in: Ints
    groups_divided: Ints  # those with visits both in and out


def count_patterns(survey: Survey, bits: Bits) -> Counts:
    visits, sizes, starts = len(survey.rows), np.bincount(survey.group), survey.group_starts
    parts = []
    for some in batches(len(bits), (1 << 17) // visits):
        inside = np.unpackbits(bits[some], axis=1, count=visits)
        by_group = np.add.reduceat(inside, starts, axis=1, dtype=np.int32)
        divided = ((by_group > 0) & (by_group < sizes)).sum(axis=1)
        found = inside.take(np.flatnonzero(survey.detected), axis=1).sum(axis=1, dtype=np.intp)
        parts.append([by_group.sum(axis=1), found, divided])
    return Counts(*np.hstack(parts))


def check_some_rule_varies(counts: Counts, survey: Survey, group: str) -> None:
    if counts.groups_divided.any():
        return
    problem = f"no rule varies within any modelled group ({group})"
    if np.isin(counts.visits_in, (0, len(survey.rows))).all():
        raise Refusal(
            f"{problem}: each takes all of the modelled visits or none",
            "check the thresholds and their units; if the visits that differ are in groups with "
            "one outcome, use coarser groups",
            key="rule_in",
        )
    raise Refusal(
        f"{problem}, so the groups absorb every rule",
        "use coarser groups, such as regions or years, that hold visits both in and out of a rule",
        key="group",
    )
