"""The report on `heldout kernels` with subjects, contrasts, channels, blocks and traces."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support import write_job

from heldout.cli.analyses.kernels import curve_plots, reference_plots
from heldout.cli.store.artifact import Artifact

from ...engine.kernels.studies import (
    CUE,
    DRUG,
    GENOTYPE,
    SIZED,
    changed,
    model,
    plain,
    spec_of,
    treated,
)
from .pages import TRAP, analysed, report

pytestmark = pytest.mark.slow


def made(folder, spec, *tables):
    write_job(folder, spec, **dict(zip(("samples", "events", "conditions"), tables)))
    return analysed(folder, "kernels spec.yaml", "out")


def drawn(panel):
    """The height of each line, and the legend's labels."""
    axes = Figure().subplots()
    labels = [label for _, label in panel.draw(axes)]
    return [np.asarray(line.get_ydata(), float) for line in axes.lines], labels


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    samples, events, conditions = treated(subjects="abcdef")
    samples = samples.with_columns(red=-pl.col("response"))
    spec = spec_of(model(kernels=CUE | SIZED), contrasts=[GENOTYPE, DRUG], traces=["b"])
    spec["response"] = ["response", "red"]
    return made(tmp_path_factory.mktemp("experiment"), spec, samples, events, conditions)


def test_the_page_names_each_contrasts_test_and_draws_every_part(experiment, tmp_path):
    page = report(tmp_path, experiment)
    assert page.figures[:5] == [
        *("Response curves of base", "genotype: ko less wt", "drug: cno less saline"),
        *("Event averages beside the kernels", "Held-out predictions"),
    ]
    assert "genotype between subjects, with Welch's t; drug within subjects" in page.prose
    assert "an unpenalised least-squares fit" in page.prose
    assert {"cue, in red", "change in red per unit of size", "b/d1", "b/d2"} <= set(page.labels)


def test_each_channels_panel_has_its_own_subjects_under_its_own_curve(experiment):
    artifact, keys = Artifact.open(experiment), {"response": "red", "kernel": "cue"}
    (_zero, *subjects, overall), labels = drawn(reference_plots.subjects(artifact).panels[2])
    assert labels == ["all", *"abcdef"]
    assert_allclose(np.ravel(subjects), artifact.table("subject_curves").filter(**keys)["estimate"])
    assert_allclose(overall, artifact.table("kernels").filter(**keys)["estimate"])


def test_a_contrast_has_its_two_means_their_difference_and_its_clear_points(experiment):
    artifact = Artifact.open(experiment)
    means, difference, *_ = [*reference_plots.contrasts(artifact)][1].panels
    (_zero, cno, saline), labels = drawn(means)
    (_zero, line, marks), _ = drawn(difference)
    table = artifact.table("curve_contrasts").filter(response="response", kernel="cue", **DRUG)
    assert labels == ["cno (6 subjects)", "saline (6 subjects)"]
    assert_allclose([line, cno - saline], [table["difference"]] * 2)
    assert len(marks) == (table["p_adjusted"] < 0.05).sum() > 0


def test_only_unweighted_kernels_stand_beside_their_event_average(experiment):
    artifact = Artifact.open(experiment)
    panels = reference_plots.event_averages(artifact).panels
    table = artifact.table("event_averages").filter(response="red", kernel="cue")
    assert [panel.title for panel in panels] == ["cue, in response", "cue, in red"]
    assert_allclose(drawn(panels[1])[0][:2], [table["observed"], table["predicted"]])


def test_overlaid_curves_say_what_they_are_per(tmp_path):
    weighted = model("weighted", kernels=SIZED | {"cue": SIZED["sized"] | {"value": "duration"}})
    (plot,) = curve_plots.kernels(
        Artifact.open(made(tmp_path, spec_of(model(), weighted), *plain()))
    )
    units = [panel.y.removeprefix("change in response per ") for panel in plot.panels]
    assert units == ["event or unit of its value", "unit of size"]


def test_one_recording_is_reported_by_blocks_and_its_trace_breaks_at_a_gap(tmp_path):
    samples, events = (table.drop("subject", "session") for table in plain(subjects="a"))
    samples = changed(samples, pl.col("time").is_between(3, 3.25), response=None)
    out = made(tmp_path, spec_of(traces=True), samples, events)

    page, (panel,) = report(tmp_path, out), reference_plots.traces(Artifact.open(out)).panels

    assert "R² by block" in page.figures
    assert "leave out one block at a time" in page.prose
    assert "within the longest window of a held-out block" in page.prose
    assert_allclose(drawn(panel)[0][0], np.delete(samples["response"].to_numpy(), [31, 32]))


@pytest.mark.parametrize("covariate", ["speed", "absent"])
def test_contrasts_without_any_curve_are_not_claimed(tmp_path, covariate):
    spec = spec_of(model(covariates=[covariate]), contrasts=[DRUG], traces=["a"])
    page = report(tmp_path, made(tmp_path, spec, *treated()))
    assert "drug: cno less saline" not in page.figures
    assert "Conditions were contrasted" not in page.prose
    assert ("Held-out predictions" in page.figures) == (covariate == "speed")


def test_the_labels_of_conditions_and_channels_stay_text(tmp_path):
    samples, events, conditions = treated()
    conditions = conditions.select("subject", "session", (TRAP + pl.col("drug")).alias(TRAP))
    contrast = {"factor": TRAP, "level": f"{TRAP}cno", "baseline": f"{TRAP}saline"}
    spec = spec_of(contrasts=[contrast], response=[TRAP, "speed"], traces=["a"])

    out = made(tmp_path, spec, samples.rename({"response": TRAP}), events, conditions)

    page = report(tmp_path, out)
    assert "script" not in page.tags
    assert "\x1b" not in page.source
    assert any(label.startswith(TRAP[:9]) and "(4 subjects)" in label for label in page.labels)
