"""The tables and the plot of docs/calibration.md, rewritten from the rated trials."""

import csv
import re
from pathlib import Path

import numpy as np
import polars as pl
import screen_coverage
from matplotlib import rc_context
from matplotlib.figure import Figure

from heldout.engine.screen.rates import clopper_pearson

DOCS = Path(__file__).resolve().parents[2] / "docs"
# Claims of 95% coverage; the grey one is kept to show what was mended.
PLOTTED = {
    "link": ("E3 offset", "beta", "epsilon", "E1 offset, true shapes"),
    "kernels": ("delta", "interval at the peak", "band", "band at band_critical"),
}
MENDED = ("band at band_critical",)
PLAIN = ("link", "link-scales", "link-ranks")  # their text gives the Monte Carlo error once


def publish(results: dict[str, pl.DataFrame]) -> None:
    tables = {name: _by_design(rows, name in PLAIN) for name, rows in results.items()}
    page = (DOCS / "calibration.md").read_text()
    for name, table in (tables | {"screen": screen_coverage.table()}).items():
        rows = [table.columns, ["---"] * table.width, *table.rows()]
        lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        page = re.sub(rf"(<!-- table: {name} -->\n)(\|.*\n)*", rf"\g<1>{lines}", page)
    (DOCS / "calibration.md").write_text(page)
    with rc_context({"svg.hashsalt": "heldout", "svg.fonttype": "none", "font.size": 9}):
        _plot(page).savefig(DOCS / "calibration.svg", metadata={"Date": None, "Creator": None})
    minutes = sum(rows.unique("design")["seconds"].sum() for rows in results.values()) / 60
    print(f"Rewrote docs/calibration.md. The studies took {minutes:.0f} CPU minutes.")


def _by_design(rows: pl.DataFrame, is_plain: bool) -> pl.DataFrame:
    cells = rows.with_columns(cell=pl.Series(_cell(row, is_plain) for row in rows.to_dicts()))
    counts = cells.unique("design", maintain_order=True).with_columns(
        claim=pl.lit("studies"), cell=pl.col("studies").cast(pl.String)
    )
    return pl.concat([counts, cells]).pivot("design", index="claim", values="cell").fill_null("")


def _cell(row: dict, is_plain: bool) -> str:
    form = (
        ".1f" if row["is_rate"] or "%" in row["claim"] else ".4f" if "R²" in row["claim"] else ".2f"
    )
    failed = f"; {row['failed']} failed" if row["failed"] else ""
    if row["lower"] is None:
        return f"{row['value']:.2g}{failed}"
    if is_plain:
        return f"{row['value']:{form}}{failed}"
    return f"{row['value']:{form}} ({row['lower']:{form}} to {row['upper']:{form}}){failed}"


def _rates(page: str, name: str, claim: str) -> np.ndarray:
    """Values, lower and upper ends, from the page, which also holds the analyses not just run."""
    table = page.partition(f"<!-- table: {name} -->\n")[2].partition("\n\n")[0]
    rows = {
        name.strip(): cells for _, name, *cells, _ in csv.reader(table.split("\n"), delimiter="|")
    }
    found = [
        (re.search(r"[\d.]+", cell), count) for cell, count in zip(rows[claim], rows["studies"])
    ]
    rates, studies = np.array([(rate[0], count) for rate, count in found if rate], float).T
    covered = np.rint(rates * studies / 100)
    return 100 * np.array([covered / studies, *clopper_pearson(covered, studies, 0.95)])


def _plot(page: str) -> Figure:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = figure.subplots(1, len(PLOTTED))
    for axes, (name, claims) in zip(panels, PLOTTED.items()):
        axes.axvspan(93, 97, color="#e8eef4")
        for place, claim in enumerate(claims):
            value, lower, upper = _rates(page, name, claim)
            heights = [place + 0.7 * ((n + 0.5) / len(value) - 0.5) for n in range(len(value))]
            colour = "#888888" if claim in MENDED else "#0072b2"
            axes.errorbar(
                value,
                heights,
                xerr=[value - lower, upper - value],
                fmt="o",
                ms=3,
                lw=1,
                color=colour,
            )
        axes.set_yticks(
            range(len(claims)),
            [claim.replace(", ", ",\n").replace(" at ", " at\n") for claim in claims],
        )
        axes.set(title=name, xlabel="coverage of a 95% interval (%)", xlim=(None, 100.5))
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    return figure
