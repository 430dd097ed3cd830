"""Selections and maps under the shared commands: skipping, `verify`, `lineage` and depfiles."""

import sys

import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, Ridge
from support import ROOT, run
from support.jobs import as_json

from heldout.cli import notebook
from heldout.schemas.refusal import Refusal

from .maps import Mapper, cells
from .surveys import SPEC, message, survey

KEPT = ROOT / "fixtures" / "artifacts"
EXTERNAL = {"learner": {"kind": "external"}, "candidates": ["a"], "k": 2}
MODEL = """\
class Model:
    def fit(self, x, y): self.mean = y.mean()
    def predict(self, x): return self.mean + x[:, 0]
class Other(Model): pass
"""


def states(artifact, code=0):
    (finding,) = as_json("verify", artifact, "--inputs", code=code)
    return {each["name"]: each["state"] for each in finding["inputs"]}


def test_a_map_is_skipped_until_its_grid_or_its_selection_changes(tmp_path):
    mapper = Mapper.of(tmp_path, survey(), k=2)

    def is_skipped(grid):
        return "skipped" in mapper.run(grid, "--depfile", "map.d").ok().stderr

    assert [is_skipped(grid) for grid in (cells(), cells(), cells(9))] == [False, True, False]
    assert is_skipped(cells(9).with_columns(unused=1))
    assert "reproduced" in run("verify", "map", "--recompute", cwd=tmp_path).ok().text
    for name in ("selection/manifest.json", "grid.parquet"):
        assert name in (tmp_path / "map.d").read_text()
    assert "points.parquet" in run("lineage", "map", cwd=tmp_path).ok().text

    cells(8).write_parquet(tmp_path / "grid.parquet")
    assert states(tmp_path / "map", 1) == {"selection": "current", "grid": "changed"}
    Mapper.of(tmp_path, survey(), k=3)
    assert states(tmp_path / "map", 1)["selection"] == "rebuilt"
    assert not is_skipped(cells(9))


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A selection by the class in own_model.py."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "own_model.py").write_text(MODEL)
    yield Mapper.of(tmp_path, survey(), "--learner", "own_model:Model", **EXTERNAL)
    del sys.modules["own_model"]


def test_the_learners_file_is_an_input(own, tmp_path):
    assert own.map(cells(), "--depfile", "map.d").warnings == []
    assert "own_model.py" in (tmp_path / "map.d").read_text()
    run("verify", "selection", "map", "--recompute", *own.options, cwd=tmp_path).ok()

    (tmp_path / "own_model.py").write_text(MODEL + "\n")
    for artifact in ("selection", "map"):
        assert states(tmp_path / artifact, 1)["--learner"] == "changed"
    assert "own_model:Model" in message(own.map(cells()), "learner_changed")


def test_a_map_needs_the_selections_own_learner(own, tmp_path):
    Mapper(tmp_path).run(cells()).refused("--learner")
    Mapper(tmp_path).run(cells(), "--learner", "own_model:Other").refused("own_model:Model")


def test_python_maps_a_saved_selection_as_the_command_does(tmp_path):
    name = "sklearn.linear_model:LinearRegression"
    expected = Mapper.of(tmp_path, survey(), "--learner", name, **EXTERNAL).map(cells())
    spec = {"selection": tmp_path / "selection", "grid": cells()}
    found = notebook.map(spec, learner=LinearRegression)

    assert_frame_equal(found["predictions"], expected["predictions"])
    assert not found.warnings
    with pytest.raises(Refusal, match="LinearRegression, not with Ridge"):
        notebook.map(spec, learner=Ridge)


def test_a_learner_that_fails_on_the_grid_is_refused():
    class Fussy(LinearRegression):
        def predict(self, x):
            if x.max() > 4:
                raise ValueError("too high")
            return super().predict(x)

    selection = notebook.select(SPEC | EXTERNAL | {"points": survey()}, learner=Fussy)
    with pytest.raises(Refusal, match="ValueError: too high"):
        notebook.map({"selection": selection, "grid": cells(500)}, learner=Fussy)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        *((name, "reproduced") for name in ("select-1", "select-2", "select.map-1")),
        ("select-0.1.0/gwr_outer", "reproduced"),
        ("select-0.1.0/presence_split", "reproduced"),
        ("select-0.1.0/forest", "forests"),
        ("select-0.1.0/wide_extent", "great circles"),
        ("select-0.1.0/web_mercator", "distorted crs"),
        ("select-0.1.0/shared_sites", "bandwidths"),
        ("select-0.1.0/long_range", "outer fold"),
    ],
)
def test_a_kept_result_is_reproduced_unless_its_method_is_gone(name, said):
    text = run("verify", KEPT / name, "--recompute").ok().text

    assert said in text
    assert ("not recomputed" in text) == (said != "reproduced")
