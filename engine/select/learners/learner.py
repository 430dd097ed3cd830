"""The spec's learner: one fit of some variables, or fits that grow a variable at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.external import fit_external
from heldout.engine.select.learners.forest import fit_forest, mtry
from heldout.engine.select.learners.glm import StepwiseGlm, fit_glm
from heldout.engine.select.learners.glm_solver import Family
from heldout.engine.select.learners.gwr import fit_gwr, stepwise_gwr
from heldout.engine.select.learners.interface import Predictor, Stepwise, TrainingData
from heldout.engine.select.learners.linear import fit_linear, stepwise_linear
from heldout.engine.select.learners.refitting import Refitting
from heldout.schemas.select.spec import External, Forest, Gwr, Linear, SelectSpec

RANGES = {"gaussian": (-np.inf, np.inf), "binomial": (0.0, 1.0), "poisson": (0.0, np.inf)}


@dataclass(frozen=True)
class Learner:
    settings: Linear | Gwr | Forest | External
    family: str
    bandwidths: list[float]  # one NaN, for a learner that has none
    estimator: Callable[..., Any] | None

    @classmethod
    def of(cls, spec: SelectSpec, code: dict[str, Callable[..., Any]]) -> Learner:
        return cls(spec.learner, spec.family, spec.bandwidths, code.get("learner"))

    def at(self, bandwidth: float) -> Learner:
        """A set that could not be scored has no bandwidth, and then any will do."""
        return replace(self, bandwidths=self.bandwidths[:1] if np.isnan(bandwidth) else [bandwidth])

    def stepped_up(self, variables: int, larger: int) -> Learner | None:
        """A forest with the `mtry` of a larger set, if that differs for so many variables."""
        if not isinstance(self.settings, Forest):
            return None
        following = min(mtry(self.settings, larger), variables)
        if following == mtry(self.settings, variables):
            return None
        return replace(self, settings=self.settings.model_copy(update={"mtry": following}))

    def fit(self, sample: Sample, train: Ints, seed: int) -> Predictor:
        settings, is_binomial = self.settings, self.family == "binomial"
        if isinstance(settings, Gwr):
            return fit_gwr(settings, self.bandwidths, sample, train, seed)
        if not sample.names:
            return partial(_constant, float(sample.response[train].mean()))
        if isinstance(settings, Forest):
            return fit_forest(settings, sample, train, seed)
        if isinstance(settings, External) and self.estimator:
            return fit_external(settings, self.estimator, is_binomial, sample, train, seed)
        if self.family == "gaussian":
            return fit_linear(sample, train, seed)
        return fit_glm(Family(is_binomial), sample, train, seed)

    def stepwise(self, problem: TrainingData) -> Stepwise:
        if isinstance(self.settings, Gwr):
            return stepwise_gwr(self.settings, self.bandwidths, problem)
        if not isinstance(self.settings, Linear):
            return Refitting(self.fit, problem)
        if self.family == "gaussian":
            return stepwise_linear(problem)
        return StepwiseGlm(Family(self.family == "binomial"), problem)

    def bounded(self, predicted: Floats) -> Floats:
        """Within the family's range; NaN where not finite."""
        return np.where(np.isfinite(predicted), predicted.clip(*RANGES[self.family]), np.nan)


def _constant(mean: float, rows: Sample) -> Floats:
    return np.full((1, len(rows)), mean)
