"""Judgments that the chosen model would misread, and studies too large for it."""

from collections.abc import Mapping

import polars as pl

from heldout.engine.link.data.judgments import IS_CROSS, flagged
from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.link.control import E3
from heldout.schemas.link.spec import has_bias
from heldout.schemas.refusal import Refusal, check_limit

MOST_JUDGES = 5000
MOST_ITEMS, MOST_DENSE_ITEMS = 200_000, 12_000
MOST_DRAWN_VALUES = 200_000_000
ONE_SIDED = 10  # judgments with one outcome, from which that is no chance
SURELY_SORTED = 30  # the same for one table among several

type Tables = Mapping[str, pl.DataFrame]  # of judgments, by spec key


def check_order(tables: Tables, variant: str, is_estimated: bool, is_all: bool = True) -> None:
    """An order that means nothing must not be taken for position bias.

    Under E2 the tables are not all the judgments from which it is estimated.
    """
    if not has_bias(variant):
        return
    fix = f"use model_variant {variant.removesuffix('_b')}, or give the items in the order shown"
    for key, rows in tables.items():
        if flagged(rows, "unordered").any():
            problem = f"winner and loser give no order, which {variant} needs for position bias"
            raise Refusal(problem, fix, table=key)
    if not is_estimated:
        return
    outcomes = {key: rows["y_a"].cast(pl.Float64) for key, rows in tables.items()}
    whole = (next(iter(tables)), pl.concat(outcomes.values()), ONE_SIDED)
    own = ((key, each, SURELY_SORTED) for key, each in outcomes.items() if _is_mixed(tables[key]))
    for key, y_a, enough in (whole, *own) if is_all else own:
        decided = y_a if (y_a == 0.5).all() else y_a.filter(y_a != 0.5)
        if len(decided) >= enough and decided.n_unique() == 1:
            problem = (
                f"y_a is {decided[0]:g} in all {len(decided):,} judgments, as if sorted by "
                "who won, so a position bias cannot be estimated"
            )
            raise Refusal(problem, fix, table=key)


def _is_mixed(rows: pl.DataFrame) -> bool:
    """If nearly always one set is first and another second, the better may win every time."""
    cross = rows.filter(IS_CROSS)
    most = cross["a_set"].unique_counts().to_numpy().max(initial=0)
    return bool(len(rows) - most >= ONE_SIDED)


def check_no_ties(tables: Tables, method: str) -> None:
    for key, rows in tables.items():
        if (tied := rows["y_a"] == 0.5).any():
            rule = f"{method} has no ties, so column y_a must be 1 or 0"
            fix = f"use {E3} (E3) with its default engine, which models ties"
            raise bad_cells(rows["y_a"], tied, rule, fix, key)


def check_judges(tables: Tables) -> None:
    """For `per_judge`."""
    named = [pl.Series(dtype=pl.String)]
    for key, rows in tables.items():
        if "judge" not in rows.columns and len(rows):
            fix = "add it, or name the column that says who judged: `columns: {judge: ITS_NAME}`"
            raise Refusal("per_judge needs a column judge", fix, table=key)
        named.append(rows.get_column("judge", default=named[0]))
        if named[-1].has_nulls():
            rule, fix = "column judge must be filled in for per_judge", "name every row's judge"
            raise bad_cells(named[-1], named[-1].is_null(), rule, fix, key)
    judges = pl.concat(named).n_unique()
    check_limit(judges, MOST_JUDGES, "judges", "pool some, or remove it", key="per_judge")


def check_dense(items: int, key: str) -> None:
    fix = "a full covariance grows with the square of the items; use fewer, or the default engine"
    check_limit(items, MOST_DENSE_ITEMS, "items", fix, key=key)


def check_drawn(draws: int, items: int, key: str) -> None:
    check_limit(items, MOST_ITEMS, "items", "use fewer, or link with E1", key=key)
    check_limit(draws * items, MOST_DRAWN_VALUES, "draws times items", "ask for fewer", key=key)
