"""The user's own estimator, with scikit-learn's `fit` and `predict`."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from threading import Lock
from typing import Any

import numpy as np

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Predictor
from heldout.schemas.result import Failure
from heldout.schemas.select.spec import External

# Nothing says that the user's code is safe in threads, which a cluster's workers may have too.
ONE_AT_A_TIME = Lock()


def fit_external(
    settings: External,
    estimator: Callable[..., Any],
    is_binomial: bool,
    sample: Sample,
    train: Ints,
    seed: int,
) -> Predictor:
    training = sample[train]
    x = sample.columns(training)
    shares = x.mean(axis=0)
    with _running():
        model = estimator(**_offered(estimator, random_state=seed) | deepcopy(settings.params))
        model.fit(x, training.response.copy(), **_offered(model.fit, coords=training.xy))

    def predict(rows: Sample) -> Floats:
        unseen = np.repeat(training.unseen(rows), sample.widths, axis=1)
        x = np.where(unseen, shares, sample.columns(rows))
        with _running():
            has_chances = is_binomial and hasattr(model, "predict_proba")
            method = model.predict_proba if has_chances else model.predict
            predicted = np.array(method(x, **_offered(method, coords=rows.xy)), np.float64)
            if has_chances and predicted.ndim == 2:
                classes = getattr(model, "classes_", [1] if predicted.shape[1] == 1 else [0, 1])
                predicted = predicted[:, np.equal(classes, 1)].sum(axis=1)
            return predicted.reshape(1, len(rows))

    return predict


@contextmanager
def _running() -> Iterator[None]:
    try:
        with ONE_AT_A_TIME:
            yield
    except Exception as error:
        raise Failure("learner_error", f"{type(error).__name__}: {error}") from error


def _offered(function: Callable[..., Any], **arguments: object) -> dict[str, object]:
    """Those of the arguments that the function names."""
    try:
        named = inspect.signature(function).parameters
    except ValueError:  # compiled code may have no signature
        return {}
    return {name: value for name, value in arguments.items() if name in named}
