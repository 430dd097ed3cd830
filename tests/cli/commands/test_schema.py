"""`heldout schema`, against the `jsonschema` library and the loader."""

import json
import re
import runpy
import shlex
from functools import cache
from itertools import pairwise

import pytest
import yaml
from jsonschema import Draft202012Validator
from support import CASES, ROOT, run

from heldout.cli import registry
from heldout.cli.commands.examples import ANALYSES, Example
from heldout.cli.reading import yaml_data
from heldout.cli.reading.spec import read_spec
from heldout.cli.run.analysis import Analysis
from heldout.schemas.refusal import Refusal

KEYS = runpy.run_path(ROOT / "docs" / "keys.py")
every_kind = pytest.mark.parametrize("kind", registry.COMMANDS)


@cache
def schema(kind):
    def no_constants(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(
        run("schema", *registry.COMMANDS[kind].words.split()).ok().stdout,
        parse_constant=no_constants,
    )


def is_valid(kind, spec):
    return Draft202012Validator(schema(kind)).is_valid(spec)


def loads(kind, spec):
    try:
        return Analysis.of(registry.COMMANDS[kind]).parse(spec)
    except Refusal:
        return None


def subschemas(node):
    yield node
    for keyword in ("$defs", "properties"):
        for each in node.get(keyword, {}).values():
            yield from subschemas(each)
    for each in [*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")]:
        if isinstance(each, dict):
            yield from subschemas(each)


@every_kind
def test_a_schema_is_valid_and_uses_only_the_standards_keywords(kind):
    Draft202012Validator.check_schema(schema(kind))
    known = {
        *Draft202012Validator.VALIDATORS,
        "$schema",
        "$defs",
        "title",
        "description",
        "default",
    }
    assert {keyword for node in subschemas(schema(kind)) for keyword in node} - known == set()


@every_kind
def test_every_key_has_a_sentence_and_is_required_or_has_a_default(kind):
    blocks = [node for node in subschemas(schema(kind)) if "properties" in node]
    assert blocks
    for block in blocks:
        assert block["additionalProperties"] is False
        for key, node in block["properties"].items():
            assert node["description"].endswith((".", "?")), key
            assert ("default" in node) != (key in block.get("required", ())), key


def case_specs(kind):
    words = registry.COMMANDS[kind].words.split()
    for case in sorted(CASES.glob("*/*/case.yaml")):
        for step in map(shlex.split, yaml.safe_load(case.read_text())["run"]):
            if step[: len(words)] == words:
                overrides = [value for flag, value in pairwise(step) if flag == "--set"]
                yield case.parent / step[len(words)], overrides


@every_kind
def test_every_case_and_example_that_loads_is_valid_as_written_and_as_resolved(kind):
    family = registry.COMMANDS[kind].family
    examples = [
        (ANALYSES / family / "example" / name, [])
        for name, command in Example.named(family).specs().items()
        if command.kind == kind
    ]
    checked = 0
    for path, overrides in [*case_specs(kind), *examples]:
        given = read_spec(str(path), overrides).data
        if spec := loads(kind, given):
            Draft202012Validator(schema(kind)).validate(given)
            Draft202012Validator(schema(kind)).validate(spec.as_json())
            checked += 1
    assert checked


@pytest.mark.parametrize(
    ("kind", "change", "accepted"),
    [
        ("rules", "response: 7", True),
        ("rules", "{factors: [2024], reference: {2024: 1}}", True),
        ("rules", "prior_sd: .inf", True),
        ("rules", "prior_sd: inf", True),
        ("rules", "folds: folds.csv", True),
        ("rules", "floor_column: null", True),
        ("rules", "grid: {axes: {a: [{x: 1, y: [no, null, .inf, true]}]}, default: {x: 1}}", True),
        ("rules", "read: {missing: [-999, ''], decimal: ','}", True),
        ("rules", "response: true", False),
        ("rules", "response: 0.10", False),
        ("rules", "prior_sd: 0", False),
        ("rules", "folds: 1", False),
        ("rules", "seeds: 1", False),
        ("rules", "read: {encodng: latin1}", False),
        ("rules", "grid: {axes: {a: [{x: []}]}, default: {x: 1}}", False),
        ("select", "metric: RMSE", True),
        ("select", "learner: {}", True),
        ("select", "learner: {kind: gwr, bandwidth: auto}", True),
        ("select", "learner: {kind: external, params: {a: [1, {b: null}]}}", True),
        ("select", "metric: mse", False),
        ("select", "learner: {trees: 5}", False),
        ("select", "learner: {kind: gwr, bandwidth: -1}", False),
        ("screen", "contrasts: [{condition: 1, baseline: 2}]", True),
        ("screen", "level: 95", False),
        ("link.fit", "control: {shape_sd: estimate, gradient_tol: 1e-9}", True),
        ("link.fit", "control: {shape_sd: guess}", False),
        ("link.fit", "prepared: runs/prepared", False),
        ("kernels", "common_mask: [speed]", True),
        ("kernels", "intent: curious", False),
        *(
            ("kernels", f"{{contributions: [], alternatives: [{{{model}}}]}}", accepted)
            for model, accepted in [
                ("name: task, rationale: 1, covariates: [x], alphas: [0]", True),
                ("name: task, rationale: 1, covariates: [x], alphas: [-1]", False),
                ("name: task, rationale: 1, kernels: {1: {window: [0, 1]}}", True),
                ("name: task, rationale: 1, kernels: {1: {window: [0, 1e13]}}", False),
            ]
        ),
    ],
)
def test_the_schema_and_the_loader_agree(kind, change, accepted):
    example = ANALYSES / registry.COMMANDS[kind].family / "example" / "spec.yaml"
    given = yaml_data.load(example.read_text()) | yaml_data.load(change)
    # An editor sees every key as text.
    as_edited = json.loads(json.dumps(given))
    assert is_valid(kind, as_edited) == accepted
    assert bool(loads(kind, given)) == accepted


def test_link_fit_takes_a_prepared_artifact_and_link_prepare_does_not():
    assert is_valid("link.fit", {"prepared": "runs/prepared"})
    assert not is_valid("link.prepare", {"prepared": "runs/prepared"})
    assert not is_valid("link.fit", {})


def test_an_unknown_or_unfinished_command_is_refused_with_the_choices():
    run("schema", "link").refused("link scale", "link predict")
    run("schema", "show").refused("rules", "link fit")


@pytest.mark.parametrize("page", KEYS["PAGES"], ids=lambda page: page.name)
def test_a_pages_key_tables_are_the_schemas(page):
    text = page.read_text(encoding="utf-8")
    assert KEYS["renewed"](text) == text, "run python docs/keys.py"


@every_kind
def test_every_form_of_spec_has_a_key_table(kind):
    analysis = Analysis.of(registry.COMMANDS[kind])
    forms = {form.__name__ for form in (analysis.spec, *analysis.spec_forms.values())}
    assert forms <= KEYS["tabled"]()


def test_a_key_table_leaves_out_only_the_keys_that_its_marker_names():
    whole = KEYS["renewed"]("<!-- keys: Control -->\n").splitlines()[1:]
    marker, *rows = KEYS["renewed"]("<!-- keys: Control less mcmc.* -->\n").splitlines()
    assert marker == "<!-- keys: Control less mcmc.* -->"
    assert rows == [row for row in whole if not row.startswith("| `mcmc.")] != whole


def test_a_key_table_gives_nested_keys_ranges_and_worded_defaults():
    table = KEYS["renewed"]("<!-- keys: SelectSpec -->\n| stale |\n")
    assert "stale" not in table
    assert re.search(r"\| `learner.trees` \| integer ≥ 1, ≤ 100,000 \| `500` \|", table)
    assert "| `coordinates` | block | the GeoParquet geometry | Where the points are. |" in table
