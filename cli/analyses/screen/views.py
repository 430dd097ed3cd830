"""The families' rates and contrasts, as the summary and the report show them.

In both, `count`, `value`, `lower` and `upper` are over the complete screens. A factor's column
is `factor N`, which no other column can be taken for.
"""

import polars as pl

from heldout.cli.store.artifact import Artifact
from heldout.schemas.cells import to_text
from heldout.schemas.labels import distinct
from heldout.schemas.screen.spec import FAMILY_METRICS, factor_column

type Factors = dict[str, str]  # each one's name, by its column here

FAMILY_TITLES = dict(zip(FAMILY_METRICS, ("any false flag", "any detection")))
BOUNDS = ("all_trials_lower", "all_trials_upper")
DESIGN = "factor of conditions"  # the user's own labels, in a study without `factors`
_INTERVAL = {"lower": "complete_lower", "upper": "complete_upper"}


def planned_rows(artifact: Artifact, table: str) -> pl.DataFrame:
    return artifact.table(table).filter(pl.col("planned") > 0)


def thresholds(artifact: Artifact) -> Factors:
    names = artifact.manifest.spec.get("thresholds", ())
    return {f"factor of thresholds {number}": name for number, name in enumerate(names)}


def factors(artifact: Artifact) -> Factors:
    """The thresholds are last."""
    names = artifact.manifest.spec.get("factors", ())
    own = {f"factor {number}": name for number, name in enumerate(names)}
    return (own or {DESIGN: "condition"}) | thresholds(artifact)


def varying(artifact: Artifact, rows: pl.DataFrame) -> Factors:
    """The factors that tell these rows apart."""
    return {own: name for own, name in factors(artifact).items() if rows[own].n_unique() > 1}


def described(rows: pl.DataFrame, named: Factors, joint: str = ", ") -> pl.Series:
    """Such as "n=50, method=welch". A null level is left out."""
    parts = []
    for column, name in named.items():
        levels, index = distinct(rows[column])
        parts.append(("" if column == DESIGN else f"{name}=") + to_text(levels).gather(index))
    if not parts:
        return pl.repeat("", rows.height, eager=True)
    return pl.select(pl.concat_str(parts, separator=joint, ignore_nulls=True)).to_series()


def _levels(artifact: Artifact, conditions: pl.Series) -> pl.DataFrame:
    """Each factor's, in these conditions."""
    table = artifact.table("by_family").unique("condition")
    levels = {
        column: table.get_column(factor_column(name))
        for column, name in factors(artifact).items()
        if column != DESIGN
    }
    known = pl.DataFrame({"condition": table["condition"], **levels})
    if DESIGN in factors(artifact):
        suffix = "|" + described(known, thresholds(artifact), "|") if levels else pl.lit("")
        known = known.with_columns(pl.col("condition").str.strip_suffix(suffix).alias(DESIGN))
    wanted = conditions.to_frame("condition")
    return wanted.join(known, "condition", "left", maintain_order="left").drop("condition")


def families(artifact: Artifact) -> pl.DataFrame:
    table = planned_rows(artifact, "by_family")
    if artifact.manifest.version == 1:
        from heldout.cli.analyses.screen import format1

        table = format1.families(artifact, table)
    # It is planned for `rate`, which is another figure once an incomplete screen counts.
    needed = pl.when(complete_screens=pl.col("available")).then("replications_needed")
    kept = "condition", "metric", "planned", *BOUNDS, "targets", needed
    shown = table.select(*kept, **_INTERVAL, count="complete_screens", value="complete_rate")
    return shown.hstack(_levels(artifact, table["condition"]))


def contrasts(artifact: Artifact) -> pl.DataFrame:
    """A factor has a level where both sides share it, and `title` names the others."""
    table = planned_rows(artifact, "contrasts").filter(pl.col("target").is_null())
    if artifact.manifest.version == 1:
        from heldout.cli.analyses.screen import format1

        table = format1.contrasts(artifact, table)
    renamed = {"count": "complete_pairs", "value": "complete_difference", "p": "complete_p_value"}
    kept = "condition", "baseline", "metric", "planned", *BOUNDS
    one, other = _levels(artifact, table["condition"]), _levels(artifact, table["baseline"])
    same, named = one == other, factors(artifact)
    held = one.select(pl.when(same[column]).then(column) for column in named)
    first, second = (
        described(side.select(pl.when(~same[column]).then(column) for column in named), named)
        for side in (one, other)
    )
    shown = table.select(*kept, **_INTERVAL, **renamed).hstack(held)
    return shown.with_columns(title=first + " less " + second)
