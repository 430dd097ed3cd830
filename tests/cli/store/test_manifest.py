import hashlib
import json
import shutil

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import CASES, ROOT, read_artifact, run, run_process

from heldout.schemas.fingerprint import json_digest


def file_hash(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest(value):
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


def reseal(out, change):
    """Edit the manifest and give it a checksum that matches."""
    manifest = read_artifact(out).manifest
    del manifest["checksum"]
    change(manifest)
    (out / "manifest.json").write_text(json.dumps(manifest | {"checksum": json_digest(manifest)}))


def test_the_manifest_describes_each_table_as_another_reader_finds_it(out):
    records = read_artifact(out).manifest["tables"].values()
    assert {file.name for file in out.iterdir()} == {"manifest.json", *(r["file"] for r in records)}
    for record in records:
        table = pq.read_table(out / record["file"])
        assert record["sha256"] == file_hash(out / record["file"])
        assert (record["rows"], list(record["columns"])) == (table.num_rows, table.column_names)
        assert not any(map(pa.types.is_dictionary, table.schema.types))


def test_inputs_are_found_from_the_artifact_and_defaults_are_filled_in(out):
    manifest = read_artifact(out).manifest
    assert manifest["schema"] == "heldout.rules/2"
    assert manifest["spec"]["read"] == {"missing": ["", "NA"], "encoding": "utf-8", "decimal": None}
    assert set(manifest["inputs"]) == {"visits", "grid", "folds"}
    for key, record in manifest["inputs"].items():
        assert record["path"] == manifest["spec"][key] == f"../{key}.csv"
        assert record["sha256"] == file_hash(out / record["path"])
        assert record["rows"] == pl.read_csv(out / record["path"]).height


def test_run_and_checksum_are_the_documented_digests(out):
    manifest = read_artifact(out).manifest
    assert manifest.pop("checksum") == digest(manifest)
    pathless = manifest["spec"] | dict.fromkeys(manifest["inputs"])
    inputs = {key: [record["fingerprint"]] for key, record in manifest["inputs"].items()}
    source = manifest["environment"]["source"]
    assert manifest["run"] == digest([manifest["schema"], source, pathless, inputs])


def test_a_whole_artifact_as_input_is_recorded_as_documented(tmp_path):
    shutil.copytree(CASES / "link" / "e1_bias_lapse", tmp_path, dirs_exist_ok=True)
    parent, child = (
        json.loads(run("link", *line.split(), "--json", cwd=tmp_path).ok().stdout)
        for line in ("prepare spec.yaml -o prepared", "fit fit.yaml -o fit")
    )
    hashes = {name: file_hash(tmp_path / f"prepared/{name}.parquet") for name in parent["tables"]}
    identity = [parent["run"], digest(hashes)]
    assert child["inputs"]["prepared"] == {
        "path": "../prepared",
        "sha256": digest(hashes),
        "fingerprint": digest(identity),
        "rows": None,
        "rows_left_out": 0,
        "parent": parent["run"],
        "kept": False,
    }
    pathless, source = child["spec"] | {"prepared": None}, child["environment"]["source"]
    assert child["run"] == digest([child["schema"], source, pathless, {"prepared": identity}])


def test_named_code_enters_the_run_as_documented(tmp_path):
    shutil.copytree(CASES / "select" / "external_learner", tmp_path, dirs_exist_ok=True)
    arguments = ["spec.yaml", "-o", "out", "--json", "--learner", "nearest:Nearest"]
    manifest = json.loads(run_process("select", *arguments, cwd=tmp_path).ok().stdout)
    assert manifest["environment"]["code"] == {"learner": "nearest:Nearest"}
    inputs = {
        "points": [manifest["inputs"]["points"]["fingerprint"]],
        "--learner": ["nearest:Nearest", file_hash(tmp_path / "nearest.py")],
    }
    pathless, source = manifest["spec"] | {"points": None}, manifest["environment"]["source"]
    assert manifest["run"] == digest([manifest["schema"], source, pathless, inputs])


def test_the_docs_name_every_key_of_the_manifest(out):
    manifest = read_artifact(out).manifest
    section = (ROOT / "schemas/README.md").read_text().partition("## The manifest")[2]
    records = [manifest["inputs"]["visits"], manifest["tables"]["summary"], manifest["warnings"][0]]
    keys = [key for block in (manifest, manifest["environment"], *records) for key in block]
    assert [key for key in keys if f"`{key}`" not in section] == []


def test_row_order_changes_the_run_and_not_the_evidence(job, rules, out):
    before = read_artifact(out).manifest
    pl.read_csv(job / "visits.csv").reverse().write_csv(job / "visits.csv")
    after = json.loads(rules("--json").ok().stdout)
    assert after["run"] != before["run"]
    assert after["evidence"] == before["evidence"]


@pytest.mark.parametrize("schema", ["heldout.rules/99", "heldout.future/1"])
def test_a_newer_format_is_neither_read_nor_replaced(rules, out, schema):
    reseal(out, lambda manifest: manifest.update(schema=schema))
    run("show", "out").refused(schema, "upgrade")
    rules("--force").refused(schema, "upgrade")


def test_a_tables_file_never_leads_out_of_the_folder(out):
    reseal(out, lambda manifest: manifest["tables"]["folds"].update(file="../folds.csv"))
    run("show", "out", "folds").refused("not in the artifact")
