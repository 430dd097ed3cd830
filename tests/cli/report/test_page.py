"""What a report says."""

import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import polars as pl
import pytest
from support import CASES, ROOT, read_artifact, run, write_job

import heldout.cli.analyses.screen
from heldout.cli import registry

from .pages import KEPT, TRAP, Page, analysed, example, report

pytestmark = pytest.mark.slow

PLOTS = [
    *("Which thresholds matter", "The leading rules", "Recommended less default, by group"),
    *("How stable the choice is", "Nested scores by fold"),
    *("The selection path", "The variogram", "Where the folds lie"),
    *("Held-out predictions and errors", "Selection frequency"),
    *("The map and its area of applicability", "The weights"),
    *("Any false flag, by condition", "Any detection, by condition", "Any detection, by contrast"),
    *("Detection against false flags", "Unavailable outcomes"),
    *(
        "Response curves of task",
        "Each model less task",
        "Kernels in lane own",
        "Kernels in lane common",
    ),
    *("Score against the ridge penalty", "R² by subject", "Coverage"),
    *("Points against comparisons", "Every set on one ruler", "The offset's prior and posterior"),
    *("The offset of this_year from last_year", "Calibration", "Paired differences"),
    *("The leaderboard", "The judges' fit", "Each judge's own habits"),
]


def test_the_demo_has_every_analysis_s_plots(demo):
    assert set(PLOTS) <= set(Page(demo / "report.html").figures)


def test_the_page_gives_findings_warnings_methods_and_provenance(demo):
    page = Page(demo / "report.html")
    rules, screen = (read_artifact(demo / p) for p in ("rules/runs/coho", "screen/runs/raters"))
    assert f"Use {rules.summary['recommended']} " in page.prose
    assert "Cut to the first 20 of 150 rows. From rules.parquet" in page.prose
    assert "an intercept for each watershed and terms for log_area, effort" in page.prose
    assert screen.manifest["warnings"][0]["message"] in page.prose
    for manifest in (rules.manifest, screen.manifest):
        hashes = [manifest["run"], manifest["evidence"]]
        hashes += [record["sha256"] for record in manifest["inputs"].values()]
        assert all(each in page.prose for each in hashes)


def test_the_page_refers_to_nothing_outside_itself_and_its_ids_are_unique(demo):
    page = Page(demo / "report.html")
    ids = [value for name, value in page.attributes if name == "id"]
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    links += re.findall(r"url\((.*?)\)", page.source)
    assert len(ids) == len(set(ids))
    assert {link for link in links if not link.startswith("data:")} <= {f"#{id}" for id in ids}


def test_the_readme_s_figure_is_the_one_that_its_command_draws(demo, tmp_path):
    report(tmp_path, demo / "rules/runs/coho", "--figures", "figures")
    (name,) = re.findall(r"`(figures/.*svg)`", (ROOT / "README.md").read_text())
    assert Page(tmp_path / name).labels == Page(ROOT / "docs/leaders.svg").labels


def test_every_kept_format_gets_its_own_methods_paragraph(tmp_path):
    kept = sorted(file.parent for file in KEPT.glob("*/manifest.json"))
    page = report(tmp_path, *kept)
    assert page.attributes.count(("class", "methods")) == len(kept) >= len(registry.COMMANDS)
    assert not re.search(r"\b(None|nan)\b", page.prose + " ".join(page.labels))


def test_an_analysis_without_a_reporter_gets_its_summary_and_tables(tmp_path, monkeypatch):
    plain = replace(heldout.cli.analyses.screen.SCREEN, report=None)
    monkeypatch.setattr(heldout.cli.analyses.screen, "SCREEN", plain)
    page = report(tmp_path, KEPT / "screen-1")
    assert page.figures == []
    assert "planned trials have an outcome" in page.prose
    assert "From family_outcomes.parquet" in page.prose


def test_labels_stay_text_in_the_page_and_its_plots(trapped):
    page, shown = Page(trapped / "report.html"), TRAP.replace("\x1b", r"\x1b")
    assert "script" not in page.tags
    assert "\x1b" not in page.source
    assert f"{shown}clay" in page.prose
    assert [f"{shown}cut_1.3", "181", "200"] in [row[:3] for row in page.rows]
    # A row's name, and a legend's entry.
    assert {f"{shown}W01", f"{shown}last_year"} <= set(page.labels)
    assert any(label.startswith(shown[:12]) and "…" in label for label in page.labels)


def test_each_panel_is_also_a_well_formed_file_with_a_plain_name(trapped):
    files = list((trapped / "figures").iterdir())
    assert len(files) == Page(trapped / "report.html").tags.count("svg") > 20
    for file in files:
        assert re.fullmatch(r"\d\d-[a-z0-9_-]+\.svg", file.name)
        assert ElementTree.parse(file).getroot().tag == "{http://www.w3.org/2000/svg}svg"


def test_a_difference_is_the_one_that_compare_gives(demo):
    runs = demo / "link" / "runs"
    done = run("compare", runs / "score", runs / "score_e1", "--json").ok()
    (other,) = json.loads(done.stdout)["others"]
    (row,) = [
        row for row in Page(demo / "report.html").rows if row[:2] == ["score_e1", other["headline"]]
    ]
    numbers = [float(number) for number in (row[2], row[3], *row[4].split(" to "))]
    wanted = [other[key] for key in ("score", "delta", "lower", "upper")]
    assert numbers == pytest.approx(wanted, rel=1e-3)  # four digits are printed


def test_scores_on_other_evidence_are_not_subtracted(demo, tmp_path):
    link = example("link", tmp_path)
    pl.read_csv(link / "held_out.csv")[1:].write_csv(link / "held_out.csv")
    runs = demo / "link" / "runs"
    fewer = analysed(link, "link predict score.yaml", "fewer", f"fit={runs / 'link'}")
    page = report(tmp_path, runs / "score", fewer)
    assert "fewer is descriptive only: the evidence differs" in page.prose
    assert ["not subtracted", "-"] in [row[3:] for row in page.rows if row[0] == "fewer"]
    assert "Paired differences" not in page.figures


def test_fits_of_other_sets_are_not_overlaid(demo, tmp_path):
    page = report(tmp_path, demo / "link/runs/link", KEPT / "link.fit-1")
    assert "Side by side: link fit" in page.prose
    assert not [title for title in page.figures if title.startswith("The offset of")]


def test_failed_link_fits_are_shown_as_failed(tmp_path):
    link = example("link", tmp_path)
    laplace = "judge={model_variant: btl}", "control.engine=map_laplace", "control.maxit=1"
    scale = analysed(link, "link scale last_year.yaml", "scale", "control.max_draws=100")
    failed = analysed(link, "link fit spec.yaml", "failed", *laplace)
    sound = analysed(link, "link fit spec.yaml", "sound")
    page = report(tmp_path, scale, failed, sound)
    for code in ("hmc_gate_failed", "optimizer_failure"):
        assert f"THIS FIT IS NOT VALID: {code}" in page.prose
    assert "interval of its rank. This fit is not valid." in page.prose
    assert page.figures.count("Every set on one ruler") == 1
    assert {"failed", "failed (E3, map_laplace, not valid)"} <= set(page.labels)


def test_kernels_that_all_fail_make_a_page(tmp_path):
    job = example("kernels", tmp_path)
    pl.read_csv(job / "events.csv").filter(pl.col("event") != "cue").write_csv(job / "events.csv")
    page = report(tmp_path, analysed(job, "kernels spec.yaml", "out"))
    assert "The reference, task, failed, so no difference is given; 0 of 4 models" in page.prose
    assert ["own", "task", "no_events"] in [row[:3] for row in page.rows]
    assert "Kernels in lane own" not in page.figures


def test_an_empty_selection_makes_a_page(tmp_path):
    settings = "learner={kind: linear}", "tol=1000", "outer=null", "select_on=split"
    page = report(
        tmp_path, analysed(example("select", tmp_path), "select spec.yaml", "o", *settings)
    )
    assert "Selected 0 of 7 candidates." in page.prose
    assert {"1: none kept", "selection", "estimation", "buffer"} <= set(page.labels)


def test_no_recommended_rule_makes_a_page(tmp_path):
    shutil.copytree(CASES / "rules" / "worked_example", tmp_path, dirs_exist_ok=True)
    settings = "floor_column=departures", "d_floor=99", "extra=true", "nested=reuse"
    page = report(tmp_path, analysed(tmp_path, "rules spec.yaml", "out", *settings))
    assert "No rule is recommended: every rule near the best is below" in page.prose
    assert "The leading rules" in page.figures
    assert "Recommended less default, by group" not in page.figures


def screened(folder, conditions, flag):
    """Two replications of one unaffected target in each condition."""
    rows = [(f"c{number}", replicate, "x") for number in range(conditions) for replicate in "ab"]
    trials = pl.DataFrame(rows, ["condition", "replicate", "target"], orient="row")
    roster, results = trials.with_columns(affected=False), trials.with_columns(flag=flag)
    write_job(folder, {"rule": "any"}, roster=roster, results=results)
    return analysed(folder, "screen spec.yaml", "out")


def test_a_screen_without_outcomes_has_rows_but_no_rates(tmp_path):
    page = report(tmp_path, screened(tmp_path, 1, pl.lit(None, pl.Boolean)))
    assert "No replication has a known outcome" in page.prose
    assert "0/2" in page.labels
    assert page.figures == ["Any false flag, by condition", "Unavailable outcomes"]


def test_a_long_plot_is_cut_and_says_so_until_detail_is_asked_for(tmp_path, monkeypatch):
    out = screened(tmp_path, 30, True)
    monkeypatch.setattr("heldout.cli.report.figures.MOST_PANELS", 1)
    brief, whole = report(tmp_path, out), report(tmp_path, out, "--detail")
    assert "Cut to the first 1 of 2 panels; --detail" in brief.prose
    assert (brief.labels.count("2/2"), whole.labels.count("2/2")) == (15, 60)
    assert set(whole.figures) - set(brief.figures) == {"False flags, by target and condition"}
