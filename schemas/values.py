"""The kinds of value that a spec's keys take."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticCustomError

from heldout.schemas.refusal import quoted


def invalid(problem: str, fix: str, key: str = "") -> PydanticCustomError:
    """What a validator raises. `key` is relative to the value being validated."""
    return PydanticCustomError("refusal", "refusal", {"problem": problem, "fix": fix, "key": key})


def as_name(value: object, key: str = "") -> object:
    if value is None or isinstance(value, bool | float):
        read_as = "null" if value is None else quoted(value)
        raise invalid(
            f"must be text, but YAML read it as {read_as}",
            'give the text and quote it, as in "Null", "true" or "0.10"',
            key,
        )
    return str(value) if isinstance(value, int) else value


def _not_blank(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise invalid("must not be blank", "write some text there")
    return text


def _whole(value: object) -> object:
    """YAML reads `5.0` and `1e4` as floats. From 2⁵³ on, a float may not be the digits written."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def infinity_from_text(value: object) -> object:
    """JSON has no infinity, so a manifest's spec writes it as text."""
    return float(value) if isinstance(value, str) and value in ("inf", "-inf") else value


Text = Annotated[str, BeforeValidator(as_name)]
Name = Annotated[Text, AfterValidator(_not_blank)]
Integer = Annotated[int, BeforeValidator(_whole)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
NonNegative = Annotated[Finite, Field(ge=0)]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]
