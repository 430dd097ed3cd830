"""Every format that heldout has written still opens. fixtures/README.md says how to add one."""

import json
import os
import shutil

import polars as pl
import pytest
from support import CASES, ROOT, read_artifact, run

from heldout.cli.registry import COMMANDS

pytestmark = pytest.mark.slow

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
    "select.map": (
        "select/missing_and_levels",
        [
            "select spec.yaml --set points=kept/predictions.parquet --set response=predicted "
            "--set candidates=[x,y] --set categorical=[] --set folds.column=applicable"
        ],
    ),
    "screen": (
        "screen/factors_and_p_values",
        ["screen spec.yaml --set results=kept/results.parquet"],
    ),
    "kernels": (
        "select/missing_and_levels",
        [
            "select spec.yaml --set points=kept/kernels.parquet --set response=estimate "
            "--set candidates=[se,jackknife] --set categorical=[] --set folds.column=kernel "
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
    "link.fit": ("link/e3_joint", ["link predict predict.yaml --set fit=kept"]),
    "link.predict": (
        "link/e3_joint",
        [
            "link fit spec.yaml -o fit",
            "link predict predict.yaml --set pairs=kept/predictions.parquet",
        ],
    ),
}
# Those made from another case than their kind's latest.
EARLIER_CASES = dict.fromkeys(
    ["heldout.link.fit/1", "heldout.link.predict/1"], "link/e1_bias_lapse"
) | {"heldout.screen/1": "screen/boundaries"}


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
    case = EARLIER_CASES.get(kept.manifest["schema"], case)
    shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
    for line in [*before, f"{last} -o child"]:
        run(*line.split()).ok()
    records = read_artifact(tmp_path / "child").manifest["inputs"].values()
    assert kept.manifest["run"] in [record["parent"] for record in records]


LINK_SCALES = ["hub", "hub_mcmc"]
LINK_FITS = ["e1", "e2_variational", "e3_variational", "e2_laplace", "e3_laplace", "e3_mcmc"]
E1, E2, E3 = "fixed_shape_offset", "gaussian_posterior_bridge", "joint_offset"


@pytest.fixture
def link(tmp_path, monkeypatch):
    """Runs `heldout link` among the artifacts of each engine that 0.1.0 had."""
    shutil.copytree(KEPT / "link-0.1.0", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def link(command, spec, *settings, out="new"):
        run("link", command, spec, "-o", out, *(f"--set={each}" for each in settings)).ok()
        return read_artifact(tmp_path / out)

    return link


@pytest.mark.parametrize("name", [*LINK_SCALES, "e2_prepared", "e3_prepared", *LINK_FITS])
def test_each_link_engine_of_0_1_0_verifies_shows_and_reports(name, link, tmp_path):
    assert read_artifact(tmp_path / name).manifest["schema"].endswith("/1")
    assert run("verify", name).ok().text == f"{name}: ok\n"
    assert "Tables" in run("show", name).ok().text
    run("report", name, "-o", "report.html").ok()
    assert "<table" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["e3_variational", "e3_mcmc"])
def test_a_link_engine_that_is_gone_is_not_recomputed(name, link):
    assert "not recomputed" in run("verify", name, "--recompute").ok().text


@pytest.mark.parametrize("name", LINK_FITS)
def test_a_link_fit_of_0_1_0_predicts_what_it_did_then(name, link):
    found = link("predict", "inputs/predict.yaml", f"fit={name}")["predictions"]
    assert found["p_a"].to_list() == pytest.approx(pl.read_csv("p_a.csv")[name].to_list(), 1e-9)


@pytest.mark.parametrize("name", LINK_SCALES)
def test_a_scale_of_0_1_0_predicts_by_its_draws_and_its_judge(name, link, tmp_path):
    (tmp_path / "pair.csv").write_text("a_item,b_item\nh1,h3\n")
    found = link("predict", "inputs/predict.yaml", f"fit={name}", "pairs=pair.csv")
    scale = read_artifact(tmp_path / name)
    a, b = (scale["draws"].filter(item_id=item)["theta"] for item in ("h1", "h3"))
    beta, epsilon = scale.summary["beta"], scale.summary["epsilon"]
    wanted = (1 - epsilon) / (1 + (b - a - beta).exp()) + epsilon / 2
    assert found["predictions"]["p_a"].item() == pytest.approx(wanted.mean())


@pytest.mark.parametrize("name", LINK_SCALES)
@pytest.mark.parametrize("estimator", [E1, E2, E3])
def test_scales_of_0_1_0_link_and_only_e2_must_freeze_their_judge(name, estimator, link, tmp_path):
    settings = f"estimator={estimator}", f"hub.artifact={name}", f"judge.artifact={name}"
    fit, then = link("fit", "inputs/link.yaml", *settings), read_artifact(tmp_path / "e3_mcmc")
    assert fit.summary["fit_valid"]
    assert fit.summary["judge_estimated"] == (estimator == E3)
    assert fit.warnings == ["judge_frozen"] * (estimator == E2)
    wanted = pytest.approx(then.summary["delta_mean"], abs=then.summary["delta_sd"])
    assert fit.summary["delta_mean"] == wanted


@pytest.mark.parametrize(("name", "estimator"), [("e2_prepared", E2), ("e3_prepared", E3)])
def test_evidence_prepared_for_the_variational_engine_is_fitted_by_hmc(
    name, estimator, link, tmp_path
):
    (tmp_path / "fit.yaml").write_text(f"prepared: {name}\n")
    stored = link("fit", "fit.yaml")
    afresh = link("fit", "inputs/link.yaml", f"estimator={estimator}", out="afresh")
    assert stored.summary["engine"] == "hmc"
    assert (stored.summary, stored.warnings) == (afresh.summary, afresh.warnings)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("e1", [f"estimator={E1}"]),
        ("e2_laplace", [f"estimator={E2}", "control.engine=map_laplace"]),
        ("e3_laplace", ["control.engine=map_laplace"]),
    ],
)
def test_the_link_engines_that_stay_give_the_figures_and_fingerprints_of_0_1_0(
    name, settings, link, tmp_path
):
    now, then = link("fit", "inputs/link.yaml", *settings), read_artifact(tmp_path / name)
    assert now["fingerprints"].equals(then["fingerprints"])
    assert {key: now.summary[key] for key in then.summary} == pytest.approx(then.summary, abs=1e-9)
