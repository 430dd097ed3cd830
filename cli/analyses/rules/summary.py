"""What `heldout rules` prints, and the score that `compare` sets side by side."""

from typing import Any

import polars as pl

from heldout.cli.console.blocks import ABSENT, Block, Grid, figure
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted
from heldout.schemas.rules.spec import START_PREFIX


def summarise(artifact: Artifact) -> list[Block]:
    summary, rules = artifact.summary, artifact.table("rules")
    multiple = artifact.manifest.spec["se_multiple"]
    blocks: list[Block] = [
        _finding(summary, rules),
        *_standings(summary, rules),
        f"The region holds {summary['region_n']:,} of {counted(summary['rules'], 'rule')}: those "
        f"within {multiple:g} standard error{'s' * (multiple != 1)} of the best. Scores are "
        f"deviances (lower is better) on {summary['visits_modelled']:,} visits with "
        f"{summary['detections']:,} detections, from {summary['groups']} groups held out in "
        f"{summary['folds']} folds. They chose the rule, so they flatter it.",
    ]
    if "honest" in artifact.manifest.tables:
        return [*blocks, _extra_checks(artifact, rules)]
    return [*blocks, "For a score that allows for the choosing, add --set extra=true."]


def _finding(summary: dict[str, Any], rules: pl.DataFrame) -> str:
    if summary["recommended"] is None:
        return "No rule is recommended."
    chosen, default = (
        rules.row(by_predicate=pl.col(c), named=True) for c in ("recommended", "is_default")
    )
    against_null = f"{_compared(chosen['ddev_null'])} no rule"
    if chosen["is_default"]:
        return f"Keep the default, {chosen['rule']}. It is in the region, and {against_null}."
    return (
        f"Use {chosen['rule']} ({counted(chosen['departures'], 'departure')} from the default). "
        f"It is {_compared(chosen['dev_heldout'] - default['dev_heldout'])} the default, which is "
        f"{'in' if default['in_region'] else 'outside'} the region, and {against_null}."
    )


def _compared(difference: float) -> str:
    if abs(difference) < 0.005:
        return "level with"
    return f"{abs(difference):.2f} {'better' if difference < 0 else 'worse'} than"


def _standings(summary: dict[str, Any], rules: pl.DataFrame) -> list[Block]:
    roles = {"recommended": rules["recommended"]}
    if summary["pick"] != summary["recommended"]:
        roles["pick (below floor)"] = rules["pick"]
    for name in rules.columns:
        if name.startswith(START_PREFIX) and rules[name].count():
            start = name.removeprefix(START_PREFIX)
            roles[f"from {start}"] = rules[f"recommended_{start}"]
    roles |= {"best": rules["rule"].eq_missing(summary["best"]), "default": rules["is_default"]}
    shown = [
        (role, rule) for role, which in roles.items() for rule in rules.filter(which).to_dicts()
    ]
    scores = [
        [role, *(figure(rule[name], ".2f") for name in ("dev_heldout", "ddev_best", "se_diff"))]
        for role, rule in shown
    ]
    best = rules.filter(roles["best"])["dev_heldout"]
    behind = summary["dev_null"] - best[0] if len(best) else None
    scores.append(["null (no rule)", f"{summary['dev_null']:.2f}", figure(behind, ".2f"), ABSENT])
    return [
        Grid(["", "deviance", "behind best", "SE"], scores),
        Grid(["", ""], [[role, rule["rule"]] for role, rule in shown], labels=2),
    ]


def _extra_checks(artifact: Artifact, rules: pl.DataFrame) -> str:
    honest, seeds = artifact.table("honest"), artifact.table("seeds")
    text = "Nested selection found no rule to recommend in some folds."
    if not honest["dev_rec"].has_nulls():
        total = honest.select("dev_rec", "dev_default", "dev_null").sum().row(0)
        text = (
            f"Choosing on the other folds each time scores {total[0]:.2f}: "
            f"{_compared(total[0] - total[1])} the default, and "
            f"{_compared(total[0] - total[2])} no rule."
        )
    for chosen in rules.filter("recommended").iter_rows(named=True):
        text += (
            f" The recommended rule is in the region in {chosen['boot_region_share']:.0%} of "
            f"resamples, and is recommended in {chosen['boot_rec_share']:.0%}."
        )
        if seeds.height:
            kept = seeds["main_rec_in_region"].sum()
            text += (
                f" It stays in the region for {kept} of {counted(seeds.height, 'further seed')}."
            )
    return text


def headline(artifact: Artifact) -> Headline:
    def by_group() -> pl.DataFrame:
        pattern = artifact.table("rules", ["pattern", "recommended"]).filter("recommended")
        own = artifact.table("deviances").filter(pattern=pattern["pattern"].item())
        return own.select("group", score="deviance")

    label = "held-out deviance (selection criterion)"
    note = "Lower is better. These deviances chose the recommended rules, so they flatter both."
    return Headline(label, artifact.summary["dev_heldout"], note, "group", by_group)
