"""The model written densely, from its definition, and fitted by SciPy's general routines."""

from dataclasses import dataclass

import numpy as np
from scipy import integrate, linalg, optimize
from scipy.special import expit

from .studies import E2, ROLES

NODES = np.linspace(-8, 8, 161)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def probability(t, epsilon):
    return (1 - epsilon) * expit(t) + epsilon / 2


def normal_average(function, mean, sd):
    """By adaptive quadrature, told where the logistic function bends."""
    bends = np.clip((np.array([-40, -5, 0, 5, 40]) - mean) / sd, -11, 11)

    def integrand(z):
        return function(mean + sd * z) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    return integrate.quad(integrand, -12, 12, points=bends, epsabs=1e-13, epsrel=1e-12)[0]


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
    owner: np.ndarray  # (coordinates of w, sets): whose spread scales each coordinate
    x: np.ndarray
    sign: np.ndarray
    beta: float
    epsilon: float

    def scaled(self, rho):
        return self.factor * np.exp(self.owner @ rho)

    def log_likelihood(self, values, epsilon=None):
        """Of one vector of values, or of one in each row."""
        t = self.sign * (values @ self.x.T + self.beta)
        return np.log(probability(t, self.epsilon if epsilon is None else epsilon)).sum(axis=-1)

    def laplace(self, spread=1.0):
        """The mode, and the covariance from a Hessian by differences."""
        factor = self.scaled(np.full(self.owner.shape[1], np.log(spread)))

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

    def variational(self, spread=None, lapses=False, logit=None):
        """Maximise the bound over the mean, a Cholesky factor, and whatever is estimated."""
        size, sets = self.owner.shape
        lower = np.tril_indices(size)

        def unpack(free):
            w, entries, rho, (own_logit,) = np.split(free, np.cumsum([size, len(lower[0]), sets]))
            root = np.zeros((size, size))
            root[lower] = entries
            root[np.diag_indices(size)] = np.exp(root.diagonal())
            epsilon = expit(own_logit if logit is None else logit) if lapses else self.epsilon
            return w, root, np.full(sets, np.log(spread)) if spread else rho, epsilon

        def loss(free):
            w, root, rho, epsilon = unpack(free)
            factor = self.scaled(rho)
            t = self.sign * (self.x @ (self.mean + factor @ w) + self.beta)
            sd = np.linalg.norm(self.x @ factor @ root, axis=1)
            bound = np.log(probability(t[:, None] + sd[:, None] * NODES, epsilon)).sum(0) @ WEIGHTS
            bound -= (w @ w + np.sum(root**2) - size) / 2 - np.log(root.diagonal()).sum()
            bound -= rho @ rho / (2 * 0.7**2)
            return -bound - (2 * np.log(epsilon) + 20 * np.log1p(-epsilon) if lapses else 0)

        start = np.hstack([np.zeros(size), -np.eye(size)[lower], np.zeros(sets), -2.3])
        found = _minimum(loss, start)
        w, root, rho, epsilon = unpack(found.x)
        root = self.scaled(rho) @ root
        return Bound(
            self.mean + self.scaled(rho) @ w, root @ root.T, np.exp(rho), epsilon, -found.fun
        )

    def prior_sample(self, lapses=False, count=200_000):
        """Values, spreads and ε drawn from their priors, and their importance weights."""
        rng, (size, sets) = np.random.default_rng(1), self.owner.shape
        rho = rng.normal(0, 0.7, (count, sets))
        w = rng.normal(size=(count, size)) * np.exp(rho @ self.owner.T)
        values = self.mean + w @ self.factor.T
        epsilon = rng.beta(2, 20, (count, 1)) if lapses else np.full((count, 1), self.epsilon)
        weights = np.exp(self.log_likelihood(values, epsilon))
        return values, np.exp(rho), epsilon, weights / weights.sum()


@dataclass(frozen=True)
class Bound:
    mean: np.ndarray
    covariance: np.ndarray
    spreads: np.ndarray
    epsilon: float
    value: float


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
    owner = np.repeat(np.eye(3, 2), [*(each.shape[1] for each in factors), 1], axis=0)
    x, sign = map(np.concatenate, zip(*(design(rows, [*ids, None]) for rows in tables)))
    centre = np.hstack([*means, 0]) + mean * moved
    return Dense(centre, factor, owner, x, sign, study.beta, study.epsilon)


def scaling(study, bias):
    """The values are the hub's θ and then β."""
    ids = study["hub_items"]["item_id"].to_list()
    x, sign = design(study["hub_observations"], [*ids, None])
    x[:, -1] = bias
    factor, owner = linalg.block_diag(basis(len(ids)), 0.3), np.ones((len(ids), 1))
    owner[-1] = 0
    return Dense(np.zeros(len(ids) + 1), factor, owner, x, sign, 0.0, 0.0)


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
