"""Scores and sweeps."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score

from .fits import predict
from .space import places, training

AUTO = [20, 40, 80, 160, 320, 640, 1280]
DEFAULT_METRIC = {"gaussian": "rmse", "binomial": "log_loss", "poisson": "deviance"}


def metric_of(spec):
    return spec.get("metric", DEFAULT_METRIC[spec.get("family", "gaussian")])


def sign_of(spec):
    return 1 if metric_of(spec) in ("r2", "auc") else -1


def score(metric, y, predicted, baseline, n_train, fold):
    error, least = y - predicted, 0.5 / n_train
    if not np.isfinite(predicted).all():
        return np.nan
    if metric == "log_loss":
        return log_loss(y, predicted.clip(least, 1 - least), labels=[0, 1])
    if metric == "deviance":
        return mean_poisson_deviance(y, np.maximum(predicted, least))
    if metric == "auc":
        folds = [fold == each for each in np.unique(fold) if np.ptp(y[fold == each])]
        # Fits that are equal on paper differ by rounding, which must decide no pair.
        areas = [roc_auc_score(y[rows], predicted[rows].round(11)) for rows in folds]
        pairs = [y[rows].sum() * (1 - y[rows]).sum() for rows in folds]
        return np.average(areas, weights=pairs) if folds else np.nan
    if metric == "r2":
        return 1 - (error**2).sum() / ((y - baseline) ** 2).sum()
    squared = (error**2).mean()
    return {"mae": np.abs(error).mean(), "brier": squared, "rmse": np.sqrt(squared)}[metric]


@dataclass
class Scored:
    names: list
    score: float
    bandwidth: float | None
    predicted: np.ndarray
    by_fold: np.ndarray


def first_best(sets, sign, tie):
    top = max((sign * each.score for each in sets if np.isfinite(each.score)), default=0)
    return next((each for each in sets if sign * each.score >= top - tie), sets[0])


def tie_of(points, spec):
    return 1e-9 * (points["z"].std() if metric_of(spec) in ("rmse", "mae") else 1)


def assessor(points, fold, spec):
    """A function that scores a set, with the `always` variables, at its best bandwidth."""
    learner, always = spec.get("learner", {"kind": "linear"}), spec.get("always", [])
    given = learner.get("bandwidth", "auto") if learner["kind"] == "gwr" else None
    y, tests = points["z"].to_numpy(), [fold == each for each in np.unique(fold)]
    apart = spec.get("buffer", 0), spec.get("distance", cdist)
    trains = [training(places(points), test, *apart) for test in tests]
    (baseline, n_train), rows = np.empty((2, len(y))), np.ones(len(y), bool)
    for train, test in zip(trains, tests):
        baseline[test], n_train[test] = y[train].mean(), train.sum()

    def held_out(names, bandwidth):
        predicted = np.empty(len(y))
        for train, test in zip(trains, tests):
            predicted[test] = predict(points, always + names, train, test, spec, bandwidth, rows)
        return predicted

    reached = {b: np.isfinite(held_out([], b)) for b in (AUTO if given == "auto" else [given])}
    most = max(each.sum() for each in reached.values())
    bandwidths = [b for b in reached if reached[b].sum() == most]
    scored = np.all([reached[b] for b in bandwidths], axis=0)

    def at(names, bandwidth):
        predicted = held_out(names, bandwidth)
        pooled, *by_fold = (
            score(metric_of(spec), *(each[r] for each in (y, predicted, baseline, n_train, fold)))
            for r in (scored, *(test & scored for test in tests))
            if r.any()
        )
        kept = bandwidth if np.isfinite(pooled) else None
        return Scored(names, pooled, kept, predicted, np.array(by_fold))

    tie = tie_of(points, spec)
    return lambda names: first_best([at(names, b) for b in bandwidths], sign_of(spec), tie)


def sweep(points, fold, spec):
    """The history's rows, the null model, the selected set and the set of every candidate."""
    assess, sign, tie = assessor(points, fold, spec), sign_of(spec), tie_of(points, spec)
    untested = spec.get("learner", {}).get("kind") == "external"

    def gains(one, other):
        if np.isnan(one.score):
            return [np.nan] * 3
        each = sign * (one.by_fold - other.by_fold)
        each = each[np.isfinite(each)]
        error = each.std(ddof=1) / len(each) ** 0.5 if len(each) > 1 else np.nan
        return sign * (one.score - other.score), each.mean(), error

    def beats(one, other):
        gain, mean, error = gains(one, other)
        unsteady = "se_mult" in spec and mean <= spec["se_mult"] * error
        return gain > spec.get("tol", 0) + tie and not unsteady

    def row(one, versus):
        step, name = len(one.names), one.names[-1] if one.names else "<none>"
        return step, name, one.score, *versus, np.isfinite(one.predicted).sum(), one.bandwidth

    null = current = assess([])
    history = [row(null, [np.nan] * 3)]
    while remaining := [name for name in spec["candidates"] if name not in current.names]:
        if len(current.names) == spec.get("max_vars"):
            break
        tried = [assess([*current.names, name]) for name in remaining]
        history += [row(each, gains(each, current)) for each in tried]
        best = first_best(tried, sign, tie)
        if not (beats(best, current) or (untested and current is null and best.score >= 0)):
            break
        current = best
    if untested and current is not null and not beats(current, null):
        current = null
    return history, null, current, assess(spec["candidates"])


def assess_held_out(points, splits, sets, spec):
    """The pooled score, and each row's prediction, of one set for each (train, test)."""
    y = points["z"].to_numpy()
    predicted, baseline, n_train, fold = np.full((4, len(y)), np.nan)
    for number, ((train, test), each) in enumerate(zip(splits, sets)):
        names = spec.get("always", []) + each.names
        predicted[test] = predict(points, names, train, test, spec, each.bandwidth)
        baseline[test], n_train[test], fold[test] = y[train].mean(), train.sum(), number
    tested = np.isfinite(fold)
    columns = (each[tested] for each in (y, predicted, baseline, n_train, fold))
    return score(metric_of(spec), *columns), predicted[tested]
