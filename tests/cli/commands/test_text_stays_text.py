"""Labels, column names and paths that some other program would take for code."""

import csv
import html
import io
import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest
from support import run
from support.small_jobs import JOBS, as_csv, read_rows

pytestmark = pytest.mark.slow

TRAP = "=1+1 [/b] <script>alert(1)</script> $x_{$ \x1b[31m it's Rhône 河"
# Labels that each job's results repeat, wherever they stand in its tables and spec.
LABELS = {
    "rules": ["default", "W01", "FDIS"],
    "select": ["wetness", "ph", "P1", "shale", "10"],
    "screen": ["Null", "R1"],
    "kernels": ["m1", "task", "full", "speed", "cue"],
    "scale": ["H", "h01"],
    "points": ["H", "h01", "s01"],
    "draws": ["S", "h01", "s01"],
}
COLUMNS = {
    "rules": ["wsg", "U", "log_area", "era", "grad_max"],
    "select": ["x", "ph", "wetness", "soil", "geology", "plot"],
    "kernels": ["response", "speed", "outcome"],
}
DEFAULTS = {
    "rules": "group: wsg\nresponse: U\ncovariates: [log_area]\nfactors: [data_set, era]\n",
    "kernels": "response: response\n",
}


def renamed(name, folder, names, keys=()):
    """The job, with whole cells and words of its spec replaced. Of keys, only `keys` are."""
    job = JOBS[name]
    job.copy(folder)
    for file in job.files(folder):
        file.write_text(as_csv([[names.get(c, c) for c in row] for row in read_rows(file)]))
    spec = (folder / "spec.yaml").read_text() + DEFAULTS.get(name, "")
    word = rf"(?<![\w.])({'|'.join(names)})(?![\w.])(:?)"

    def quoted(found):
        new = names[found[1]].replace("\x1b", r"\e")
        return found[0] if found[2] and found[1] not in keys else f'"{new}"{found[2]}'

    (folder / "spec.yaml").write_text(re.sub(word, quoted, spec))
    return job


def cells_of(result):
    return {c for table in result.tables.values() for row in table.rows() for c in map(str, row)}


@pytest.fixture(scope="module", params=LABELS)
def trapped(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("Rhône 河 it's [b]")
    names = {label: f"{TRAP} {label}" for label in LABELS[request.param]}
    job = renamed(request.param, folder, names, keys=["cue"])
    return folder, job.result(folder), set(names.values())


def test_labels_reach_the_tables_unchanged_and_the_terminal_disarmed(trapped):
    _, result, labels = trapped
    assert labels & cells_of(result)
    assert "\x1b" not in result.run.text + result.run.stderr
    assert TRAP.replace("\x1b", r"\x1b") in " ".join(result.run.text.split())


def test_no_cell_of_any_table_is_a_formula_in_csv(trapped):
    folder, result, labels = trapped
    printed = "".join(run("show", "out", name, cwd=folder).ok().text for name in result.tables)
    cells = {cell for row in csv.reader(io.StringIO(printed)) for cell in row}
    assert not [cell for cell in cells if cell.startswith("=")]
    assert {f"'{label}" for label in labels & cells_of(result)} <= cells


@pytest.mark.filterwarnings("ignore:Glyph")
def test_labels_are_text_in_the_report_and_its_plots(trapped):
    folder, result, _ = trapped
    run("report", "out", "-o", "page.html", "--figures", "plots", cwd=folder).ok()
    page = (folder / "page.html").read_text()
    assert "<script>alert" not in page
    assert "\x1b" not in page
    assert "=1+1 [/b] <script>alert(1)</script> $x_{$" in html.unescape(page)
    plots = [ElementTree.parse(file).getroot() for file in (folder / "plots").glob("*.svg")]
    assert not [part for plot in plots for part in plot.iter() if part.tag.endswith("script")]
    if result.manifest["schema"].startswith(("heldout.kernels", "heldout.screen")):
        drawn = "".join(text for plot in plots for text in plot.itertext())
        assert "=1+1 [/b] <script>alert(1)</script> $x_{$" in drawn


@pytest.mark.parametrize("pattern", ["*", "^a.*$"])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_variable_named_like_a_pattern_is_refused(tmp_path, name, pattern):
    for column in COLUMNS[name]:
        job = renamed(name, tmp_path / column, {column: pattern})
        job.run(tmp_path / column).refused(f'column "{pattern}"', "rename it")


def test_an_item_named_like_a_pattern_is_only_an_item(tmp_path):
    names = {"h01": "*", "h02": "^h.*$"}
    items = renamed("draws", tmp_path, names).result(tmp_path)["items"]["item_id"]
    assert len(items) == 14
    assert set(names.values()) <= set(items)


def test_a_table_with_any_name_stays_one_prerequisite(tmp_path):
    job = JOBS["screen"]
    name = "=1+1 [b] <script> $x_{$ \x1b[31m it's Rhône 河.csv"
    (job.copy(tmp_path) / "roster.csv").rename(tmp_path / name)
    job.run(tmp_path, "--depfile", "out.d", "--set", f"roster={json.dumps(name)}").ok()
    (tmp_path / "Makefile").write_text("out/manifest.json:\n\tfalse\ninclude out.d\n")

    def is_stale():
        done = subprocess.run(["make", "-q"], cwd=tmp_path, capture_output=True)
        assert not done.stderr
        return done.returncode == 1

    for file in tmp_path.glob("*.*"):
        os.utime(file, (1, 1))
    assert not is_stale()
    os.utime(tmp_path / "out" / "manifest.json", (2, 2))
    os.utime(tmp_path / name, (3, 3))
    assert is_stale()
