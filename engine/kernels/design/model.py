"""A declared model: its predictors' columns, and the curves that their weights give."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import floor
from typing import Self

import numpy as np

from heldout.engine.kernels.data.study import Study
from heldout.engine.kernels.design.predictors import WINDOW_SLACK, EventKernel, ProgressKernel
from heldout.engine.numerics.arrays import Floats
from heldout.engine.numerics.slices import consecutive_slices
from heldout.schemas.kernels.model import Alternative, Validation
from heldout.schemas.table import folded


@dataclass(frozen=True)
class Model:
    declared: Alternative
    kernels: dict[str, EventKernel]
    progress_kernels: dict[str, ProgressKernel]
    covariates: dict[str, str]  # each one's folded name

    @classmethod
    def of(cls, declared: Alternative, interval: float) -> Self:
        return cls(
            declared,
            {name: EventKernel.of(kernel, interval) for name, kernel in declared.kernels.items()},
            {
                name: ProgressKernel(str(each.event), each.functions)
                for name, each in declared.progress.items()
            },
            {name: folded(name) for name in declared.covariates},
        )

    def with_scaled_values(self, study: Study) -> Self:
        """A value is centred only where an unweighted kernel can take up its mean."""
        kernels = {
            name: replace(
                each, train=each.train.standardised(study, bool(self._unweighted_twin(each)))
            )
            for name, each in self.kernels.items()
            if each.train.value
        }
        return replace(self, kernels=self.kernels | kernels)

    def _unweighted_twin(self, kernel: EventKernel) -> str:
        return next((name for name, each in self.kernels.items() if each == kernel.unweighted), "")

    def in_given_units(self, weights: Floats) -> Floats:
        """The coefficients, (..., width), for the values as the user coded them."""
        given = weights.copy()
        for name, kernel in self.kernels.items():
            given[..., self.columns[name]] /= kernel.train.scale
            if kernel.train.centre:
                own = given[..., self.columns[name]]
                given[..., self.columns[self._unweighted_twin(kernel)]] -= kernel.train.centre * own
        return given

    def positions(self, interval: float) -> dict[str, Floats]:
        """Where each curve is reported: seconds from the event, or progress through it."""
        seconds = {name: kernel.seconds(interval) for name, kernel in self.kernels.items()}
        return seconds | {name: self._progress(name) for name in self.progress_kernels}

    def _progress(self, name: str) -> Floats:
        return np.linspace(0, 1, self.declared.progress[name].points)

    def curves(self, weights: Floats) -> dict[str, Floats]:
        """From (..., width) to each curve's (..., points)."""
        own = {name: weights[..., columns] for name, columns in self.columns.items()}
        events = {name: kernel.curve(own[name]) for name, kernel in self.kernels.items()}
        return events | {
            name: own[name] @ kernel.basis(self._progress(name)).T
            for name, kernel in self.progress_kernels.items()
        }

    def buffer(self, study: Study) -> int:
        """The slots that training leaves out beside a held-out block: the longest window."""
        if study.validation.group_by != "block":
            return 0
        longest = max(
            (k.window[1] - k.window[0] for k in self.declared.kernels.values()), default=0
        )
        return floor(longest / study.interval + WINDOW_SLACK)

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def alphas(self) -> Floats:
        return np.sort(self.declared.alphas)

    def is_nested(self, validation: Validation) -> bool:
        return validation.alpha_selection == "nested" and len(self.declared.alphas) > 1

    @property
    def widths(self) -> dict[str, int]:
        """How many columns each predictor has, in the order of the model's columns."""
        curves: dict[str, EventKernel | ProgressKernel] = {**self.kernels, **self.progress_kernels}
        widths = {name: each.width for name, each in curves.items()}
        return widths | dict.fromkeys(self.covariates, 1)

    @cached_property
    def columns(self) -> dict[str, slice]:
        return dict(zip(self.widths, consecutive_slices(self.widths.values())))

    @property
    def width(self) -> int:
        return sum(self.widths.values())
