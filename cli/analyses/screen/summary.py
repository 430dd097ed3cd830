"""What `heldout screen` prints, and the score that `compare` sets side by side."""

import math
from itertools import islice

import polars as pl

from heldout.cli.console.blocks import Block, Grid, figure, interval, percent
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted
from heldout.schemas.screen.spec import FAMILY_METRICS

MOST_ROWS = 8
MOST_CONTRASTS = 4
FAMILY_TITLES = dict(zip(FAMILY_METRICS, ("any false flag", "any detection")))


def planned_rows(artifact: Artifact, table: str) -> pl.DataFrame:
    return artifact.table(table).filter(pl.col("planned") > 0)


def summarise(artifact: Artifact) -> list[Block]:
    summary = artifact.summary
    families = planned_rows(artifact, "by_family")
    contrasts = planned_rows(artifact, "contrasts").filter(pl.col("target").is_null())
    level = f"{percent(summary['level'])} interval"
    blocks: list[Block] = [
        f"Rule: {summary['rule']}",
        f"{summary['available']:,} of {counted(summary['planned'], 'planned trial')} have an "
        f"outcome, in {counted(summary['conditions'], 'condition')}.",
    ]
    for metric, title in FAMILY_TITLES.items():
        rows = families.filter(metric=metric)
        if rows.height:
            blocks.append(_grid(rows.head(MOST_ROWS), title, "condition", "rate", level))
        blocks += _more(rows.height - MOST_ROWS, "by_family")
    pairs = contrasts.partition_by("condition", "baseline", as_dict=True)
    for (condition, baseline), rows in islice(pairs.items(), MOST_CONTRASTS):
        titled = rows.with_columns(
            pl.col("metric").replace_strict(FAMILY_TITLES), diff="difference"
        )
        heading = f"Contrast: {condition} less {baseline}"
        blocks += [heading, _grid(titled, "", "metric", "diff", level)]
    blocks += _more(len(pairs) - MOST_CONTRASTS, "contrasts")
    return [*blocks, *_cautions(families, contrasts.height > 0)]


def _more(hidden: int, table: str) -> list[str]:
    return [f"... and {hidden:,} more in the table {table}."] if hidden > 0 else []


def _grid(rows: pl.DataFrame, title: str, label: str, value: str, level: str) -> Grid:
    tests = ["p_value"] if "p_value" in rows.columns else []
    form = _decimals(rows.select(value, "^(mc|all_trials)_(lower|upper)$"))
    cells = [
        [
            row[label],
            f"{row['available']}/{row['planned']}",
            figure(row[value], form),
            interval(row["mc_lower"], row["mc_upper"], form),
            interval(row["all_trials_lower"], row["all_trials_upper"], form),
            *(figure(row[test], ".2g") for test in tests),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return Grid([title, "available", value, level, "all-trial bounds", *["p"] * len(tests)], cells)


def _decimals(figures: pl.DataFrame) -> str:
    """One format, so that they line up, with places enough that none rounds to 0 or 1."""
    gaps = [abs(x - round(x)) for row in figures.rows() for x in row if x is not None]
    nearest = min((gap for gap in gaps if gap > 1e-12), default=1)
    return f".{max(3, math.ceil(-math.log10(nearest)))}f"


def _cautions(families: pl.DataFrame, has_contrasts: bool) -> list[str]:
    rates = (
        "Rates are conditional on available outcomes, and biased if failure depends on the "
        "outcome. The all-trial bounds show how far; they are not confidence intervals."
    )
    if (families["complete_screens"] < families["available"]).any():
        rates += " Some family rates lean high: an incomplete screen counts only when positive."
    noise = (
        "Intervals are pointwise and measure only simulation noise, over independent, like "
        "replications; they say nothing of severity and guarantee no accuracy. No flags seen is "
        "not a rate of 0: read the upper bound. Overlap is no test: use contrasts."
    )
    if has_contrasts:
        noise += (
            " Pairing is your claim; p-values are unadjusted, and can be more cautious than the "
            "interval."
        )
    truth = (
        "Truth must come from the simulation: labels put on real raters validate nothing, and "
        "severity is not misfit. Flags count as given, even from unfit models; neither they nor "
        "that the rule was fixed beforehand is checked."
    )
    return [rates, noise, truth]


def headline(artifact: Artifact) -> Headline:
    families = planned_rows(artifact, "by_family")
    rates = {
        f"{condition}: {metric}": rate
        for condition, metric, rate in families.select("condition", "metric", "rate").rows()
    }
    note = "for an interval, give the rules as conditions of one run and use `contrasts`"
    return Headline("family rate", rates, note)
