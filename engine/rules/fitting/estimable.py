"""Which coefficients a training set can estimate: aliasing and separation."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.rules.data.survey import Survey
from heldout.engine.rules.fitting.loops import weighted_sums
from heldout.engine.rules.fitting.model import Model, sum_by, within_groups

ALIASED = 1e-7
SEPARATED_AT = 20.0


@dataclass(frozen=True)
class RuleTerm:
    """Both (patterns, training sets)."""

    kept: Flags
    fixed_at: Floats  # ±20 where the rule separates the outcomes, else 0


class Estimable:
    """For each of `train`'s sets of groups, (sets, groups)."""

    def __init__(self, survey: Survey, model: Model, train: Flags) -> None:
        self.survey, self.model, self.train = survey, model, train
        self.unpenalised = np.flatnonzero(model.penalty[:-1] == 0)
        self.centred = within_groups(model.design[:, self.unpenalised], survey)
        self.columns = np.ascontiguousarray(np.c_[np.ones(len(self.centred)), self.centred])
        # Covariates are centred, so that one far from zero is not taken for a constant.
        scaled = survey.covariates / model.scale[: model.covariates]
        spreads = [scaled[own[survey.group]].var(axis=0) for own in train]
        visits = train @ np.bincount(survey.group)
        indicators = np.ascontiguousarray(survey.indicators)
        counts = train @ sum_by(survey.group, model.groups, indicators)
        squares = np.column_stack([visits[:, None] * spreads, counts])
        self.nuisance = squares > 0  # (sets, nuisance terms)
        # For each set, `centred @ to_basis` is an orthonormal basis of its kept columns.
        self.to_basis = np.zeros((len(train), len(self.unpenalised), len(self.unpenalised)))
        for index, norms in enumerate(np.sqrt(squares[:, self.unpenalised])):
            self._orthogonalise(index, norms)
        self.fixed_at = self._separating_covariates()  # (sets, nuisance terms), on model's scale

    def _separating_covariates(self) -> Floats:
        """A covariate with two values sorts the visits as a rule does, and can separate as one."""
        fixed_at = np.zeros(self.nuisance.shape)
        for term, values in enumerate(self.survey.covariates.T):
            if len(distinct := np.unique(values)) == 2:
                higher = (values == distinct[1])[:, None]
                n_in = sum_by(self.survey.group, self.model.groups, higher)
                step = (distinct[1] - distinct[0]) / self.model.scale[term]
                fixed_at[:, term] = self._separation(higher, n_in)[0] / step
        return np.where(self.nuisance, fixed_at, 0.0)

    def _separation(self, inside: Flags, n_in: Floats) -> Floats:
        """±20 where no training group bounds the coefficient, else 0: (columns, sets)."""
        misses, detections = self.model.misses, self.model.detections
        detect_in = detections.by_group(inside.take(detections.rows, 0))
        miss_in = n_in - detect_in
        miss_out = np.bincount(misses.group)[:, None] - miss_in
        detect_out = np.bincount(detections.group)[:, None] - detect_in
        bounded_above = (detect_out * miss_in).T @ self.train.T > 0
        bounded_below = (detect_in * miss_out).T @ self.train.T > 0
        fixed_at: Floats = SEPARATED_AT * (1.0 * bounded_below - bounded_above)
        return fixed_at

    def _orthogonalise(self, index: int, norms: Floats) -> None:
        rows = self.train[index, self.survey.group]
        columns = np.linalg.qr(self.centred[rows], mode="r") if len(norms) else self.centred
        to_basis = self.to_basis[index]
        for j, term in enumerate(self.unpenalised):
            weights, basis = np.eye(len(norms))[j], columns @ to_basis
            for _ in range(2):  # once more removes what rounding left
                weights = weights - to_basis @ (basis.T @ (columns @ weights))
            residual = np.linalg.norm(columns @ weights)
            self.nuisance[index, term] &= residual > ALIASED * norms[j]
            if self.nuisance[index, term]:
                to_basis[:, j] = weights / residual

    def rule(self, inside: Flags) -> RuleTerm:
        """`inside` is (visits, patterns)."""
        train = self.train.T.astype(np.float64)
        sums = weighted_sums(self.survey.group, self.model.groups, self.columns, inside)
        n_in = sums[:, 0]
        n_out = np.bincount(self.survey.group)[:, None] - n_in
        within = (n_in * n_out / (n_in + n_out)).T @ train
        cross = np.tensordot(sums[:, 1:], train, (0, 0))
        explained = np.einsum("jps,sjk->kps", cross, self.to_basis)
        kept = within > 0
        # This difference of squares cannot resolve the threshold, so it only finds the suspects.
        for pattern, index in np.argwhere(kept & ((explained**2).sum(axis=0) > 0.999 * within)):
            column = inside[:, [pattern]].astype(np.float64)
            kept[pattern, index] = self._leaves_residual(column, index)
        return RuleTerm(kept, kept * self._separation(inside, n_in))

    def _leaves_residual(self, inside: Floats, index: int) -> bool:
        rows = self.train[index, self.survey.group]
        residual = within_groups(inside, self.survey)[rows]
        basis = self.centred[rows] @ self.to_basis[index]
        for _ in range(2):
            residual -= basis @ (basis.T @ residual)
        return bool(np.linalg.norm(residual) > ALIASED * np.linalg.norm(inside[rows]))
