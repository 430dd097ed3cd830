"""Link's reports, from five items to thousands, and from one set to dozens."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import read_artifact
from support.link_studies import judgments, linked, made, scaled

from heldout.cli.analyses.link import report as reporters
from heldout.cli.report import drawing
from heldout.cli.store.artifact import Artifact

from .browser import CHROMIUM, DESKTOP, PHONE, chromium, visit
from .pages import KEPT, Page, report
from .test_numbers import drawn

pytestmark = pytest.mark.slow

PER_JUDGE = {"model_variant": "btl_e_b", "per_judge": True}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Artifacts by name, and `page`, the report on them all."""
    folder, three = tmp_path_factory.mktemp("link"), judgments([0, 1, -1], ties=0.2)
    adrift = three.filter((pl.col("a_set") == "s2") == (pl.col("b_set") == "s2"))
    panel = judgments([0], items=5, ties=0.2, lapses=[0.05] * 19 + [0.9])
    found = {
        "five": scaled(folder / "five", panel, **PER_JUDGE),
        "thousands": scaled(folder / "thousands", judgments([0], 5000, 30_000), n_draws=200),
        "three": linked(folder / "three", three),
        "adrift": linked(folder / "adrift", adrift),
        "dozens": linked(folder / "dozens", judgments(np.linspace(0, 2, 30), 5, 3000)),
        "prepared": linked(folder / "prepared", three, "prepare"),
    }
    pairs = judgments([0, 1, -1], ties=0.2, seed=2)
    found["scored"] = made(folder / "scored", "predict", {"fit": "../three/out"}, pairs=pairs)
    paths = {name: path for name, (path, _) in found.items()}
    report(folder, *paths.values(), KEPT / "link.scale-1", KEPT / "link.fit-1")
    return paths | {"page": folder / "report.html"}


def plots(path):
    artifact = Artifact.open(path)
    reporter = reporters.SCALE if artifact.manifest.kind == "link.scale" else reporters.FIT
    with drawing.styled():
        return {plot.name: plot for plot in reporter.plots(artifact)}


def named_rows(plot):
    """Each named row of a dot plot, and the x values of its interval and its point."""
    found = {}
    for axes in map(drawn, plot.panels):
        for label in axes.get_yticklabels():
            level = [ln for ln in axes.lines if set(ln.get_ydata()) == {label.get_position()[1]}]
            if level:
                found[label.get_text()] = tuple(x for line in level for x in line.get_xdata())
    return found


def test_a_scale_s_first_plot_is_every_item_by_name_with_its_interval(runs):
    first, *_ = plots(runs["five"]).values()
    points = read_artifact(runs["five"])["points"].sort("rank")
    wanted = points["item_id", "theta_lower", "theta_upper", "theta"].rows()
    assert [(name, *each) for name, each in named_rows(first).items()] == wanted


def test_a_long_leaderboard_names_its_ends_and_all_items_are_still_drawn(runs):
    found, ranked = (
        plots(runs["thousands"]),
        read_artifact(runs["thousands"])["points"].sort("rank"),
    )
    assert [*named_rows(found["leaderboard"])] == [
        *ranked["item_id"][:26],
        *ranked["item_id"][-26:],
    ]
    assert max(len(line.get_xdata()) for line in drawn(found["items"].panels[0]).lines) == 5000


def test_the_ruler_has_every_set_at_its_offset(runs):
    offsets = read_artifact(runs["dozens"])["offsets"].filter(reference="s0")
    wanted = offsets["set_id", "delta_lower", "delta_upper", "delta_mean"].rows()
    assert named_rows(plots(runs["dozens"])["ruler"]) == {"s0": (0,)} | {
        r[0]: r[1:] for r in wanted
    }


def test_a_set_that_nothing_joins_is_not_placed(runs):
    found = plots(runs["adrift"])
    assert {name[:2] for name in named_rows(found["leaderboard"])} == {"s0", "s1"}
    assert [text.get_text() for text in drawn(found["ruler"].panels[0]).texts] == ["unknown"]
    tables = {each.name: each.rows for each in reporters.FIT.tables(Artifact.open(runs["adrift"]))}
    assert tables["offsets"]["set_id"].to_list() == ["s1"]
    assert sorted(tables["items"]["rank"]) == list(range(1, 17))


def test_a_judge_s_lapse_rate_is_drawn_with_the_quantiles_of_its_draws(runs):
    habits, stored = plots(runs["five"])["habits"], read_artifact(runs["five"])
    name, row = next(iter(named_rows(replace(habits, panels=habits.panels[:1])).items()))
    ends = np.quantile(stored["judge_draws"].filter(judge="j19")["epsilon"], [0.025, 0.975])
    assert name == "j19"
    assert row == pytest.approx((*ends, stored["judges"].filter(judge="j19")["epsilon"].item()))


def test_the_page_says_what_was_fitted(runs):
    page = Page(runs["page"])
    assert {"The judges' fit", "The offsets from s0"} <= set(page.figures)
    assert "predicted chance of a tie" in page.labels
    for words in ("Davidson (1970)", "Each judge's own terms", "over the three outcomes"):
        assert words in page.prose
    assert not re.search(r"\b(None|nan)\b", page.prose + " ".join(page.labels))


def test_the_methods_say_whether_a_pilot_study_was_the_judge_s_prior(runs, tmp_path):
    rows = judgments([0, 1])
    own, _ = scaled(tmp_path / "own", rows.filter(a_set="s0", b_set="s0"), model_variant="btl_e")
    for name, scale, words in (
        ("with_own", own, "under the prior Beta(2, 20) for the lapse rate"),
        ("with_pilot", runs["five"], "taken from the posterior of the scales"),
    ):
        fit, _ = linked(tmp_path / name, rows, judge={"artifact": str(scale)})
        assert words in reporters.FIT.methods(Artifact.open(fit))


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")
@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_every_label_is_legible(runs, width):
    with chromium() as browser:
        assert visit(browser, runs["page"], width)[1] == []
