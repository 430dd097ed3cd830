"""`compare` against SciPy's paired t test, on scores worked out here from the tables."""

import shutil

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_rel
from support import CASES, read_artifact, run, write_job
from support.jobs import EXAMPLES, as_json, flip_outcome, link_chain, resave

from heldout.cli.store.differences import table_difference

pytestmark = pytest.mark.slow

WHOLE = 1e-9  # the same sums in another order


def compared(reference, other):
    (entry,) = as_json("compare", reference, other)["others"]
    return entry


def assert_paired(entry, reference, other):
    reference, other = np.array(reference), np.array(other)
    bounds = ttest_rel(other, reference).confidence_interval(0.95)
    expected = [np.mean(other) - np.mean(reference), bounds.low, bounds.high]
    assert expected[0] != 0
    assert (entry["status"], entry["pairs"]) == ("direct", len(reference))
    assert_allclose([entry["delta"], entry["lower"], entry["upper"]], expected, rtol=WHOLE)


def assert_descriptive(entry, why):
    assert entry["status"] == "descriptive_only"
    assert (entry["delta"], entry["lower"], entry["upper"]) == (None, None, None)
    assert why in entry["reason"]


def select(out, *settings):
    settings = ["learner={kind: linear}", "outer=null", "se_mult=null", *settings]
    options = [part for setting in settings for part in ("--set", setting)]
    run("select", EXAMPLES / "select" / "example" / "spec.yaml", "-o", out, *options).ok()


def test_rules_are_paired_over_groups(job, rules, out):
    def by_group(name):
        result = read_artifact(job / name)
        (pattern,) = result["rules"].filter("recommended")["pattern"]
        deviances = result["deviances"].filter(pattern=pattern).sort("group")["deviance"]
        assert deviances.sum() == pytest.approx(result.summary["dev_heldout"])
        return deviances.to_numpy()

    rules("--set", "rule_in=size >= 3 * size_min", out="b").ok()
    entry = compared("out", "b")
    assert_paired(entry, by_group("out"), by_group("b"))
    change = {"key": "rule_in", "reference": "size >= size_min", "other": "size >= 3 * size_min"}
    assert (entry["spec"], entry["inputs"]) == ([change], [])
    said = " ".join(run("compare", "out", "b").ok().text.split())
    assert "selection criterion" in said
    assert f"b less out is {entry['delta']:+.4g} per group" in said


@pytest.mark.parametrize(
    ("metric", "outer", "stage", "column"),
    [
        ("rmse", "null", "inner", "score"),
        ("mae", "{k: 3}", "outer", "score_outer"),
        ("r2", "{k: 3}", "outer", "score_outer"),
    ],
)
def test_select_is_paired_over_the_folds_of_its_headline(job, metric, outer, stage, column):
    def by_fold(name):
        rows = read_artifact(job / name)["predictions"].filter(stage=stage, scored=True)
        error, null = (pl.col("observed") - pl.col(each) for each in ("predicted", "baseline"))
        scores = {
            "rmse": (error**2).mean().sqrt(),
            "mae": error.abs().mean(),
            "r2": 1 - (error**2).sum() / (null**2).sum(),
        }
        return rows.group_by("fold").agg(score=scores[metric]).sort("fold")["score"].to_numpy()

    select("a", f"metric={metric}", f"outer={outer}")
    select("b", f"metric={metric}", f"outer={outer}", "max_vars=1")
    entry = compared("a", "b")
    assert_paired(entry, by_fold("a"), by_fold("b"))
    assert entry["score"] == read_artifact(job / "b").summary[column]
    assert ("selection criterion" in entry["headline"]) == (stage == "inner")


def test_one_fold_gives_a_difference_and_no_interval(job):
    select("a", "select_on=split")
    select("b", "select_on=split", "max_vars=1")
    first, second = (read_artifact(job / name).summary["score_holdout"] for name in "ab")
    entry = compared("a", "b")
    assert first != second
    assert (entry["status"], entry["lower"], entry["upper"]) == ("direct", None, None)
    assert entry["delta"] == pytest.approx(second - first, rel=WHOLE)
    assert "no interval" in " ".join(run("compare", "a", "b").ok().text.split())


def test_a_null_headline_is_not_subtracted(job):
    select("a")
    select("b", "tol=1e9")
    assert read_artifact(job / "a").manifest["evidence"] == compared("a", "b")["evidence"]
    assert_descriptive(compared("a", "b"), "headline of b is null")
    assert_descriptive(compared("b", "a"), "headline of b is null")


def test_predictions_are_paired_by_judgment_in_any_row_order(job):
    def losses(name):
        rows = read_artifact(job / name)["predictions"].sort("observation_id")
        return -np.log(np.where(rows["y_a"] == 1, rows["p_a"], 1 - rows["p_a"]))

    link_chain(job)
    pl.read_csv("held_out.csv").reverse().write_csv("held_out.csv")
    run("link", "fit", "link.yaml", "-o", "e1", "--set", "estimator=fixed_shape_offset").ok()
    run("link", "predict", "score.yaml", "-o", "b", "--set", "fit=e1").ok()
    assert_paired(compared("runs/score", "b"), losses("runs/score"), losses("b"))
    assert_descriptive(compared("runs/link", "e1"), "no held-out score")
    assert_descriptive(compared("runs/score", "e1"), "different things")
    assert "descriptive_only" in run("compare", "runs/score", "e1", "runs/link").ok().text


def test_kernels_are_paired_over_groups(job):
    rng = np.random.default_rng(3)
    recording = pl.DataFrame({"subject": list("abcd"), "session": "1"})
    samples = recording.join(pl.DataFrame({"time": np.arange(200) / 10}), how="cross")
    x, z, noise = rng.normal(size=(3, samples.height))
    events = recording.with_columns(event=pl.lit("cue"), time=5.0)
    alternatives = [{"name": name, "rationale": "a test", "covariates": [name]} for name in "xz"]
    spec = {"intent": "exploratory", "reference": "x", "alternatives": alternatives}
    spec["response"] = "y"
    frames = {"samples": samples.with_columns(x=x, z=z, y=x + z / 2 + noise), "events": events}
    write_job(job, spec, **frames)
    for name in "xz":
        run("kernels", "spec.yaml", "-o", name, "--set", f"reference={name}").ok()
    scores = read_artifact(job / "x")["group_scores"].sort("group")
    assert_paired(compared("x", "z"), *(scores.filter(alternative=name)["r2"] for name in "xz"))
    run("verify", "z", "--recompute").ok()


def test_family_rates_are_subtracted_without_an_interval(job):
    roster = "condition,replicate,target,affected\n" + "".join(f"c,{n},t,0\n" for n in range(1, 5))
    for name, flags in {"a": "1000", "b": "1110"}.items():
        rows = "".join(f"c,{n},t,{flag}\n" for n, flag in enumerate(flags, 1))
        results = "condition,replicate,target,flag\n" + rows
        write_job(job, {"rule": name}, roster=roster, results=results)
        run("screen", "spec.yaml", "-o", name).ok()
    entry = compared("a", "b")
    assert (entry["status"], entry["lower"]) == ("direct", None)
    assert entry["delta"] == {"c: any_unaffected_flagged": 0.5}
    assert "contrasts" in run("compare", "a", "b").ok().text


def test_equal_row_counts_are_not_equal_evidence(job, rules, out):
    flip_outcome(job / "visits.csv")
    rules(out="b").ok()
    entry = compared("out", "b")
    assert_descriptive(entry, "evidence differs")
    assert [(each["name"], each["change"]) for each in entry["inputs"]] == [("visits", "changed")]
    assert " less " not in run("compare", "out", "b").ok().text


def test_exit_code_answers_to_tables_alone(job, rules, out):
    shutil.copytree(CASES / "rules" / "worked_example", "copy")
    resave(job / "copy" / "visits.csv")
    rules("--set", "n_boot=7", spec="copy/spec.yaml", out="same").ok()
    rules("--set", "folds=2", out="other").ok()
    entry = compared("out", "same")
    assert ([each["key"] for each in entry["spec"]], entry["tables"]) == (["n_boot"], [])
    assert entry["delta"] == entry["lower"] == entry["upper"] == 0
    assert run("compare", "out", "same", "--exit-code").code == 0
    assert run("compare", "out", "other", "same", "--exit-code").code == 1
    assert run("compare", "out", "other").code == 0


def test_a_damaged_table_is_refused_though_its_recorded_hash_is_equal(job, out):
    shutil.copytree(out, "b")
    (job / "b" / "fits.parquet").write_text("x")
    run("compare", "out", "b").refused("fits.parquet is changed")


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        ([1 + 1e-12, None, np.inf], False),
        ([1.001, None, np.inf], True),
        ([1.0, 0.0, np.inf], True),
        ([None, None, np.inf], True),
        ([1.0, None, -np.inf], True),
        ([1.0, None], True),
        (["1", None, "inf"], True),
    ],
)
def test_nulls_infinities_and_types_are_not_rounding(other, differs):
    reference = pl.DataFrame({"^a.*$": [1.0, None, np.inf]})
    assert bool(table_difference(reference, pl.DataFrame({"^a.*$": other}))) == differs
