"""`--help`, `--version` and completion."""

import os
import re
import shlex
import subprocess
from importlib.metadata import version

import pytest
from support import HELDOUT, ROOT, run, run_process
from typer.main import get_command

from heldout.cli import registry
from heldout.cli.commands.app import build

pytestmark = pytest.mark.slow

DOCS = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))


def walk(command, words=""):
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, f"{words} {name}".strip())


COMMANDS = dict(walk(get_command(build())))
every_command = pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words or "heldout")


def examples(words):
    _, _, lines = run(*words.split(), "--help").ok().text.partition("Example:\n")
    return [line.split(" > ")[0].strip() for line in lines.splitlines()]


@every_command
def test_help_explains_everything_within_80_columns(words, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    command, text = COMMANDS[words], run(*words.split(), "--help").ok().text
    assert command.help
    assert [parameter.name for parameter in command.params if not parameter.help] == []
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"<\w+>|\{[A-Z]", text)


@every_command
def test_help_has_an_example_that_parses(words):
    lines = examples(words)
    assert any(line.startswith(f"heldout {words}") for line in lines)
    for line in lines:
        name = max((each for each in COMMANDS if line.startswith(f"heldout {each}")), key=len)
        COMMANDS[name].make_context(name, shlex.split(line.removeprefix(f"heldout {name}")))


@pytest.mark.parametrize("command", registry.COMMANDS.values(), ids=lambda command: command.kind)
def test_an_analysiss_example_names_a_spec_of_its_own_kind(command, tmp_path):
    init, analyse = (shlex.split(line)[1:] for line in examples(command.words))
    run(*init, cwd=tmp_path).ok()
    done = run(*analyse, "--dry-run", cwd=tmp_path)
    # These get as far as the result of an earlier step, which `init` prints.
    earlier = {"link.predict": "runs/link", "select.map": "runs/carbon"}
    if command.kind in earlier:
        done.refused(earlier[command.kind], "no such artifact")
    else:
        done.ok()


@every_command
def test_the_docs_name_every_command_and_option(words):
    assert f"heldout {words}" in DOCS
    for parameter in COMMANDS[words].params:
        flags = [flag for flag in parameter.opts if flag.startswith("-")]
        assert not flags or any(re.search(rf"[` \[]{flag}\b", DOCS) for flag in flags), flags


def test_version_is_the_packages():
    assert run_process("--version").ok().text == f"heldout {version('heldout')}\n"


def test_an_ordinary_run_imports_nothing_of_init_demo_or_schema(job):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = run_process("rules", "spec.yaml", "-o", "out", env=env).ok().stderr
    assert "heldout.cli.run.runner" in imports
    assert not re.search(r"heldout\.cli\.(example|json_schema|new_files)", imports)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("li", "link lineage"),
        ("link p", "prepare predict"),
        ("init s", "screen select"),
        ("schema link ''", "scale prepare fit predict"),
        ("rules spec.yaml --dr", "--dry-run"),
        ("rules spec.yaml --fail-on few", "few_groups"),
        ("show out fo", "folds"),
        ("rules sp", ""),  # left to bash, which offers files
    ],
)
def test_bash_completes(typed, offered, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "folds.parquet").touch()
    (tmp_path / "heldout").write_text(f'#!/bin/sh\nexec {shlex.join(HELDOUT)} "$@"\n')
    (tmp_path / "heldout").chmod(0o755)
    script = f"""
        source <(heldout --show-completion)
        read -ra registered < <(complete -p heldout)
        COMP_WORDS=(heldout {typed})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        ${{registered[-2]}} heldout && echo "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == (offered, "")
