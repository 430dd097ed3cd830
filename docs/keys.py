"""Rewrite the tables of spec keys in these pages from the specs' JSON Schemas.

A table follows a line `<!-- keys: MODEL -->`, where MODEL is a class in schemas/. After MODEL,
`less` and some glob patterns leave rare keys to `heldout schema`. A description that ends
"by default ..." gives the default of a key whose value depends on others.
"""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from heldout.cli import registry
from heldout.cli.commands.schema import json_schema
from heldout.cli.run.analysis import Analysis

PAGES = sorted(Path(__file__).parent.glob("*.md"))
TABLE = re.compile(r"^<!-- keys: (\w+)( less .*)? -->\n(?:\|.*\n)*", re.MULTILINE)
WORDED_DEFAULT = re.compile(r"(.*)(?:; by|\. By) default (.*)\.")
TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "true or false"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
SOURCE = "[table](inputs.md#a-tables-source)"
TOO_LARGE_TO_MENTION = 1e6  # each page's limits give these


def models() -> dict[str, dict]:
    found = {}
    for command in registry.COMMANDS.values():
        schema = json_schema(command)
        found |= schema.get("$defs", {})
        if "properties" in schema:
            found[Analysis.of(command).spec.__name__] = schema
    return found


def arms(schema: dict) -> list[dict]:
    return (
        [arm for each in schema["anyOf"] for arm in arms(each)] if "anyOf" in schema else [schema]
    )


def blocks(schema: dict) -> Iterator[tuple[str, str]]:
    """The blocks of keys within a value: the way down to each, and its model."""
    for arm in arms(schema):
        if "$ref" in arm:
            yield "", arm["$ref"].rpartition("/")[2]
        for keyword, step in (("items", ".N"), ("additionalProperties", ".NAME")):
            if isinstance(arm.get(keyword), dict):
                yield from ((step + way, model) for way, model in blocks(arm[keyword]))


def takes(arm: dict) -> str:
    if arm.get("$ref", "").endswith("/SourceBlock"):
        return SOURCE
    if choices := arm.get("enum") or ("const" in arm and [arm["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    kind = arm.get("type", "object")
    if kind == "null" or "pattern" in arm:
        return ""
    if kind == "array":
        return "list" + (" of 2" if arm.get("maxItems") == 2 else "")
    if kind == "object":
        return "block"
    bounds = [
        f"{sign} {arm[bound]:,g}"
        for bound, sign in BOUNDS.items()
        if bound in arm and (arm[bound] == 0 or 1e-6 < abs(arm[bound]) < TOO_LARGE_TO_MENTION)
    ]
    return f"{TYPES[kind[0] if isinstance(kind, list) else kind]} {', '.join(bounds)}".strip()


def as_yaml(value: object) -> str:
    return re.sub(r'"([\w-]+)"', r"\1", json.dumps(value))


def row(key: str, schema: dict, required: bool) -> str:
    meaning = schema["description"]
    if worded := WORDED_DEFAULT.fullmatch(meaning):
        meaning, default = worded[1] + ".", worded[2]
    elif required:
        default = "required"
    else:
        default = "none" if schema["default"] is None else f"`{as_yaml(schema['default'])}`"
    kinds = " or ".join(dict.fromkeys(filter(None, map(takes, arms(schema)))))
    kinds = kinds.replace(f"text or {SOURCE}", SOURCE)
    return f"| `{key}` | {kinds} | {default} | {meaning} |\n"


def rows(model: str, prefix: str, known: dict[str, dict], shown: set[str]) -> Iterator[str]:
    """A block's keys are given once: in a table of their own, or where they first come."""
    for key, schema in known[model]["properties"].items():
        if prefix + key == "read":  # every spec has it, and inputs.md says so
            continue
        yield row(prefix + key, schema, key in known[model].get("required", ()))
        for way, inner in blocks(schema):
            if inner not in shown and "properties" in known[inner]:
                shown.add(inner)
                yield from rows(inner, f"{prefix}{key}{way}.", known, shown)


def tabled() -> set[str]:
    return {model for page in PAGES for model, _ in TABLE.findall(page.read_text(encoding="utf-8"))}


def renewed(text: str) -> str:
    known, own_table = models(), tabled()

    def table(marker: re.Match) -> str:
        header = "| key | takes | default | meaning |\n| --- | --- | --- | --- |\n"
        left_out = (marker[2] or "").split()[1:]
        return f"{marker[0].splitlines()[0]}\n{header}" + "".join(
            line
            for line in rows(marker[1], "", known, {*own_table})
            if not any(fnmatchcase(line.split("`")[1], pattern) for pattern in left_out)
        )

    return TABLE.sub(table, text)


if __name__ == "__main__":
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        if (new := renewed(text)) != text:
            page.write_text(new, encoding="utf-8")
