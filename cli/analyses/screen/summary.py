"""What `heldout screen` prints, and the score that `compare` sets side by side."""

import math
from collections.abc import Iterator
from itertools import islice

import polars as pl

from heldout.cli.analyses.screen import views
from heldout.cli.analyses.screen.views import BOUNDS, FAMILY_TITLES
from heldout.cli.console.blocks import ABSENT, Block, Grid, figure, interval, percent
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted, listed
from heldout.schemas.screen.spec import FAMILY_METRICS, level_text

MOST_ROWS = 12
MOST_CONTRASTS = 4


def summarise(artifact: Artifact) -> list[Block]:
    summary = artifact.summary
    families, contrasts = views.families(artifact), views.contrasts(artifact)
    blocks: list[Block] = [
        _finding(artifact, families),
        f"Rule: {summary['rule']}",
        f"{summary['available']:,} of {counted(summary['planned'], 'planned trial')} have an "
        "outcome.",
    ]
    for metric, title in FAMILY_TITLES.items():
        blocks += _grid(artifact, families.filter(metric=metric), title, "by_family")
    pairs = contrasts.partition_by("title", as_dict=True)
    for (title,), rows in islice(pairs.items(), MOST_CONTRASTS):
        blocks += [f"Contrast: {title}", *_grid(artifact, rows, "diff", "contrasts")]
    blocks += _more(len(pairs) - MOST_CONTRASTS, "contrasts")
    return [*blocks, *_cautions(artifact, families, contrasts)]


def _span(least: float, greatest: float) -> str:
    return " to ".join(dict.fromkeys(map(_percent, (least, greatest))))


def _percent(rate: float) -> str:
    """To three digits, or as many as keep it from rounding to 100%."""
    digits = max(3, math.ceil(-math.log10(1 - rate))) if rate < 1 else 3
    return f"{100 * rate:.{digits}g}%"


def _finding(artifact: Artifact, families: pl.DataFrame) -> str:
    if (families[BOUNDS[1]] - families[BOUNDS[0]] == 1).all():
        return "No replication has a known outcome, so the rule cannot be rated."
    clauses, lossy = [], (families["count"] < families["planned"]).any()
    for metric, whom in zip(FAMILY_METRICS, ("an unaffected", "an affected")):
        rows = families.filter(metric=metric)
        if rates := rows["value"].drop_nulls().to_list():
            lacking = rows["value"].null_count()
            aside = f" (none is complete in {counted(lacking, 'condition')})" if lacking else ""
            whole = "complete replications" if lossy else "replications"
            clauses.append(f"{whom} target in {_span(min(rates), max(rates))} of {whole}{aside}")
        elif rows.height:
            bounds = _span(min(rows[BOUNDS[0]]), max(rows[BOUNDS[1]]))
            clauses.append(
                f"{whom} target in anywhere from {bounds} of replications (none is complete)"
            )
    conditions = artifact.summary["conditions"]
    over = f"Across {conditions:,} conditions, the" if conditions > 1 else "The"
    return f"{over} rule flagged {', and '.join(clauses)}."


def _more(hidden: int, table: str) -> list[str]:
    return [f"... and {hidden:,} more in the table {table}."] if hidden > 0 else []


def _grid(artifact: Artifact, table: pl.DataFrame, value: str, source: str) -> list[Block]:
    """Of some families, or of one contrast's."""
    if table.is_empty():
        return []
    rows = table.head(MOST_ROWS)
    names = [
        (name, [ABSENT if level is None else level_text(level) for level in rows[column]])
        for column, name in views.varying(artifact, table).items()
    ]
    if source == "contrasts":
        names.append(("", [FAMILY_TITLES[metric] for metric in rows["metric"]]))
    elif not names:
        names.append(("condition", rows["condition"].to_list()))
    header, cells = zip(*names, *_figures(rows, value, artifact.summary["level"]))
    return [Grid(header, list(zip(*cells)), len(names)), *_more(table.height - MOST_ROWS, source)]


def _figures(rows: pl.DataFrame, value: str, level: float) -> Iterator[tuple[str, list[str]]]:
    """Each column's heading and cells."""
    form = _decimals(rows["value", "lower", "upper", *BOUNDS])
    is_lossy = (rows["count"] < rows["planned"]).any()
    if is_lossy:
        yield "complete", [f"{own}/{planned}" for own, planned in rows["count", "planned"].rows()]
    yield value, [figure(each, form) for each in rows["value"]]
    limits = rows["lower", "upper"].rows()
    yield f"{percent(level)} interval", [interval(a, b, form) for a, b in limits]
    if is_lossy:
        yield "all-trial bounds", [interval(a, b, form) for a, b in rows[*BOUNDS].rows()]
    if "p" in rows:
        yield "p", [figure(each, ".2g") for each in rows["p"]]


def _decimals(figures: pl.DataFrame) -> str:
    """One format, so that they line up, with places enough that none rounds to 0 or 1."""
    gaps = [abs(x - round(x)) for row in figures.rows() for x in row if x is not None]
    nearest = min((gap for gap in gaps if gap > 1e-12), default=1)
    return f".{max(3, math.ceil(-math.log10(nearest)))}f"


def _cautions(artifact: Artifact, families: pl.DataFrame, contrasts: pl.DataFrame) -> list[str]:
    spec, cautions = artifact.manifest.spec, []
    if (families["count"] < families["planned"]).any():
        cautions.append(
            "Rates are over the replications in which no target of the family is missing, and are "
            "biased if failure depends on the outcome. The all-trial bounds show how far; they are "
            "not confidence intervals."
        )
    if (families["count"] == 0).any():
        cautions.append(
            f"Most often missing where no screen is complete: {_most_missing(artifact, families)}."
        )
    if spec.get("replicates") and len(spec["levels"]) < max(1, len(spec["factors"])):
        cautions.append(
            "A condition that returned nothing cannot be known from the results; `levels` plans "
            "the full cross."
        )
    if (families["value"] == 0).any():
        cautions.append("No flag seen is not a rate of 0: read the interval's upper end.")
    if contrasts.height:
        cautions.append(
            "Contrasts assume shared draws between replicates of the same name (with no column "
            "replicate, of the same order); p is unadjusted."
        )
    return cautions


def _most_missing(artifact: Artifact, families: pl.DataFrame) -> str:
    affected = pl.col("metric") == FAMILY_METRICS[1]
    empty = families.filter(count=0).select("condition", affected=affected)
    targets = artifact.table("by_target").join(empty, empty.columns, "semi", maintain_order="left")
    share = pl.col("unavailable").sum() / pl.col("planned").sum()
    shares = targets.group_by("target", maintain_order=True).agg(share=share)
    worst = shares.filter(pl.col("share") > 0).sort("share", descending=True, maintain_order=True)
    return listed(f"{name} ({_percent(share)})" for name, share in worst.rows())


def headline(artifact: Artifact) -> Headline:
    families, rates = views.families(artifact), {}
    for row in families.iter_rows(named=True):
        name = f"{row['condition']}: {row['metric']}"
        if row["count"]:
            rates[name] = row["value"]
        if row["count"] < row["planned"]:
            rates |= {f"{name}, {bound}": row[bound] for bound in BOUNDS}
    note = "for an interval, give the rules as conditions of one run and use `contrasts`"
    return Headline("rate over complete screens", rates, note)
