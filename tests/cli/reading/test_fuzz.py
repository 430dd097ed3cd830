"""Any input gives a result or a refusal. FUZZ=100 makes a run that many times as long."""

import copy
import json
import os
import random
import shutil
from contextlib import suppress

import polars as pl
import pytest
import yaml
from support import run
from support.savings import PARQUET, TEXT
from support.small_jobs import JOBS

from heldout.cli import registry
from heldout.cli.reading import yaml_data
from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.table import read_file
from heldout.cli.run.analysis import Analysis
from heldout.engine.numerics.expressions.translator import Translator, alias
from heldout.schemas.expression import parse
from heldout.schemas.fingerprint import json_digest, sha256
from heldout.schemas.link.tables import DRAWS
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, TableSchema, carried, inferred

pytestmark = pytest.mark.slow

LENGTH = int(os.environ.get("FUZZ", "1"))
MARKS = [*",;\t|\"\r\n .-#:&*!<>[]{}?%@`'\\\0", "\r\n", '""', "\ufeff", "\u2028", "\x85", "\u2212"]
WORDS = [
    "NA",
    "nan",
    "inf",
    "1e999",
    "1,234",
    "0,5",
    "true",
    "é",
    "sep=;",
    "<<: ",
    "&a ",
    "*a",
    "- ",
]
VALUES = [None, True, 0, -1, 2, 10**30, 0.5, -1e308, "", " ", "x", "*", "é\0", [], [[]], [1], {}]


def seeds(count):
    """Generators that repeat. A failure's locals show its input (`pytest -l`)."""
    return map(random.Random, range(count * LENGTH))


def garbled(data, rng):
    data = bytearray(data.encode() if isinstance(data, str) else data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        pieces = [rng.choice(MARKS + WORDS).encode()] * 3 + [b"", data[other : other + 30]]
        data[at : at + rng.choice([0, 0, 1, 4, 40])] = rng.choice([*pieces, rng.randbytes(1)])
    return bytes(data)


def slots(tree):
    """Every place in nested blocks and lists that holds a value."""
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    return [slot for key in keys for slot in [(tree, key), *slots(tree[key])]]


def altered(tree, rng):
    tree = copy.deepcopy(tree)
    (parent, key), (source, other) = rng.choices(slots(tree), k=2)
    if rng.random() < 0.2:
        del parent[key]
    elif rng.random() < 0.1 and isinstance(parent, dict):
        parent[rng.choice([None, 1, 0.5, True, "", "x"])] = parent.pop(key)
    else:
        parent[key] = copy.deepcopy(rng.choice([*VALUES, *[source[other]] * 5]))
    return tree


@pytest.fixture(scope="module", params=JOBS)
def finished(request, tmp_path_factory):
    job = JOBS[request.param]
    folder = job.copy(tmp_path_factory.mktemp(request.param))
    return job, folder, job.result(folder).manifest


def test_any_spec_is_understood_or_refused(finished):
    job, folder, manifest = finished
    analysis = Analysis.of(registry.COMMANDS[job.command.replace(" ", ".")])
    written, accepted = (folder / "spec.yaml").read_text(), 0
    for rng in seeds(100):
        # The manifest's spec has every key.
        text = yaml.dump(altered(manifest["spec"], rng), sort_keys=False, Dumper=yaml.CDumper)
        for each in text, garbled(written, rng).decode(errors="replace"):
            with suppress(Refusal):
                if isinstance(given := yaml_data.load(each), dict):
                    spec = analysis.parse(given)
                    json_digest([spec.as_json(), list(spec.inputs())])
                    accepted += 1
    assert accepted


ROWS = [
    ["site", "depth", "wet", "count", "note"],
    *(
        [f"Rhône {n % 3}", f"{n * 700.25 - 9}", "true", str(n), ["", "a,b", "0.5"][n % 3]]
        for n in range(6)
    ),
]
COLUMNS = (
    Column("site", "label"),
    Column("depth", "number", nullable=True),
    Column("wet", "logical"),
    Column("count", "whole", nullable=True),
)
SCHEMAS = [TableSchema(COLUMNS, inferred), TableSchema(COLUMNS[:1], carried), DRAWS]
READINGS = [{}, {}, {"decimal": ","}, {"encoding": "cp1252", "missing": ["2"]}]


def read_or_refuse(data, rng):
    try:
        schema, reading = rng.choice(SCHEMAS), Reading(**rng.choice(READINGS))
        frame = read_file("t.csv", lambda: data, TableRequest(schema, reading)).frame
    except Refusal as refusal:
        assert str(refusal).startswith("t.csv: ")  # noqa: PT017 (a refusal is not required)
        return False
    assert set(schema.required) <= set(frame.columns)
    return True


def test_any_text_is_read_as_a_table_or_refused():
    files = [save(rows) for save in TEXT.values() for rows in (ROWS, [r[1::2] for r in ROWS])]
    assert {read_or_refuse(garbled(rng.choice(files), rng), rng) for rng in seeds(600)} == {0, 1}


def test_damaged_parquet_is_read_or_refused():
    files, outcomes = [save(ROWS) for save in PARQUET.values()], set()
    for rng in seeds(200):
        data = bytearray(rng.choice(files))
        data[rng.randrange(len(data))] = rng.randrange(256)
        outcomes.add(read_or_refuse(bytes(data), rng))
    assert outcomes == {0, 1}


VISITS = pl.DataFrame(
    {
        "x": [0.5, None],
        "t": ["a", "1"],
        "b": [True, None],
        "z": pl.Series([None, None], dtype=float),
    }
)
ATOMS = [*VISITS.columns * 3, "1", "0", "1e999", "1e", "'a'", "'%\\'", "''", "'1'", "NULL", "TRUE"]
FORMS = [
    *(
        f"@ {sign} @"
        for sign in [
            "AND",
            "OR",
            "=",
            "<>",
            "<",
            ">=",
            "+",
            "-",
            "*",
            "/",
            "%",
            "^",
            "||",
            "<=>",
            "IS",
            "LIKE",
            "ILIKE",
            "IN",
        ]
    ),
    *(
        f"{name}({arguments})"
        for name in [
            "ABS",
            "SIGN",
            "SQRT",
            "LN",
            "LOG",
            "LOG10",
            "FLOOR",
            "CEIL",
            "ROUND",
            "POW",
            "LOWER",
            "TRIM",
            "LENGTH",
            "COALESCE",
            "NULLIF",
            "LEAST",
            "IF",
            "MAX",
        ]
        for arguments in ("", "@", "@, @", "@, @, @")
    ),
    *["(@)", "NOT @", "-@", "@ IS NOT NULL", "@ BETWEEN @ AND @", "@ NOT IN (@, @)", "@ IN ()"] * 3,
    *["CASE WHEN @ THEN @ ELSE @ END", "CASE @ WHEN @ THEN @ END", "@ IS DISTINCT FROM @"] * 3,
    *["CAST(@ AS DOUBLE)", "@::BOOLEAN", "CAST(@ AS DECIMAL(@))", "@ LIKE @ ESCAPE @", "@ > 1"] * 3,
]


def expression(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice(ATOMS)
    first, *rest = rng.choice(FORMS).split("@")
    return first + "".join(expression(rng, depth - 1) + piece for piece in rest)


def test_any_rule_is_a_test_of_each_row_or_is_refused():
    terms = {values.name: ("visits", values) for values in VISITS}
    accepted = 0
    for rng in seeds(1000):
        text = expression(rng, 3) + rng.choice(["", " > 0"])
        text = garbled(text, rng).decode(errors="replace") if rng.random() < 0.3 else text
        with suppress(Refusal):
            parsed = parse(text, "rule_in")
            if set(parsed.columns) <= set(terms):
                test = Translator(parsed, terms, "visits").test()
                assert VISITS.rename(alias).select(test).dtypes == [pl.Boolean], text
                accepted += 1
    assert accepted


TABLE_FAULTS = [
    lambda table, name: table.clear(),
    lambda table, name: table.drop(name),
    lambda table, name: table.with_columns(pl.lit("x").alias(name)),
    lambda table, name: pl.concat([table, table]),
]


def forge(artifact, manifest, rng):
    """Damage the manifest or a table, and make the checksum and the hashes agree."""
    manifest = {key: value for key, value in copy.deepcopy(manifest).items() if key != "checksum"}
    name = rng.choice(["summary", rng.choice(list(manifest["tables"]))])
    file, fault = artifact / f"{name}.parquet", rng.randrange(5)
    if fault == 0:
        del manifest["tables"][name]
    elif fault == 1:
        file.write_bytes(file.read_bytes()[: rng.randrange(100)])
    elif fault == 2:
        table = pl.read_parquet(file)
        rng.choice(TABLE_FAULTS)(table, rng.choice(table.columns)).write_parquet(file)
    if fault in (1, 2):
        manifest["tables"][name]["sha256"] = sha256(file.read_bytes())
    elif fault > 2:
        manifest = json.loads(json.dumps(altered(manifest, rng)))
    text = json.dumps(manifest | {"checksum": json_digest(manifest)})
    (artifact / "manifest.json").write_bytes(garbled(text, rng) if fault == 4 else text.encode())


USES = {
    "link prepare": ("fit", {"prepared": "forged"}),
    "link fit": ("predict", {"fit": "forged", "pairs": "pairs.csv"}),
}


def test_a_prepared_artifact_without_its_controls_is_refused(tmp_path):
    manifest = JOBS["draws"].result(JOBS["draws"].copy(tmp_path)).manifest
    del manifest["checksum"], manifest["spec"]["control"]
    text = json.dumps(manifest | {"checksum": json_digest(manifest)})
    (tmp_path / "out" / "manifest.json").write_text(text)
    run("link", "fit", "-", "-o", "fit", stdin=b"prepared: out", cwd=tmp_path).refused("damaged")


def test_any_artifact_is_read_or_refused(finished):
    job, folder, manifest = finished
    commands = [["show"], ["compare", "out"], ["verify", "--inputs"], ["lineage"]]
    for rng in seeds(6):
        shutil.rmtree(folder / "forged", ignore_errors=True)
        forge(shutil.copytree(folder / "out", folder / "forged"), manifest, rng)
        runs = [run(*command, "forged", cwd=folder) for command in commands]
        if job.command in USES:
            step, spec = USES[job.command]
            piped = json.dumps(spec).encode()
            runs.append(run("link", step, "-", "-o", "next", "--force", stdin=piped, cwd=folder))
        for done in runs:
            assert "fault in heldout" not in done.stderr, done.stderr
