"""What a sampler returns, and the gates that it must pass to count as valid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from heldout.engine.link.model import Model
from heldout.engine.numerics.arrays import Floats
from heldout.schemas.result import Failure


def lapse_knee(model: Model) -> float:
    """The samplers move in the odds of a lapse above this, and in their logarithm below it.

    The odds rise in line with the spreads, which a logarithm would bend. But the knee is a wall
    that shortens the steps, and one of many judges is always near it.
    """
    return 0.02 if model.judges == 1 else 0.15


@dataclass(frozen=True)
class Parameters:
    """Each is (chains, draws, ...): a column for each set, for ties, or for each judge."""

    offsets: Floats
    spreads: Floats
    nu: Floats
    beta: Floats
    epsilon: Floats

    @classmethod
    def of(cls, unknowns: Floats, model: Model, seed: int) -> Self:
        """From the kernel's parameters, with the common offset of unjoined sets drawn anew."""
        sets, judges = len(model.set_sizes), model.judges
        blocks = np.split(unknowns, np.cumsum([sets, sets, 1, judges]), axis=2)
        offsets, log_spreads, log_nu, beta, lapses = blocks
        offsets, rng = offsets.copy(), np.random.default_rng(seed)
        for component in np.unique(model.set_components)[1:]:
            members = model.set_components == component
            noise = rng.standard_normal((*offsets.shape[:2], 1))
            if noise.size > 1:
                noise = (noise - noise.mean()) / noise.std(ddof=1)
            common = model.offset_mean + model.offset_sd / np.sqrt(members.sum()) * noise
            offsets[..., members] += common - offsets[..., members].mean(axis=2, keepdims=True)
        frozen = model.epsilon
        odds = lapse_knee(model) * np.logaddexp(0, lapses)
        epsilon = odds / (1 + odds) if frozen is None else np.full(odds.shape, frozen)
        nu = np.exp(log_nu) * (model.judgments.y_a == 0.5).any()
        return cls(offsets, np.exp(log_spreads), nu, beta, epsilon)


@dataclass(frozen=True)
class Gate:
    name: str
    value: float
    limit: float
    is_least: bool  # the limit is the least value that passes, not the most

    @property
    def passed(self) -> bool:
        return bool(self.value >= self.limit if self.is_least else self.value <= self.limit)


@dataclass(frozen=True)
class Sample:
    parameters: Parameters
    shapes: NDArray[np.floating]  # (chains, draws / thinning, items)
    gates: list[Gate]
    failure_code: str  # if a gate is not passed, and then what to do
    fix: str

    @property
    def gate_table(self) -> pl.DataFrame:
        rows = [(gate.name, float(gate.value), gate.limit, gate.passed) for gate in self.gates]
        schema = {"gate": str, "value": float, "limit": float, "passed": bool}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def failure(self) -> Failure | None:
        failed = [
            f"{gate.name} is {'undefined' if np.isnan(gate.value) else f'{gate.value:.4g}'} "
            f"(limit {gate.limit})"
            for gate in self.gates
            if not gate.passed
        ]
        reason = f"the sample failed its gates: {', '.join(failed)}; {self.fix}"
        return Failure(self.failure_code, reason) if failed else None
