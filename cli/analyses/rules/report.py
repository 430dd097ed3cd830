"""The report on `heldout rules`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from heldout.cli.analyses.rules.summary import ROLES, barred
from heldout.cli.report import style
from heldout.cli.report.content import Legend, Panel, Plot, Reporter, Table
from heldout.cli.report.dot_plot import ROWS_A_PANEL, ZERO, DotPlot, Row
from heldout.cli.report.style import BLUE, GREY, INK, RED, WIDTH
from heldout.cli.report.text import name_ticks
from heldout.cli.store.artifact import Artifact
from heldout.engine.numerics.intervals import total_se
from heldout.schemas.refusal import counted, listed
from heldout.schemas.rules.spec import START_PREFIX
from heldout.schemas.table import folded

LEADERS = 8
BEHIND = "deviance behind the best rule"
INSIDE, OUTSIDE = style.point(BLUE), style.point(GREY, hollow=True)
REGION = {True: INSIDE, False: OUTSIDE}


def plots(artifact: Artifact) -> Iterator[Plot]:
    rules = artifact.table("rules")
    if artifact.summary["best"] is not None:
        eligible = _eligible(artifact, rules)
        yield Plot(
            "thresholds",
            "Which thresholds matter",
            "For each grid column, the best rule that has each value, leaving out those that "
            "failed to converge or have the wrong direction. A flat profile means that the column "
            "matters little. If rules near the best reach either end, a wider grid may hold "
            "better rules.",
            [panel for column in _parameters(rules) for panel in _profile(column, rules, eligible)],
        )
        yield _leaders(artifact, rules)
    if rules["recommended"].any() and not (rules["recommended"] & rules["is_default"]).any():
        yield _by_group(artifact, rules)
    if "honest" in artifact.manifest.tables:
        yield _bootstrap(artifact, rules)
        yield _nested(artifact)


def _eligible(artifact: Artifact, rules: pl.DataFrame) -> pl.Series:
    return rules["converged"] & ~barred(artifact, rules)


def _parameters(rules: pl.DataFrame) -> list[pl.Series]:
    """The grid's own columns come before the results, of which `pattern` is the first."""
    return [
        column
        for column in rules.get_columns()[: rules.columns.index("pattern")]
        if column.name not in ("rule", "departures", "is_default")
        and not folded(column.name).startswith(START_PREFIX)
    ]


def profile(column: pl.Series, rules: pl.DataFrame, eligible: pl.Series) -> pl.DataFrame:
    """By the column's `value`: the lowest eligible `ddev_best`, and whether any rule has a flag."""
    flags = ("in_region", *ROLES)
    own = rules.select("ddev_best", *flags).with_columns(value=column, eligible=eligible)
    lowest = pl.col("ddev_best").filter("eligible").min()
    return own.group_by("value").agg(lowest, pl.col(flags).any()).sort("value")


def _region_legend() -> Legend:
    return [(style.swatch(INSIDE), "near the best"), (style.swatch(OUTSIDE), "further behind")]


def _roles(row: dict[str, Any]) -> str:
    return ", ".join(role for flag, role in ROLES.items() if row[flag])


def _profile(column: pl.Series, rules: pl.DataFrame, eligible: pl.Series) -> list[Panel]:
    if column.dtype.is_nested() or column.n_unique() == 1:
        return []
    values, numeric = profile(column, rules, eligible), column.dtype.is_numeric()
    names = ["none" if v is None else f"{v:g}" if numeric else str(v) for v in values["value"]]
    if not numeric:
        rows = [
            Row(name, row["ddev_best"], note=_roles(row), look=REGION[row["in_region"]])
            for name, row in zip(names, values.iter_rows(named=True))
        ]
        return DotPlot(BEHIND, "value", [ZERO], _region_legend()).panels(rows, column.name)

    def draw(axes: Axes) -> Legend:
        lowest, inside = values["ddev_best"].to_numpy(), values["in_region"].to_numpy()
        places, legend = np.arange(len(names)), _region_legend()
        # "none" is no threshold, so the line does not reach it.
        axes.plot(np.where(values["value"].is_null(), np.nan, lowest), color=GREY, lw=0.8)
        for which, look in ((~inside, OUTSIDE), (inside, INSIDE)):
            crowded = len(names) > style.MOST_VECTORS
            axes.plot(places[which], lowest[which], **look, rasterized=crowded)
        for (flag, role), colour, dashes in zip(ROLES.items(), (RED, INK), ("--", ":")):
            for place in values[flag].arg_true():
                legend.append((axes.axvline(place, color=colour, ls=dashes, lw=1, zorder=1), role))
        name_ticks(axes.xaxis, names, WIDTH - 75)
        return legend

    return [Panel(draw, f"{column.name} (values evenly spaced)", BEHIND, height=160)]


def _ranked(artifact: Artifact, rules: pl.DataFrame) -> pl.DataFrame:
    last = pl.lit(~_eligible(artifact, rules))
    return rules.sort(last, "dev_heldout", nulls_last=True, maintain_order=True)


def _deviances(artifact: Artifact, *rules: pl.DataFrame) -> list[pl.DataFrame]:
    """Each of these rules' deviance by group, in the order of the table `folds`."""
    deviances = artifact.table("deviances")
    return [deviances.filter(pattern=rule["pattern"].item()) for rule in rules]


def null_standing(artifact: Artifact, rules: pl.DataFrame) -> tuple[float, float]:
    """The null's `ddev_best` and `se_diff`, which no table holds."""
    (best,) = _deviances(artifact, rules.filter(rule=artifact.summary["best"]))
    behind = artifact.table("folds")["dev_null"].to_numpy() - best["deviance"].to_numpy()
    return float(behind.sum()), float(total_se(behind[None])[0])


def _leaders(artifact: Artifact, rules: pl.DataFrame) -> Plot:
    def row(name: str, behind: float | None, se: float | None, look: dict[str, Any]) -> Row:
        if behind is None or se is None:
            return Row(name)
        return Row(name, behind, (behind - se, behind + se), look=look)

    ranked = _ranked(artifact, rules)
    leading = (pl.int_range(pl.len()) < LEADERS) & pl.lit(_eligible(artifact, ranked))
    shown = ranked.filter(leading | pl.any_horizontal(*ROLES))
    rows = [
        row(title, rule["ddev_best"], rule["se_diff"], REGION[rule["in_region"]])
        for title, rule in _titled(artifact, shown)
    ]
    rows.append(row("null: no rule", *null_standing(artifact, rules), style.point(INK, "s")))
    caption = "Held-out deviance less the best rule's, ± one standard error. Lower is better."
    chart = DotPlot(BEHIND, "rule", [ZERO], _region_legend())
    return Plot("leaders", "The leading rules", caption, chart.panels(rows))


def _titled(artifact: Artifact, rules: pl.DataFrame) -> Iterator[tuple[str, dict[str, Any]]]:
    for rule, wrong in zip(rules.to_dicts(), barred(artifact, rules)):
        failed = "" if rule["converged"] else "not converged"
        notes = _roles(rule), failed, "barred" if wrong else ""
        roles = ", ".join(filter(None, notes))
        yield f"{roles}: {rule['rule']}" if roles else rule["rule"], rule


def _by_group(artifact: Artifact, rules: pl.DataFrame) -> Plot:
    chosen, default = _deviances(artifact, *(rules.filter(flag) for flag in ROLES))
    gaps = chosen.with_columns(gap=chosen["deviance"] - default["deviance"]).sort("gap", "group")
    meaning = "deviance, recommended less default"

    def draw(axes: Axes) -> Legend:
        axes.axhline(0, color=GREY, lw=0.9)
        style.scatter(axes, np.arange(gaps.height) + 1, gaps["gap"], INSIDE, gaps.height)
        axes.locator_params("x", integer=True)
        return []

    panels = [Panel(draw, "held-out groups, in order of the difference", meaning, height=260)]
    if gaps.height <= ROWS_A_PANEL:
        rows = [Row(group, gap) for group, gap in gaps.select("group", "gap").rows()]
        panels = DotPlot(meaning, artifact.manifest.spec["group"], [ZERO]).panels(rows)
    caption = (
        f"The recommended rule predicts {(gaps['gap'] < 0).sum():,} of the "
        f"{counted(gaps.height, 'held-out group')} better than the default (below zero)."
    )
    if barred(artifact, rules.filter("is_default")).any():
        caption += " The default is barred for its direction, however well it predicts."
    return Plot("groups", "Recommended less default, by group", caption, panels)


def _bootstrap(artifact: Artifact, rules: pl.DataFrame) -> Plot:
    often = (pl.int_range(pl.len()) < LEADERS) & (pl.col("boot_rec_share") > 0)
    ranked = rules.sort("boot_rec_share", descending=True, maintain_order=True)
    rows = [
        Row(title, rule["boot_rec_share"], bounds=(0, rule["boot_region_share"]))
        for title, rule in _titled(artifact, ranked.filter(often | pl.any_horizontal(*ROLES)))
    ]
    legend = [(style.swatch(INSIDE), "recommended"), (style.patch(style.PALE), "near the best")]
    caption = (
        f"The rules most often recommended in {artifact.manifest.spec['n_boot']:,} resamples of "
        "the groups, and the default."
    )
    chart = DotPlot("share of resamples", "rule", [ZERO], legend)
    return Plot("bootstrap", "How stable the choice is", caption, chart.panels(rows))


def _nested(artifact: Artifact) -> Plot:
    nested = artifact.table("honest")

    def draw(axes: Axes) -> Legend:
        axes.axhline(0, color=GREY, lw=0.9)
        axes.locator_params("x", integer=True)
        legend: Legend = []
        for column, name, look in (
            ("dev_default", "default", style.point(INK, "s", hollow=True)),
            ("dev_rec", "chosen on the other folds", INSIDE),
        ):
            gap = (nested[column] - nested["dev_null"]).to_numpy()
            legend.append((axes.plot(nested["fold"], gap, **look)[0], name))
        return legend

    caption = (
        "Each fold's deviance under the rule that the other folds recommend, and under the "
        "default. Lower is better. A fold for which no rule was recommended has no dot."
    )
    panel = Panel(draw, "fold", "deviance less the null's")
    return Plot("nested", "Nested scores by fold", caption, [panel])


def tables(artifact: Artifact) -> Iterator[Table]:
    columns = ("dev_heldout", "ddev_best", "se_diff", "ddev_null", "in_region", "converged")
    ratio = ["rate_ratio"] if artifact.manifest.version > 1 else []
    ranked = _ranked(artifact, artifact.table("rules"))
    title = "Rules, from the best"
    if barred(artifact, ranked).any():
        title += ", with those of the wrong direction last"
    yield Table("rules", title, ranked.select("rule", "departures", *ratio, *columns))
    failed = artifact.table("fits").filter(~pl.col("converged"))
    yield Table("fits", "Fits that failed", failed)
    for name, title in (
        ("honest", "Nested selection"),
        ("seeds", "Further seeds"),
        ("dropped", "Groups left out, as the response never or always occurs"),
    ):
        if name in artifact.manifest.tables:
            yield Table(name, title, artifact.table(name))


def methods(artifact: Artifact) -> str:
    spec, summary = artifact.manifest.spec, artifact.summary
    terms = listed([*spec["covariates"], *spec["factors"]], 12)
    visits = counted(summary["visits_in"], "visit")
    if dropped := summary["groups_never"] + summary["groups_always"]:
        visits = (
            f"{summary['visits_modelled']:,} of {visits}, leaving out {counted(dropped, 'group')} "
            "in which the response never varied"
        )
    text = (
        f"We compared {counted(summary['rules'], 'rule')} of the form “{spec['rule_in'].strip()}” "
        f"on {visits}. Detection ({spec['response']}) was modelled by complementary "
        f"log-log regression on the rule, with an intercept for each {spec['group']}"
        f"{f' and terms for {terms}' if terms else ''}. "
    )
    if offset := spec.get("offset"):  # format 1 has no such key
        text += f"The column {offset} was an offset. "
    if spec["factors"] and np.isfinite(float(spec["prior_sd"])):
        text += f"Factor coefficients had a normal prior with SD {spec['prior_sd']:g}. "
    dealt = f"seed {spec['seed']}" if isinstance(spec["folds"], int) else "supplied"
    text += (
        f"The {summary['groups']:,} groups were held out whole in {summary['folds']} folds "
        f"({dealt}), and each was scored by its deviance after refitting only its intercept. Of "
        f"the converged rules within {spec['se_multiple']:g} standard error of the best, we "
        "recommended the one with the fewest departures from the default"
    )
    if spec["floor_column"]:
        text += f", excluding those with {spec['floor_column']} below {spec['d_floor']:g}"
    if spec["direction"] != "either":
        wrong = "negative" if spec["direction"] == "positive" else "positive"
        text += f". A rule whose mean coefficient was {wrong} could be neither best nor recommended"
    if spec["extra"]:
        nested = "refitted without" if spec["nested"] == "refit" else "on fits that had seen"
        text += (
            f". We repeated the choice on {counted(spec['n_boot'], 'bootstrap resample')} of the "
            f"groups (seed {spec['seed_boot']}), and for each fold on the other folds' groups, "
            f"{nested} that fold"
        )
    return f"{text}."


REPORT = Reporter(methods, tables, plots)
