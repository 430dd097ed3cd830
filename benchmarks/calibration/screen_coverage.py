"""The exact coverage of screen's intervals, by summing over every outcome."""

import numpy as np
import polars as pl
from scipy.stats import binom, multinomial

from heldout.cli.notebook import screen
from heldout.engine.screen.contrasts import tango_interval

SIZES = (10, 20, 50, 100, 200)
RATES = np.linspace(0.001, 0.999, 999)
DISCORDANT = np.linspace(0.01, 0.99, 50)  # the chance that only one side flags


def clopper_pearson(n: int) -> np.ndarray:
    """At each of RATES. Target k is flagged in k of the n replicates."""
    replicate, target = np.indices((n, n + 1)).reshape(2, -1)
    keys = pl.DataFrame({"condition": "all", "replicate": replicate, "target": target})
    tables = {
        "roster": keys.with_columns(affected=True),
        "results": keys.with_columns(flag=replicate < target),
    }
    rates = screen(tables | {"rule": "counting"})["by_target"]
    k, lower, upper = rates["positive", "mc_lower", "mc_upper"].to_numpy().T[:, :, None]
    return np.sum(binom.pmf(k, n, RATES) * (lower <= RATES) * (upper >= RATES), axis=0)


def tango(n: int) -> pl.DataFrame:
    b, c = (
        counts[np.add.outer(*[np.arange(n + 1)] * 2) <= n] for counts in np.indices((n + 1, n + 1))
    )
    lower, upper = tango_interval(b, c, np.full(len(b), n), 0.95)
    outcomes, rows = np.column_stack([b, c, n - b - c]), []
    for first in DISCORDANT:
        for second in DISCORDANT[(first >= DISCORDANT) & (first + DISCORDANT < 0.999)]:
            chances = multinomial.pmf(outcomes, n, [first, second, 1 - first - second])
            rows.append(
                (
                    first,
                    second,
                    chances[(lower <= first - second) & (first - second <= upper)].sum(),
                )
            )
    return pl.DataFrame(rows, ["first", "second", "coverage"], orient="row")


def table() -> pl.DataFrame:
    rows = []
    for n in SIZES:
        paired = tango(n)
        worst = paired.sort("coverage").row(0, named=True)
        rows.append(
            {
                "replications": str(n),
                "Clopper-Pearson, least": f"{100 * clopper_pearson(n).min():.1f}",
                "Tango, mean": f"{100 * paired['coverage'].mean():.1f}",
                "Tango, least": f"{100 * worst['coverage']:.1f}",
                "where": f"{worst['first']:.2f}, {worst['second']:.2f}",
                "share of the grid under 93": f"{(paired['coverage'] < 0.93).mean():.1%}",
            }
        )
    return pl.DataFrame(rows)
