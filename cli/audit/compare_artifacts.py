"""One artifact against a reference: what differs, and how the scores compare."""

from dataclasses import dataclass

from heldout.cli.audit.score_difference import LEVEL, Verdict, verdict
from heldout.cli.console.blocks import ABSENT, Block, Grid, figure, interval
from heldout.cli.console.terminal import blocks_text
from heldout.cli.run.analysis import Analysis, Headline
from heldout.cli.store import differences
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, shortened


@dataclass(frozen=True, repr=False)
class Comparison:
    names: tuple[str, str]  # the reference's, then the other's
    headlines: tuple[Headline | None, Headline | None]
    spec: list[differences.KeyChange]
    inputs: list[differences.Change]
    tables: list[differences.Change]
    same_evidence: bool
    same_source: bool  # heldout's own code
    verdict: Verdict

    def __repr__(self) -> str:
        return blocks_text(self.blocks())

    def blocks(self) -> list[Block]:
        changes = [
            ["spec", c.key, f"{_value(c.reference)} -> {_value(c.other)}"] for c in self.spec
        ]
        for part, changed in (("input", self.inputs), ("table", self.tables)):
            changes += [
                [part, c.name, ": ".join(filter(None, (c.change, c.detail)))] for c in changed
            ]
        grids = [Grid(["", "", ""], changes, labels=3), self._scores()]
        return [self._opening(), *(grid for grid in grids if grid.rows), self._conclusion()]

    def _opening(self) -> str:
        parts = {"spec": self.spec, "inputs": self.inputs, "tables": self.tables}
        alike = [part for part, changes in parts.items() if not changes]
        alike += ["evidence"] if self.same_evidence else []
        reference, other = self.names
        opening = f"{other} against {reference}."
        if alike:
            opening += f" The same: {', '.join(alike)}."
        if not self.same_source:
            opening += " They were computed by different builds of heldout."
        return opening

    def _scores(self) -> Grid:
        ours, theirs = self.headlines
        delta = self.verdict.delta
        if ours and theirs and ours.label == theirs.label and isinstance(ours.score, dict):
            columns = {"reference": ours.scores, "other": theirs.scores}
            columns |= {"difference": delta} if isinstance(delta, dict) else {}
            rows = [
                [name, *(figure(column.get(name)) for column in columns.values())]
                for name in ours.scores | theirs.scores
            ]
            return Grid([ours.label, *columns], rows)
        rows = [
            [name, label, figure(score, ".6g")]
            for name, each in zip(self.names, self.headlines)
            for label, score in (each.scores.items() if each else ())
        ]
        return Grid(["", "", ""], rows, labels=2)

    def _conclusion(self) -> str:
        reference, other = self.names
        found, theirs, order = self.verdict, self.headlines[1], f"{other} less {reference}"
        if found.status == "descriptive_only":
            return f"descriptive_only: {found.reason}. The scores are not subtracted."
        if not (theirs and found.pairs):
            return f"direct: each difference is {order}; {found.reason}."
        bounds = interval(found.lower, found.upper, ".4g")
        spread = found.reason if bounds == ABSENT else f"{LEVEL:.0%} interval {bounds}"
        return (
            f"direct: {order} is {found.delta:+.4g} per {theirs.unit} ({spread}), paired over "
            f"{counted(found.pairs, theirs.unit)}. {theirs.note}"
        )


def _value(value: object) -> str:
    return shortened(differences.as_written(value))


def headline(artifact: Artifact) -> Headline | None:
    read = Analysis.of(artifact.command).headline
    return read(artifact) if read else None


def compare(reference: Artifact, other: Artifact) -> Comparison:
    headlines = headline(reference), headline(other)
    first, second = reference.manifest, other.manifest
    return Comparison(
        names=(str(reference.path), str(other.path)),
        headlines=headlines,
        spec=differences.spec_changes(first, second),
        inputs=differences.input_changes(first, second),
        tables=differences.table_changes(reference.tables_bytes(), other.tables_bytes()),
        same_evidence=first.evidence == second.evidence,
        same_source=first.environment.get("source") == second.environment.get("source"),
        verdict=verdict(reference, other, *headlines),
    )
