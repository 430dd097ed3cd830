"""How far the choice can be trusted: the bootstrap, nested selection and further folds."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.parallel.workers import Workers
from heldout.engine.rules.data.grid import MAIN
from heldout.engine.rules.fitting.results import Fits
from heldout.engine.rules.selection import Choice, Scores, Selector
from heldout.engine.rules.training_sets import TrainingSets
from heldout.schemas.result import floats
from heldout.schemas.rules.spec import RulesSpec

RESAMPLES_IN_TASK = 10


@dataclass(frozen=True)
class Bootstrap:
    shares: list[pl.Series]  # further columns of `rules`
    recommendations: pl.DataFrame


def bootstrap(spec: RulesSpec, selector: Selector, scores: Scores, workers: Workers) -> Bootstrap:
    grid, groups = selector.grid, scores.deviance.shape[1]
    draws = np.random.default_rng(spec.seed_boot).integers(groups, size=(spec.n_boot, groups))
    tasks = [draws[some] for some in batches(spec.n_boot, RESAMPLES_IN_TASK)]
    in_region = np.zeros(grid.table.height)
    chosen: list[dict[str, int | None]] = []
    for tally, recommended in workers.map("Resampling", _resample, (selector, scores), tasks):
        in_region += tally
        chosen += recommended
    shares = [pl.Series("boot_region_share", in_region / spec.n_boot)]
    for start in grid.reported_starts:
        rules = np.array([each[start] for each in chosen if each.get(start) is not None], np.intp)
        share = np.bincount(rules, minlength=len(in_region)) / spec.n_boot
        known = start in grid.departures
        shares.append(pl.Series(f"boot_rec_share{start}", share if known else share * np.nan))
    names = pl.Series([grid.name(each[MAIN]) for each in chosen], dtype=pl.String)
    return Bootstrap(shares, pl.DataFrame({"resample": np.arange(spec.n_boot) + 1, "rule": names}))


def _resample(
    shared: tuple[Selector, Scores], draws: Ints
) -> tuple[Ints, list[dict[str, int | None]]]:
    selector, scores = shared
    choices = [selector.choose(scores.of_groups(groups)) for groups in draws]
    return np.sum([c.in_region for c in choices], axis=0), [c.recommended for c in choices]


def nested_selection(
    training: TrainingSets, fits: Fits, selector: Selector, scores: Scores, null: Floats
) -> pl.DataFrame:
    rows = []
    for k in range(training.folds):
        tested = training.splits[0] == k
        others = (
            training.without_fold(fits, k) if training.with_pairs else scores.of_groups(~tested)
        )
        rule = selector.choose(others).recommended[MAIN]
        by_rule = scores.deviance[:, tested].sum(axis=1)[selector.pattern]
        chosen = None if rule is None else by_rule[rule]
        default = by_rule[selector.grid.default]
        rows.append(
            (k + 1, selector.grid.name(rule), tested.sum(), chosen, default, null[tested].sum())
        )
    schema = {"fold": int, "rule": str, "n_wsg": int}
    return pl.DataFrame(rows, schema | floats("dev_rec", "dev_default", "dev_null"), orient="row")


def more_seeds(
    seeds: list[int], training: TrainingSets, fits: Fits, selector: Selector, main: Choice
) -> pl.DataFrame:
    grid, recommended, rows = selector.grid, main.recommended[MAIN], []
    for split, seed in enumerate(seeds, start=1):
        choice = selector.choose(training.of_split(fits, split))
        names = map(grid.name, (choice.best, choice.pick[MAIN], choice.recommended[MAIN]))
        kept = None if recommended is None else bool(choice.in_region[recommended])
        region = choice.in_region
        rows.append((seed, *names, bool(region[grid.default]), kept, region.sum()))
    schema = {"seed": int, "best": str, "pick": str, "recommended": str}
    schema |= {"default_in_region": bool, "main_rec_in_region": bool, "region_n": int}
    return pl.DataFrame(rows, schema, orient="row")
