"""What a summary is made of: sentences and small tables, as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass

ABSENT = "-"


@dataclass(frozen=True)
class Grid:
    """A table for people. Its first `labels` columns are names, and the rest are figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1


type Block = str | Grid


def figure(value: float | None, form: str = ".4g") -> str:
    return ABSENT if value is None else format(value, form)


def interval(lower: float | None, upper: float | None, form: str = ".3g") -> str:
    return ABSENT if lower is None else f"{figure(lower, form)} to {figure(upper, form)}"


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"
