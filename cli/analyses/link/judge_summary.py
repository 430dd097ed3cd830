"""What a summary says of the judges: their habits, their ties, and who stands out."""

from typing import Any

import polars as pl

from heldout.cli.analyses.link import views
from heldout.cli.store.artifact import Artifact
from heldout.schemas.link.spec import has_bias, has_lapses
from heldout.schemas.refusal import counted

NOTABLE_EXCESS = 3  # below it, naming the worst judge would blame chance


def habits(summary: dict[str, Any], with_sds: bool = True) -> str:
    """Such as "position bias 0.200 logits and lapse rate 0.050"; empty if there is neither."""
    variant, found = summary["model_variant"], []
    for name, meaning, unit, has_term in (
        ("beta", "position bias", " logits", has_bias(variant)),
        ("epsilon", "lapse rate", "", has_lapses(variant)),
    ):
        if has_term and summary[name] is not None:
            sd = summary[f"{name}_sd"] if with_sds else None
            value = f"{meaning} {summary[name]:z.3f}{unit}"
            found.append(f"{value} (SD {sd:.3f})" if sd else value)
    return " and ".join(found)


def is_estimated(artifact: Artifact) -> bool:
    return artifact.manifest.kind == "link.scale" or artifact.summary.get("judge_estimated", False)


def allows_for_judge_error(fit: Artifact) -> bool:
    return is_estimated(fit) or "judge_moves" in fit.manifest.tables  # as 0.1.0's fits did


def about_judges(artifact: Artifact) -> str:
    return " ".join(filter(None, (_habits(artifact), _ties(artifact), _outlier(artifact))))


def _habits(artifact: Artifact) -> str:
    summary = artifact.summary
    if summary["model_variant"] == "btl":
        return "The model allows for no position bias and no lapses."
    is_prepared = artifact.manifest.kind == "link.prepare"
    if not is_estimated(artifact):
        has_error = allows_for_judge_error(artifact)
        given = f"The judge has {habits(summary, has_error)}, from: {summary['judge_source']}."
        use = "Its error is in the intervals." if has_error else "It is taken as exact."
        return given if is_prepared else f"{given} {use}"
    if is_prepared:
        return f"The fit will estimate {'each' if summary['per_judge'] else 'the'} judge."
    whose = (
        "Averaged over the judgments, judges have" if summary.get("per_judge") else "The judge has"
    )
    return f"{whose} {found}, as estimated here." if (found := habits(summary)) else ""


def _ties(artifact: Artifact) -> str:
    share = views.tie_share(artifact.table("observations", ["y_a"]))
    return f"Ties are {100 * share:.3g}% of the judgments." if share else ""


def _outlier(artifact: Artifact) -> str:
    judges = views.judges(artifact)
    if len(judges) < 2 or not judges["infit"].count():
        return ""
    opening = f"Of {len(judges):,} judges, judge"
    # A judge's own lapse rate explains their upsets, which infit then no longer shows.
    if judges["epsilon_sd"].count():
        worst = judges.sort("epsilon", descending=True).row(0, named=True)
        return (
            f"{opening} {worst['judge']} has the highest lapse rate: {worst['epsilon']:.2f} "
            f"(SD {worst['epsilon_sd']:.2f}) over {counted(worst['n_judgments'], 'judgment')}."
        )
    worst, median = judges.row(0, named=True), judges.select(pl.median("infit")).item()
    if worst["excess"] < NOTABLE_EXCESS:
        least, most = judges.select(least=pl.min("infit"), most=pl.max("infit")).row(0)
        return f"The {len(judges):,} judges' infit runs from {least:.2f} to {most:.2f}."
    return (
        f"{opening} {worst['judge']} fits worst: infit {worst['infit']:.2f} over "
        f"{counted(worst['n_decided'], 'decided judgment')}, against a median of {median:.2f}."
    )
