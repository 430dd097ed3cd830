"""Which coefficients a training set can estimate: aliasing and separation."""

from dataclasses import dataclass

import numpy as np

from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.rules.data.survey import Survey
from heldout.engine.rules.fitting.model import Model, sum_matrix, within_groups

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
        self.to_group = sum_matrix(survey.group, model.groups)
        self.cross = sum_matrix(survey.group, model.groups, self.centred.T)
        raw = np.column_stack([survey.covariates, survey.indicators]) / model.scale[:-1]
        squares = train @ np.add.reduceat(raw**2, survey.group_starts, axis=0)
        self.nuisance = squares > 0  # (sets, nuisance terms)
        # For each set, `centred @ to_basis` is an orthonormal basis of its kept columns.
        self.to_basis = np.zeros((len(train), len(self.unpenalised), len(self.unpenalised)))
        for index, norms in enumerate(np.sqrt(squares[:, self.unpenalised])):
            self._orthogonalise(index, norms)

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

    def rule(self, taken_in: Flags) -> RuleTerm:
        """`taken_in` is (visits, patterns)."""
        misses, detections = self.model.misses, self.model.detections
        inside = taken_in.astype(np.float64)
        detect_in = detections.to_group @ inside[detections.rows]
        miss_in = self.to_group @ inside - detect_in
        miss_out = np.bincount(misses.group)[:, None] - miss_in
        detect_out = np.bincount(detections.group)[:, None] - detect_in
        train = self.train.T.astype(np.float64)
        n_in, n_out = miss_in + detect_in, miss_out + detect_out
        within = (n_in * n_out / (n_in + n_out)).T @ train
        cross = (self.cross @ inside).reshape(-1, *n_in.shape)
        explained = np.einsum("jps,sjk->kps", cross.transpose(0, 2, 1) @ train, self.to_basis)
        kept = within > 0
        # This difference of squares cannot resolve the threshold, so it only finds the suspects.
        for pattern, index in np.argwhere(kept & ((explained**2).sum(axis=0) > 0.999 * within)):
            kept[pattern, index] = self._leaves_residual(inside[:, [pattern]], index)
        bounded_above = (detect_out * miss_in).T @ train > 0
        bounded_below = (detect_in * miss_out).T @ train > 0
        return RuleTerm(kept, SEPARATED_AT * kept * (1.0 * bounded_below - bounded_above))

    def _leaves_residual(self, inside: Floats, index: int) -> bool:
        rows = self.train[index, self.survey.group]
        residual = within_groups(inside, self.survey)[rows]
        basis = self.centred[rows] @ self.to_basis[index]
        for _ in range(2):
            residual -= basis @ (basis.T @ residual)
        return bool(np.linalg.norm(residual) > ALIASED * np.linalg.norm(inside[rows]))
