"""What `heldout rules` prints, and the score that `compare` sets side by side."""

import polars as pl

from heldout.cli.console.blocks import ABSENT, Block, Grid, figure
from heldout.cli.run.analysis import Headline
from heldout.cli.store.artifact import Artifact
from heldout.schemas.refusal import counted
from heldout.schemas.rules.spec import SIGNS, START_PREFIX

ROLES = {"recommended": "recommended", "is_default": "default"}


def summarise(artifact: Artifact) -> list[Block]:
    summary, rules = artifact.summary, artifact.table("rules")
    multiple = artifact.manifest.spec["se_multiple"]
    count = barred(artifact, rules).sum()
    bar = f"That excludes {counted(int(count), 'rule')} of the wrong direction. " if count else ""
    blocks: list[Block] = [
        *_opening(artifact, rules),
        *_standings(artifact, rules),
        *_rates(artifact, rules),
        f"Near the best, within {multiple:g} standard error{'s' if multiple != 1 else ''}: "
        f"{summary['region_n']:,} of {counted(summary['rules'], 'rule')}. {bar}Scores are "
        f"deviances (lower is better) on {summary['visits_modelled']:,} visits with "
        f"{summary['detections']:,} detections, from {summary['groups']} groups held out in "
        f"{summary['folds']} folds. They chose the rule, so they flatter it.",
    ]
    if "honest" in artifact.manifest.tables:
        return [*blocks, *_stability(artifact, rules)]
    return [*blocks, "For a score that allows for the choosing, add --set extra=true."]


def barred(artifact: Artifact, rules: pl.DataFrame) -> pl.Series:
    """Whether each of these rules has the wrong direction."""
    if sign := SIGNS[artifact.manifest.spec["direction"]]:
        return sign * rules["effect"] < 0
    return pl.repeat(False, rules.height, eager=True)


def _default_is_barred(artifact: Artifact, rules: pl.DataFrame) -> bool:
    return barred(artifact, rules.filter("is_default")).any()


def _opening(artifact: Artifact, rules: pl.DataFrame) -> list[str]:
    """The nested score comes first, unless there is no rule to use."""
    nested = [_nested_score(artifact, rules)] if "honest" in artifact.manifest.tables else []
    if no_rule := _no_rule(artifact, rules):
        return [no_rule, *nested]
    return [*nested, _advice(artifact, rules)]


def _no_rule(artifact: Artifact, rules: pl.DataFrame) -> str | None:
    if artifact.summary["recommended"] is None:
        if artifact.summary["best"] is not None:
            return "No rule is recommended: every rule near the best is below d_floor."
        if rules["converged"].any():
            return f"No rule is recommended: every converged rule {_wrong_way(artifact)}."
        return "No rule is recommended: none converged."
    chosen = rules.row(by_predicate=pl.col("recommended"), named=True)
    # Format 1 has no effects.
    if chosen["effect" if artifact.manifest.version > 1 else "n_wsg_varies"] != 0:
        return None
    text = (
        f"No rule is the answer: the choice falls on {chosen['rule']}, which has no effect within "
        "groups and scores as no rule does."
    )
    if _default_is_barred(artifact, rules):
        text += f" The default {_wrong_way(artifact)}."
    return text


def _wrong_way(artifact: Artifact) -> str:
    fewer = "fewer" if artifact.manifest.spec["direction"] == "positive" else "more"
    return f"predicts {fewer} detections inside than outside"


def _advice(artifact: Artifact, rules: pl.DataFrame) -> str:
    chosen, default = (rules.row(by_predicate=pl.col(flag), named=True) for flag in ROLES)
    against_null = f"{_compared(chosen['ddev_null'])} no rule"
    if chosen["is_default"]:
        return (
            f"Keep the default, {chosen['rule']}. It is near the best, and its held-out deviance "
            f"is {against_null}."
        )
    use = (
        f"Use {chosen['rule']} ({counted(chosen['departures'], 'departure')} from the default). "
        "Its held-out deviance is"
    )
    if _default_is_barred(artifact, rules):
        return f"{use} {against_null}. The default is barred: it {_wrong_way(artifact)}."
    return (
        f"{use} {_compared(chosen['dev_heldout'] - default['dev_heldout'])} the default, "
        f"which is {'also' if default['in_region'] else 'not'} near the best, and {against_null}."
    )


def _nested_score(artifact: Artifact, rules: pl.DataFrame) -> str:
    nested = artifact.table("honest")
    if missing := nested["dev_rec"].null_count():
        return (
            f"There is no nested score: for {missing} of {nested.height} folds, the other folds "
            "recommended no rule."
        )
    chosen, default, null = nested.select("dev_rec", "dev_default", "dev_null").sum().row(0)
    reused = ", on fits that saw it," if artifact.manifest.spec["nested"] == "reuse" else ""
    barred = "barred " if _default_is_barred(artifact, rules) else ""
    # Where choosing does no better than having no rule, that is the answer.
    is_advised = chosen < null and not _no_rule(artifact, rules)
    answer = f", and the rule to use is {artifact.summary['recommended']}" if is_advised else ""
    return (
        f"The nested score is {chosen:.2f}{answer}. A rule chosen without each fold{reused} and "
        f"scored on that fold is {_compared(chosen - default)} the {barred}default, "
        f"and {_compared(chosen - null)} no rule."
    )


def _compared(difference: float) -> str:
    if abs(difference) < 0.005:
        return "level with"
    return f"{abs(difference):.2f} {'better' if difference < 0 else 'worse'} than"


def _standings(artifact: Artifact, rules: pl.DataFrame) -> list[Block]:
    summary = artifact.summary
    roles = {"recommended": rules["recommended"]}
    if summary["pick"] != summary["recommended"]:
        roles["pick (below floor)"] = rules["pick"]
    for name in rules.columns:
        if name.startswith(START_PREFIX) and rules[name].count():
            start = name.removeprefix(START_PREFIX)
            roles[f"from {start}"] = rules[f"recommended_{start}"]
    default = "default (barred)" if _default_is_barred(artifact, rules) else "default"
    roles |= {"best": rules["rule"].eq_missing(summary["best"]), default: rules["is_default"]}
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


def _rates(artifact: Artifact, rules: pl.DataFrame) -> list[Block]:
    forms = {"raw_rate_in": ".3f", "raw_rate_out": ".3f"}
    header, note = ["detections per visit", "in", "out"], []
    if artifact.manifest.version > 1:
        forms["rate_ratio"] = "#.3g"
        header.append("rate ratio")
        note = ["The rate ratio is the model's: within groups, and allowing for the other terms."]
    rows = [
        [role, *(figure(rule[name], form) for name, form in forms.items())]
        for flag, role in ROLES.items()
        for rule in rules.filter(flag).to_dicts()
    ]
    return [Grid(header, rows), *note]


def _stability(artifact: Artifact, rules: pl.DataFrame) -> list[str]:
    if artifact.summary["recommended"] is None:
        return []
    chosen = rules.row(by_predicate=pl.col("recommended"), named=True)
    text = (
        f"The recommended rule is near the best in {chosen['boot_region_share']:.0%} of "
        f"resamples, and is recommended in {chosen['boot_rec_share']:.0%}."
    )
    if (seeds := artifact.table("seeds")).height:
        kept = seeds["main_rec_in_region"].sum()
        text += f" It stays near the best for {kept} of {counted(seeds.height, 'further seed')}."
    return [text]


def headline(artifact: Artifact) -> Headline:
    def by_group() -> pl.DataFrame:
        pattern = artifact.table("rules", ["pattern", "recommended"]).filter("recommended")
        own = artifact.table("deviances").filter(pattern=pattern["pattern"].item())
        return own.select("group", score="deviance")

    label = "held-out deviance (selection criterion)"
    note = "Lower is better. These deviances chose the recommended rules, so they flatter both."
    return Headline(label, artifact.summary["dev_heldout"], note, "group", by_group)
