"""Every format that heldout has written still opens. fixtures/README.md says how to add one."""

import json
import os
import shutil

import pytest
from support import CASES, ROOT, read_artifact, run

from heldout.cli.registry import COMMANDS

KEPT = ROOT / "fixtures" / "artifacts"
FORMATS = [
    (kind, version)
    for kind, command in COMMANDS.items()
    for version in range(1, command.version + 1)
]

# For each kind, runs of which the last reads the artifact `kept`: a case, then the arguments.
READERS = {
    "rules": ("rules/worked_example", ["rules spec.yaml --set folds=kept/folds.parquet"]),
    "select": (
        "select/missing_and_levels",
        [
            "select spec.yaml --set points=kept/folds.parquet --set response=row "
            "--set candidates=[x,y] --set categorical=[] --set folds.column=fold"
        ],
    ),
    "screen": ("screen/boundaries", ["screen spec.yaml --set roster=kept/roster.parquet"]),
    "kernels": (
        "select/missing_and_levels",
        [
            "select spec.yaml --set points=kept/kernels.parquet --set response=estimate "
            "--set candidates=[se,jackknife] --set categorical=[] --set folds.column=alternative "
            "--set coordinates.x=position --set coordinates.y=point"
        ],
    ),
    "link.scale": (
        "link/chain_three",
        [
            "link scale scale_spoke.yaml -o spoke_scale",
            "link fit spec.yaml --set hub.artifact=kept --set judge.artifact=kept",
        ],
    ),
    "link.prepare": ("link/e1_bias_lapse", ["link fit fit.yaml --set prepared=kept"]),
    "link.fit": ("link/e1_bias_lapse", ["link predict predict.yaml --set fit=kept"]),
    "link.predict": (
        "link/e1_bias_lapse",
        [
            "link fit spec.yaml -o fit",
            "link predict predict.yaml --set pairs=kept/predictions.parquet",
        ],
    ),
}


@pytest.fixture(params=FORMATS, ids="{0[0]}-{0[1]}".format)
def kept(request, tmp_path, monkeypatch):
    """A copy named `kept` in the working folder, far from its inputs."""
    kind, version = request.param
    shutil.copytree(KEPT / f"{kind}-{version}", tmp_path / "kept")
    monkeypatch.chdir(tmp_path)
    artifact = read_artifact(tmp_path / "kept")
    assert artifact.manifest["schema"] == f"heldout.{kind}/{version}"
    return artifact


def kind_of(artifact):
    return artifact.manifest["schema"].removeprefix("heldout.").partition("/")[0]


def test_every_kind_and_version_is_kept_and_no_other():
    found = {manifest.parent.name for manifest in KEPT.glob("*/manifest.json")}
    assert found == {f"{kind}-{version}" for kind, version in FORMATS}


def test_it_names_no_place_on_the_machine_that_made_it(kept):
    for record in kept.manifest["inputs"].values():
        assert os.path.normpath(f"artifacts/kept/{record['path']}").startswith(
            ("artifacts/", "cases/")
        )
    assert '"/' not in json.dumps(kept.manifest)


def test_it_verifies_and_shows_its_summary_and_every_table(kept):
    assert run("verify", "kept").ok().text == "kept: ok\n"
    assert "Tables" in run("show", "kept").ok().text
    for name, record in kept.manifest["tables"].items():
        rows = json.loads(run("show", "kept", name, "--format", "json").ok().stdout)
        assert len(rows) == record["rows"]


def test_it_compares_as_equal_to_its_copy(kept):
    shutil.copytree("kept", "copy")
    assert "copy" in run("compare", "kept", "copy", "--exit-code").ok().text


def test_a_run_reads_it_and_records_it_as_a_parent(kept, tmp_path):
    case, (*before, last) = READERS[kind_of(kept)]
    shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
    for line in [*before, f"{last} -o child"]:
        run(*line.split()).ok()
    records = read_artifact(tmp_path / "child").manifest["inputs"].values()
    assert kept.manifest["run"] in [record["parent"] for record in records]
