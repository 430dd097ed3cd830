import pytest
from support import run

from .pages import trapped_artifacts


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder."""
    folder = tmp_path_factory.mktemp("demo")
    run("demo", folder).ok()
    return folder


@pytest.fixture(scope="session")
def trapped(tmp_path_factory):
    """A folder with report.html and figures/, of artifacts whose labels are traps."""
    folder = tmp_path_factory.mktemp("trapped")
    artifacts = trapped_artifacts(folder)
    done = run("report", *artifacts, "-o", "report.html", "--figures", "figures", cwd=folder)
    assert done.ok().stderr == ""
    return folder
