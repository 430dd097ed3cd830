"""Every spec key that a message names exists in the specs whose runs can print it."""

import ast
import re

import pytest
from support import ROOT

from heldout.cli import registry
from heldout.cli.commands.schema import json_schema

KEY = r"[a-z_]+(?:\.[a-z_]+)*"
ADVICE = re.compile(
    rf"--set ({KEY})="
    rf"|`({KEY}): "
    r"|`([a-z_]+(?:\.[a-z_]+)+)`"
    rf"|\b(?:set|raise|lower|under|in) `({KEY})`"
    r"|\b(?:set|raise|lower|turn off) ([a-z]+(?:[_.][a-z]+)+)\b"
)
# Shared code that only one analysis reaches.
SERVES = {"cli/reading/formats/geoparquet.py": "select", "cli/registry.py": "select"}
NOT_KEYS = {"key", "folds.parquet", "map_laplace"}  # a placeholder, a file and a value
OF_ENTRIES = {"basis", "columns"}  # keys of a kernel and of a source, whose paths vary


def paths(schema, models):
    if "$ref" in schema:
        yield from paths(models[schema["$ref"].rpartition("/")[2]], models)
    for inner in (*schema.get("anyOf", ()), *map(schema.get, ("items", "additionalProperties"))):
        if isinstance(inner, dict):
            yield from paths(inner, models)
    for key, inner in schema.get("properties", {}).items():
        yield key
        yield from (f"{key}.{rest}" for rest in paths(inner, models))


def keys(command):
    schema = json_schema(command)
    return set(paths(schema, schema.get("$defs", {})))


def messages(source):
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and node not in docstrings
        ):
            yield node.value


def unknown(source, known):
    named = {"".join(found) for text in messages(source) for found in ADVICE.findall(text)}
    return named - known - NOT_KEYS - OF_ENTRIES


def known_to(file):
    """Shared code may name only what every spec has. A block's own checks may be brief."""
    parts = {*file.with_suffix("").parts, SERVES.get(file.as_posix())}
    own = [keys(each) for each in registry.COMMANDS.values() if each.family in parts]
    if not own:
        return set.intersection(*map(keys, registry.COMMANDS.values()))
    known = set.union(*own)
    if file.parts[0] == "schemas":
        known |= {key.split(".", depth)[-1] for key in known for depth in (1, 2, 3)}
    return known


@pytest.mark.parametrize("package", ["cli", "engine", "schemas"])
def test_messages_name_only_keys_that_exist(package):
    wrong = {
        str(file): found
        for file in (path.relative_to(ROOT) for path in (ROOT / package).rglob("*.py"))
        if unknown(source := (ROOT / file).read_text(), set())
        and (found := unknown(source, known_to(file)))
    }
    assert wrong == {}


@pytest.mark.parametrize(
    "advice",
    ["raise `maxit`", "add --set outer.k=5", "use `shape_sd: 1`", "lower max_fits", "`read.na`"],
)
def test_a_misplaced_or_invented_key_is_caught(advice):
    assert unknown(f"fix = {advice!r}", keys(registry.COMMANDS["link.fit"]))
