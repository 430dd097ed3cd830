"""The docs' specs and commands, followed as a reader would, and their links.

test_pipeline.py runs the `make`, `crontab` and `bash` blocks, and test_notebook.py the Python.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT, read_artifact, run, run_process
from support.jobs import EXAMPLES
from support.transcripts import assert_as_shown

from ..cli.run.test_cluster import until

PAGES = {page.stem: page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
# The pages that are followed in turn in one folder, and the example that it starts with.
READINGS = {
    ("README",): None,
    ("start",): None,
    ("rules", "inputs"): "rules",
    ("select",): "select",
    ("link", "pipelines", "reports", "artifacts"): "link",
    ("kernels",): "kernels",
    ("screen",): "screen",
}
SET_UP = ("make ", "pip install ")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


def write_spec(text):
    """A block that starts `# NAME.yaml` is that file. Any other is a change to spec.yaml."""
    if named := re.match(r"# (\w+\.yaml)\n", text):
        Path(named[1]).write_text(text)
    else:
        changed = yaml.safe_load(Path("spec.yaml").read_text()) | yaml.safe_load(text)
        Path("changed.yaml").write_text(yaml.dump(changed, sort_keys=False))
        run(Path.cwd().name, "changed.yaml", "-o", "runs/changed").ok()


def execute(line):
    """What a line prints, with its warnings first, as on a terminal."""
    program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
    if program == "cd":
        os.chdir(*arguments)
    elif program == "heldout":
        done = run(*arguments).ok()
        return "".join(re.findall(r"^warning: .*\n", done.stderr, re.M)) + done.text
    elif not line.startswith(SET_UP):
        subprocess.run([program, *arguments], check=True)
    return ""


@pytest.mark.slow
@pytest.mark.parametrize(("pages", "example"), READINGS.items(), ids=map("+".join, READINGS))
def test_a_pages_specs_and_commands_run_and_print_what_it_shows(
    pages, example, tmp_path, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(
        shutil.copytree(EXAMPLES / example / "example", tmp_path / example) if example else tmp_path
    )
    for page in pages:
        found = blocks(page, "yaml", "sh", "console")
        assert found
        for language, text in found:
            if language == "yaml":
                write_spec(text)
            elif language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    execute(line)
            else:
                for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                    assert_as_shown(line, execute(line), shown)


def test_no_page_with_a_spec_or_a_command_goes_unread():
    for page in PAGES.keys() - {"cluster"}.union(*READINGS):
        for language, text in blocks(page, "yaml", "sh", "console"):
            assert language != "yaml", page
            assert not re.search(r"^(\$ )?heldout ", text, re.M), page


@pytest.mark.slow
def test_the_cluster_pages_commands_start_one_and_use_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    start, use, _slurm = (text.replace("8786", str(port)) for _, text in blocks("cluster", "sh"))
    folder = shutil.copytree(EXAMPLES / "select" / "example", tmp_path / "select")
    log = tmp_path / "log"
    dask = f'dask() {{ {shlex.quote(sys.executable)} -m dask "$@"; }}'
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-c", f"{dask}\n{start}wait"],
            cwd=tmp_path,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        until(lambda: "Scheduler at" in log.read_text())
        brief = "--set", "max_vars=1", "--set", "outer=null"
        done = run_process(*shlex.split(use)[1:], *brief, cwd=folder).ok()
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
    assert "ran locally" not in done.stderr
    assert read_artifact(folder / "runs/forest")["selected"]["variable"].to_list() == ["clay"]


def prose(file):
    return re.sub(r"^```.*?^```", "", file.read_text(), flags=re.M | re.S)


def anchors(file):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(file), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(file):
    return re.findall(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)", prose(file))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_relative_link_and_anchor_resolves(page):
    file = PAGES[page]
    for path, anchor in links(file):
        target = file.parent / path if path else file
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {Path(path).stem for path, _ in links(PAGES["README"])} >= PAGES.keys() - {"README"}
