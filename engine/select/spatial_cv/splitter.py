"""The folds of a sweep, the outer folds, and the two halves of a split."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Floats, Ints
from heldout.engine.select.data.sample import Sample
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.spatial_cv.blocks import Blocks, block_folds
from heldout.engine.select.spatial_cv.matching import matched_folds
from heldout.engine.select.spatial_cv.supplied import numbered
from heldout.engine.select.spatial_cv.variogram import Variogram
from heldout.schemas.refusal import Refusal, check_limit
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import SelectSpec

MOST_FOLD_ROWS = 200_000_000
SPLIT_TARGETS = (6, 16, 36, 100)
LEAST_HALF = 10


@dataclass(frozen=True)
class Partition:
    number: Ints  # each row's fold, from 0
    folds: list[Fold]
    blocks: Blocks | None
    is_random: bool = False


@dataclass(frozen=True)
class Splitter:
    """Makes folds for any rows, by one spec."""

    spec: SelectSpec
    warnings: Warnings
    domain: Floats | None  # its places
    where: str = ""  # names an outer fold, so that its warnings are not read as the main sweep's

    def least_block_side(self, variogram: Variogram | None) -> float:
        """The residuals' range, or else 0. Without `auto_range` there is no variogram."""
        if variogram and variogram.range is None:
            message = "auto_range found no range, so it leaves the blocks as they are"
            self.warnings.add("no_range", self.where + message)
        return (variogram and variogram.range) or 0.0

    def inner(
        self, sample: Sample, labels: pl.Series | None, least_side: float, outer: int
    ) -> Partition:
        if labels is not None:
            return self.supplied(sample, labels, "folds")
        if self.spec.method == "random_kfold":
            return self._random(sample, self.spec.k, outer)
        return self.spatial(sample, self.spec.k, least_side, outer)

    def spatial(self, sample: Sample, k: int, least_side: float, outer: int) -> Partition:
        if self.spec.method != "knndm" or self.domain is None:
            return self._blocked(sample, k, least_side, nested=bool(outer))
        number = matched_folds(sample, self.domain, k, self.spec.buffer, self.spec.seed)
        if number is None:
            return self._random(sample, k, outer)
        self._warn_if_fewer(k, int(number.max()) + 1, "clusters")
        return self._partition(sample, number, None, "k")

    def _random(self, sample: Sample, k: int, outer: int) -> Partition:
        shuffle = np.random.default_rng([self.spec.seed, outer]).permutation(len(sample))
        self._warn_if_fewer(k, len(sample), "rows")
        return replace(self._partition(sample, shuffle % k, None, "k"), is_random=True)

    def _presence(self, sample: Sample) -> Floats | None:
        return sample.response if self.spec.family == "binomial" else None

    def supplied(self, sample: Sample, labels: pl.Series, key: str) -> Partition:
        return self._partition(sample, numbered(labels, sample.rows, key), None, key)

    def _blocked(self, sample: Sample, k: int, least_side: float, nested: bool) -> Partition:
        size = self.spec.block_size
        blocks = block_folds(sample.xy, self._presence(sample), k, 3 * k, size, least_side)
        if nested and least_side and not blocks.fold.any():
            message = f"the range of {least_side:.4g} m leaves one block, so the blocks ignore it"
            self.warnings.add("range_ignored", self.where + message)
            return self._blocked(sample, k, 0, nested)
        if not blocks.fold.any():
            width, height = np.ptp(sample.xy, axis=0)
            used = f"{least_side:.6g} m" if least_side else "not used"
            raise Refusal(
                f"all points fall in one block: the extent is {width:.6g} by {height:.6g} m, "
                f"block_size is {size or 'not set'} and the range is {used}",
                "lower block_size, turn off auto_range, or supply `folds`",
            )
        self._warn_if_fewer(k, int(blocks.fold.max()) + 1, "occupied blocks")
        return self._partition(sample, blocks.fold, blocks, "k")

    def _warn_if_fewer(self, k: int, units: int, what: str) -> None:
        if units < k:
            message = f"{units} folds, not {k}: there are only {units} {what}"
            self.warnings.add("k_reduced", self.where + message)

    def _partition(
        self, sample: Sample, number: Ints, blocks: Blocks | None, key: str
    ) -> Partition:
        sizes = np.bincount(number)
        if len(sizes) < 2:
            raise Refusal("there is only one fold, and two are needed", "add a fold", key=key)
        check_limit(
            len(sizes) * len(sample), MOST_FOLD_ROWS, "folds times rows", "use fewer", key=key
        )
        if sizes.max() > 3 * sizes.min():
            message = f"folds range from {sizes.min():,} to {sizes.max():,} rows"
            self.warnings.add("folds_unbalanced", self.where + message)
        folds = [Fold.of(sample.place, number == k, self.spec.buffer) for k in range(len(sizes))]
        return Partition(number, folds, blocks)

    def halves(self, sample: Sample) -> Fold:
        """It trains on the selection half, and tests on the estimation half."""
        for target in SPLIT_TARGETS:
            number = block_folds(sample.xy, self._presence(sample), 2, target, None, 0).fold
            fold = Fold.of(sample.place, number == 1, self.spec.buffer)
            if min(len(fold.train), len(fold.test)) >= LEAST_HALF:
                if target != SPLIT_TARGETS[0]:
                    message = f"the halves come from about {target} blocks, as 6 left one too small"
                    self.warnings.add("split_refined", message)
                return fold
        raise Refusal(
            f"a split needs {LEAST_HALF} rows in each half, but selection has {len(fold.train)} "
            f"and estimation {len(fold.test)}",
            "lower the buffer, or use `outer` instead",
            key="select_on",
        )
