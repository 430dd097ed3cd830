"""The coverage of `link`'s intervals, and simulation-based calibration of its sampler."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from link_worlds import Kind, World, chances, names, numbers
from studies import Design, Trial, covers

from heldout.cli.notebook import Results, link

Z = 1.959964
HUB, SPOKE = SETS = names("s", range(2))
VARIANT = {"model_variant": "btl_e_b"}
ESTIMATORS = {"E3": "joint_offset", "E2": "gaussian_posterior_bridge"}
VALID, FIXED = "fits pass their gates", "E1 offset, true shapes"
RANKED_DRAWS = 99  # of the 1,000 stored, so that they are as good as independent


def joint(random: np.random.Generator, kind: Kind) -> Trial:
    """E3 from one table of judgments, with the judges estimated."""
    world = World.drawn(random, kind)
    fit = _joint_fit(world, world.judgments())
    trial = Trial({VALID: fit.summary["fit_valid"]})
    _rate_fit(world, fit, "E3", trial)
    if fit.summary["fit_valid"]:
        judge = int(random.integers(kind.judges))
        found = fit["judges"].row(judge, named=True) if kind.judges > 1 else fit.summary
        trial.flags["beta"] = _near(found, "beta", world.beta[judge])
        trial.flags["epsilon"] = _near(found, "epsilon", world.epsilon[judge])
        if kind.has_ties:
            trial.flags["nu"] = _near(fit.summary, "nu", world.nu)
    if _is_plain(kind):
        _rate_fixed_shapes(world, trial)
    return trial


def from_scales(random: np.random.Generator, kind: Kind) -> Trial:
    """Two scales, then E3 and E2 with their judge."""
    world = World.drawn(random, kind)
    scales = [
        link("scale", {"set_id": name, "observations": world.within(number)} | VARIANT)
        for number, name in enumerate(SETS)
    ]
    if not all(scale.summary["fit_valid"] for scale in scales):
        return Trial({VALID: False})
    spec = {"cross": world.cross(), "judge": {"artifact": scales[0]}}
    for role, name, scale in zip(("hub", "spoke"), SETS, scales):
        spec[role] = {"set_id": name, "artifact": scale}
    fits = {name: link("fit", spec | {"estimator": each}) for name, each in ESTIMATORS.items()}
    trial = Trial({VALID: all(fit.summary["fit_valid"] for fit in fits.values())})
    trial.measures["scale items, %"] = _items_covered(world, scales[0]["points"])
    for name, fit in fits.items():
        _rate_fit(world, fit, name, trial)
    return trial


def ranks(random: np.random.Generator, kind: Kind) -> Trial:
    """A truth from the priors has a uniform rank among exact draws (Talts et al. 2018).

    The model has ties only if the judgments do. Choosing studies by their data keeps that rank.
    """
    while True:
        world = World.drawn(random, kind)
        rows = world.judgments()
        if (rows["y_a"] == 0.5).any() == kind.has_ties and rows["y_a"].n_unique() > 1:
            break
    fit = _joint_fit(world, rows)
    trial = Trial({VALID: fit.summary["fit_valid"]})
    theta = fit["draws"]["theta"].to_numpy().reshape(-1, len(world.theta))
    theta = theta[:, np.argsort(numbers(fit["items"]["item_id"]))]
    terms = (
        fit["judge_draws"][name].to_numpy().reshape(len(theta), -1)[:, -kind.judges :]
        for name in ("beta", "epsilon", "nu")
    )
    taken = np.linspace(0, len(theta) - 1, RANKED_DRAWS).astype(int)
    drawn = _quantities(kind, rows, *(each[taken] for each in (theta, *terms)))
    truths = world.theta, world.beta, world.epsilon, [world.nu]
    for name, truth in _quantities(kind, rows, *map(np.atleast_2d, truths)).items():
        trial.tenths[name] = int(np.sum(drawn[name] < truth)) * 10 // (RANKED_DRAWS + 1)
    return trial


def _quantities(kind: Kind, rows: pl.DataFrame, *draws: np.ndarray) -> dict[str, np.ndarray]:
    """The likelihood is among them, since draws from the prior would pass for all the others."""
    theta, beta, epsilon, nu = draws
    a, b, judge = (numbers(rows[name]) for name in ("a_item", "b_item", "judge"))
    odds = chances(theta[:, a] - theta[:, b] + beta[:, judge], epsilon[:, judge], nu[:, :1])
    spoke, outcome = theta[:, kind.items :], (2 * rows["y_a"]).cast(int).to_numpy()
    return {
        "offset": spoke.mean(axis=1),
        "an item": theta[:, 0],
        "a set's spread": spoke.std(axis=1),
        "beta": beta[:, -1],
        "epsilon": epsilon[:, -1],
        "likelihood": np.log(np.choose(outcome, odds)).sum(axis=1),
    } | ({"nu": nu[:, 0]} if kind.has_ties else {})


def _joint_fit(world: World, rows: pl.DataFrame) -> Results:
    spec = {"estimator": ESTIMATORS["E3"], "hub": {"set_id": HUB}, "judgments": rows}
    own = {"per_judge": world.kind.judges > 1, "seed": int(world.random.integers(1 << 30))}
    return link("fit", spec | own | {"judge": VARIANT})


def _is_plain(kind: Kind) -> bool:
    return kind == Kind(kind.items)


def _near(row: dict, term: str, truth: float) -> bool:
    return abs(row[term] - truth) <= Z * row[f"{term}_sd"]


def _rate_fixed_shapes(world: World, trial: Trial) -> None:
    judge = {"beta": world.beta[0], "epsilon": world.epsilon[0], "source": "the truth"} | VARIANT
    spec = {"estimator": "fixed_shape_offset", "cross": world.cross(), "judge": judge}
    for role, name, own in zip(("hub", "spoke"), SETS, np.arange(len(world.theta)).reshape(2, -1)):
        points = pl.DataFrame({"item_id": names("i", own), "theta": world.theta[own]})
        spec[role] = {"set_id": name, "points": points}
    if (summary := link("fit", spec).summary)["fit_valid"]:
        trial.flags[FIXED] = covers(summary, world.offsets[1], "delta_")


def _rate_fit(world: World, fit: Results, name: str, trial: Trial) -> None:
    """The offset is that of the set farthest from the hub."""
    if not fit.summary["fit_valid"]:
        return
    offset = fit["offsets"].filter(reference=HUB).sort("set_id").row(-1, named=True)
    trial.flags[f"{name} offset"] = covers(offset, world.offsets[-1], "delta_")
    trial.measures[f"{name} items, %"] = _items_covered(world, fit["items"])
    a, b = world.cross_pairs(200)
    pairs = world.judged(a, b)
    judge = numbers(pairs["judge"])
    t = world.theta[a] - world.theta[b] + world.beta[judge]
    true = chances(t, world.epsilon[judge], world.nu)
    found = link("predict", {"fit": fit, "pairs": pairs.drop("y_a")})["predictions"]
    lead = (2 * found["p_a"] + found["p_tie"] - 1).to_numpy()
    excess = np.sign(lead) * (lead - true[2] + true[0]) / 2
    trial.measures[f"{name} overconfidence"] = 100 * excess.mean()


def _items_covered(world: World, table: pl.DataFrame) -> float:
    truth = pl.Series(world.theta[numbers(table["item_id"])])
    return 100 * truth.is_between(table["theta_lower"], table["theta_upper"]).mean()


def _design(analysis: str, study: Callable, name: str, kind: Kind, count: int) -> Design:
    terms = "beta", "epsilon", *["nu"] * kind.has_ties, *[FIXED] * _is_plain(kind)
    claims = {joint: ("E3 offset", *terms), from_scales: ("E3 offset", "E2 offset"), ranks: ()}
    return Design(analysis, name, count, (VALID, *claims[study]), partial(study, kind=kind))


_joint = partial(_design, "link", joint)
_scales = partial(_design, "link-scales", from_scales)
_ranks = partial(_design, "link-ranks", ranks)
LAPSING = Kind(600, comparisons=8, spread=(1.5, 2.5), epsilon=(0.12, 0.2))
DESIGNS = [
    _joint("30 items", Kind(30), 300),
    _joint("250 items", Kind(250), 160),
    _joint("600 items", Kind(600), 100),
    _joint("ties", Kind(60, has_ties=True), 160),
    _joint("judges", Kind(60, judges=12), 160),
    _joint("five sets", Kind(30, sets=5), 160),
    _scales("30 items, varied", Kind(30), 60),
    _scales("600 items, lapsing", LAPSING, 60),
    _ranks("plain", Kind(10, comparisons=8, from_priors=True), 250),
    _ranks("ties, judges", Kind(10, judges=3, has_ties=True, from_priors=True), 250),
]
