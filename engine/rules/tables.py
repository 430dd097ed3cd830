"""The output tables of `heldout rules`."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.rules.data.counts import Counts
from heldout.engine.rules.data.grid import MAIN, Grid
from heldout.engine.rules.data.patterns import Patterns
from heldout.engine.rules.data.survey import Survey
from heldout.engine.rules.fitting.results import CONVERGED, REASONS, Fits
from heldout.engine.rules.selection import Choice, Scores
from heldout.schemas.labels import as_labels
from heldout.schemas.result import one_row


@dataclass(frozen=True)
class Scored:
    """The main split's results."""

    survey: Survey
    grid: Grid
    patterns: Patterns
    counts: Counts
    fold: Ints
    unseen_level_visits: int
    fits: Fits  # its first sets are this split's
    null: Fits
    scores: Scores
    null_deviance: Floats  # by group
    choice: Choice

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def separated(self) -> Flags:
        return np.asarray(self.fits.separated[:, : self.folds].any(axis=1))


def main_tables(scored: Scored, response: str) -> dict[str, pl.DataFrame]:
    groups, fits, folds = scored.survey.groups, scored.fits, scored.folds
    patterns = pl.DataFrame({"pattern": np.arange(len(fits.reason)) + 1})
    each_fit = _crossed(patterns, pl.Series("fold", np.arange(folds) + 1))
    reason = fits.reason[:, :folds].ravel()
    terms = as_labels(pl.Series("term", [*scored.survey.terms, "rule"]))
    return {
        "summary": _summary(scored, response),
        "rules": _rules(scored),
        "folds": groups.select(
            "group",
            fold=scored.fold + 1,
            n_visits="n_visits",
            n_detect="n_detect",
            dev_null=scored.null_deviance,
        ),
        "dropped": scored.survey.dropped,
        "deviances": _crossed(patterns, as_labels(groups["group"])).with_columns(
            deviance=scored.scores.deviance.ravel()
        ),
        "fits": each_fit.with_columns(
            converged=reason == CONVERGED,
            separated=fits.separated[:, :folds].ravel(),
            reason=as_labels(pl.Series(REASONS)).gather(reason),
        ),
        "coefficients": _crossed(each_fit, terms).with_columns(
            estimate=fits.coef[:, :folds].ravel()
        ),
    }


def _crossed(outer: pl.DataFrame, inner: pl.Series) -> pl.DataFrame:
    return outer.join(inner.to_frame(), how="cross", maintain_order="left_right")


def _summary(scored: Scored, response: str) -> pl.DataFrame:
    survey, grid, choice = scored.survey, scored.grid, scored.choice
    recommended, null = choice.recommended[MAIN], scored.null_deviance.sum()
    score = np.nan if recommended is None else choice.score[recommended]
    return one_row(
        response=(str, response),
        visits_in=(int, len(survey.rows) + survey.dropped["n_visits"].sum()),
        visits_modelled=(int, len(survey.rows)),
        detections=(int, survey.detected.sum()),
        groups=(int, survey.groups.height),
        groups_never=(int, (survey.dropped["reason"] == "never").sum()),
        groups_always=(int, (survey.dropped["reason"] == "always").sum()),
        folds=(int, scored.folds),
        rules=(int, grid.table.height),
        patterns=(int, len(scored.patterns.bits)),
        not_converged=(int, (~scored.scores.converged).sum()),
        separated=(int, scored.separated.sum()),
        unseen_level_visits=(int, scored.unseen_level_visits),
        dev_null=(float, null),
        best=(str, grid.name(choice.best)),
        pick=(str, grid.name(choice.pick[MAIN])),
        recommended=(str, grid.name(recommended)),
        dev_heldout=(float, score),
        ddev_null=(float, score - null),
        default_in_region=(bool, choice.in_region[grid.default]),
        region_n=(int, choice.in_region.sum()),
    )


def _rules(scored: Scored) -> pl.DataFrame:
    survey, grid, choice = scored.survey, scored.grid, scored.choice
    pattern = scored.patterns.of_rule
    visits, detections = len(survey.rows), int(survey.detected.sum())
    n_in, n_detect_in = scored.counts.visits_in[pattern], scored.counts.detections_in[pattern]
    effect = scored.scores.effect[pattern]
    always_separated = scored.fits.separated[:, : scored.folds].all(axis=1)[pattern]
    rule = np.arange(len(pattern))
    choices = {
        name + start: rule == chosen[start] if start in chosen else pl.lit(None, pl.Boolean)
        for start in grid.reported_starts
        for name, chosen in (("pick", choice.pick), ("recommended", choice.recommended))
    }
    with np.errstate(invalid="ignore", over="ignore"):
        return grid.table.with_columns(
            pattern=pattern + 1,
            n_visits=pl.lit(visits, pl.Int64),
            n_detect=pl.lit(detections, pl.Int64),
            n_wsg=pl.lit(survey.groups.height, pl.Int64),
            unseen_level_visits=pl.lit(scored.unseen_level_visits, pl.Int64),
            n_wsg_varies=scored.counts.groups_divided[pattern],
            converged=scored.scores.converged[pattern],
            separated=scored.separated[pattern],
            dev_heldout=choice.score,
            ddev_best=choice.behind_best,
            se_diff=choice.se,
            ddev_null=choice.score - scored.null_deviance.sum(),
            in_region=choice.in_region,
            n_in=n_in,
            n_detect_in=n_detect_in,
            raw_rate_in=n_detect_in / n_in,
            raw_rate_out=(detections - n_detect_in) / (visits - n_in),
            effect=effect,
            rate_ratio=np.where(always_separated, np.nan, np.exp(effect)),
            **choices,
        )
