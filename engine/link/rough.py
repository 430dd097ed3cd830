"""A far better guess without an inverse: sweeps in which v comes from each item's own judgments."""

from dataclasses import replace

import numpy as np

from heldout.engine.link.bound import Approximation, Guess, mismatch
from heldout.engine.link.newton import newton_step
from heldout.engine.numerics.arrays import Floats

MOST_SWEEPS = 30
MEMORY = 5  # iterates that are mixed
FIRST_TARGET = 3e-4  # with no exact v yet, going nearer than this is wasted
LONGEST_SPREAD_STEP = 0.5
LONGEST_STEP = 1.0  # in any of the unknowns, as no line search guards it
LOST = 100  # times the least residual so far


def leap(guess: Guess, exact: Approximation | None) -> Guess:
    """Sweep until the rough rule is met a hundred times better than `exact` meets the true one.

    The rough v and γ are corrected by how far they were out at `exact`.
    """
    ratio, error, target = np.ones(1), np.zeros(1), FIRST_TARGET
    if exact is not None:
        v, resolved = _rough(exact.guess)
        ratio = np.divide(exact.margin_variance, v, out=np.zeros(len(v)), where=v > 0)
        error, target = exact.resolved - resolved, exact.residual / 100
    results, moves, best, least = [], [], guess, np.inf
    for _ in range(MOST_SWEEPS):
        v, resolved = _rough(guess)
        following, move, residual = _sweep(guess, v * ratio, resolved + error)
        if residual < least:
            best, least = following, residual
        if not target < residual < LOST * least:
            break
        results.append(following)
        moves.append(move)
        guess = _mixed(results[-MEMORY:], np.array(moves[-MEMORY:]))
    return best


def _rough(guess: Guess) -> tuple[Floats, Floats]:
    """Each margin's variance, and γ, as if the judgments formed no cycles."""
    comparisons, prior = guess.model.comparisons, guess.model.prior.variance
    positive = np.maximum(guess.weight, 0.0)
    alone = prior / (1 + prior * comparisons.diagonal(positive))
    # A judgment tells an item less, the less is known of its opponent.
    weight, sides = comparisons.count * positive, (comparisons.winner, comparisons.loser)
    told = [weight * (1 - weight * alone[opponent]) for opponent in reversed(sides)]
    variance = prior / (1 + prior * sum(map(comparisons.per_item, sides, told, strict=False)))
    # Each item as its other judgments leave it, and then the judgment itself.
    before = sum(variance[item] / (1 - variance[item] * own) for item, own in zip(sides, told))
    v = before / (1 + weight * before) + comparisons.extra**2 * alone[-1]
    return v, guess.resolved(variance) + 1


def _sweep(guess: Guess, v: Floats, resolved: Floats) -> tuple[Guess, Floats, float]:
    """One step in w̄, k and ρ together; that move, scaled alike; and its size."""
    point = guess.model.at(guess.x, v)
    step = newton_step(point, 0.03)
    step /= max(1.0, np.abs(step).max() / LONGEST_STEP)
    moved = replace(guess, x=guess.x + step, weight=point.terms.curvature)
    slope = moved.spread_slope(resolved)
    climb = slope / guess.spread_curvature(resolved)
    climb = climb.clip(-LONGEST_SPREAD_STEP, LONGEST_SPREAD_STEP)
    move = np.hstack([step, (moved.weight - guess.weight) * v, climb * np.sqrt(guess.set_sizes)])
    sizes = [
        mismatch(point, v, guess.weight),
        np.abs(step).mean(),
        *np.abs(slope / guess.set_sizes),
    ]
    return moved.with_log_spreads(guess.log_spreads + climb), move, float(np.max(sizes))


def _mixed(results: list[Guess], moves: Floats) -> Guess:
    """Anderson mixing: the blend of recent results whose moves most nearly cancel."""
    changes = moves[:-1] - moves[-1]
    shares = np.linalg.lstsq(changes @ changes.T, -changes @ moves[-1], rcond=1e-12)[0]
    shares = np.append(shares, 1 - shares.sum())
    last = results[-1]
    spreads = shares @ np.array([each.log_spreads for each in results])
    if np.abs(spreads - last.log_spreads).max(initial=0.0) > LONGEST_SPREAD_STEP:
        return last
    x = shares @ np.array([each.x for each in results])
    weight = shares @ np.array([each.weight for each in results])
    return replace(last.with_log_spreads(spreads), x=x, weight=weight)
