"""Which row of a text file or a sheet is the header."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from heldout.schemas.table import TableSchema, folded

HEADER_WITHIN = 100  # lines


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int  # on which it ends
    below: list[str]  # the next row that is not blank
    separator: str = ""

    def required(self, schema: TableSchema) -> set[str]:
        return set(map(folded, schema.required_in_file(self.names)))

    def holds(self, schema: TableSchema) -> int:
        """How many of the required columns."""
        return len(set(map(folded, self.names)) & self.required(schema))

    def is_complete(self, schema: TableSchema) -> bool:
        return self.holds(schema) == len(self.required(schema))

    @property
    def has_number_below(self) -> bool:
        return any(re.fullmatch(r"\W?\d[-+.,\deE]*", cell.strip()) for cell in self.below)

    @property
    def is_over_data(self) -> bool:
        """With no column required, a header is told from a title by the row below it."""
        named, filled = (
            sum(bool(cell.strip()) for cell in row) for row in (self.names, self.below)
        )
        return filled == named or (self.has_number_below and filled <= named + 1)  # R's row name


def best_header(lines: Iterable[Iterable[Header]], schema: TableSchema) -> Header | None:
    """The first row that holds the required columns, or else the one that comes nearest.

    Each line comes as all the ways to split it.
    """
    best, best_score, wanted = None, (-1, 0, 0), -2
    for ways in lines:
        for header in ways:
            names = set(map(folded, header.names)) - {""}
            if required := header.required(schema):
                # A header of one column shows no separator, but R's row names below it do.
                score = (len(names & required), len(names), len(header.below))
            else:
                score = (0, min(len(names), 2), header.is_over_data)
            if names and score > best_score:
                best, best_score, wanted = header, score, len(required)
        if best_score[0] == wanted and (wanted or best_score[1:] == (2, True)):
            break
    return best
