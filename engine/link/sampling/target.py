"""A model laid out for the compiled kernel, with a place to start from."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.link.model import Model
from heldout.engine.link.sampling.kernel import LAPSE_PRIOR, Posterior, log_density, split
from heldout.engine.link.sampling.sample import lapse_knee
from heldout.engine.numerics.arrays import Flags, Floats
from heldout.schemas.link.control import Limits

INFORMATION = 0.17  # about what a judgment tells of its logit


@dataclass(frozen=True)
class Target:
    posterior: Posterior
    start: Floats  # which holds the value of whatever is frozen
    sd: Floats  # a first guess, from the curvature; 0 for what is frozen
    ranks: list[int]  # E2: of each set's covariance

    @property
    def parameters(self) -> int:
        return len(self.start) - len(split(self.posterior, self.start)[0])

    def mode(self, limits: Limits) -> Floats:
        """At the starting spreads, by Barzilai and Borwein's steps. Near enough will do."""
        x, sd, rate = self.start, self.sd.copy(), 0.5
        split(self.posterior, sd)[2][:] = 0
        value, gradient, _ = log_density(self.posterior, x, True)
        for _ in range(limits.maxit):
            if np.linalg.norm(slope := sd * gradient) <= limits.gradient_tol:
                break
            trial = x + rate * sd * slope
            trial_value, trial_gradient, _ = log_density(self.posterior, trial, True)
            if abs(trial_value - value) <= limits.least_gain(value):
                break
            if not trial_value > value:
                rate /= 2
                continue
            bend = slope @ (slope - sd * trial_gradient)
            rate *= float(slope @ slope / bend) if bend > 0 else 2
            x, value, gradient = trial, trial_value, trial_gradient
        return x


def target_of(model: Model) -> Target:
    rows, sets, judges = model.judgments, len(model.set_sizes), model.judges
    per_item = INFORMATION * np.bincount(np.append(rows.a, rows.b), minlength=len(model.set_of))
    per_judge = INFORMATION * np.bincount(rows.judge, minlength=judges)
    per_set, sizes = np.bincount(model.set_of, per_item), np.array(model.set_sizes)
    spread = model.spread or 1.0
    # The better its items are known, the less a set's shape can follow its spread.
    # The curve was chosen by trial, on sparse and on dense designs.
    centring = (1 + per_set / sizes / 7) ** -0.25 if model.spread is None else np.zeros(sets)
    offset_precision = _offset_precision(model)
    between = model.between + model.between.T
    across = INFORMATION * (between.sum(axis=1) - between.diagonal())

    regression, factor_rows = np.zeros((0, 4)), np.zeros((0, 3), int)
    factor = np.zeros(0, np.int16)
    curvature, ranks = per_item + spread**-2, list[int]()
    if model.draws:
        from heldout.engine.link.sampling.bridge import bridge_of

        regression, factor, factor_rows, ranks = bridge_of(model.draws, model.judge_draws)
        curvature = np.ones(sum(ranks))
    posterior = Posterior(
        *_grouped(model),
        set_starts=np.append(0, sizes.cumsum()),
        judges=judges,
        has_ties=bool((rows.y_a == 0.5).any()),
        frozen_lapse=np.nan if model.epsilon is None else float(model.epsilon),
        lapse_knee=lapse_knee(model),
        offset_mean=np.append(0.0, np.full(sets - 1, model.offset_mean)),
        offset_precision=offset_precision,
        judge_mean=np.array(model.judge_law.mean, float),
        judge_precision=np.array(model.judge_law.precision, float, order="C"),
        centring=centring,
        regression=regression,
        factor=factor,
        factor_rows=factor_rows,
    )
    law = model.judge_law
    odds = np.exp(law.mean[1]) if law.precision[1, 1] else LAPSE_PRIOR[0] / LAPSE_PRIOR[1]
    rise = -np.expm1(-odds / posterior.lapse_knee)
    lapse, logit_slope = (
        odds / posterior.lapse_knee + np.log(rise),
        rise * posterior.lapse_knee / odds,
    )
    bias = law.mean[0] if model.beta is None else model.beta
    # Each block's start, its curvature, and whether it is estimated.
    blocks: list[tuple[float | Floats, Floats, bool | Flags]] = [
        (0.0, curvature, True),
        (posterior.offset_mean, offset_precision.diagonal() + across, np.arange(sets) > 0),
        (np.log(spread), 2 + sizes + centring**2 * per_set, model.spread is None),
        (0.0, np.array([1 + per_judge.sum()]), posterior.has_ties),
        (bias, law.precision[0, 0] + per_judge, model.beta is None),
        (lapse, (2 + law.precision[1, 1] + per_judge / 20) * logit_slope**2, model.epsilon is None),
    ]
    start = np.concatenate([np.broadcast_to(value, len(bend)) for value, bend, _ in blocks])
    sd = np.concatenate([np.maximum(bend, 1e-24) ** -0.5 * free for _, bend, free in blocks])
    return Target(posterior, start, sd, ranks)


def _grouped(model: Model) -> tuple[np.ndarray, np.ndarray, Floats, np.ndarray, int]:
    """Equal rows are collapsed and sorted, so that nothing depends on their order."""
    rows, sets, items = model.judgments, len(model.set_sizes), len(model.set_of)
    set_a, set_b = model.set_of[rows.a], model.set_of[rows.b]
    kinds = 2, model.judges, sets, sets, 3
    outcome = (2 * rows.y_a).astype(int)
    kind = np.ravel_multi_index(
        ((set_a == set_b).astype(int), rows.judge, set_a, set_b, outcome), kinds
    )
    present, group = np.unique(kind, return_inverse=True)
    # Sorted by A, neighbouring rows would wait for each other to add to its gradient.
    keys, count = np.unique(
        (group * items + (rows.b - rows.a) % items) * items + rows.a, return_counts=True
    )
    group, gap, a = keys // items**2, keys // items % items, keys % items
    b = (a + gap) % items
    # They do stay among a few A's at a time, which the cache can hold.
    order = np.lexsort((a // 256, group))
    a, b, count = a[order], b[order], count[order]
    edges = np.searchsorted(group, np.arange(len(present) + 1))
    within, *described = np.unravel_index(present, kinds)
    groups = np.column_stack([edges[:-1], edges[1:], *described])
    return a.astype(np.uint32), b.astype(np.uint32), count * 1.0, groups, int((within == 0).sum())


def _offset_precision(model: Model) -> Floats:
    """Where nothing joins some sets to the hub, their common offset is held still.

    It is independent of all else, so it is drawn from its prior afterwards.
    """
    component = model.set_components
    together = (component[:, None] == component) & (component > 0)
    pinned = together / np.maximum(together.sum(axis=1), 1)
    precision: Floats = (np.eye(len(component)) - pinned) / model.offset_sd**2 + 10 * pinned
    return precision
