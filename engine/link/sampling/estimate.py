"""A model's posterior by either sampler, as estimates and stored draws."""

import warnings
from dataclasses import replace
from importlib import import_module

import numpy as np
import polars as pl

from heldout.engine.link.estimates import TAILS, Estimate, Marginals, set_pairs
from heldout.engine.link.model import Model
from heldout.engine.link.sampling.sample import Parameters, Sample
from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.slices import batches, consecutive_slices, evenly
from heldout.engine.parallel.workers import Workers
from heldout.schemas.link.control import Control
from heldout.schemas.link.spec import stored_draws
from heldout.schemas.refusal import Refusal

IN_CACHE = 1 << 18  # values


def require_nutpie() -> None:
    try:
        # Once a day, ArviZ announces its next version.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            for library in ("nutpie", "arviz_stats"):
                import_module(library)
    except ImportError as error:
        raise Refusal(
            f"mcmc needs nutpie, which comes with the extra heldout[mcmc] ({error})",
            "in heldout's folder, run: pip install '.[mcmc]'",
            key="control.engine",
        ) from None


def sampled(
    model: Model, control: Control, seed: int, wanted: int, judges: list[str], workers: Workers
) -> tuple[Estimate, Floats, Ints]:
    """Also the `wanted` draws to store (all, under mcmc) as (draws, items), and each one's chain.

    `judges` has their names, if each has a β and an ε of their own.
    """
    from heldout.engine.link.sampling import hmc, nuts
    from heldout.engine.link.sampling.target import target_of

    target = target_of(model)
    if control.mcmc:
        sample = nuts.sample(model, target, control.mcmc)
    else:
        sample = hmc.sample(model, target, control, seed, wanted, workers)
    chains, length, _ = sample.shapes.shape
    thinning = sample.parameters.offsets.shape[1] // length
    every = Parameters(
        *(each.reshape(-1, each.shape[2]) for each in vars(sample.parameters).values())
    )
    taken = evenly(chains * length, chains * length if control.mcmc else wanted)
    kept_offsets = every.offsets[::thinning]

    beta, epsilon = (_with_average(each, model) for each in (every.beta, every.epsilon))
    statistics = {f"{role}_rank": float(rank) for role, rank in zip(("hub", "spoke"), target.ranks)}
    terms = {"beta": model.beta is None, "epsilon": model.epsilon is None, "nu": every.nu.any()}
    for (name, is_estimated), draws in zip(terms.items(), (beta, epsilon, every.nu)):
        if is_estimated:
            found = Marginals.of_draws(draws[:, :1].T)
            statistics |= {name: found.mean[0], f"{name}_sd": found.sd[0]}
    stored = (each[taken * thinning] for each in (beta, epsilon, every.nu))
    estimate = Estimate(
        _items(sample, every.offsets, thinning, model),
        Marginals.joined(_offsets(every.offsets, model)),
        statistics,
        {"judge_draws": _judge_draws(judges, *stored), "gates": sample.gate_table},
        sample.failure,
        spreads=every.spreads.mean(axis=0) if model.spread is None else None,
        rank_ends=_rank_ends(sample, kept_offsets, model),
        judges=(Marginals.of_draws(every.beta.T), Marginals.of_draws(every.epsilon.T)),
    )
    theta = np.empty((len(taken), len(model.set_of)))
    for some in batches(len(taken), IN_CACHE // theta.shape[1]):
        shapes = sample.shapes[np.divmod(taken[some], length)].astype(float)
        theta[some] = _centred(shapes, model) + kept_offsets[taken[some]][:, model.set_of]
    return estimate, theta, taken // length


def _centred(shapes: Floats, model: Model) -> Floats:
    """To the last digit, which single precision lost."""
    for items in consecutive_slices(model.set_sizes):
        shapes[..., items] -= shapes[..., items].mean(axis=-1, keepdims=True)
    return shapes


def _items(sample: Sample, offsets: Floats, thinning: int, model: Model) -> Marginals:
    shapes, kept = sample.shapes.reshape(-1, len(model.set_of)), offsets[::thinning].T
    parts = batches(shapes.shape[1], max(16, IN_CACHE // len(shapes)))
    found = Marginals.joined(
        Marginals.of_draws(kept[model.set_of[at]] + shapes[:, at].T) for at in parts
    )
    mean = _centred(shapes.mean(axis=0, dtype=float), model) + offsets.mean(axis=0)[model.set_of]
    return replace(found, mean=mean)


def _offsets(offsets: Floats, model: Model) -> list[Marginals]:
    pairs = (
        offsets[:, [other]] - offsets[:, [reference]] for reference, other in zip(*set_pairs(model))
    )
    return [Marginals.unknown(0), *(Marginals.of_draws(each.T) for each in pairs)]


def _with_average(draws: Floats, model: Model) -> Floats:
    """The mean over the judgments comes before each judge's own."""
    share = (
        np.bincount(model.judgments.judge) / len(model.judgments.judge)
        if model.judges > 1
        else np.ones(1)
    )
    return np.column_stack([draws @ share, draws])


def _judge_draws(judges: list[str], beta: Floats, epsilon: Floats, nu: Floats) -> pl.DataFrame:
    names, count = pl.Series([None, *judges], dtype=pl.Enum(judges)), len(nu)
    return pl.DataFrame(
        {
            "draw": np.arange(1, count + 1, dtype=np.int32).repeat(len(names)),
            "judge": names.gather(np.tile(np.arange(len(names)), count)),
            "beta": beta[:, : len(names)].ravel(),
            "epsilon": epsilon[:, : len(names)].ravel(),
            "nu": nu.repeat(len(names)),
        }
    )


def _rank_ends(sample: Sample, offsets: Floats, model: Model) -> Floats:
    """From as many draws as a fit stores, however few a scale was asked for."""
    shapes, items = sample.shapes.reshape(len(offsets), -1), len(model.set_of)
    taken = evenly(len(shapes), stored_draws(items))
    count, ranks = len(taken), np.empty((len(taken), items), np.int32)
    for own, draw in zip(ranks, taken):
        theta = shapes[draw] + offsets[draw, model.set_of].astype(np.float32)
        own[np.argsort(-theta)] = np.arange(1, items + 1)
    ranks = np.sort(ranks.T.copy())
    outside = int(TAILS[0] * count)
    return ranks[:, [outside, count - 1 - outside]].T.astype(float)
