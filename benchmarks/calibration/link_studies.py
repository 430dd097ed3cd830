"""Two sets, about twenty comparisons an item, and two cross judgments for each item of a set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit
from studies import Design, Trial, covers

from heldout.cli.notebook import Results, link

Z = 1.959964
SETS = ("hub", "spoke")
ESTIMATORS = {"E2": "gaussian_posterior_bridge", "E3": "joint_offset"}
ENGINES = ("variational", "mcmc")
# Too few draws to pass the gates, yet enough to place an interval.
SAMPLER = {"chains": 1, "iter_warmup": 250, "iter_sampling": 750}
CONTROLS = ({}, {"engine": "mcmc", "shape_sd": "estimate", "mcmc": SAMPLER})
# The ranges of each set's spread, δ, β and ε.
KINDS = {
    "narrow": ((0.6, 0.6), (0.8, 0.8), (0.15, 0.15), (0.05, 0.05)),
    "varied": ((0.6, 2.5), (-2, 2), (-0.4, 0.4), (0, 0.2)),
    "lapsing": ((1.5, 2.5), (-2, 2), (-0.4, 0.4), (0.12, 0.2)),
}
FROM_PRIORS, SPARSE = "narrow, judge from its priors", "lapsing, 8 comparisons"
KINDS |= {FROM_PRIORS: KINDS["narrow"], SPARSE: KINDS["lapsing"]}


@dataclass(frozen=True)
class World:
    random: np.random.Generator
    theta: np.ndarray  # the hub, then the spoke
    delta: float
    beta: float
    epsilon: float
    comparisons: int  # of each item, within its set

    @classmethod
    def drawn(cls, random: np.random.Generator, items: int, kind: str) -> World:
        spread, *ranges = KINDS[kind]
        spreads = np.exp(random.uniform(*np.log(spread), 2))
        others = random.uniform(*np.transpose(ranges))
        if kind == FROM_PRIORS:
            others[1:] = random.normal(0, 0.3), random.beta(2, 20)
        shapes = random.normal(size=(2, items)) * spreads[:, None]
        shapes -= shapes.mean(axis=1, keepdims=True)
        theta = np.append(shapes[0], shapes[1] + others[0])
        return cls(random, theta, *others, 8 if kind == SPARSE else 20)

    @property
    def items(self) -> int:
        return len(self.theta) // 2

    def ids(self, positions: np.ndarray) -> list[str]:
        return [f"i{position:05d}" for position in positions]

    def chance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        attentive = expit(self.theta[a] - self.theta[b] + self.beta)
        return (1 - self.epsilon) * attentive + self.epsilon / 2

    def judged(self, a: np.ndarray, b: np.ndarray, prefix: str) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "observation_id": [f"{prefix}{row}" for row in range(len(a))],
                "a_set": np.take(SETS, a // self.items),
                "a_item": self.ids(a),
                "b_set": np.take(SETS, b // self.items),
                "b_item": self.ids(b),
                "y_a": self.random.random(len(a)) < self.chance(a, b),
            }
        )

    def within(self, side: int) -> pl.DataFrame:
        rounds = [self.random.permutation(self.items) for _ in range(self.comparisons)]
        return self.judged(*(np.reshape(rounds, (-1, 2)).T + side * self.items), SETS[side])

    def cross_pairs(self, rows: int) -> np.ndarray:
        pairs = self.random.integers(self.items, size=(rows, 2)) + np.array([0, self.items])
        return self.random.permuted(pairs, axis=1).T


def chain(random: np.random.Generator, items: int, kind: str) -> Trial:
    """The default chain: btl_e_b scales, and the hub's judge."""
    world, trial = World.drawn(random, items, kind), Trial()
    scales = _scales(world)
    cross = world.judged(*world.cross_pairs(2 * items), "cross")
    _rate_fixed_shapes(world, cross, trial)
    if not all(scale.summary["fit_valid"] for scale in scales):
        return trial
    hub = scales[0].summary
    for name in ("beta", "epsilon"):
        trial.flags[name] = _near(hub, name, world)
    _rate_items(world, scales[0]["points"], "scale", trial)
    spec = _from_scales(scales, cross)
    for name, estimator in ESTIMATORS.items():
        _rate_fit(world, link("fit", spec | {"estimator": estimator}), name, trial)
    numbers = {key: hub[key] for key in ("model_variant", "beta", "epsilon")} | {"source": "hub"}
    fixed = link("fit", spec | {"estimator": ESTIMATORS["E3"], "judge": numbers}).summary
    if fixed["fit_valid"]:
        trial.flags["E3 offset, judge held fixed"] = covers(fixed, world.delta, "delta_")
    return trial


def link_against_mcmc(random: np.random.Generator, items: int, kind: str) -> Trial:
    """E3 under both engines, given the true judge."""
    world, trial = World.drawn(random, items, kind), Trial()
    spec = {name: {"set_id": name, "observations": world.within(i)} for i, name in enumerate(SETS)}
    spec |= {"estimator": ESTIMATORS["E3"], "judge": _true_judge(world)}
    spec["cross"] = world.judged(*world.cross_pairs(2 * items), "cross")
    fits = [link("fit", spec | {"control": control}) for control in CONTROLS]
    ours, reference = (fit.summary for fit in fits)
    if ours["delta_mean"] is None or reference["delta_mean"] is None:
        return trial
    for name, fit in zip(ENGINES, fits):
        trial.flags[f"{name} offset"] = covers(fit.summary, world.delta, "delta_")
        _rate_items(world, fit["items"], name, trial)
    trial.measures["offset's SD over MCMC's"] = ours["delta_sd"] / reference["delta_sd"]
    gap = abs(ours["delta_mean"] - reference["delta_mean"]) / reference["delta_sd"]
    trial.measures["offset's distance from MCMC's, in SDs"] = gap
    return trial


def scale_against_mcmc(random: np.random.Generator, items: int, kind: str) -> Trial:
    world, trial = World.drawn(random, items, kind), Trial()
    spec = {"set_id": SETS[0], "observations": world.within(0), "model_variant": "btl_e_b"}
    ours, reference = (link("scale", spec | {"control": each}).summary for each in CONTROLS)
    if ours["epsilon"] is None or reference["epsilon"] is None:
        return trial
    for name, summary in zip(ENGINES, (ours, reference)):
        trial.flags[f"{name} epsilon"] = _near(summary, "epsilon", world)
    sd = reference["epsilon_sd"]
    trial.measures["epsilon less MCMC's, in SDs"] = (ours["epsilon"] - reference["epsilon"]) / sd
    trial.measures["epsilon's SD over MCMC's"] = ours["epsilon_sd"] / sd
    return trial


def _near(scale: dict, term: str, world: World) -> bool:
    return abs(scale[term] - getattr(world, term)) <= Z * scale[f"{term}_sd"]


def _scales(world: World) -> list[Results]:
    specs = ({"set_id": name, "observations": world.within(i)} for i, name in enumerate(SETS))
    # The draws' mean and covariance are exact, so their number changes no estimate.
    common = {"model_variant": "btl_e_b", "n_draws": world.items + 10}
    return [link("scale", spec | common) for spec in specs]


def _from_scales(scales: list[Results], cross: pl.DataFrame) -> dict:
    sets = {name: {"set_id": name, "artifact": scale} for name, scale in zip(SETS, scales)}
    return sets | {"cross": cross, "judge": {"artifact": scales[0]}}


def _true_judge(world: World) -> dict:
    values = {"beta": world.beta, "epsilon": world.epsilon}
    return values | {"model_variant": "btl_e_b", "source": "the truth"}


def _rate_fixed_shapes(world: World, cross: pl.DataFrame, trial: Trial) -> None:
    spec = {"estimator": "fixed_shape_offset", "cross": cross, "judge": _true_judge(world)}
    for name, own in zip(SETS, np.arange(2 * world.items).reshape(2, -1)):
        points = pl.DataFrame({"item_id": world.ids(own), "theta": world.theta[own]})
        spec[name] = {"set_id": name, "points": points}
    if (summary := link("fit", spec).summary)["fit_valid"]:
        trial.flags["E1 offset, true shapes"] = covers(summary, world.delta, "delta_")


def _rate_fit(world: World, fit: Results, name: str, trial: Trial) -> None:
    if not fit.summary["fit_valid"]:
        return
    trial.flags[f"{name} offset"] = covers(fit.summary, world.delta, "delta_")
    _rate_items(world, fit["items"], name, trial)
    a, b = world.cross_pairs(500)
    scored = link("predict", {"fit": fit, "pairs": world.judged(a, b, "held")})
    predicted = scored["predictions"]["p_a"].to_numpy()
    excess = np.sign(predicted - 0.5) * (predicted - world.chance(a, b))
    trial.measures[f"{name} overconfidence, points"] = 100 * excess.mean()


def _rate_items(world: World, table: pl.DataFrame, name: str, trial: Trial) -> None:
    """Items of one study are not independent, so the flag is that of one drawn at random."""
    truth = world.theta[: table.height]
    covered = (table["theta_lower"].to_numpy() <= truth) & (
        truth <= table["theta_upper"].to_numpy()
    )
    trial.flags[f"{name} item"] = bool(world.random.choice(covered))
    trial.measures[f"{name} items covered, %"] = 100 * covered.mean()


def _design(analysis: str, study: Callable, items: int, kind: str, count: int) -> Design:
    run = partial(study, items=items, kind=kind)
    return Design(analysis, f"{items} items, {kind}", count, CLAIMS[study], run)


CLAIMS = {
    chain: (
        *(f"{name} {what}" for name in ESTIMATORS for what in ("offset", "item")),
        *("E3 offset, judge held fixed", "E1 offset, true shapes", "scale item", "beta", "epsilon"),
    ),
    link_against_mcmc: tuple(f"{name} {what}" for what in ("offset", "item") for name in ENGINES),
    scale_against_mcmc: tuple(f"{name} epsilon" for name in ENGINES),
}
DESIGNS = [
    *(
        _design("link", chain, items, kind, count)
        for items, count in ((30, 480), (250, 240), (600, 120))
        for kind in ("narrow", "varied")
    ),
    *(_design("link-corners", chain, 600, kind, 120) for kind in (FROM_PRIORS, "lapsing", SPARSE)),
    *(_design("link-mcmc", link_against_mcmc, items, "varied", 120) for items in (30, 250)),
    *(_design("scale-mcmc", scale_against_mcmc, 600, kind, 30) for kind in ("lapsing", SPARSE)),
]
