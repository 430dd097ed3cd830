"""The user's own estimator, with scikit-learn's `fit` and `predict`."""

import inspect
from collections.abc import Callable
from copy import deepcopy, replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold, TrainingData
from heldout.engine.select.learners.refitting import Refitting
from heldout.schemas.result import Failure
from heldout.schemas.select.spec import External

# Nothing says that the user's code is safe in threads, which a cluster's workers may have too.
ONE_AT_A_TIME = Lock()


def external(problem: TrainingData, settings: External, estimator: Callable[..., Any]) -> Refitting:
    alone = replace(problem, workers=replace(problem.workers, count=1))
    return Refitting(alone, partial(_predict, estimator, settings.params, problem.known))


def _predict(
    estimator: Callable[..., Any],
    params: dict[str, Any],
    known: Ints,
    sample: Sample,
    variables: list[int],
    fold: Fold,
    seed: int,
) -> Floats | Failure:
    x = np.hstack([sample.columns(variable, known) for variable in variables])
    try:
        with ONE_AT_A_TIME:
            model = estimator(**_offered(estimator, random_state=seed) | deepcopy(params))
            place = _offered(model.fit, coords=sample.xy[fold.train])
            model.fit(x[fold.train], sample.response[fold.train], **place)
            place = _offered(model.predict, coords=sample.xy[fold.test])
            predicted = model.predict(x[fold.test], **place)
        return np.array(predicted, np.float64).reshape(len(fold.test))
    except Exception as error:
        return Failure("learner_error", f"{type(error).__name__}: {error}")


def _offered(function: Callable[..., Any], **arguments: object) -> dict[str, object]:
    """Those of the arguments that the function names."""
    try:
        named = inspect.signature(function).parameters
    except ValueError:  # compiled code may have no signature
        return {}
    return {name: value for name, value in arguments.items() if name in named}
