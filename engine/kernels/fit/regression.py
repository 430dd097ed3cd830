"""One model fitted to any set of cells, and scored on the groups that it left out."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from heldout.engine.kernels.data.cells import Cells
from heldout.engine.kernels.data.masks import Mask
from heldout.engine.kernels.design.grams import Grams
from heldout.engine.kernels.design.layout import Layout
from heldout.engine.kernels.design.model import Model
from heldout.engine.kernels.fit.ridge_solver import Ridge, ridge
from heldout.engine.kernels.fit.submodels import SubmodelFits
from heldout.engine.numerics.arrays import Flags, Floats
from heldout.engine.numerics.gram import Moments
from heldout.engine.numerics.slices import reduce_by
from heldout.schemas.result import Failure

ROUNDING = 1e-13  # of a sum of squares: a smaller remainder has under three good digits


class Regression:
    """Its responses share their retained rows, and so every factorisation."""

    def __init__(
        self,
        model: Model,
        layout: Layout,
        grams: Grams,
        cells: Cells,
        mask: Mask,
        submodels: SubmodelFits,
    ) -> None:
        self.model, self.cells, self.study, self.fold_of = model, cells, mask.study, mask.fold_of
        self.columns = columns = layout.columns_of(model)
        self.submodels, self.narrower = submodels, submodels.claim(columns)
        self.grams = [gram.take(columns, axis=0).take(columns, axis=1) for gram in grams.products]
        folds = (self.fold_of[cells.group_of] == fold for fold in range(self.study.folds))
        self.fold_grams = [self._sum(own) for own in folds]
        self.total = sum(self.fold_grams[1:], self.fold_grams[0])
        self.supported = grams.supported[:, columns[-model.width :]]
        self.covariates = slice(model.width - len(model.covariates), None)
        signals, responses = columns[-model.width :][self.covariates] - 1, len(layout.responses)
        self.lowest, self.highest = grams.lowest[:, signals], grams.highest[:, signals]
        self.scatter = grams.scatter
        lowest = reduce_by(np.minimum, grams.lowest[:, :responses], cells.group_of)
        highest = reduce_by(np.maximum, grams.highest[:, :responses], cells.group_of)
        self.varies: Flags = (lowest < highest) & (self.scatter > 0)  # (groups, responses)

    def _sum(self, cells: Flags) -> Floats:
        first, *rest = (self.grams[cell] for cell in np.flatnonzero(cells))
        total: Floats = sum(rest, first)
        return total

    def _training(self, folds: tuple[int, ...]) -> Flags:
        return self.cells.training((self.fold_of[:, None] == folds).any(axis=1))

    def without_folds(self, folds: tuple[int, ...], alphas: Floats) -> Ridge:
        training = self._training(folds)

        def gram() -> Floats:
            rest = self.total - self.fold_grams[folds[0]]
            for fold in folds[1:]:
                rest -= self.fold_grams[fold]
            for cell in np.flatnonzero(~training):
                if self.fold_of[self.cells.group_of[cell]] not in folds:
                    rest -= self.grams[cell]
            return rest

        return self._fit(gram, training, alphas)

    def without(self, cells: Flags, alpha: float) -> Ridge:
        def gram() -> Floats:
            return self.total - self._sum(cells) if cells.any() else self.total

        return self._fit(gram, ~cells, np.array([alpha]))

    def alone(self, cells: Flags) -> Ridge:
        """Unpenalised."""
        return self._fit(partial(self._sum, cells), cells, np.zeros(1))

    def _fit(self, gram: Callable[[], Floats], cells: Flags, alphas: Floats) -> Ridge:
        if known := self.submodels.take(self.columns, cells, alphas):
            return known
        supported = np.logical_or.reduce(self.supported[cells])
        supported[self.covariates] = self._covariates_vary(cells)
        intercept = self.study.validation.baseline == "shared"
        fewer = [len(self.columns) - len(each) for each in self.narrower]
        fit, *rest = ridge(gram(), supported, len(self.model.covariates), alphas, intercept, fewer)
        for columns, other in zip(self.narrower, rest):
            self.submodels.keep(columns, cells, alphas, other)
        return fit

    def _covariates_vary(self, cells: Flags) -> Flags:
        vary: Flags = self.lowest[cells].min(axis=0) < self.highest[cells].max(axis=0)
        return vary

    def r2(self, fit: Ridge, fold: int) -> Floats:
        """Of the fold's groups, (responses, groups, alphas); NaN where a response is constant."""
        residual, scores = fit.residual, []
        flat = residual.reshape(-1, residual.shape[-1])
        for group in np.flatnonzero(self.fold_of == fold):
            own = np.flatnonzero(self.cells.group_of == group)
            error = sum(np.vecdot(flat @ self.grams[cell], flat) for cell in own)
            scatter = np.where(self.varies[group], self.scatter[group], np.nan)
            scores.append(1 - np.reshape(error, (len(scatter), -1)).clip(min=0) / scatter[:, None])
        return np.stack(scores, axis=1)

    def _is_constant(self, covariate: int, training: Flags) -> bool:
        """Exactly, or so nearly that its SD would be rounding."""
        if not self._covariates_vary(training)[covariate]:
            return True
        column = covariate - len(self.model.covariates)
        block = np.ix_([0, column], [0, column])
        gram = self.total[block] - sum(self.grams[c][block] for c in np.flatnonzero(~training))
        return bool(Moments.of(gram).scatter[0, 0] <= ROUNDING * self.total[column, column])

    def failures(self) -> Iterator[Failure]:
        """Those that hold for every response."""
        model, folds = self.model, range(self.study.folds)
        pairs = combinations(folds, 2) if model.is_nested(self.study.validation) else ()
        left_out = [*combinations(folds, 1), *pairs]
        counts = np.array([gram[0, 0] for gram in self.grams])
        for out in left_out if model.buffer(self.study) else ():
            if (rows := counts[self._training(out)].sum()) <= model.width:
                reason = (
                    f"{rows:,.0f} rows cannot fit {model.width:,} columns {_without(out)} and the "
                    "longest window on either side"
                )
                yield Failure("too_few_samples", reason)
        names = [(name, i + 1) for name, width in model.widths.items() for i in range(width)]
        for column in np.flatnonzero(~self.supported.any(axis=0)).tolist():
            name, component = names[column]
            if name in model.kernels and np.isinf((train := model.kernels[name].train).scale):
                reason = f"{name} adds nothing, as every {train.event} has the same {train.value}"
                yield Failure("unsupported_column", reason)
            elif name not in model.covariates:
                reason = f"column {component} of {name} is zero on every retained row"
                yield Failure("unsupported_column", reason + self._once_centred)
        for covariate, name in enumerate(model.covariates):
            for out in left_out:
                if self._is_constant(covariate, self._training(out)):
                    reason = f"{name} is constant {_without(out)}{self._once_centred}"
                    yield Failure("constant_covariate", reason)
        for group in np.flatnonzero(np.bincount(self.cells.group_of, counts) == 0):
            reason = f"{self.study.groups[group]} retains no sample, so has no R²; use fewer folds"
            yield Failure("constant_response", reason)

    @property
    def _once_centred(self) -> str:
        is_centred = self.study.validation.baseline == "recording"
        return ", less each recording's mean" if is_centred else ""

    def response_failures(self, response: int) -> Iterator[Failure]:
        for fold in range(self.study.folds):
            if not self.varies[self.fold_of == fold, response].any():
                group = self.study.groups[np.flatnonzero(self.fold_of == fold)[0]]
                reason = f"the response is constant in {group}, which leaves fold {fold + 1} no R²"
                yield Failure("constant_response", reason)


def _without(folds: tuple[int, ...]) -> str:
    return f"without fold {' and '.join(str(fold + 1) for fold in folds)}"
