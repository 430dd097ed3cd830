"""The parts of a `kernels` artifact that its summary and report both speak of."""

import polars as pl

from heldout.cli.store.artifact import Artifact


def responses(artifact: Artifact) -> list[str]:
    given = artifact.manifest.spec["response"]
    return given if isinstance(given, list) else [given]


def of_first_response(artifact: Artifact, name: str) -> pl.DataFrame:
    """A table's rows for the first response."""
    table = artifact.table(name)
    if "response" not in table.columns:
        return table
    return table.filter(response=responses(artifact)[0]).drop("response")


def of_reference(artifact: Artifact, name: str) -> pl.DataFrame:
    """The reference's rows in lane own, with a `response` column. Format 1 lacks some tables."""
    if name not in artifact.manifest.tables:
        return pl.DataFrame(schema=dict.fromkeys(("response", "kernel", "subject", "session"), str))
    table = artifact.table(name).filter(lane="own", alternative=artifact.summary["reference"])
    if "response" in table.columns:
        return table
    return table.with_columns(response=pl.lit(responses(artifact)[0]))


def unit(artifact: Artifact) -> str:
    """What the intervals count as independent."""
    spec = artifact.manifest.spec
    by_subject = spec["uncertainty"]["unit"] == "subject" and artifact.summary["subjects"] > 1
    return "subject" if by_subject else str(spec["validation"]["group_by"])
