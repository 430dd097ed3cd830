"""Every pattern fitted on every training set, and scored on the groups that the set leaves out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Flags, Floats, Ints
from heldout.engine.numerics.slices import batches
from heldout.engine.parallel.workers import Workers
from heldout.engine.rules.data.patterns import Bits, unpacked
from heldout.engine.rules.data.survey import Survey
from heldout.engine.rules.fitting.batch_fit import (
    Batch,
    TaylorSeries,
    held_out_deviance,
    take_steps,
)
from heldout.engine.rules.fitting.estimable import Estimable, RuleTerm
from heldout.engine.rules.fitting.model import Model
from heldout.engine.rules.fitting.results import CONVERGED, Fits
from heldout.engine.rules.fitting.single_fit import Solution, fit_singly

PATTERNS_IN_BATCH = 128  # arrays stay in cache, yet calls from Python are few
BATCH_VALUES = 60_000  # visits times fits in one batch of single fits
FEWEST_MISSES_PER_CELL = 3  # with fewer, a cell's series costs more than its misses do
LAST_STEP = 1e-4  # convergence is quadratic, so taking this step leaves about 1e-8
MOST_UNPACKED = 10_000_000  # visits times patterns in one chunk, which bounds its memory


class Fitter:
    """Holds what every chunk of patterns needs. Its last training set is all the groups."""

    def __init__(self, survey: Survey, train: Flags, prior_sd: float, dense: bool) -> None:
        self.model = model = Model(survey, prior_sd)
        self.dense, self.sets, self.visits = dense, len(train), len(survey.group)
        self.train = np.vstack([train, np.ones(model.groups, bool)])
        self.estimable = Estimable(survey, model, self.train)
        self.set_of_score, self.group_of_score = np.nonzero(~train)
        shape = (1, len(self.train))  # the null model is one pattern, whose rule is dropped
        null_rule = RuleTerm(kept=np.zeros(shape, bool), fixed_at=np.zeros(shape))
        every_set = np.argwhere(np.ones(shape, bool))
        self.null = self._single_fit(np.zeros((self.visits, 1), bool), null_rule, every_set)
        collapses = len(model.misses.rows) >= FEWEST_MISSES_PER_CELL * len(model.cells.group)
        has_series = collapses and model.covariates <= 1
        self.series = TaylorSeries(model, self.null.coef[:, -1]) if has_series else None

    def chunk_size(self) -> int:
        return max(1, min(PATTERNS_IN_BATCH, MOST_UNPACKED // self.visits))

    @np.errstate(all="ignore")  # a fit that overflows is left to the single fit, or fails
    def fit(self, bits: Bits) -> Fits:
        inside = unpacked(bits, self.visits)
        rule = self.estimable.rule(inside)
        # A fit whose rule is dropped is the null model's.
        coef = np.repeat(self.null.coef[:, None], len(bits), axis=1)
        deviance = np.repeat(self.null.deviance[:, None], len(bits), axis=1)
        reason = np.tile(self.null.reason, (len(bits), 1))
        pending = rule.kept.copy()
        pending[:, -1] = False
        if pending.any() and not self.dense:
            pending &= ~self._batch_fit(inside, rule, coef, deviance)
            reason[rule.kept & ~pending] = CONVERGED
        if pending.any():
            solved = self._single_fit(inside, rule, np.argwhere(pending))
            coef[:, pending], deviance[:, pending] = solved.coef, solved.deviance
            reason[pending] = solved.reason
        coef[:-1] = np.where(self.estimable.nuisance.T[:, None], coef[:-1], np.nan)
        coef[-1, ~rule.kept] = np.nan
        return Fits(
            deviance=deviance[self.group_of_score, :, self.set_of_score].T,
            coef=coef[..., :-1].transpose(1, 2, 0) / self.model.scale,
            reason=reason[:, :-1],
            separated=rule.fixed_at[:, :-1] != 0,
            separating=np.tile(self.estimable.fixed_at[:-1].any(axis=0), (len(bits), 1)),
        )

    def _free(self, rule: RuleTerm) -> Flags:
        """(terms, patterns, sets)."""
        movable = self.estimable.nuisance & (self.estimable.fixed_at == 0)
        nuisance = np.repeat(movable.T[:, None], len(rule.kept), axis=1)
        return np.concatenate([nuisance, [rule.kept & (rule.fixed_at == 0)]])

    def _batch_fit(self, inside: Flags, rule: RuleTerm, coef: Floats, deviance: Floats) -> Flags:
        """Fill in the fits that plain steps finish, and say which those are."""
        batch, free = Batch.of(self.model, self.series, inside), self._free(rule)
        pooled = coef[..., -1].copy()
        base = np.repeat(self.null.intercept[:, -1:], inside.shape[1], axis=1)
        take_steps(batch, pooled, base, free[..., -1], self.train[-1], tolerance=0.3, most_steps=5)
        finished = np.zeros_like(rule.kept)
        for index, train in enumerate(self.train[:-1]):
            movable = free[..., index]
            trial = (pooled + self._null_shift(self.null.coef, index)) * movable
            trial[:-1] += self.estimable.fixed_at[index, :, None]
            intercept = base + self._null_shift(self.null.intercept, index)
            done = take_steps(batch, trial, intercept, movable, train, LAST_STEP, most_steps=15)
            scores = held_out_deviance(self.model, inside, trial, intercept, train)
            done &= np.isfinite(scores).all(axis=0)
            finished[:, index] = done
            np.copyto(coef[..., index], trial, where=done)
            np.copyto(deviance[..., index], scores, where=done)
        return finished

    def _null_shift(self, values: Floats, index: int) -> Floats:
        """Leaving out groups moves a rule's fit much as it moves the null's: (..., 1)."""
        converged = self.null.reason[index] == self.null.reason[-1] == CONVERGED
        return np.where(converged, values[:, index] - values[:, -1], 0.0)[:, None]

    @np.errstate(all="ignore")
    def _single_fit(self, inside: Flags, rule: RuleTerm, fits: Ints) -> Solution:
        """`fits` is (fits, 2): each one's pattern and set."""
        free, parts, solve = self._free(rule), [], fit_singly
        if self.dense:
            from heldout.engine.rules.fitting.dense_fit import fit_dense as solve
        for some in batches(len(fits), max(4, BATCH_VALUES // self.visits)):
            pattern, index = fits[some].T
            start = np.vstack([self.estimable.fixed_at[index].T, rule.fixed_at[pattern, index]])
            train = self.train[index].T.astype(np.float64)
            movable = free[:, pattern, index]
            x = inside.take(pattern, axis=1)
            parts.append(solve(self.model, x, start, movable, train))
        fields = zip(*(vars(part).values() for part in parts))
        return Solution(*(np.concatenate(arrays, axis=-1) for arrays in fields))


def fit_patterns(fitter: Fitter, bits: Bits, workers: Workers) -> Fits:
    slices = batches(len(bits), fitter.chunk_size())
    chunks = [bits[some] for some in slices]
    parts = workers.map("Fitting patterns", Fitter.fit, fitter, chunks, prefer_forks=True)
    whole: list[NDArray[Any]] = []  # filled as the parts come, so that nothing is held twice
    for some, part in zip(slices, parts, strict=True):
        arrays = vars(part).values()
        whole = whole or [np.empty((len(bits), *each.shape[1:]), each.dtype) for each in arrays]
        for target, values in zip(whole, arrays):
            target[some] = values
    return Fits(*whole)
