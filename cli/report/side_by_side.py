"""Artifacts of one kind side by side. Scores are subtracted only where `compare` does so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heldout.cli.audit.compare_artifacts import Comparison, compare, headline
from heldout.cli.audit.score_difference import LEVEL, Verdict
from heldout.cli.console.blocks import ABSENT, Block, Grid, figure, interval
from heldout.cli.report.content import Plot
from heldout.cli.report.dot_plot import ZERO, DotPlot, Row
from heldout.cli.report.tables import MOST_ROWS, cell, cells
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.cli.store.differences import as_written
from heldout.schemas.refusal import counted, listed

type Scored = list[tuple[str, Headline, Verdict]]  # each other artifact's name, score and verdict


@dataclass(frozen=True)
class SideBySide:
    scores: list[Block]
    plots: list[Plot]
    changes: list[Block]


def side_by_side(artifacts: Sequence[Artifact]) -> SideBySide:
    """The first is the reference."""
    reference, *others = artifacts
    own, found = headline(reference), {other.name: compare(reference, other) for other in others}
    opening, changes = f"Each is set against {reference.name}.", _changes(reference.name, found)
    if own is None:
        return SideBySide([f"{opening} They have no held-out score to subtract."], [], changes)
    scored = [
        (name, its, each.verdict) for name, each in found.items() if (its := each.headlines[1])
    ]
    scores = _several_scores if isinstance(own.score, dict) else _one_score
    blocks = [" ".join([opening, *_verdicts(scored)]), *scores(reference.name, own, scored)]
    return SideBySide(blocks, [_differences(reference.name, own, scored)], changes)


def _one_score(reference: str, own: Headline, scored: Scored) -> list[Block]:
    rows = [[reference, own.label, *map(_score, own.scores.values()), "reference", ""]]
    for name, theirs, verdict in scored:
        delta = f"{verdict.delta:+.4g}" if isinstance(verdict.delta, float) else "not subtracted"
        bounds = interval(verdict.lower, verdict.upper, ".4g")
        rows.append([name, theirs.label, *map(_score, theirs.scores.values()), delta, bounds])
    header = ["artifact", "headline", "score", f"difference per {own.unit}"]
    return [Grid([*header, f"{LEVEL:.0%} interval"], rows, labels=2), own.note]


def _score(score: float | None) -> str:
    return figure(score, ".6g")


def _several_scores(reference: str, own: Headline, scored: Scored) -> list[Block]:
    columns = [(reference, own.scores)]
    for name, theirs, verdict in scored:
        columns.append((name, theirs.scores))
        if isinstance(verdict.delta, dict):
            columns.append((f"{name} less {reference}", verdict.delta))
    names = dict.fromkeys(name for _, scores in columns for name in scores)
    figures = (cells([scores.get(name) for name in names]) for _, scores in columns)
    rows = [list(row) for row in zip(names, *figures)]
    return _cut([own.label, *(title for title, _ in columns)], rows, labels=1)


def _verdicts(scored: Scored) -> Iterator[str]:
    for name, theirs, verdict in scored:
        if verdict.status == "descriptive_only":
            yield f"{name} is descriptive only: {verdict.reason}. The scores are not subtracted."
        elif verdict.reason or not verdict.pairs:
            yield f"{name} was scored on the same evidence; {verdict.reason}."
        else:
            pairs = counted(verdict.pairs, theirs.unit)
            yield f"{name} was scored on the same evidence, and is paired over {pairs}."


def _differences(reference: str, own: Headline, scored: Scored) -> Plot:
    rows = [
        Row(name, verdict.delta, (verdict.lower, verdict.upper))
        for name, _, verdict in scored
        if isinstance(verdict.delta, float)
    ]
    chart = DotPlot(f"difference per {own.unit} in {own.label}", "artifact", [ZERO])
    caption = (
        f"Each artifact less {reference}: the mean paired difference with its {LEVEL:.0%} t "
        f"interval. Only artifacts with the same evidence are shown. {own.note}"
    )
    return Plot("differences", "Paired differences", caption, chart.panels(rows))


def _changes(reference: str, found: dict[str, Comparison]) -> list[Block]:
    def shown(value: object) -> str:
        return ABSENT if value is None else cell(as_written(value))

    changes = [(name, change) for name, each in found.items() for change in each.spec]
    # Keys that only one side has mostly follow from another change, so they come last.
    changes.sort(key=lambda entry: entry[1].reference is None or entry[1].other is None)
    keys = [[name, c.key, shown(c.reference), shown(c.other)] for name, c in changes]
    header = ["artifact", "spec key that differs", f"in {reference}", "in the artifact"]
    inputs = " ".join(
        f"Inputs that differ in {name}: {listed(f'{c.name} ({c.change})' for c in each.inputs)}."
        for name, each in found.items()
        if each.inputs
    )
    blocks = _cut(header, keys, labels=4) if keys else ["The specs agree, paths aside."]
    return [*blocks, inputs or "The inputs agree."]


def _cut(header: list[str], rows: list[list[str]], labels: int) -> list[Block]:
    note = f"Cut to the first {MOST_ROWS} of {len(rows):,} rows; heldout compare prints them all."
    grid = Grid(header, rows[:MOST_ROWS], labels)
    return [grid, note] if len(rows) > MOST_ROWS else [grid]
