"""A table's source: its path, or a block that also says how to take the table from it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag

from heldout.schemas.section import Section
from heldout.schemas.table import folded
from heldout.schemas.values import Name, invalid

FIELD = re.compile(r"\{([^{}/]+)\}")


def _check_pattern(pattern: str) -> str:
    fix = 'write the way from `path` to each file, in quotes: "{subject}/{session}/samples.csv"'
    pattern = pattern.removeprefix("./")
    if re.search(r"[{}]", FIELD.sub("", pattern)):
        raise invalid("has a brace that is not part of a {name}", fix)
    if "}{" in pattern:
        raise invalid("has two names with nothing between them", fix)
    if {"", ".", ".."} & set(pattern.split("/")):
        raise invalid("must lead from `path` down to the files", fix)
    return pattern


def _check_columns(columns: dict[str, str]) -> dict[str, str]:
    for names in (list(map(folded, columns)), list(columns.values())):
        for name in (name for name in names if names.count(name) > 1):
            raise invalid(f"names {name} twice", "give each column one new name")
    return columns


class SourceBlock(Section):
    path: Name = Field(description="The file or folder.")
    from_path: Annotated[Name, AfterValidator(_check_pattern)] | None = Field(
        None,
        description="In a folder, read only the files whose path fits this. Each `{name}` matches "
        "within one step of the path, and becomes a column of text.",
    )
    columns: Annotated[dict[Name, Name], AfterValidator(_check_columns)] = Field(
        {},
        max_length=1000,
        description="Our name, then the file's. The rest of the spec uses ours, `where` too.",
    )
    where: Name | None = Field(
        None, description="A [row expression](expressions.md): keep the rows where it is true."
    )
    sheet: Name | None = Field(
        None, description="Of a workbook; by default the only one with the required columns."
    )


TableSource = Annotated[
    Annotated[Name, Tag("<path>")] | Annotated[SourceBlock, Tag("<block>")],
    Discriminator(lambda given: "<block>" if isinstance(given, dict | SourceBlock) else "<path>"),
]
