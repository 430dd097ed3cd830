"""Every fit from scratch, by SVD or scikit-learn."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from .space import places

PRIOR_VARIANCE = 2.5**2
BOUNDS = {"gaussian": (-np.inf, np.inf), "binomial": (0, 1), "poisson": (0, np.inf)}


def design(points, names, sweep=None):
    """The intercept, numbers, and an indicator for each of the sweep's levels but the first."""
    columns = [np.ones(points.height)]
    for values in (points[name] for name in names):
        if values.dtype.is_numeric():
            columns.append(values.to_numpy())
        else:
            levels = sorted(set(values if sweep is None else values.filter(sweep)))
            columns += [(values == level).to_numpy() for level in levels[1:]]
    return np.column_stack(columns).astype(float)


def unseen(points, names, train):
    """For the intercept and each variable, the rows whose level training lacks."""
    cells = [np.zeros((points.height, 1), bool)]
    for values in (points[name] for name in names):
        lacking = np.zeros(points.height, bool)
        if not values.dtype.is_numeric():
            lacking = ~np.isin(values.to_numpy(), values.filter(train).to_numpy())
        cells.append(lacking[:, None])
    return np.hstack(cells)


def independent(weighted):
    kept = [0]
    for j in range(1, weighted.shape[1]):
        earlier = weighted[:, kept]
        left = weighted[:, j] - earlier @ np.linalg.lstsq(earlier, weighted[:, j])[0]
        if left @ left > 1e-10:
            kept.append(j)
    return kept


def least_squares(x, y, weights):
    """Coefficients; 0 for a column that the earlier ones explain."""
    root = np.sqrt(weights / weights.sum())[:, None]
    weighted = x * root
    if np.linalg.svd(weighted, compute_uv=False)[-1] > 1e-3 and len(y) >= x.shape[1]:
        return np.linalg.lstsq(weighted, y * root[:, 0])[0]
    coefficients, kept = np.zeros(x.shape[1]), independent(weighted)
    coefficients[kept] = np.linalg.lstsq(weighted[:, kept], y * root[:, 0])[0]
    return coefficients


def penalised(family, x, y, new):
    if x.shape[1] == 0 or (y.min() == y.max() and (family == "binomial" or y[0] == 0)):
        return np.full(len(new), y.mean())
    exact = {"solver": "newton-cholesky", "tol": 1e-11, "max_iter": 200}
    if family == "binomial":
        return (
            LogisticRegression(alpha=1 / PRIOR_VARIANCE, **exact).fit(x, y).predict_proba(new)[:, 1]
        )
    # Dividing the counts by their mean divides the likelihood, and makes `tol` relative.
    model = PoissonRegressor(alpha=1 / (PRIOR_VARIANCE * y.sum()), **exact)
    return y.mean() * model.fit(x, y / y.mean()).predict(new)


def kernel_weights(distance, learner, bandwidth):
    if learner.get("adaptive", True):
        bandwidth = np.sort(distance)[min(bandwidth, len(distance)) - 1]
    if bandwidth == 0:
        return (distance == 0).astype(float)
    u = distance / bandwidth
    if learner.get("kernel") == "gaussian":
        return np.exp(-(u**2) / 2)
    return np.where(u < 1, (1 - u**2) ** 2, 0)


def predict(points, names, train, test, spec, bandwidth=None, sweep=None):
    """`sweep` marks the rows that scale the columns: by default, those of `train`."""
    sweep = train if sweep is None else sweep
    learner, family = spec.get("learner", {"kind": "linear"}), spec.get("family", "gaussian")
    x, y, xy = design(points, names, sweep), points["z"].to_numpy(), places(points)
    widths = [1, *(design(points, [name], sweep).shape[1] - 1 for name in names)]
    lacking = unseen(points, names, train)
    new = np.repeat(lacking, widths, axis=1)[test]
    if train.sum() < 2 or (spec.get("unseen_levels") == "fail" and lacking[test].any()):
        return np.full(test.sum(), np.nan)
    if learner["kind"] != "external":
        spread = x[sweep, 1:].std(axis=0)
        x[:, 1:] = (x[:, 1:] - x[sweep, 1:].mean(axis=0)) / np.where(spread, spread, np.inf)
    averaged = np.where(new, x[train].mean(axis=0), x[test])

    if learner["kind"] == "gwr":
        predicted = np.full(test.sum(), np.nan)
        for at, distance in enumerate(spec.get("distance", cdist)(xy[test], xy[train])):
            weights = kernel_weights(distance, learner, bandwidth)
            if weights.sum() >= 1e-12:
                row = np.where(new[at], weights @ x[train] / weights.sum(), x[test][at])
                predicted[at] = row @ least_squares(x[train], y[train], weights)
    elif not names:
        predicted = np.full(test.sum(), y[train].mean())
    elif learner["kind"] == "external":
        model = spec["estimator"]().fit(x[train, 1:], y[train])
        if family == "binomial" and hasattr(model, "predict_proba"):
            predicted = model.predict_proba(averaged[:, 1:]) @ model.classes_
        else:
            predicted = model.predict(averaged[:, 1:])
    elif family == "gaussian":
        predicted = averaged @ least_squares(x[train], y[train], np.ones(train.sum()))
    else:
        kept = independent(x[sweep] / np.sqrt(sweep.sum()))[1:]
        predicted = penalised(family, x[train][:, kept], y[train], averaged[:, kept])
    return predicted.clip(*BOUNDS[family])
