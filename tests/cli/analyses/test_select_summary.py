"""What `heldout select` and `heldout map` say, in the terminal and in a methods paragraph."""

import numpy as np
import polars as pl
import pytest
from support import ROOT, read_artifact, run, write_job

from heldout.cli.report.content import Reporter
from heldout.cli.store.artifact import Artifact

pytestmark = pytest.mark.slow

SPEC = {
    "response": "z",
    "candidates": ["a", "b", "noise"],
    "coordinates": {"x": "x", "y": "y", "crs": "planar"},
}
OUTER = {"outer": {"k": 3}}


def survey(clustered=False):
    rng = np.random.default_rng(4)
    xy = rng.random((200, 2)) * 10_000
    if clustered:
        xy = xy[np.arange(200) % 10] + rng.normal(0, 30, (200, 2))
    a, b, noise, error = rng.normal(size=(4, 200))
    z = 2 * a + b + error
    columns = {"a": a, "b": b, "noise": noise, "z": z, "count": rng.poisson(np.exp(a))}
    columns |= {"seen": np.where(z > 0, "here", "gone"), "strip": np.arange(200) % 3}
    return pl.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **columns})


def lattice():
    x, y = np.mgrid[250:10_000:500, 250:10_000:500].reshape(2, -1)
    return pl.DataFrame({"x": x, "y": y, "a": x / 1000 - 2, "b": 0.0, "noise": 0.0})


class Said:
    def __init__(self, folder, done):
        self.result, artifact = read_artifact(folder), Artifact.open(folder)
        self.summary, self.methods = self.result.summary, Reporter.of(artifact).methods(artifact)
        self.first = " ".join(done.text.split("\n\n")[0].split())
        self.text = " ".join(done.text.split())


@pytest.fixture
def select(tmp_path):
    def select(*options, clustered=False, **keys):
        lattice().write_csv(tmp_path / "grid.csv")
        write_job(tmp_path, SPEC | keys, points=survey(clustered))
        done = run("select", "spec.yaml", "-o", "out", *options, cwd=tmp_path).ok()
        return Said(tmp_path / "out", done)

    return select


@pytest.fixture
def mapped(tmp_path):
    def mapped(grid=None, **keys):
        write_job(tmp_path, {"selection": "out"} | keys, grid=lattice() if grid is None else grid)
        return Said(tmp_path / "map", run("map", "spec.yaml", "-o", "map", cwd=tmp_path).ok())

    return mapped


@pytest.mark.parametrize(("keys", "stage"), [(OUTER, "outer"), ({"select_on": "split"}, "holdout")])
def test_the_first_line_gives_the_honest_score_and_not_the_criterion(select, keys, stage):
    said = select(**keys)
    own, null = said.summary[f"score_{stage}"], said.summary[f"null_score_{stage}"]
    assert said.first.startswith(
        f"For z, the honest rmse is {own:.3f}, and the null model's is {null:.3f}. Selected"
    )
    assert "For an honest score" not in said.text


def test_without_an_honest_score_the_first_line_says_so(select, mapped):
    said = select(max_vars=1)
    assert said.first.startswith("There is no honest score for z yet.")
    assert "add --set outer.k=5" in said.text
    assert f"all candidates {said.summary['score_all']:.4f}" in said.text
    assert "so its score is optimistic" in said.methods
    assert "has no honest score" in mapped().first


def test_an_honest_score_that_failed_is_not_called_missing_yet(select):
    said = select(clustered=True, buffer=500, outer={"column": "strip"})
    assert "outer_failed" in said.result.warnings
    assert said.first.startswith("The honest score for z could not be computed.")
    assert said.methods.endswith("That score could not be computed.")


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_model_without_skill_and_its_map_open_by_saying_so(select, mapped, metric):
    said = select(always=["a", "b"], candidates=["noise"], tol=1, metric=metric, **OUTER)
    assert said.first.startswith("The model of z is no better than the null model")
    assert "Always in, and so in the null model: a, b." in said.first
    assert "best of many tries" not in said.text
    drawn = mapped()
    assert drawn.first.startswith("The map of z is no better than the null model")
    assert "The null model is not the mean: it too has a, b." in drawn.text


def test_only_the_variables_that_are_not_clear_are_named(select):
    said = select(candidates=["a", "b", "noise", "x", "y", "count", "strip"])
    unclear = said.result["selected"].filter(~pl.col("clear"))["variable"]
    assert 0 < len(unclear) < said.summary["n_selected"]
    assert f"Not clear: {', '.join(unclear)}." in said.text
    assert "se_mult=1" in said.text
    assert "Not clear" not in select(se_mult=1).text


@pytest.mark.parametrize("metric", ["rmse", "r2"])
@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"max_vars": 1}, "did not help"),
        ({"candidates": ["a", "b"]}, "made no difference"),
        ({"candidates": ["a", "b", "noise", "x", "y", "strip"], "se_mult": 2}, "helped"),
    ],
)
def test_whether_selecting_helped_follows_the_metrics_direction(select, metric, keys, verdict):
    assert f"so selecting {verdict} here" in select(metric=metric, **keys, **OUTER).text


def test_r2_names_its_baseline(select, mapped):
    said = select(metric="r2", **OUTER)
    assert "honest r2 against the training mean is" in said.first
    assert "Each r2 is against the mean of its fold's training rows." in said.text
    assert "honest r2 against the training mean is" in mapped().first


def test_folds_that_are_easier_than_the_map_get_a_caution_until_they_match(select):
    easy = select(clustered=True, domain="grid.csv", method="random_kfold")
    assert f"(match_distance {easy.summary['match_distance']:,.0f} m)" in easy.text
    assert "an easier test than the map. To match them, add --set method=knndm." in easy.text
    matched = select(clustered=True, domain="grid.csv", method="knndm")
    assert "folds matched to the domain" in matched.text
    assert "test than the map" not in matched.text
    assert "matched to the prediction domain by kNNDM" in matched.methods


def test_knndms_random_folds_are_called_random(select):
    said = select(domain="grid.csv", method="knndm")
    assert said.summary["random_folds"]
    assert "knndm fell back to random folds" in said.text
    assert "5 random folds" in said.methods
    assert "matched to" not in said.text + said.methods


PRESENCE = {"response": "seen", "positive": "here"}
COUNT = {"response": "count", "family": "poisson"}
FOREST, GWR = {"kind": "forest", "trees": 5}, {"kind": "gwr", "bandwidth": 50}


@pytest.mark.parametrize(
    ("keys", "true", "false"),
    [
        ({}, ["least squares.", "the training mean", "folds of whole blocks"], "prior"),
        (PRESENCE, ["(presence: here)", "logistic regression, with a normal prior"], "squares"),
        (COUNT, ["log-linear regression", "mean Poisson deviance"], "held at"),
        (PRESENCE | {"learner": FOREST}, ["held between 0 and 1", "was exempt"], "logistic"),
        (COUNT | {"learner": GWR}, ["held at 0 or more", "weighted local mean"], "log-linear"),
        ({"always": ["x"]}, ["Every model included x"], "training mean"),
        ({"folds": {"column": "strip"}}, ["3 supplied folds"], "blocks"),
        ({"outer": {"column": "strip"}}, ["3 outer folds that we supplied"], "optimistic"),
        ({"method": "random_kfold"} | OUTER, ["5 random", "outer folds of whole blocks"], "kNNDM"),
    ],
)
def test_the_methods_describe_the_run(select, keys, true, false):
    methods = select(**keys).methods
    assert [words for words in true if words not in methods] == []
    assert false not in methods


def test_a_maps_share_is_of_the_cells_that_it_predicts(select, mapped):
    select(candidates=["a", "b"], **OUTER)
    said = mapped(lattice().with_columns(b=pl.when(pl.col("y") > 1000).then("b")))
    inside = said.result["predictions"]["applicable"].sum()
    assert 0 < inside < 360
    assert said.first.startswith(f"The map of z applies to {inside / 360:.1%} of its 360 cells.")
    assert "no prediction for 40 of the grid's 400 cells" in said.text
    assert "no score speaks for them" in said.text


def test_a_map_that_applies_everywhere_has_no_caution(select, mapped):
    select(candidates=["a", "b"], **OUTER)
    said = mapped(survey(), weights="equal")
    assert "applies to 100.0% of its 200 cells" in said.first
    assert "other cells" not in said.text
    assert "weighted equally" in said.methods


def test_one_cell_outside_is_not_rounded_away(select, mapped):
    select(candidates=["a"])
    grid = pl.DataFrame({"x": range(5000), "y": 0, "a": [50.0] + [survey()["a"][0]] * 4999})
    assert "applies to over 99.9%" in mapped(grid).first


def test_a_selection_of_format_1_has_a_summary():
    kept = ROOT / "fixtures" / "artifacts" / "select-1"
    text, selected = run("show", kept).ok().text, read_artifact(kept)["selected"]["variable"]
    assert ", ".join(selected) in " ".join(text.split())
    assert "all candidates" not in text
