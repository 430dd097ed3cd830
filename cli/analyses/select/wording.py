"""What the summaries and reports of a selection and of its map say alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from heldout.cli.store.artifact import Artifact
from heldout.engine.select.search.scoring import gain_sign

MOST_NAMES = 12  # in a list
REGRESSIONS = {
    "gaussian": "least squares",
    "binomial": "logistic regression",
    "poisson": "log-linear regression",
}
LEARNERS = {
    "gwr": "geographically weighted regression",
    "forest": "a random forest",
    "external": "an external estimator",
}


def learner_name(kind: str, family: str) -> str:
    return LEARNERS.get(kind) or REGRESSIONS[family]


def metric_name(metric: str) -> str:
    """An r2 means nothing without its baseline."""
    return "r2 against the training mean" if metric == "r2" else metric


def direction(metric: str) -> str:
    return f"{'Higher' if gain_sign(metric) > 0 else 'Lower'} is better."


def decimals(scores: Iterable[float | None], digits: int) -> str:
    """One format, so that they line up, with so many digits of the largest."""
    largest = max((abs(score) for score in scores if score is not None), default=0)
    if not 1e-4 < largest < 1e12:
        return f".{digits}g"
    return f"z.{max(0, digits - 1 - math.floor(math.log10(largest)))}f"


def length(metres: float) -> str:
    if metres >= 10_000:
        return f"{metres / 1000:,.0f} km"
    return f"{metres:,.0f} m" if metres >= 100 else f"{metres:.3g} m"


@dataclass(frozen=True)
class HonestScore:
    """On rows that took no part in the selection."""

    metric: str
    own: float
    null: float
    has_skill: bool

    @classmethod
    def of(cls, artifact: Artifact) -> HonestScore | None:
        summary = artifact.summary
        warned = any(warning.code == "no_skill" for warning in artifact.manifest.warnings)
        for stage in ("outer", "holdout"):
            own, null = summary[f"score_{stage}"], summary[f"null_score_{stage}"]
            if own is not None and null is not None:
                # The warning allows for rounding, but format 1 lacks it.
                better = gain_sign(summary["metric"]) * (own - null) > 0
                return cls(summary["metric"], own, null, better and not warned)
        return None

    @property
    def form(self) -> str:
        return decimals([self.own, self.null], 4)

    def __str__(self) -> str:
        return (
            f"honest {metric_name(self.metric)} is {self.own:{self.form}}, and the null model's is "
            f"{self.null:{self.form}}"
        )
