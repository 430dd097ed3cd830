"""A result's summary, report, figures, warnings and comparison."""

import html
import json
import re
from dataclasses import asdict

import matplotlib
import polars as pl
import pytest
from support import ROOT, run

import heldout

pytestmark = pytest.mark.slow


def test_the_repr_is_the_terminals_summary(out):
    summary = run("show", out).ok().stdout.decode().partition("Tables (")[0]
    assert repr(heldout.open(out)).partition("Tables: ")[0].split() == summary.split() != []


def test_jupyter_gets_the_report_inside_a_frame(out):
    run("report", "out", "-o", "page.html").ok()
    framed = re.fullmatch(
        r'<iframe sandbox [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>',
        heldout.open("out")._repr_html_(),
    )
    assert html.unescape(framed[1]) == (out.parent / "page.html").read_text()


def test_figures_leave_matplotlib_as_it_was(spec):
    with matplotlib.rc_context({"font.size": 30}):
        before = dict(dict.items(matplotlib.rcParams))
        figure = heldout.rules(spec).figures()["leaders"]
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert {label.get_size() for label in figure.axes[0].get_xticklabels()} == {8.5}


def test_a_figure_says_when_it_is_cut(monkeypatch):
    result = heldout.kernels(ROOT / "cli/analyses/kernels/example/spec.yaml")
    monkeypatch.setattr("heldout.cli.report.figures.MOST_PANELS", 1)
    assert any("Cut to the first 1" in each.get_supxlabel() for each in result.figures().values())


def test_a_warning_points_at_the_caller():
    with pytest.warns(heldout.HeldoutWarning, match="unavailable_outcomes") as caught:
        result = heldout.screen(ROOT / "cli/analyses/screen/example/spec.yaml")
    assert [str(w.message) for w in caught] == [f"{w.message} [{w.code}]" for w in result.warnings]
    assert {each.filename for each in caught} == {__file__}


def test_compare_gives_the_commands_verdict(out, spec):
    other = heldout.rules(spec | {"grid": pl.read_csv("grid.csv").head(2)})
    assert repr(heldout.compare("out", other)).startswith("other against out.")
    other.save("second")

    found = heldout.compare(heldout.open("out"), other)

    (told,) = json.loads(run("compare", "out", "second", "--json").ok().stdout.decode())["others"]
    assert found.verdict.status == "direct"
    assert asdict(found.verdict).items() <= told.items()
    assert repr(found).split() == run("compare", "out", "second").ok().stdout.decode().split()
