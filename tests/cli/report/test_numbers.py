"""The figures that a report works out for itself, against other routes to them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from statsmodels.stats.proportion import proportion_confint
from support import read_artifact

from heldout.cli.analyses.kernels import curve_plots
from heldout.cli.analyses.link import fit_plots
from heldout.cli.analyses.rules import report as rules
from heldout.cli.analyses.screen import report as screen
from heldout.cli.report import drawing, heatmap, tables, text
from heldout.cli.report.calibration import calibration
from heldout.cli.store.artifact import Artifact

from .pages import analysed, example

pytestmark = pytest.mark.slow


def drawn(panel):
    axes = Figure().add_subplot()
    with drawing.styled():
        panel.draw(axes)
    return axes


def test_the_null_stands_where_a_rule_that_takes_every_visit_does(tmp_path):
    grid = "grid={axes: {a: [{max_gradient: [5, 1000]}]}, default: {max_gradient: 5}}"
    settings = grid, "rule_in=gradient <= max_gradient", "floor_column=null", "extra=false"
    artifact = Artifact.open(
        analysed(example("rules", tmp_path), "rules spec.yaml", "o", *settings)
    )
    table = artifact.table("rules")
    wanted = table.filter(max_gradient=1000).select("ddev_best", "se_diff").row(0)
    assert wanted[0] > 1
    assert rules.null_standing(artifact, table) == pytest.approx(wanted, rel=1e-6)  # as the fits


def test_a_profile_passes_over_rules_that_did_not_converge():
    table = pl.DataFrame(
        {
            "ddev_best": [-5.0, 3, 4, 0, -1],
            "converged": [False, True, True, True, False],
            "in_region": [False, False, True, True, False],
            "recommended": False,
            "is_default": False,
        }
    )
    found = rules.profile(pl.Series("^a.*$", [1, 1, 1, None, 2]), table, table["converged"])
    wanted = [(None, 0, True), (1, 3, True), (2, None, False)]
    assert found.select("value", "ddev_best", "in_region").rows() == wanted


@pytest.mark.parametrize("average", ["groups", "folds"])
def test_the_penalty_curve_passes_through_the_run_s_own_score(tmp_path, average):
    # Eight mice in three folds, so that the two averages differ.
    settings = "validation.folds=3", f"validation.average={average}"
    artifact = Artifact.open(
        analysed(example("kernels", tmp_path), "kernels spec.yaml", "o", *settings)
    )
    models = artifact.table("alternatives").drop("r2")
    both = models.join(curve_plots.scores_by_alpha(artifact), ["lane", "alternative", "alpha"])
    assert both.height == 8
    assert_allclose(both["r2"], both["r2_same_folds"], rtol=1e-12)


def test_calibration_has_wilson_intervals_and_keeps_ties_together():
    rng = np.random.default_rng(3)
    chance = np.r_[np.full(100, 0.3), rng.uniform(0.5, 1, 100)]
    won = rng.random(200) < chance
    bins = calibration(pl.Series(chance), pl.Series(won))
    groups = [won[:100], *np.split(won[np.argsort(chance)][100:], 5)]
    wins, sizes = np.array([(group.sum(), len(group)) for group in groups]).T
    assert_allclose(bins["share"], wins / sizes)
    oracle = proportion_confint(wins, sizes, method="wilson")
    assert_allclose(bins.select("lower", "upper").to_numpy().T, oracle, rtol=1e-6)  # z has 7 digits


def assert_is_the_posterior(fit, tolerance):
    x, density = fit_plots.posterior(fit)
    mass, mean, square = (np.trapezoid(density * x**power, x) for power in range(3))
    wanted = 1, fit.summary["delta_mean"], fit.summary["delta_sd"]
    assert (mass, mean, np.sqrt(square - mean**2)) == pytest.approx(wanted, rel=tolerance)


@pytest.mark.parametrize("name", ["e1", "e2", "link"])
def test_the_drawn_posterior_has_the_fit_s_mean_and_sd(demo, name):
    # A drawn polygon, or the 1,000 draws that are stored, whose SD is within 2% or so.
    fit = Artifact.open(demo / "link" / "runs" / name)
    assert_is_the_posterior(fit, 0.01 if name == "e1" else 0.06)


def test_a_sample_s_trace_is_that_of_the_offset(tmp_path):
    pytest.importorskip("nutpie")
    sampler = "control={engine: mcmc, mcmc: {chains: 2, iter_warmup: 60, iter_sampling: 50}}"
    fit = Artifact.open(analysed(example("link", tmp_path), "link fit spec.yaml", "out", sampler))
    with drawing.styled():
        *_, offset = fit_plots.plots(fit)
    chains = np.array([line.get_ydata() for line in drawn(offset.panels[1]).lines])
    assert chains.shape == (2, 50)
    wanted = fit.summary["delta_mean"], fit.summary["delta_sd"]
    assert (chains.mean(), chains.std(ddof=1)) == pytest.approx(wanted, rel=1e-9)
    assert_is_the_posterior(fit, 0.01)


def test_a_row_draws_its_own_bounds_interval_and_rate(demo):
    folder = demo / "screen/runs/raters"
    rates = read_artifact(folder)["by_family"].filter(metric="any_unaffected_flagged")
    with drawing.styled():
        axes = drawn(next(screen.plots(Artifact.open(folder))).panels[0])
    columns = ("all_trials_lower", "all_trials_upper", "mc_lower", "mc_upper", "rate")
    for label, wanted in zip(axes.get_yticklabels(), rates.to_dicts(), strict=True):
        level = [line for line in axes.lines if set(line.get_ydata()) == {label.get_position()[1]}]
        assert label.get_text() == wanted["condition"]
        assert [x for line in level for x in line.get_xdata()] == [wanted[c] for c in columns]


def test_cells_keep_their_names_and_a_cut_keeps_the_worst(monkeypatch):
    monkeypatch.setattr(heatmap, "MOST_NAMES", 2)
    shares = pl.DataFrame({"y": [*"bbba"], "x": [*"rqpp"], "share": [0.2, 0.1, 0.3, 0.4]})
    panel = heatmap.cell_panel(shares, "lost", ideal=0)
    axes = drawn(panel)
    assert panel.x == "x (the worst 2 of 3)"
    assert [label.get_text() for label in axes.get_xticklabels() + axes.get_yticklabels()] == [
        *"rpba"
    ]
    assert axes.images[0].get_array().tolist() == [[0.2, 0.3], [None, 0.4]]


def test_no_rate_is_rounded_to_zero_or_one():
    shown = tables.cells([0.0, 1e-7, 0.25, 0.5, 0.9999999, 1.0, None])
    assert shown == ["0.0000", "1e-07", "0.2500", "0.5000", "0.9999999", "1.0000", "-"]


@given(
    st.text(max_size=500) | st.text("W河 |", min_size=60), st.integers(40, 300), st.integers(1, 3)
)
def test_any_label_fits_its_room(label, room, lines):
    with drawing.styled():
        fitted = text.fitted(label, room, lines)
        assert text.width(fitted) <= room
    assert fitted.count("\n") < lines


def test_a_letter_that_the_font_lacks_is_allowed_a_full_square():
    with drawing.styled():
        assert text.width("河") >= text.FONT_SIZE
