"""Infit and outfit: how far each item's and each judge's outcomes stray from the fit.

They are mean squares of the decided judgments' residuals at the posterior means, and near 1 where
the model holds. Infit weighs a judgment by its variance, so a few upsets move it less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from heldout.engine.link.deterministic.logistic import sigmoid
from heldout.engine.link.estimates import Estimate, Marginals
from heldout.engine.link.model import Model
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.schemas.labels import coded


@dataclass(frozen=True)
class Residuals:
    model: Model
    estimate: Estimate
    terms: Floats  # (4, rows): whether decided, squared residual, variance, and their ratio

    @classmethod
    def of(cls, model: Model, estimate: Estimate) -> Self:
        rows, theta = model.judgments, estimate.items.mean
        if estimate.judges:
            beta, epsilon = (each.mean[rows.judge] for each in estimate.judges)
        else:
            beta, epsilon = np.array([[model.beta], [model.epsilon]], float)
        t, decided = theta[rows.a] - theta[rows.b] + beta, rows.y_a != 0.5
        won, lost = ((1 - epsilon) * sigmoid(each) + epsilon / 2 for each in (t, -t))
        square, variance = np.where(rows.y_a == 1, lost, won) ** 2, won * lost
        ratio = square / np.maximum(variance, np.finfo(float).tiny)
        return cls(model, estimate, np.array([np.ones(len(t)), square, variance, ratio]) * decided)

    def of_items(self) -> pl.DataFrame:
        rows = self.model.judgments
        item = np.append(rows.a, rows.b)
        return _mean_squares(item, np.tile(self.terms, 2), len(self.model.set_of))

    def of_judges(self, rows: pl.DataFrame, per_judge: bool) -> dict[str, pl.DataFrame]:
        """The table `judges`, if the rows name any."""
        named = rows.get_column("judge", default=pl.Series(dtype=pl.String))
        if not named.count():
            return {}
        names, judge = coded(named.drop_nulls())
        table = pl.DataFrame({"judge": names, "n_judgments": np.bincount(judge)})
        terms = self.terms[:, named.is_not_null().to_numpy()]
        table = table.hstack(_mean_squares(judge, terms, len(names)))
        unknown = Marginals.unknown(len(names))
        own = self.estimate.judges if per_judge and self.estimate.judges else (unknown, unknown)
        for name, found in zip(("beta", "epsilon"), own):
            sd = found.sd if getattr(self.model, name) is None else unknown.sd
            table = table.with_columns(pl.Series(name, found.mean), pl.Series(f"{name}_sd", sd))
        return {"judges": table}


def _mean_squares(owner: Ints, terms: Floats, size: int) -> pl.DataFrame:
    # Summed in order of size, so that the order of the rows changes no digit.
    order = np.lexsort(terms[1:3])
    count, squares, variance, ratios = (
        np.bincount(owner[order], each[order], size) for each in terms
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return pl.DataFrame({"infit": squares / variance, "outfit": ratios / count})
