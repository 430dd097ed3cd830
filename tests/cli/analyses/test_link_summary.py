"""What `heldout link` prints is true of the study, and of the artifact's tables."""

import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy
from support import CASES, ROOT, read_artifact, run
from support.link_studies import judgments, linked, made, scaled

pytestmark = pytest.mark.slow

KEPT = ROOT / "fixtures" / "artifacts"


def joins(*names):
    return pl.col("a_set").is_in(names) != pl.col("b_set").is_in(names)


def test_a_scale_opens_with_its_leader_and_how_sure_that_is(tmp_path):
    out, text = scaled(tmp_path, judgments([0], rows=60))
    top = read_artifact(out)["points"].filter(rank=1).row(0, named=True)
    assert text.startswith(
        f"{top['item_id']} ranks highest of the 8 items, at {top['theta']:.2f} logits (95% "
        f"interval {top['theta_lower']:.2f} to {top['theta_upper']:.2f}). "
        f"Its rank could be 1 to {top['rank_upper']}."
    )
    assert "None" not in text


def test_a_clear_leader_is_called_first(tmp_path):
    _, text = scaled(tmp_path, judgments([0], items=3, rows=300))
    assert re.match(r"s0-0 ranks highest of the 3 items, .*?\)\. It is first with at least", text)


def test_groups_that_never_met_get_no_leader(tmp_path):
    _, text = scaled(tmp_path, judgments([0, 1]).filter(~joins("s0")))
    assert text.startswith("The 16 items have no one ranking: they form 2 groups")


def test_no_judgments_rank_nothing(tmp_path):
    items = pl.DataFrame({"item_id": ["x", "y"]})
    spec = {"model_variant": "btl_e_b"}
    _, text = made(tmp_path, "scale", spec, observations="a_item,b_item,y_a\n", items=items)
    assert text.startswith("There are no judgments, so nothing ranks the 2 items.")


def test_each_set_is_said_to_be_on_its_true_side(tmp_path):
    rows = judgments([0, 2, -1.5, 0, 1], rows=2500)
    out, text = linked(tmp_path, rows)
    offsets = read_artifact(out)["offsets"].filter(reference="s0")
    found = {
        name: f"{mean:z.2f} logits (95% interval {lower:z.2f} to {upper:z.2f})."
        for name, mean, lower, upper in offsets[
            "set_id", "delta_mean", "delta_lower", "delta_upper"
        ].rows()
    }
    assert text.startswith(
        f"s1, s4 lie above s0: s1's offset is {found['s1']} "
        f"s2 lies below s0: its offset is {found['s2']} "
        f"s3 is not shown to differ from s0: its offset is {found['s3']}"
    )
    within, across = rows.filter(a_set="s2", b_set="s2").height, rows.filter(joins("s2")).height
    assert re.search(rf" s2 -\S+ \S+ to \S+ \S+ 8 {within} {across} ", text)


@pytest.mark.parametrize("sets", [2, 4])
def test_a_set_that_nothing_joins_gets_no_offset(tmp_path, sets):
    adrift = [f"s{number}" for number in range(sets // 2, sets)]
    _, text = linked(tmp_path, judgments([0, 2, 0, 1][:sets]).filter(~joins(*adrift)))
    assert f"No judgments join {', '.join(adrift)} to s0" in text
    assert text.count("logits") == (sets > 2)
    assert "9.80" not in text  # the end of the prior's interval


def test_a_judge_who_always_lapses_gives_no_offset(tmp_path):
    judge = {"model_variant": "btl_e", "epsilon": 1, "source": "a test"}
    _, text = linked(tmp_path, judgments([0, 1]), judge=judge)
    assert text.startswith("The judge always answers at random, so no offset from s0 is known.")
    assert "logits" not in text


def test_one_set_alone_has_no_offset(tmp_path):
    assert linked(tmp_path, judgments([0]))[1].startswith("Every item is in s0")


@pytest.mark.parametrize(
    ("per_judge", "words"), [(False, "fits worst"), (True, "has the highest lapse rate")]
)
def test_the_careless_judge_is_named(tmp_path, per_judge, words):
    rows = judgments([0], rows=1500, ties=0.2, lapses=(0, 0, 0.8, 0))
    _, text = scaled(tmp_path, rows, model_variant="btl_e", per_judge=per_judge)
    assert f"Of 4 judges, judge j2 {words}" in text
    assert f"Ties are {100 * (rows['y_a'] == 0.5).mean():.3g}% of the judgments" in text


def test_no_judge_of_an_even_panel_is_blamed(tmp_path):
    _, text = scaled(tmp_path, judgments([0], lapses=[0] * 6))
    assert "The 6 judges' infit runs from" in text


def test_a_judge_with_one_upset_among_many_ties_is_not_the_worst(tmp_path):
    rows = judgments([0], rows=1500, ties=0.2, lapses=(0, 0, 0.8, 0))
    timid = rows.head(200).with_columns(judge=pl.lit("timid"), y_a=0.5)
    upset = rows.filter(a_item="s0-0", b_item="s0-5").head(1)
    upset = upset.with_columns(judge=pl.lit("timid"), y_a=0.0)
    out, text = scaled(tmp_path, pl.concat([rows, timid, upset]))
    assert read_artifact(out)["judges"].sort("infit")["judge"][-1] == "timid"
    assert "judge j2 fits worst" in text


def test_prepare_lists_every_set_and_gives_no_judge_that_it_has_not_estimated(tmp_path):
    keys = {"judge": {"model_variant": "btl_e_b"}, "per_judge": True}
    _, text = linked(tmp_path, judgments([0, 1, 2], lapses=(0, 0)), "prepare", **keys)
    assert re.search(r"s0 8 .* s1 8 .* s2 8 .* The fit will estimate each judge\.", text)


def test_with_ties_the_baseline_is_a_coin_that_ties(tmp_path):
    fit, _ = scaled(tmp_path / "fit", judgments([0], ties=0.3))
    pairs = judgments([0], rows=200, ties=0.3, seed=2).drop("a_set", "b_set")
    _, text = made(tmp_path, "predict", {"fit": str(fit)}, pairs=pairs)
    tied = (pairs["y_a"] == 0.5).mean()
    log_loss = entropy([tied, (1 - tied) / 2, (1 - tied) / 2])
    brier = np.mean((pairs["y_a"].to_numpy() - 0.5) ** 2)
    assert f"({tied:.1%}) scores {log_loss:.4f} and {brier:.4f}. The scale" in text


def test_a_fit_that_loses_to_the_coin_is_said_to(tmp_path):
    fit, _ = scaled(tmp_path / "fit", judgments([0]))
    pairs = judgments([0], seed=2).drop("a_set", "b_set").with_columns(y_a=1 - pl.col("y_a"))
    assert "the fit does no better" in made(tmp_path, "predict", {"fit": str(fit)}, pairs=pairs)[1]


@pytest.mark.parametrize(
    ("kind", "opening"),
    [
        ("scale", "h01 ranks highest of the 12 items of H, at 1.65 logits"),
        ("fit", "S lies above H: its offset is 1.29 logits (95% interval 0.53 to 2.13)."),
    ],
)
def test_format_1_opens_with_its_answer(kind, opening):
    assert " ".join(run("show", KEPT / f"link.{kind}-1").ok().text.split()).startswith(opening)


def test_scores_of_both_formats_are_paired(tmp_path):
    case, kept = CASES / "link" / "e1_bias_lapse", KEPT / "link.predict-1"
    run("link", "fit", case / "spec.yaml", "-o", tmp_path / "fit").ok()
    pairs = read_artifact(kept)["predictions"].reverse()
    out, _ = made(tmp_path, "predict", {"fit": "fit"}, pairs=pairs)
    (other,) = json.loads(run("compare", kept, out, "--json").ok().stdout)["others"]
    assert (other["status"], other["pairs"]) == ("direct", 20)
    assert (other["lower"], other["upper"]) == pytest.approx((0, 0), abs=1e-8)
