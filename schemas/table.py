"""What an input table must hold, and which of a file's columns hold it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from heldout.schemas.refusal import Refusal, closest, listed, quoted

type Kind = Literal["label", "logical", "outcome", "number", "whole", "inferred", "carried"]
MOST_LISTED = 60  # columns, in a message


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    optional: bool = False  # the table may lack the column
    nullable: bool = False  # cells may be missing, and numbers infinite
    strict: bool = False  # a label stored as a logical or a date is refused, not read as text
    labels: str = ""  # what its labels name, if columns of other names hold the same labels
    declares: bool = False  # it lists those labels on purpose, so that 1 and 1.0 may be two
    valid: str = ""  # a logical column; only the rows where it is true are used
    fix: str = ""  # what to tell a user whose cells are wrong, where there is more to say
    only_tested: bool = False  # `where` reads it, and the analysis does not


# A schema with these columns has them filled from a GeoParquet file's points.
GEOMETRY = (
    Column("geometry x", "number", optional=True, nullable=True),
    Column("geometry y", "number", optional=True, nullable=True),
    Column("geometry crs", "label", optional=True, nullable=True),
)


@dataclass(frozen=True)
class TableSchema:
    columns: tuple[Column, ...]
    # The column that a header not in `columns` stands for; by default it is not read.
    others: Callable[[str], Column] | None = None
    named_by: tuple[str, ...] = ()  # columns that tell a user which row a refusal means
    if_absent: str = ""  # another fix for a missing column than to say which one holds it
    # For a table of several forms: the columns of the one that a header has.
    form: Callable[[Sequence[str]], TableSchema] | None = None
    # The rest come from the table's source.
    key: str = ""  # the spec's key for the table
    renamed: Mapping[str, str] = field(default_factory=dict)  # the file's name for each of ours
    in_path: tuple[str, ...] = ()  # columns that the file's path supplies, by the file's names
    tested: tuple[str, ...] = ()  # columns that `where` reads

    @classmethod
    def of(cls, columns: Iterable[Column], **options: Any) -> TableSchema:
        """A column in two roles is read for the first."""
        first: dict[str, Column] = {}
        for column in columns:
            first.setdefault(folded(column.name), column)
        return cls(tuple(first.values()), **options)

    @property
    def required(self) -> list[str]:
        return [column.name for column in self.columns if not column.optional]

    def required_in_file(self, header: Sequence[str]) -> list[str]:
        """The names that a header of this one's form must have, as the file calls them."""
        ours = [*_other_than(header, self.renamed.values()), *self.renamed]
        own = _other_than((self.form(ours) if self.form else self).required, self.renamed)
        return _other_than([*self.renamed.values(), *own], self.in_path)

    def with_path_columns(self, stored: Sequence[str]) -> list[str]:
        return [*stored, *_other_than(self.in_path, stored)]

    def in_our_names(self, header: Sequence[str]) -> list[str]:
        """A column is hidden, by a blank name, if another takes its name."""
        replaced = set(map(folded, self.renamed))
        names = ["" if folded(name) in replaced else name for name in header]
        for ours, theirs in self.renamed.items():
            found = [at for at, name in enumerate(header) if name == theirs] or [
                at for at, name in enumerate(header) if folded(name) == folded(theirs)
            ]
            if not found:
                problem = f"there is no column {theirs}, which is to serve as {ours}"
                fix = "under `columns`, write our name first, and then the file's"
                raise absent_column(problem, theirs, header, header, fix)
            for position in found:
                names[position] = ours
        return names

    def in_file_terms(self, message: str) -> str:
        """The message with the file's name for each column that it speaks of."""
        theirs = {folded(ours): name for ours, name in self.renamed.items()}
        if not theirs:
            return message
        ours = "|".join(map(re.escape, sorted(theirs, key=len, reverse=True)))
        pattern = rf"(?i)(?<!no )\b(column )({ours})(?!\w)"
        return re.sub(pattern, lambda m: f"{m[1]}{theirs[folded(m[2])]} (as {m[2]})", message)

    def match(self, stored: Sequence[str]) -> dict[int, Column]:
        """The column that each used position of the file's header holds."""
        found = self.match_with_path(stored)
        return {position: column for position, column in found.items() if position < len(stored)}

    def match_with_path(self, stored: Sequence[str]) -> dict[int, Column]:
        """The same, by position in `with_path_columns`."""
        stored = self.with_path_columns(stored)
        header = self.in_our_names(stored)
        form = self.form(header) if self.form else self
        named = {folded(column.name): column for column in reversed(form.columns)}
        tested = set(map(folded, self.tested))
        matched: dict[str, tuple[int, Column]] = {}
        for position, name in enumerate(header):
            column = named.get(folded(name))
            if column is None and form.others and not is_row_index(name):
                column = form.others(name)
            if column is None and folded(name) in tested:
                column = replace(inferred(folded(name)), only_tested=True)
            if column is None:
                continue
            if folded(name) in named or column.kind == "inferred":
                _check_name(column.name)
            if (first := matched.setdefault(column.name, (position, column))[0]) != position:
                raise Refusal(
                    f"column {column.name} is given twice, as columns {first + 1} and "
                    f"{position + 1}",
                    "remove or rename one of them; letter case and spaces do not tell them apart",
                )
        if absent := [name for name in form.required if name not in matched]:
            unused = [own for own, name in zip(stored, header) if folded(name) not in named]
            problem = f"there is no column {listed(absent)}"
            fix = self._how_to_name(absent, unused)
            raise absent_column(problem, absent[0], unused, stored, fix)
        order = {column.name: rank for rank, column in enumerate(form.columns)}
        return dict(sorted(matched.values(), key=lambda pair: order.get(pair[1].name, len(order))))

    def _how_to_name(self, absent: list[str], unused: list[str]) -> str:
        guessed = {name: closest(name, unused) or "ITS_NAME" for name in absent[:5]}
        pairs = (f"{_as_yaml(a)}: {_as_yaml(b)}" for a, b in {**self.renamed, **guessed}.items())
        block = f"{self.key}: {{path: ..., columns: {{{', '.join(pairs)}}}}}"
        other = f"{self.if_absent}; or, " if self.if_absent else ""
        return f"{other}if the file calls it otherwise, write `{block}`"


def _other_than(names: Iterable[str], others: Iterable[str]) -> list[str]:
    taken = set(map(folded, others))
    return [name for name in names if folded(name) not in taken]


def absent_column(
    problem: str, name: str, unused: Sequence[str], header: Sequence[str], fix: str
) -> Refusal:
    hint = f" (did you mean {close}?)" if (close := closest(name, unused)) else ""
    columns = listed((name for name in header if name.strip()), MOST_LISTED)
    return Refusal(problem + hint, fix, found=[f"its columns: {columns}"])


def _as_yaml(name: str) -> str:
    is_plain = re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z_]\w*", name)
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def _check_name(name: str) -> None:
    """The engines compute on such columns by name, which Polars would take for a pattern."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        problem = f"column {quoted(name)} has a name that is reserved for patterns"
        raise Refusal(problem, "rename it: the name may not be *, or start with ^ and end with $")


def folded(name: str) -> str:
    return name.strip().casefold()


def column_named(frame: pl.DataFrame, name: str) -> pl.Series:
    """A spec may spell one column in two ways."""
    return frame.to_series(list(map(folded, frame.columns)).index(folded(name))).alias(name)


def clear_of(name: str, taken: Iterable[str], suffix: str = "_input") -> str:
    """A name of the user's, for a table in which these are already used."""
    used = set(map(folded, taken))
    while folded(name) in used:
        name += suffix
    return name


def is_row_index(name: str) -> bool:
    """R's row names, or the index that pandas writes."""
    return not name.strip() or name.startswith("__index_level_")


def carried(name: str) -> Column:
    return Column(name, "carried", optional=True, nullable=True)


def inferred(name: str) -> Column:
    return Column(name, "inferred", optional=True, nullable=True)
