"""The model written densely, from its definition, and fitted by SciPy's general routines."""

from dataclasses import dataclass

import numpy as np
from scipy import integrate, linalg, optimize
from scipy.special import expit

from .studies import E2, ROLES


def probability(t, epsilon):
    return (1 - epsilon) * expit(t) + epsilon / 2


def chances(t, epsilon, nu):
    """That A wins, that B does, and of a tie."""
    tied, won = nu / (nu + 2 * np.cosh(t / 2)), probability(t, epsilon)
    return (1 - tied) * won, (1 - tied) * (1 - won), tied


def log_chance(y_a, t, epsilon, nu):
    won, lost, tied = chances(t, epsilon, nu)
    return np.log(np.where(y_a == 1, won, np.where(y_a == 0, lost, tied)))


def normal_average(function, mean, sd):
    """By adaptive quadrature, told where the logistic function bends."""
    bends = np.clip((np.array([-40, -5, 0, 5, 40]) - mean) / sd, -11, 11)

    def integrand(z):
        return function(mean + sd * z) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    return integrate.quad(integrand, -12, 12, points=bends, epsabs=1e-13, epsrel=1e-12)[0]


def difference(function, at, direction=1.0):
    """Good to about 1e-9 of the function's size."""
    return (function(at + 1e-5 * direction) - function(at - 1e-5 * direction)) / 2e-5


def differences(function, at):
    return np.array([difference(function, at, unit) for unit in np.eye(len(at))])


def item_ids(study):
    return [item for role in ROLES for item in study[f"{role}_items"]["item_id"]]


def design(rows, ids):
    """X with Xθ = θ_A − θ_B, and +1 where A won, else −1."""
    x = [[(item == a) - (item == b) for item in ids] for a, b in rows["a_item", "b_item"].rows()]
    return np.reshape(x, (-1, len(ids))).astype(float), 2.0 * rows["y_a"].to_numpy() - 1


def basis(size):
    return linalg.null_space(np.ones((1, size)))


def _minimum(objective, start):
    return optimize.minimize(objective, start, jac="3-point", options={"gtol": 1e-8})


@dataclass(frozen=True)
class Dense:
    """(θ, extra) = mean + Tw, with margins t = sign (X (θ, extra) + β)."""

    mean: np.ndarray
    factor: np.ndarray  # T at spread 1
    x: np.ndarray
    sign: np.ndarray
    beta: float
    epsilon: float

    def log_likelihood(self, values):
        t = self.sign * (values @ self.x.T + self.beta)
        return np.log(probability(t, self.epsilon)).sum()

    def laplace(self, spread=1.0):
        """The mode, and the covariance from a Hessian by differences."""
        factor = self.factor * np.append(np.full(self.factor.shape[1] - 1, spread), 1)

        def objective(w):
            return w @ w / 2 - self.log_likelihood(self.mean + factor @ w)

        found = _minimum(objective, np.zeros(factor.shape[1]))
        w, steps = found.x, 2e-4 * np.eye(len(found.x))
        sums = [
            [
                sum(i * j * objective(w + i * a + j * b) for i in (1, -1) for j in (1, -1))
                for a in steps
            ]
            for b in steps
        ]
        covariance = factor @ np.linalg.inv(np.array(sums) / 4e-4**2) @ factor.T
        return self.mean + factor @ w, covariance, found.fun


def linking(study, estimator, mean=0.0, sd=5.0):
    """The values are every θ and then δ."""
    ids, tables, means, factors = item_ids(study), [study["cross"]], [], []
    for role in ROLES:
        size = study[f"{role}_items"].height
        if estimator == E2:
            draws = study[f"{role}_draws"].to_numpy()
            draws = draws - draws.mean(axis=1, keepdims=True)
            means.append(draws.mean(axis=0))
            _, lengths, axes = np.linalg.svd(draws - means[-1], full_matrices=False)
            factors.append((axes.T * lengths)[:, lengths > 1e-9] / np.sqrt(len(draws) - 1))
        else:
            means.append(np.zeros(size))
            factors.append(basis(size))
            tables.append(study[f"{role}_observations"])
    moved = np.array([*(item[0] == "s" for item in ids), True])
    factor = linalg.block_diag(*factors, 0.0)
    factor[:, -1] = sd * moved
    x, sign = map(np.concatenate, zip(*(design(rows, [*ids, None]) for rows in tables)))
    centre = np.hstack([*means, 0]) + mean * moved
    return Dense(centre, factor, x, sign, study.beta, study.epsilon)


@dataclass(frozen=True)
class Grid:
    """E1 by Simpson's rule on the given values of δ."""

    study: object
    delta: np.ndarray
    mean: float = 0.0
    sd: float = 5.0

    def _probabilities(self, rows):
        points = [self.study[f"{role}_points"]["theta"].to_numpy() for role in ROLES]
        shapes = np.hstack([each - each.mean() for each in points])
        x, sign = design(rows, item_ids(self.study))
        lift = x[:, len(points[0]) :].sum(axis=1)
        t = sign * (x @ shapes + self.study.beta + self.delta[:, None] * lift)
        return probability(t, self.study.epsilon)

    def density(self):
        with np.errstate(divide="ignore"):
            logs = np.log(self._probabilities(self.study["cross"])).sum(axis=1)
        logs -= ((self.delta - self.mean) / self.sd) ** 2 / 2
        heights = np.exp(logs - logs.max())
        return heights / integrate.simpson(heights, x=self.delta)

    def moments(self):
        density = self.density()
        mean = integrate.simpson(density * self.delta, x=self.delta)
        return mean, integrate.simpson(density * (self.delta - mean) ** 2, x=self.delta) ** 0.5

    def interval(self):
        below = integrate.cumulative_simpson(self.density(), x=self.delta, initial=0)
        return np.interp([0.025, 0.975], below, self.delta)

    def log_losses(self, pairs):
        return -np.log(
            integrate.simpson(self.density() * self._probabilities(pairs).T, x=self.delta)
        )
