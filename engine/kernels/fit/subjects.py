"""Curves fitted to one subject alone, in all its recordings or in one condition."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from heldout.engine.kernels.fit.regression import Regression
from heldout.engine.numerics.arrays import Flags, Floats, Ints

UNDETERMINED = 1e-6  # a coefficient's part in a unit vector of the null space

type Fitted = dict[str, Floats]  # by kernel, (subjects, points); NaN where it is not determined


@dataclass(frozen=True)
class SubjectCurves:
    overall: Fitted
    sides: list[tuple[Fitted, Fitted]]  # for each contrast, at `level` and at `baseline`


def subject_curves(regression: Regression) -> list[SubjectCurves]:
    """For each response."""
    study, model, recording_of = regression.study, regression.model, regression.cells.recording_of
    fit = cache(lambda cells: _weights(regression, np.frombuffer(cells, bool)))

    def fitted(subjects: Ints, recordings: Flags) -> list[Fitted]:
        own = (recordings & (study.subject_of == subject) for subject in subjects)
        weights = np.stack([fit(each[recording_of].tobytes()) for each in own], axis=1)
        return [model.curves(each) for each in weights]

    overall = fitted(np.arange(len(study.subjects)), np.ones(len(study.recordings), bool))
    sides = [
        [fitted(*side) for side in zip(each.subjects, each.recordings)] for each in study.contrasts
    ]
    return [
        SubjectCurves(own, [(level[response], baseline[response]) for level, baseline in sides])
        for response, own in enumerate(overall)
    ]


def _weights(regression: Regression, cells: Flags) -> Floats:
    """(responses, columns), in the user's coding, on which it depends what is determined."""
    model, fit = regression.model, regression.alone(cells)
    weights, free = model.in_given_units(fit.weights[:, 0]), model.in_given_units(fit.null_space)
    for name, columns in model.columns.items():
        scale = model.kernels[name].train.scale if name in model.kernels else 1.0
        if np.abs(free[:, columns]).max(initial=0) * scale > UNDETERMINED:
            weights[:, columns] = np.nan
    return weights
