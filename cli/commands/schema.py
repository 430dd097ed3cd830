"""`heldout schema`: a spec's keys as a user may write them, which is looser than their types."""

import json
import operator
from functools import reduce
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from heldout.cli import registry
from heldout.cli.console import terminal
from heldout.cli.registry import Command
from heldout.cli.run.analysis import Analysis
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.values import infinity_from_text


def schema(words: list[str]) -> None:
    commands, name = registry.COMMANDS.values(), " ".join(words)
    for command in commands:
        if name in (command.words, command.kind):
            return terminal.emit(schema_text(command))
    related = [each for each in commands if each.family == words[0]] or commands
    problem = f"{quoted(name)} is not a command that takes a spec"
    raise Refusal(problem, f"name one of {', '.join(each.words for each in related)}")


class _AsWritten(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        # A bound that follows a validator comes out under Pydantic's own name for it.
        standard = self.ValidationsMapping.numeric
        return {
            standard.get(key, key): each for key, each in super().generate_inner(schema).items()
        }

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Wherever a spec wants text, an integer stands for its digits."""
        return {"type": ["string", "integer"]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        described = super().dict_schema(schema)
        described.pop("propertyNames", None)
        return described

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is infinity_from_text:
            return {"anyOf": [described, {"const": "inf"}]}
        return described

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # Without OpenAPI's `discriminator`, which strict validators refuse.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        factory: Any = schema.get("default_factory")
        return factory() if factory else super().get_default_value(schema)

    def encode_default(self, dft: Any) -> Any:
        # A block's own keys give their defaults.
        return {} if hasattr(dft, "model_dump") else super().encode_default(dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def json_schema(command: Command) -> dict[str, Any]:
    analysis = Analysis.of(command)
    forms = reduce(operator.or_, analysis.spec_forms.values(), analysis.spec)
    body = TypeAdapter(forms).json_schema(schema_generator=_AsWritten)
    heading = {
        "$schema": _AsWritten.schema_dialect,
        "title": f"heldout {command.words}",
        "description": command.help,
    }
    return heading | body | heading  # its keys come first, and override the body's


def schema_text(command: Command) -> str:
    return json.dumps(json_schema(command), indent=2, allow_nan=False) + "\n"
