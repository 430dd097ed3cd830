"""Pydantic's errors, reworded as refusals in the user's keys."""

from typing import Any

from pydantic_core import ErrorDetails

from heldout.schemas.refusal import Refusal, quoted


def as_refusal(errors: list[ErrorDetails], given: object) -> Refusal:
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
