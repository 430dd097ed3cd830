"""The log posterior and a Hamiltonian chain on it, compiled.

They share a file because Numba's cache does not notice a change in a function from another.

With r = exp(t/2) for t = θ_A − θ_B + β, an outcome's probability is N/(r² + νr + 1). N is νr for a
tie, (1 − ε/2)r² + ε/2 if A wins, and the reverse if B does. So a judgment costs no exponential.
"""

from math import exp
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.numerics.compiled import vectorised

B_WON, TIE, A_WON = 0, 1, 2
LAPSE_PRIOR = (2.0, 20.0)  # ε is Beta
SPREAD_PRIOR_SD = 0.7  # of the log
TIE_PRIOR_SD = 2.0  # of log ν
LONGEST_TRAJECTORY = 256  # steps
KICKS = (0.78, 1.22)  # of alternate steps
WANTED_ACCEPTANCE = 0.8
# Past these, in logits and as a ratio, a probability no longer changes but could overflow.
FARTHEST, SUREST = 400.0, 1e60


class Posterior(NamedTuple):
    """Its unknowns are w, and then the parameters: offsets, log spreads, log ν, β and lapses."""

    # Distinct judgments, in groups. Those across sets come first.
    a: NDArray[np.uint32]
    b: NDArray[np.uint32]
    repeats: Floats
    groups: Ints  # (groups, 6): first row, end, judge, A's set, B's set, outcome
    cross_groups: int
    set_starts: Ints  # (sets + 1,)
    judges: int
    has_ties: bool
    frozen_lapse: float  # NaN if ε is estimated
    lapse_knee: float  # the odds of a lapse are this times log(1 + exp(its unknown))

    offset_mean: Floats  # (sets,)
    offset_precision: Floats  # (sets, sets)
    judge_mean: Floats  # of β and logit ε
    judge_precision: Floats  # (2, 2). With none for logit ε, ε has its Beta prior

    # E3 and a scale: a shape is spread^c × w less its mean, and w has the rest of the prior.
    centring: Floats  # c, (sets,)
    # E2: a shape is a mean, which moves with the judge, plus a ragged matrix times w.
    regression: Floats  # (items, 4): intercept, slopes in β and ε, and its row's unit; only in E2
    factor: NDArray[np.int16]
    factor_rows: Ints  # (items, 3): start in `factor`, first column, length


@vectorised
def split(posterior: Posterior, x: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """Views of w, the offsets, the log spreads, log ν, β and lapses."""
    sets, judges = len(posterior.offset_mean), posterior.judges
    biases = len(x) - 2 * judges
    offsets = biases - 1 - 2 * sets
    return (
        x[:offsets],
        x[offsets : offsets + sets],
        x[offsets + sets : biases - 1],
        x[biases - 1 : biases],
        x[biases : biases + judges],
        x[biases + judges :],
    )


@vectorised
def _mean(values: Floats) -> float:
    """Numba's own would import SciPy's linear algebra whenever the cache is read."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@vectorised
def _epsilons(posterior: Posterior, lapses: Floats) -> Floats:
    epsilons = np.empty(len(lapses))
    for judge in range(len(lapses)):
        odds, frozen = (
            posterior.lapse_knee * np.logaddexp(0.0, lapses[judge]),
            posterior.frozen_lapse,
        )
        epsilons[judge] = odds / (1 + odds) if np.isnan(frozen) else frozen
    return epsilons


@vectorised
def _root(logit: float) -> float:
    return exp(min(max(logit, -FARTHEST), FARTHEST) / 2)


@vectorised
def shapes_at(posterior: Posterior, x: Floats) -> Floats:
    """Each item's place within its set."""
    w, _, log_spreads, _, biases, lapses = split(posterior, x)
    starts, regression = posterior.set_starts, posterior.regression
    shapes = np.empty(starts[-1])
    if len(regression):
        lapse = _epsilons(posterior, lapses)[0]
        for i in range(len(shapes)):
            start, first, length = posterior.factor_rows[i]
            row, own = posterior.factor[start : start + length], w[first : first + length]
            total, (intercept, in_bias, in_lapse, unit) = 0.0, regression[i]
            for j in range(length):
                total += row[j] * own[j]
            shapes[i] = intercept + in_bias * biases[0] + in_lapse * lapse + unit * total
        return shapes
    for k in range(len(log_spreads)):
        own, shape = w[starts[k] : starts[k + 1]], shapes[starts[k] : starts[k + 1]]
        mean, stretch = _mean(own), np.exp(posterior.centring[k] * log_spreads[k])
        for i in range(len(own)):
            shape[i] = stretch * (own[i] - mean)
    return shapes


@vectorised
def _log_likelihood(
    posterior: Posterior, x: Floats, roots: Floats, groups: int, slopes: Floats, gradient: Floats
) -> Floats:
    """The probability of each row in the first groups, from each item's exp(±shape/2).

    Each row's slope in t goes in `slopes`, and the parameters' are added to `gradient`.
    """
    _, offsets, _, log_nu, biases, lapses = split(posterior, x)
    _, in_offsets, _, in_nu, in_biases, in_logits = split(posterior, gradient)
    nu = np.exp(log_nu[0]) if posterior.has_ties else 0.0
    a, b, epsilons = posterior.a, posterior.b, _epsilons(posterior, lapses)
    values = np.empty(posterior.groups[groups - 1, 1] if groups else 0)
    for row in range(len(values)):
        values[row] = roots[0, a[row]] * roots[1, b[row]]
    for group in range(groups):
        start, end, judge, set_a, set_b, outcome = posterior.groups[group]
        shift = offsets[set_a] - offsets[set_b] + biases[judge]
        root, lapse = _root(shift), epsilons[judge]
        side, tied = outcome - TIE, nu * (outcome == TIE)
        of_a = (outcome == A_WON) - side * lapse / 2
        of_b = (outcome == B_WON) + side * lapse / 2
        own, slope, count = values[start:end], slopes[start:end], posterior.repeats[start:end]
        in_shift = in_lapse = in_tie = 0.0
        for row in range(len(own)):
            r = min(max(own[row] * root, 1 / SUREST), SUREST)
            odds = r * r
            top, bottom = of_a * odds + tied * r + of_b, odds + nu * r + 1
            both = 1 / (top * bottom)
            over_top, over_bottom = count[row] * both * bottom, count[row] * both * top
            slope[row] = (of_a * odds + tied * r / 2) * over_top - (odds + nu * r / 2) * over_bottom
            in_shift += slope[row]
            in_lapse += (1 - odds) * over_top
            in_tie += r * (tied * over_top - nu * over_bottom)
            own[row] = top * top * both
        in_offsets[set_a] += in_shift
        in_offsets[set_b] -= in_shift
        in_biases[judge] += in_shift
        in_logits[judge] += side * in_lapse / 2 * lapse * (1 - lapse)
        in_nu[0] += in_tie
    return values


@vectorised
def _log_sum(probabilities: Floats, count: Floats) -> float:
    """One logarithm serves a long run of rows."""
    total, product = 0.0, 1.0
    for row in range(len(probabilities)):
        if count[row] == 1 and probabilities[row] > 1e-100:
            product *= probabilities[row]
        else:
            total += count[row] * np.log(probabilities[row])
        if product < 1e-200:
            total, product = total + np.log(product), 1.0
    return total + np.log(product)  # type: ignore[no-any-return]


@vectorised
def _roots(shapes: Floats) -> Floats:
    roots = np.empty((2, len(shapes)))
    for i in range(len(shapes)):
        roots[0, i] = _root(shapes[i])
        roots[1, i] = 1 / roots[0, i]
    return roots


@vectorised
def _offset_prior(posterior: Posterior, offsets: Floats, gradient: Floats) -> float:
    total = 0.0
    for k in range(len(offsets)):
        pull = 0.0
        for j in range(len(offsets)):
            pull += posterior.offset_precision[k, j] * (offsets[j] - posterior.offset_mean[j])
        gradient[k] -= pull
        total -= pull * (offsets[k] - posterior.offset_mean[k]) / 2
    return total


@vectorised
def _parameter_prior(posterior: Posterior, x: Floats, gradient: Floats) -> float:
    """It comes last, since it also turns each slope in logit ε into one in the lapse's unknown."""
    _, offsets, log_spreads, log_nu, biases, lapses = split(posterior, x)
    _, in_offsets, in_spreads, in_nu, in_biases, in_lapses = split(posterior, gradient)
    total = _offset_prior(posterior, offsets, in_offsets) - (log_nu[0] / TIE_PRIOR_SD) ** 2 / 2
    in_nu[0] -= log_nu[0] / TIE_PRIOR_SD**2
    for k in range(len(log_spreads)):
        total -= (log_spreads[k] / SPREAD_PRIOR_SD) ** 2 / 2
        in_spreads[k] -= log_spreads[k] / SPREAD_PRIOR_SD**2
    mean, precision = posterior.judge_mean, posterior.judge_precision
    has_beta_prior = precision[1, 1] == 0 and np.isnan(posterior.frozen_lapse)
    for judge in range(posterior.judges):
        soft, rise = np.logaddexp(0.0, lapses[judge]), 1 / (1 + np.exp(-lapses[judge]))
        odds, jacobian = posterior.lapse_knee * soft, rise / soft
        bias, logit = biases[judge] - mean[0], np.log(odds) - mean[1]
        on_bias = precision[0, 0] * bias + precision[0, 1] * logit
        on_logit = precision[1, 0] * bias + precision[1, 1] * logit
        total += np.log(jacobian) - (bias * on_bias + logit * on_logit) / 2
        if has_beta_prior:
            weight = LAPSE_PRIOR[0] + LAPSE_PRIOR[1]
            total += LAPSE_PRIOR[0] * np.log(odds) - weight * np.log1p(odds)
            on_logit += weight * odds / (1 + odds) - LAPSE_PRIOR[0]
        in_biases[judge] -= on_bias
        in_lapses[judge] = (in_lapses[judge] - on_logit - 1) * jacobian + 1 - rise
    return total  # type: ignore[no-any-return]


@vectorised
def _shape_prior(
    posterior: Posterior, x: Floats, shapes: Floats, in_shapes: Floats, gradient: Floats
) -> float:
    """w's log density. Its slope, and `in_shapes` by the chain rule, are added to `gradient`."""
    w, _, log_spreads, _, _, lapses = split(posterior, x)
    in_w, _, in_spreads, _, in_biases, in_logits = split(posterior, gradient)
    total, starts = 0.0, posterior.set_starts
    if len(posterior.regression):
        lapse, pull = _epsilons(posterior, lapses)[0], np.zeros(len(w), np.float32)
        for i in range(len(shapes)):
            start, first, length = posterior.factor_rows[i]
            row, sums = posterior.factor[start : start + length], pull[first : first + length]
            slope = in_shapes[i]
            per_unit = np.float32(slope * posterior.regression[i, 3])
            for j in range(length if slope else 0):
                sums[j] += np.float32(row[j]) * per_unit
            in_biases[0] += slope * posterior.regression[i, 1]
            in_logits[0] += slope * posterior.regression[i, 2] * lapse * (1 - lapse)
        for j in range(len(w)):
            total -= w[j] ** 2 / 2
            in_w[j] = pull[j] - w[j]
        return total
    for k in range(len(log_spreads)):
        items = slice(starts[k], starts[k + 1])
        shape, slopes, own, c = shapes[items], in_shapes[items], in_w[items], posterior.centring[k]
        stretch, precision = np.exp(c * log_spreads[k]), np.exp(-2 * log_spreads[k])
        # No judgment sees w's mean, so it may have any law: this one keeps it out of the way.
        mean, mean_slope, squares, along = _mean(w[items]), _mean(slopes), 0.0, 0.0
        for i in range(len(shape)):
            own[i] = stretch * (slopes[i] - mean_slope - precision * shape[i]) - mean
            squares += precision * shape[i] ** 2
            along += slopes[i] * shape[i]
        total -= (squares + len(shape) * mean**2) / 2 + (1 - c) * (len(shape) - 1) * log_spreads[k]
        in_spreads[k] += c * along + (1 - c) * (squares - len(shape) + 1)
    return total


@vectorised
def log_density(posterior: Posterior, x: Floats, with_value: bool) -> tuple[float, Floats, Floats]:
    """Less its constant, or NaN if it is not wanted; then its gradient, and the shapes."""
    shapes, gradient, slopes = shapes_at(posterior, x), np.zeros(len(x)), np.empty(len(posterior.a))
    rows = _log_likelihood(posterior, x, _roots(shapes), len(posterior.groups), slopes, gradient)
    in_shapes, a, b = np.zeros(len(shapes)), posterior.a, posterior.b
    for row in range(len(slopes)):
        in_shapes[a[row]] += slopes[row]
        in_shapes[b[row]] -= slopes[row]
    value = _shape_prior(posterior, x, shapes, in_shapes, gradient)
    value += _parameter_prior(posterior, x, gradient)
    return value + _log_sum(rows, posterior.repeats) if with_value else np.nan, gradient, shapes


@vectorised
def _jump_offset(posterior: Posterior, x: Floats, shapes: Floats, rng: np.random.Generator) -> bool:
    """A Metropolis move for one offset, from its prior or by a long step. True if x changed.

    It reaches what a trajectory cannot: another mode, or the tail left by one-sided judgments.
    """
    offsets, roots, unused = split(posterior, x)[1], _roots(shapes), np.zeros(len(x))
    slopes = np.empty(posterior.groups[posterior.cross_groups - 1, 1])
    k = 1 + int(rng.random() * (len(offsets) - 1))
    mean, sd, now = posterior.offset_mean[k], posterior.offset_precision[k, k] ** -0.5, offsets[k]
    noise, gain = rng.standard_normal(), 0.0
    if rng.random() < 0.5:
        proposed = now + min(sd, 3.0) * noise
    else:
        proposed, gain = mean + sd * noise, (noise**2 - ((now - mean) / sd) ** 2) / 2
    for sign in (1, -1):
        offsets[k] = proposed if sign > 0 else now
        rows = _log_likelihood(posterior, x, roots, posterior.cross_groups, slopes, unused)
        gain += sign * (
            _log_sum(rows, posterior.repeats) + _offset_prior(posterior, offsets, unused)
        )
    if np.log(rng.random()) < gain:
        offsets[k] = proposed
        return True
    return False


class Tuning(NamedTuple):
    """A Normal law near the posterior, x = centre + sd × (I + U mix Uᵀ)z, and how to move in it.

    U has a unit column for each block of unknowns, so that it holds one value for each unknown.
    """

    centre: Floats
    sd: Floats  # 0 for what is frozen
    block_starts: Ints  # (blocks + 1,)
    unit: Floats
    mix: Floats  # (blocks, blocks), symmetric
    unmix: Floats  # what undoes it
    step: float
    duration: float  # of a trajectory, on average


@vectorised
def _mixed(values: Floats, tuning: Tuning, mix: Floats) -> Floats:
    """(I + U mix Uᵀ) times the values, in place."""
    starts, along = tuning.block_starts, np.zeros(len(mix))
    for block in range(len(mix)):
        own, unit = values[starts[block] : starts[block + 1]], tuning.unit[starts[block] :]
        total = 0.0
        for i in range(len(own)):
            total += unit[i] * own[i]
        for other in range(len(mix)):
            along[other] += mix[block, other] * total
    for block in range(len(mix)):
        own, unit = values[starts[block] : starts[block + 1]], tuning.unit[starts[block] :]
        for i in range(len(own)):
            own[i] += unit[i] * along[block]
    return values


@vectorised
def _trajectory(
    posterior: Posterior,
    tuning: Tuning,
    step: float,
    x: Floats,
    gradient: Floats,
    rng: np.random.Generator,
) -> tuple[float, Floats, float, Floats, Floats]:
    """The fall in kinetic energy, and the end with its log density, gradient and shapes.

    Motion in the tuning's Normal law is a rotation, so only the rest needs steps, and they can be
    long (split HMC: Shahbaba, Lan, Johnson and Neal 2014). Kicks that are by turns weak and strong
    cancel most of the error that is left, which lets a large study keep long steps.
    """
    centre, sd = tuning.centre, tuning.sd
    step *= 0.8 + 0.4 * rng.random() if rng.random() < 0.9 else 0.3  # for a chain in a tight place
    pairs = tuning.duration * (0.5 + rng.random()) / (2 * tuning.step) + rng.random()
    steps = min(2 * max(int(pairs), 1), LONGEST_TRAJECTORY)
    z, momentum, force, fall = np.zeros(len(x)), np.zeros(len(x)), np.empty(len(x)), 0.0
    for i in range(len(x)):
        if sd[i]:
            z[i], momentum[i] = (x[i] - centre[i]) / sd[i], rng.standard_normal()
            fall += momentum[i] ** 2 / 2
    z, x = _mixed(z, tuning, tuning.unmix), np.empty(len(x))
    cos, sin = np.cos(step), np.sin(step)
    for done in range(steps + 1):
        kick = (step if 0 < done < steps else step / 2) * KICKS[done % 2]
        for i in range(len(x)):
            force[i] = sd[i] * gradient[i]
        _mixed(force, tuning, tuning.mix)
        for i in range(len(x)):
            momentum[i] += kick * (force[i] + z[i])
        if done == steps:
            break
        for i in range(len(x)):
            x[i] = cos * z[i] + sin * momentum[i]
            z[i], momentum[i] = x[i], cos * momentum[i] - sin * z[i]
        _mixed(x, tuning, tuning.mix)
        for i in range(len(x)):
            x[i] = centre[i] + sd[i] * x[i]
        value, gradient, shapes = log_density(posterior, x, done == steps - 1)
    for i in range(len(x)):
        fall -= momentum[i] ** 2 / 2
    return fall, x, value, gradient, shapes


class Stretch(NamedTuple):
    """Some iterations of one chain, to be filled in."""

    parameters: Floats  # (iterations, parameters)
    watched: Floats  # (iterations, a few items' shapes)
    shapes: NDArray[np.float32]  # (iterations / thinning, items), evenly taken
    path: NDArray[np.float32]  # in warm-up, (iterations, 2, unknowns): x − centre, and the gradient


@vectorised
def advance(
    posterior: Posterior,
    tuning: Tuning,
    x: Floats,
    watch: Ints,
    out: Stretch,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """The chain's last place, and its step, which is tuned only in warm-up."""
    step, iterations = tuning.step, len(out.parameters)
    value, gradient, shapes = log_density(posterior, x, iterations > 0)
    first_parameter, thinning = (
        len(x) - out.parameters.shape[1],
        iterations // max(len(out.shapes), 1),
    )
    for done in range(iterations):
        fall, end, end_value, end_gradient, end_shapes = _trajectory(
            posterior, tuning, step, x, gradient, rng
        )
        gain = end_value - value + fall
        # Not `isfinite`, which Numba takes from x − x: with sums reordered, that is always 0.
        acceptance = np.exp(min(gain, 0.0)) if abs(gain) < np.inf else 0.0
        if rng.random() < acceptance:
            x, value, gradient, shapes = end, end_value, end_gradient, end_shapes
        if posterior.cross_groups and _jump_offset(posterior, x, shapes, rng):
            value, gradient, shapes = log_density(posterior, x, iterations > 0)
        for i in range(out.parameters.shape[1]):
            out.parameters[done, i] = x[first_parameter + i]
        for i in range(len(watch)):
            out.watched[done, i] = shapes[watch[i]]
        if len(out.shapes) and done % thinning == 0:
            for i in range(len(shapes)):
                out.shapes[done // thinning, i] = shapes[i]
        if len(out.path):
            step = min(step * np.exp((acceptance - WANTED_ACCEPTANCE) / np.sqrt(done + 1)), 1.2)
            for i in range(len(x)):
                out.path[done, 0, i], out.path[done, 1, i] = x[i] - tuning.centre[i], gradient[i]
    return x, step
