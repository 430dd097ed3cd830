"""What every spec shares: strict keys, names, numbers, reading options, and its list of inputs."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from heldout.schemas.inputs import Input, Inputs
from heldout.schemas.refusal import Refusal, nearest, quoted


def invalid(problem: str, fix: str, key: str = "") -> PydanticCustomError:
    """What a validator raises. `key` is relative to the value being validated."""
    return PydanticCustomError("refusal", "refusal", {"problem": problem, "fix": fix, "key": key})


def _name(value: object) -> object:
    if value is None or isinstance(value, bool | float):
        read_as = "null" if value is None else quoted(value)
        raise invalid(
            f"must be text, but YAML read it as {read_as}",
            'give the text and quote it, as in "Null", "true" or "0.10"',
        )
    return str(value) if isinstance(value, int) else value


def _not_blank(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise invalid("must not be blank", "write some text there")
    return text


def infinity_from_text(value: object) -> object:
    """JSON has no infinity, so a manifest's spec writes it as text."""
    return float(value) if isinstance(value, str) and value in ("inf", "-inf") else value


def _known_encoding(label: str) -> str:
    if webencodings.lookup(label) is None:
        raise invalid(
            f"{quoted(label)} is not a known encoding",
            "name one such as utf-8, cp1252, latin1, macintosh, shift_jis or utf-16",
        )
    return label


Name = Annotated[str, BeforeValidator(_name), AfterValidator(_not_blank)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
NonNegative = Annotated[Finite, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Section(BaseModel):
    """A block of keys."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = nearest(str(key), cls.model_fields)
                raise invalid(f"unknown key{hint}", "correct or remove it", str(key))
        return given


class Reading(Section):
    missing: list[Annotated[str, BeforeValidator(_name)]] = Field(
        default=["", "NA"],
        description="Cells that mean missing, in Parquet too. A blank cell always does. Outside "
        "identifiers, `-999` also covers `-999.0`.",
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
            raise _refusal(error.errors(), given) from None

    def inputs(self) -> Mapping[str, Input]:
        """What to read, by the dotted key that holds its path."""
        raise NotImplementedError

    def code_options(self) -> dict[str, str]:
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
    block = given if isinstance(given, dict) else {}
    return {**block, first: with_value(block.get(first), rest, value) if rest else value}


def _refusal(errors: list[ErrorDetails], given: object) -> Refusal:
    error = errors[0]
    path = _path(error, given)
    context = error.get("ctx", {})
    if error["type"] == "refusal":
        key = ".".join(filter(None, [*path, context["key"]]))
        return Refusal(context["problem"], context["fix"], key=key)
    if error["type"] == "missing":
        return Refusal("this key is required", "add it to the spec", key=".".join(path))
    wanted = error["msg"].replace("Input should", "must").replace("a valid ", "a ")
    if error["type"] in ("model_type", "dict_type", "model_attributes_type"):
        wanted = "must be a block of keys"
    wanted = wanted.replace("a integer", "a whole number").replace("a string", "text")
    wanted = wanted.replace("a boolean", "true or false").replace(" after validation", "")
    found = "" if error["type"] in ("too_short", "too_long") else f", not {quoted(error['input'])}"
    return Refusal(wanted + found, "correct the value in the spec", key=".".join(path))


def _path(error: ErrorDetails, given: Any) -> list[str]:
    """The error's place in the user's keys, without the names Pydantic gives a union's arms."""
    path = []
    for step in error["loc"]:
        if isinstance(given, list) and isinstance(step, int):
            path.append(str(step + 1))
            given = given[step]
        elif isinstance(given, dict) and step in given:
            path.append(str(step))
            given = given[step]
    return [*path, str(error["loc"][-1])] if error["type"] == "missing" else path
