"""`import heldout` is light and whole."""

import subprocess
import sys

import pytest
from support import ROOT

import heldout
from heldout.cli import notebook


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_import_loads_no_library():
    loaded = python("import heldout, sys; print(*sys.modules)").split()
    assert not {"numpy", "polars", "pydantic", "yaml", "typer"} & set(loaded)


def test_every_public_name_is_there_and_no_other():
    assert all(getattr(heldout, name) for name in dir(heldout))
    assert (heldout.rules, heldout.Results) == (notebook.rules, notebook.Results)
    with pytest.raises(AttributeError, match="runner"):
        _ = heldout.runner


@pytest.mark.slow
def test_an_analysis_needs_neither_fcntl_nor_pandas_nor_pyplot():
    spec = ROOT / "cli/analyses/screen/example/spec.yaml"
    shown = python(
        "import sys; sys.modules['fcntl'] = sys.modules['pandas'] = None\n"
        f"import heldout; result = heldout.screen({str(spec)!r})\n"
        "print(result, result.figures()); assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert "Tables: " in shown
