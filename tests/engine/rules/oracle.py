"""The method of `heldout rules`, done slowly with a column per group and none of its code."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import optimize

TIE = 1e-6


def deviance(eta, y):
    u = np.exp(np.minimum(eta, 300))
    return 2 * u[~y].sum() - 2 * np.log(-np.expm1(-u[y])).sum()


def slope(eta, y):
    """Each visit's derivative of its deviance."""
    u = np.exp(np.clip(eta, -300, 300))
    return np.where(y, -2 * u * np.exp(-u) / -np.expm1(-u), 2 * u)


def intercept(offset, y):
    return optimize.brentq(lambda alpha: slope(alpha + offset, y).sum(), -500, 500, xtol=1e-13)


def by_scipy(design, y, offset, precision, start):
    def gradient(theta):
        return design.T @ slope(design @ theta + offset, y) + 2 * precision * theta

    def hessian(theta):
        eta = design @ theta + offset
        curvature = (slope(eta + 1e-5, y) - slope(eta - 1e-5, y)) / 2e-5
        return (design.T * curvature) @ design + 2 * np.diag(precision)

    def objective(theta):
        return deviance(design @ theta + offset, y) + precision @ theta**2

    near = optimize.minimize(objective, start, jac=gradient, hess=hessian, method="trust-exact")
    # A minimiser stalls where the objective is flat to rounding; its gradient can still be zeroed.
    theta = optimize.root(gradient, near.x, jac=hessian, tol=1e-13).x
    assert np.abs(gradient(theta)).max() < 1e-7, "the oracle did not converge"
    return theta


def by_statsmodels(design, y, offset, precision, start):
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    assert not precision.any()
    model = GLM(y.astype(float), design, families.Binomial(families.links.CLogLog()), offset=offset)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return model.fit(start, tol=1e-11, tol_criterion="params", maxiter=500).params


@dataclass
class Model:
    y: np.ndarray
    group: np.ndarray
    nuisance: dict  # term -> (column, precision of its prior)
    solve: object
    offset: np.ndarray

    @classmethod
    def of(cls, visits, covariates, factors, prior_sd, reference, solve=by_scipy, offset=None):
        nuisance = {name: (visits[name].to_numpy().astype(float), 0.0) for name in covariates}
        for name in factors:
            values = visits[name].to_numpy()
            levels = sorted(set(values))
            levels.remove(reference.get(name, levels[0]))
            for level in levels:
                nuisance[f"{name}={level}"] = ((values == level) * 1.0, prior_sd**-2)
        offset = visits[offset].to_numpy() if offset else np.zeros(len(visits))
        return cls(visits["U"].to_numpy(), visits["wsg"].to_numpy(), nuisance, solve, offset)

    def columns(self, x):
        return self.nuisance | {"rule": (x * 1.0, 0.0)}

    def fit(self, x, groups):
        """The estimates of the terms that are kept, fitted on `groups`."""
        rows = np.isin(self.group, groups)
        y = self.y[rows]
        members = [self.group[rows] == name for name in groups]
        unpenalised, kept = [member * 1.0 for member in members], {}
        for term, (column, precision) in self.columns(x).items():
            own, earlier = column[rows], np.column_stack(unpenalised)
            residual = own if precision else own - earlier @ np.linalg.lstsq(earlier, own)[0]
            if np.linalg.norm(residual) > 1e-7 * np.linalg.norm(own):
                kept[term] = (own, precision)
                unpenalised += [] if precision else [own]

        def contradicted(side):
            return any((m & y & ~side).any() and (m & ~y & side).any() for m in members)

        fixed, offset = {}, self.offset[rows]
        for term, (own, _) in list(kept.items()):
            is_switch = "=" not in term and set(own) == {0, 1}
            if is_switch and not (contradicted(own == 1) and contradicted(own == 0)):
                fixed[term] = -20.0 if contradicted(own == 1) else 20.0
                offset = offset + kept.pop(term)[0] * fixed[term]
        design = np.column_stack([*members, *(own for own, _ in kept.values())]).astype(float)
        precision = np.array([0.0] * len(members) + [p for _, p in kept.values()])
        start = np.array([intercept(offset[m], y[m]) for m in members] + [0.0] * len(kept))
        theta = self.solve(design, y, offset, precision, start)
        return dict(zip(kept, theta[len(members) :])) | fixed

    def score(self, x, estimates, group):
        rows, columns = self.group == group, self.columns(x)
        offset = sum((columns[t][0][rows] * b for t, b in estimates.items()), self.offset[rows])
        return deviance(offset + intercept(offset, self.y[rows]), self.y[rows])

    def cross_validate(self, x, folds):
        """Each group's held-out deviance, in the order of `folds`, and each fold's estimates."""
        fits = {
            k: self.fit(x, [group for group, fold in folds.items() if fold != k])
            for k in set(folds.values())
        }
        return np.array([self.score(x, fits[k], group) for group, k in folds.items()]), fits


def lowest(totals, among):
    among = list(among)
    return next((i for i in among if totals[i] <= min(totals[j] for j in among) + TIE), None)


def region(scores, se_multiple=1):
    """The best rule, `se_diff` and the region, from converged scores of shape (groups, rules)."""
    totals = scores.sum(axis=0)
    best = lowest(totals, range(len(totals)))
    se = np.sqrt(len(scores)) * (scores - scores[:, [best]]).std(axis=0, ddof=1)
    return best, se, totals - totals[best] <= se_multiple * se + TIE


def choose(scores, departures, allowed):
    among = np.flatnonzero(allowed)
    fewest = [i for i in among if departures[i] == min(departures[j] for j in among)]
    return lowest(scores.sum(axis=0), fewest)
