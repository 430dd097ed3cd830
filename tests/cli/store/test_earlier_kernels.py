"""Format 1 of `heldout kernels` had other defaults, fewer tables and another fingerprint."""

import json
import shutil

import pytest
from support import CASES, ROOT, read_artifact, run

from ..report.pages import report

KEPT = ROOT / "fixtures" / "artifacts"
NINE_FOLDS = KEPT / "kernels-0.1.0" / "nine-folds"


@pytest.mark.parametrize("folder", [KEPT / "kernels-1", NINE_FOLDS, KEPT / "kernels-2"])
def test_it_is_reproduced_from_its_inputs(folder):
    assert "reproduced" in run("verify", folder, "--recompute").ok().text


def test_its_curves_are_shown_as_shrunk():
    assert "peak, shrunk by the penalty" in run("show", NINE_FOLDS).ok().text


@pytest.mark.slow
def test_its_report_states_the_method_of_its_time(tmp_path):
    page = report(tmp_path, KEPT / "kernels-1")
    assert "Kernels come from a ridge fit" in page.prose
    assert "centred within each recording" not in page.prose
    assert {"Kernels in lane own", "Kernels in lane common"} <= set(page.figures)


def test_runs_with_more_folds_than_subjects_now_compare_directly(tmp_path):
    shutil.copytree(CASES / "kernels" / "history-progress", tmp_path, dirs_exist_ok=True)
    for folds in (6, 9):
        setting = f"validation.folds={folds}"
        run("kernels", "spec.yaml", "-o", folds, "--set", setting, cwd=tmp_path).ok()
    assert read_artifact(tmp_path / "9").summary["folds"] == 5

    (other,) = json.loads(run("compare", 6, 9, "--json", cwd=tmp_path).ok().stdout)["others"]

    assert other["delta"] == 0
