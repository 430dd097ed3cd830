"""What every spec shares: strict keys, reading options, and its list of inputs."""

import math
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from heldout.schemas.inputs import Input, Inputs, Parent
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.section import Section
from heldout.schemas.source import SourceBlock
from heldout.schemas.spec_errors import as_refusal
from heldout.schemas.values import Name, Text, invalid


def _known_encoding(label: str) -> str:
    if webencodings.lookup(label) is None:
        raise invalid(
            f"{quoted(label)} is not a known encoding",
            "name one such as utf-8, cp1252, latin1, macintosh, shift_jis or utf-16",
        )
    return label


def _float_as_text(given: object) -> object:
    return repr(given) if isinstance(given, float) else given


class Reading(Section):
    missing: list[Annotated[Text, BeforeValidator(_float_as_text, str | float)]] = Field(
        default=["", "NA"],
        description="Cells that mean missing, in Parquet too. A blank cell always does. Outside "
        "identifiers, `-999` also covers `-999.0`. If given, no-data codes are not sought.",
    )
    encoding: Annotated[Name, AfterValidator(_known_encoding)] = Field(
        default="utf-8",
        description="The encoding of text with no byte-order mark. It is never guessed.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark of text tables; by default settled by each file.",
    )


class Spec(Section):
    read: Reading = Field(default_factory=Reading, description="How tables are read.")

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise as_refusal(error.errors(), given) from None

    def inputs(self) -> Mapping[str, Input]:
        """What to read, by the dotted key that holds its path."""
        raise NotImplementedError

    def code_options(self, parents: Mapping[str, Parent]) -> dict[str, str]:
        """The options that must name code for this spec, each with the key that asks for it."""
        return {}

    def settled(self, inputs: Inputs) -> Self:
        """This spec with the defaults that depend on the data filled in."""
        return self

    def as_json(self) -> dict[str, Any]:
        return {key: _jsonable(value) for key, value in self.model_dump().items()}


def _jsonable(value: object) -> Any:
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def with_value(given: object, key: str, value: object) -> Any:
    """A copy of a spec's data with `value` at the dotted `key`. List entries count from 1.

    Nothing is changed in place, since a YAML alias may share a block with another key.
    """
    first, _, rest = key.partition(".")
    if isinstance(given, list):
        if first not in map(str, range(1, len(given) + 1)):
            problem = f"a list of {len(given)} has no entry {quoted(first)}"
            raise Refusal(problem, "give an entry's number, from 1, or set the whole list")
        entries, position = list(given), int(first) - 1
        entries[position] = with_value(entries[position], rest, value) if rest else value
        return entries
    if isinstance(given, str) and first in SourceBlock.model_fields:
        given = {"path": given}
    block = given if isinstance(given, dict) else {}
    return {**block, first: with_value(block.get(first), rest, value) if rest else value}


def is_code(key: str) -> bool:
    """Such an input is named by a command-line option, and has no place in the spec."""
    return key.startswith("--")


def with_path(given: dict[str, Any], key: str, path: str | None) -> dict[str, Any]:
    """A copy of a spec's data with another path for the input at `key`."""
    if is_code(key):
        return given
    source = reduce(getitem, key.split("."), given)
    path_key = f"{key}.path" if isinstance(source, dict) else key
    changed: dict[str, Any] = with_value(given, path_key, path)
    return changed
