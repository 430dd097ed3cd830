"""Which Python the Makefile takes, Windows, and deprecations."""

import shutil
import subprocess
import sys
import warnings
from sysconfig import get_python_version

import pytest
from support import ROOT


@pytest.fixture
def plan(tmp_path):
    """What `make demo` would do in a clone whose .venv is of this Python, and up to date."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    (tmp_path / ".venv/installed").touch()

    def plan(version, python):
        (tmp_path / ".python-version").write_text(f"{version}\n")
        command = ["make", "--dry-run", "demo", f"PYTHON={python}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return plan


def test_make_keeps_an_environment_of_the_right_python(plan):
    done = plan(get_python_version(), "absent")
    assert "heldout demo" in done.stdout
    assert "install" not in done.stdout


def test_make_rebuilds_an_environment_of_another_python(plan, tmp_path):
    (tmp_path / "python").write_text("#!/bin/sh\necho 3.99\n")
    (tmp_path / "python").chmod(0o755)
    done = plan("3.99", "./python")
    assert "./python -m venv --clear .venv" in done.stdout
    assert "pip install" in done.stdout


@pytest.mark.parametrize("python", ["absent", sys.executable], ids=["absent", "another"])
def test_make_says_how_to_get_its_python(plan, python):
    done = plan("3.99", python)
    assert done.returncode == 2
    assert "uv python install 3.99" in done.stderr
    assert "--clear" not in done.stdout


def test_windows_is_told_in_one_line_to_use_wsl():
    script = """
import os, signal, sys
sys.platform, sys.modules["fcntl"] = "win32", None
del os.register_at_fork, os.fork, signal.SIGPIPE, signal.SIGKILL
from heldout.cli.commands.main import main
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert "needs WSL" in line
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize("kind", [DeprecationWarning, PendingDeprecationWarning, FutureWarning])
def test_a_deprecation_fails_a_test_and_any_process_that_it_starts(kind):
    with pytest.raises(kind):
        warnings.warn("going", kind, stacklevel=1)
    script = f"import warnings; warnings.warn('going', {kind.__name__})"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 1
