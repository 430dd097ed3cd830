"""What screen's summary and plots say of complete screens, factors and thresholds."""

import polars as pl
import pytest
from matplotlib.figure import Figure
from polars.testing import assert_frame_equal
from support import ROOT, analyse, run, write_job

from heldout.cli.analyses.screen import format1, report
from heldout.cli.store.artifact import Artifact

SPEC = {"replicates": 4, "affected": False, "flag": "p < 0.05"}
SWEEP = SPEC | {
    "factors": ["n", "effect", "method"],
    "affected": "effect <> 0",
    "flag": "p < alpha",
    "thresholds": {"alpha": [0.01, 0.05]},
    "contrasts": [{"factor": "method", "level": "b", "baseline": "a"}],
}


def said(*scores, **spec):
    """Of one condition, from each replicate's scores for targets x and y."""
    rows = [("a", target, p) for pair in scores for target, p in zip("xy", pair)]
    results = pl.DataFrame(rows, ["condition", "target", "p"], orient="row")
    spec = SPEC | {"replicates": len(scores)} | spec
    return " ".join(analyse("screen", spec, results=results).run.text.split())


def test_the_first_line_is_the_rate_over_complete_screens():
    text = said((0.01, 0.5), (0.5, 0.5), (0.01, None), (0.01, None))
    assert text.startswith("The rule flagged an unaffected target in 50% of complete replications.")
    assert "2/4 0.500" in text
    assert "0.750 to 0.750" in text


def test_with_no_complete_screen_it_gives_bounds_and_names_the_missing_target():
    text = said((0.01, None), (0.5, None))
    assert "anywhere from 50% to 100%" in text
    assert "where no screen is complete: y (100%)." in text


@pytest.mark.slow
def test_a_rate_is_never_rounded_to_all_or_none():
    assert "in 99.97% of" in said(*[(0.01, 0.5)] * 2999, (0.5, 0.5))
    assert "in 0.0333% of" in said(*[(0.5, 0.5)] * 2999, (0.01, 0.5))


def test_a_caution_is_printed_only_where_it_applies():
    cautions = "biased", "returned nothing", "No flag seen", "shared draws"
    plain = said((0.01, 0.5), levels={"condition": ["a"]})
    assert [each for each in cautions if each in plain] == []
    assert [each for each in cautions if each in said((0.5, 0.5), (0.5, None))] == [*cautions[:3]]


def swept(folder, methods="ab", ns=(10, 40, 20), **spec):
    """Without an effect, one replicate is flagged at 0.05; with one, 1 at 0.01 and 3 at 0.05."""
    rows = [
        (n, effect, method, p)
        for n in ns
        for effect, scores in {0: (0.02, 0.5, 0.5, 0.5), 1: (0.001, 0.02, 0.02, 0.5)}.items()
        for method in methods
        for p in scores
    ]
    results = pl.DataFrame(rows, ["n", "effect", "method", "p"], orient="row")
    return plotted(folder, SWEEP | spec, results.with_columns(affected=pl.col("effect") > 0))


def plotted(folder, spec, results):
    write_job(folder, spec, results=results)
    run("screen", "spec.yaml", "-o", "out", cwd=folder).ok()
    return {plot.name: plot for plot in report.plots(Artifact.open(folder / "out"))}


def drawn(panel):
    """The legend's names, and each line's points."""
    axes = Figure().add_subplot()
    names = [name for _, name in panel.draw(axes)]
    return names, [line.get_xydata() for line in axes.lines]


def test_the_report_sets_no_plan_for_the_biased_rate_beside_the_complete_one(tmp_path):
    text = "condition,target,p\na,x,0.01\na,y,NA\nb,x,0.01\nb,y,0.5\n"
    plotted(tmp_path, SPEC | {"replicates": 1}, text)
    families, *_ = report.tables(Artifact.open(tmp_path / "out"))
    assert families.rows["replications_needed"].to_list() == [None, 2500]


def test_rates_are_drawn_against_a_factor_with_the_nominal_level(tmp_path):
    panels = swept(tmp_path)["any-false-flag-by-factor"].panels
    assert [(each.x, each.title) for each in panels] == [("n", "alpha=0.01"), ("n", "alpha=0.05")]
    names, (first, _, nominal) = drawn(panels[1])
    assert names == ["method=a", "method=b", "nominal level"]
    assert first.T.tolist() == [pytest.approx([10, 20, 40], abs=0.5), [0.25] * 3]
    assert set(nominal[:, 1]) == {0.05}


@pytest.mark.slow
@pytest.mark.parametrize("affected", ["effect <> 0", None])
def test_along_a_threshold_detection_is_set_against_the_matching_null(tmp_path, affected):
    plot = swept(tmp_path, affected=affected)["threshold"]
    names, lines = drawn(plot.panels[0])
    assert (len(names), names[0]) == (6, "n=10, method=a")
    assert lines[0].tolist() == [[0, 0.25], [0.25, 0.75]]
    assert "differs only in effect" in plot.caption


def test_the_panels_along_a_threshold_share_their_scale(tmp_path):
    rows = [(n, effect, 0.5 if n > 6 else 0.02) for n in range(1, 8) for effect in (0, 1)]
    spec = SWEEP | {"factors": ["n", "effect"], "replicates": 1, "contrasts": []}
    plots = plotted(tmp_path, spec, pl.DataFrame(rows, ["n", "effect", "p"], orient="row"))
    _, never_flagged = plots["threshold"].panels
    never_flagged.draw(axes := Figure().add_subplot())
    assert min(axes.get_xlim()[1], axes.get_ylim()[1]) >= 1


@pytest.mark.slow
def test_odd_levels_keep_their_names(tmp_path):
    one, other = "<b>$x|n=1", "^a.*$"
    contrasts = [{"factor": "method", "level": one, "baseline": other}]
    plots = swept(tmp_path, [one, other], (5.0, float("inf")), contrasts=contrasts)
    assert plots["contrast-any-detection"].panels[0].title == f"method={one} less method={other}"
    assert drawn(plots["any-detection-by-factor"].panels[0])[0][0] == f"method={one}"
    run("report", "out", "-o", "page.html", cwd=tmp_path).ok()
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<b>$x" not in page
    assert "&lt;b&gt;$x|n=1" in page


def test_format_1_gives_the_figures_over_complete_screens_that_a_new_run_does(tmp_path):
    case = ROOT / "fixtures/cases/screen/paired-unavailable"
    run("screen", case / "spec.yaml", "-o", tmp_path / "out").ok()
    artifact = Artifact.open(tmp_path / "out")
    contrasts = artifact.table("contrasts").filter(pl.col("target").is_null())
    for table, completed in (
        (artifact.table("by_family"), format1.families),
        (contrasts, format1.contrasts),
    ):
        earlier = table.drop("^complete_(pairs|positive|rate|difference|lower|upper|p_value)$")
        assert_frame_equal(completed(artifact, earlier), table)
