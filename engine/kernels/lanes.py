"""Every alternative in every lane, fitted or failed."""

from dataclasses import dataclass

from heldout.engine.kernels.fitting import Fitted, fit_models
from heldout.engine.kernels.masks import Mask
from heldout.engine.kernels.plan import Plan
from heldout.engine.kernels.predictors import Model
from heldout.engine.parallel.workers import Workers
from heldout.schemas.result import Failure


@dataclass(frozen=True)
class Entry:
    lane: str
    model: Model
    mask: Mask
    outcome: Fitted | Failure

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def fit(self) -> Fitted | None:
        return self.outcome if isinstance(self.outcome, Fitted) else None

    @property
    def r2(self) -> float | None:
        return self.fit.scores.r2 if self.fit else None


Lanes = dict[str, dict[str, Entry]]  # by lane, then by alternative, both in order


def fit_lanes(plan: Plan, workers: Workers) -> Lanes:
    # A model is fitted once for each distinct mask, whichever lanes ask for it.
    waiting: dict[tuple[str, ...], tuple[Mask, dict[str, Model]]] = {}
    for _, model, mask, failure in plan.entries:
        if not failure:
            waiting.setdefault(mask.fingerprints, (mask, {}))[1][model.name] = model
    outcomes = {
        slots: fit_models([*models.values()], mask, plan.spec.uncertainty, workers)
        for slots, (mask, models) in waiting.items()
    }
    lanes: Lanes = {}
    for lane, model, mask, failure in plan.entries:
        outcome = failure or outcomes[mask.fingerprints][model.name]
        lanes.setdefault(lane, {})[model.name] = Entry(lane, model, mask, outcome)
    return lanes
