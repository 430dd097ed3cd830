"""The families' rates and contrasts, as the summary and the report show them.

In both, `count`, `value`, `lower` and `upper` are over the complete screens. A factor's column
is `factor N`, which no other column can be taken for.
"""

import polars as pl

from heldout.cli.store.artifact import Artifact
from heldout.schemas.screen.spec import FAMILY_METRICS, factor_column

FAMILY_TITLES = dict(zip(FAMILY_METRICS, ("any false flag", "any detection")))
BOUNDS = ("all_trials_lower", "all_trials_upper")
_INTERVAL = {"lower": "complete_lower", "upper": "complete_upper"}


def planned_rows(artifact: Artifact, table: str) -> pl.DataFrame:
    return artifact.table(table).filter(pl.col("planned") > 0)


def factors(artifact: Artifact) -> dict[str, str]:
    """Each one's name by its column here. The thresholds are last."""
    spec = artifact.manifest.spec
    names = [*spec.get("factors", ()), *spec.get("thresholds", ())]
    return {f"factor {number}": name for number, name in enumerate(names)}


def varying(artifact: Artifact, rows: pl.DataFrame) -> dict[str, str]:
    """The factors that tell these rows apart."""
    own = factors(artifact).items()
    return {column: name for column, name in own if column in rows and rows[column].n_unique() > 1}


def _shown(artifact: Artifact, table: pl.DataFrame, *kept: str, **renamed: str) -> pl.DataFrame:
    named = ((column, factor_column(name)) for column, name in factors(artifact).items())
    levels = [table.get_column(name).alias(column) for column, name in named if name in table]
    common = "condition", "metric", "planned", *BOUNDS
    return table.select(*common, *kept, **_INTERVAL, **renamed).hstack(levels)


def families(artifact: Artifact) -> pl.DataFrame:
    table = planned_rows(artifact, "by_family")
    if artifact.manifest.version == 1:
        from heldout.cli.analyses.screen import format1

        table = format1.families(artifact, table)
    kept = "targets", "replications_needed"
    return _shown(artifact, table, *kept, count="complete_screens", value="complete_rate")


def contrasts(artifact: Artifact) -> pl.DataFrame:
    table = planned_rows(artifact, "contrasts").filter(pl.col("target").is_null())
    if artifact.manifest.version == 1:
        from heldout.cli.analyses.screen import format1

        table = format1.contrasts(artifact, table)
    renamed = {"count": "complete_pairs", "value": "complete_difference", "p": "complete_p_value"}
    return _shown(artifact, table, "baseline", **renamed).with_columns(title=_titles(table))


def _titles(contrasts: pl.DataFrame) -> pl.Series:
    """Such as "method=welch less method=t": what the two labels do not share."""

    def title(condition: str, baseline: str) -> str:
        one, other = condition.split("|"), baseline.split("|")
        if len(one) != len(other):
            return f"{condition} less {baseline}"
        differing = [pair for pair in zip(one, other) if pair[0] != pair[1]]
        return " less ".join("|".join(side) for side in zip(*differing))

    return pl.Series(
        [title(*row) for row in contrasts["condition", "baseline"].rows()], dtype=pl.String
    )
