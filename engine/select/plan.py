"""All that is settled before any fit: the rows, their folds, and the size of the job."""

from dataclasses import dataclass

import polars as pl

from heldout.engine.numerics.arrays import Floats
from heldout.engine.select.data.grid import domain_places
from heldout.engine.select.data.sample import Sample, build_sample, labels_in
from heldout.engine.select.learners.checks import check_folds, check_size
from heldout.engine.select.learners.interface import Fold
from heldout.engine.select.spatial_cv.splitter import Partition, Splitter
from heldout.engine.select.spatial_cv.supplied import identifiers, inner_labels
from heldout.engine.select.spatial_cv.variogram import Variogram, estimate_variogram
from heldout.schemas.inputs import Inputs
from heldout.schemas.refusal import Refusal
from heldout.schemas.result import Warnings
from heldout.schemas.select.spec import FITS_A_SWEEP, SelectSpec


@dataclass(frozen=True)
class Plan:
    spec: SelectSpec
    inputs: Inputs
    warnings: Warnings
    sample: Sample  # every complete row
    domain: Floats | None  # its places
    ids: pl.Series | None  # like `labels`, one for each row of `points`
    labels: pl.Series | None  # of the inner folds, if they are supplied
    halves: Fold | None
    outer: Partition | None
    estimated_fits: int
    # Of the main sweep:
    rows: Sample
    partition: Partition
    variogram: Variogram | None  # if the folds needed it


def prepare(spec: SelectSpec, inputs: Inputs) -> Plan:
    points, warnings = inputs.tables["points"], Warnings()
    sample = build_sample(spec, points, warnings)
    domain = domain_places(spec, inputs, sample)
    splitter = Splitter(spec, warnings, domain)
    ids = identifiers(spec, points, sample)
    labels = inner_labels(spec, inputs, sample, ids)
    outer_column = spec.outer.column if spec.outer else None
    outer_labels = labels_in(points, outer_column) if outer_column else None
    halves = splitter.halves(sample) if spec.select_on == "split" else None
    rows = sample[halves.train] if halves else sample
    k = spec.k if labels is None else _count_labels(labels, rows)
    fits = _estimated_fits(spec, rows, k, outer_labels)
    # The variogram can be slow, so it follows every check that does not need its range.
    check_size(spec, rows, folds=1, tested=max(len(rows), len(halves.test) if halves else 0))
    variogram = estimate_variogram(rows) if spec.auto_range else None
    least_side = splitter.least_block_side(variogram)
    partition, outer = splitter.inner(rows, labels, least_side, 0), None
    if spec.outer and spec.outer.k:
        outer = splitter.spatial(sample, spec.outer.k, least_side, 0)
    elif outer_labels is not None:
        outer = splitter.supplied(sample, outer_labels, "outer")
    check_folds(spec, rows, partition.folds)
    return Plan(
        spec=spec,
        inputs=inputs,
        warnings=warnings,
        sample=sample,
        domain=domain,
        ids=ids,
        labels=labels,
        halves=halves,
        outer=outer,
        estimated_fits=fits,
        rows=rows,
        partition=partition,
        variogram=variogram,
    )


def _count_labels(labels: pl.Series, sample: Sample) -> int:
    return labels.gather(sample.rows).drop_nulls().n_unique()


def _estimated_fits(spec: SelectSpec, sample: Sample, k: int, outer: pl.Series | None) -> int:
    if outer is not None:
        outer_folds = _count_labels(outer, sample)
    else:
        outer_folds = spec.outer.k if spec.outer and spec.outer.k else 0
    # Each step tries every candidate that remains.
    sets = sum(range(len(spec.candidates), 0, -1)[: spec.max_vars])
    limit = spec.max_fits or FITS_A_SWEEP * (1 + outer_folds)
    if (fits := k * sets * (1 + outer_folds)) > limit:
        raise Refusal(
            f"the run may need {fits} fits ({k} folds, {sets} sets, {1 + outer_folds} sweeps), "
            f"which is more than {limit}",
            "raise max_fits, or set max_vars, or use fewer candidates",
            key="max_fits",
        )
    return fits
