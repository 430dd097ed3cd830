"""P(A wins) = (1 − ε)σ(θ_A − θ_B + β) + ε/2, and its derivatives.

A *position vector* holds each item's place within its own set, and then the offset δ.
A judgment's *margin* t is the winner's logit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from heldout.engine.link.deterministic.logistic import average, log_sigmoid
from heldout.engine.link.model import Model
from heldout.engine.numerics.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Comparisons:
    """Judgments as the sparse linear map t = Xy ± β. Each array is (rows,)."""

    winner: Ints
    loser: Ints
    crossing: Floats  # the offset's coefficient: 1 if the spoke beat the hub, −1 if it lost, else 0
    sign: Floats  # 1 where the winner was shown first, else −1
    count: Floats
    beta: float
    size: int  # of a position vector

    @classmethod
    def of(cls, model: Model) -> Self:
        """Equal rows are collapsed and sorted, so no sum depends on the order of the rows."""
        rows, items, beta = model.judgments, len(model.set_of), model.beta or 0.0
        a, b, a_won = rows.a, rows.b, rows.y_a == 1
        _, first, count = np.unique(
            (a * items + b) * 2 + a_won, return_index=True, return_counts=True
        )
        a, b, a_won = a[first], b[first], a_won[first]
        sign = np.where(a_won, 1.0, -1.0)
        winner, loser = np.where(a_won, a, b), np.where(a_won, b, a)
        crossing = 1.0 * model.set_of[winner] - model.set_of[loser]
        return cls(winner, loser, crossing, sign, count.astype(float), beta, items + 1)

    def only(self, rows: Flags) -> Comparisons:
        names = ("winner", "loser", "crossing", "sign", "count")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def differences(self, positions: Floats) -> Floats:
        """Xy."""
        t: Floats = positions.take(self.winner) - positions.take(self.loser)
        t += self.crossing * positions[-1]
        return t

    def margins(self, positions: Floats) -> Floats:
        return self.differences(positions) + self.beta * self.sign

    def transpose_times(self, per_row: Floats) -> Floats:
        """Xᵀr, where r already allows for the counts."""
        total = self.per_item(self.winner, per_row) - self.per_item(self.loser, per_row)
        total[-1] = self.crossing @ per_row
        return total

    def diagonal(self, weight: Floats) -> Floats:
        """Of Xᵀ diag(k) X, for one weight k a judgment."""
        per_row = self.count * weight
        total = self.per_item(self.winner, per_row) + self.per_item(self.loser, per_row)
        total[-1] = self.crossing**2 @ per_row
        return total

    def per_item(self, item: Ints, per_row: Floats) -> Floats:
        return np.bincount(item, per_row, self.size).astype(float, copy=False)


@dataclass(frozen=True)
class Terms:
    """One judgment's log probability and its derivatives in t."""

    log_p: Floats
    slope: Floats  # g
    curvature: Floats  # h, the negative second derivative


def terms(margin: Floats, epsilon: float) -> Terms:
    """p = σ(c)σ(t)/σ(t + c), with c = log(2/ε − 1)."""
    log_p = log_sigmoid(margin)
    won = np.exp(log_p)
    if epsilon == 0:
        return Terms(log_p, 1 - won, won * (1 - won))
    log_shifted = log_sigmoid(margin + _shift(epsilon))
    shifted = np.exp(log_shifted)
    log_p += np.log1p(-epsilon / 2) - log_shifted
    return Terms(log_p, shifted - won, won * (1 - won) - shifted * (1 - shifted))


def average_slope(margin: Floats, variance: Floats, epsilon: float) -> Floats:
    """E[g] for t ~ N(margin, variance)."""
    shifted = average(margin + _shift(epsilon), variance) if epsilon else 1.0
    return shifted - average(margin, variance)


def _shift(epsilon: float) -> float:
    return float(np.log(2 - epsilon) - np.log(epsilon))


def with_lapses(log_attentive: Floats, epsilon: float) -> Floats:
    """The log probability of an outcome, from that under a judge who never lapses."""
    with np.errstate(divide="ignore"):
        mixed: Floats = np.logaddexp(np.log1p(-epsilon) + log_attentive, np.log(epsilon / 2))
    return mixed
