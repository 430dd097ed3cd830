"""Which recordings stand on each side of a contrast."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.kernels.data.recordings import Recording
from heldout.engine.numerics.arrays import Flags, Ints
from heldout.schemas.kernels.spec import CurveContrast
from heldout.schemas.refusal import Refusal, counted, did_you_mean, listed, quoted
from heldout.schemas.table import column_named


@dataclass(frozen=True)
class ContrastSides:
    contrast: CurveContrast
    recordings: Flags  # (2, recordings): those at `level`, and those at `baseline`
    subjects: tuple[Ints, Ints]  # on either side
    paired: bool


def contrast_sides(
    contrasts: list[CurveContrast],
    table: pl.DataFrame,
    recordings: list[Recording],
    subject_of: Ints,
) -> list[ContrastSides]:
    found = []
    for number, contrast in enumerate(contrasts, start=1):
        labels, key = _labels(table, contrast.factor, recordings), f"contrasts.{number}"
        known = sorted({label for label in labels if label is not None})
        if not known:
            problem = f"column {contrast.factor} is blank for every recording"
            raise Refusal(problem, "fill it in, or remove the contrast", table="conditions")
        ends = {"level": contrast.level, "baseline": contrast.baseline}
        for name, end in ends.items():
            if end not in known:
                problem = f"no recording has the {contrast.factor} {end}{did_you_mean(end, known)}"
                raise Refusal(problem, f"name one of {listed(known)}", key=f"{key}.{name}")
        held = {pair for pair in zip(subject_of.tolist(), labels) if pair[1] is not None}
        paired = len(held) > len({subject for subject, _ in held})
        sides = np.array([[label == end for label in labels] for end in ends.values()])
        level, baseline = (np.unique(subject_of[side]) for side in sides)
        if paired:
            level = baseline = np.intersect1d(level, baseline)
        found.append(ContrastSides(contrast, sides, (level, baseline), paired))
        _check_subjects(found[-1], key)
    return found


def _labels(table: pl.DataFrame, factor: str, recordings: list[Recording]) -> list[str | None]:
    """Each recording's, or None where its cell is blank."""
    keys = [name for name in ("subject", "session") if name in table.columns]
    first: dict[tuple[str, ...], tuple[int, str | None]] = {}
    for row, (who, label) in enumerate(zip(table.select(keys).rows(), column_named(table, factor))):
        earlier, other = first.setdefault(who, (row, label))
        if other != label:
            raise Refusal(
                f"{'/'.join(who)} has two labels in column {factor}",
                "give each subject one row, or add a column session and give each recording one",
                table="conditions",
                rows={earlier: quoted(other), row: quoted(label)},
            )
    wanted = [(each.subject, each.session)[: len(keys)] for each in recordings]
    if absent := dict.fromkeys("/".join(who) for who in wanted if who not in first):
        fix = "add a row spelt as in the samples; a blank label leaves it out of a contrast"
        recorded = set(wanted)
        unused = [quoted("/".join(who)) for who in first if who not in recorded]
        others = f", but there are rows for {listed(unused)}" if unused else ""
        raise Refusal(f"there is no row for {listed(absent)}{others}", fix, table="conditions")
    return [first[who][1] for who in wanted]


def _check_subjects(sides: ContrastSides, key: str) -> None:
    contrast = sides.contrast
    level, baseline = map(len, sides.subjects)
    if min(level, baseline) >= 2:
        return
    found = f"{contrast.level} has {counted(level, 'subject')} and {contrast.baseline} {baseline}"
    if sides.paired:
        found = (
            f"{contrast.factor} varies within a subject, and {counted(level, 'subject')} had both "
            f"{contrast.level} and {contrast.baseline}"
        )
    problem = f"a contrast needs at least 2 subjects on each side, but {found}"
    raise Refusal(problem, "add subjects, correct `conditions`, or remove the contrast", key=key)
