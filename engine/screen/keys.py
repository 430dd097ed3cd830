"""Each row's condition, replicate and target, however its table gives them.

A *design* is a condition apart from any thresholds: what was simulated.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from heldout.engine.numerics.arrays import Ints
from heldout.engine.screen.levels import typed
from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.cells import spelt_as, to_number, to_text
from heldout.schemas.labels import as_labels, distinct, levels
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.screen.spec import KEY, ScreenSpec
from heldout.schemas.table import column_named

ONLY_TARGET = "all"


@dataclass(frozen=True)
class Designs:
    labels: pl.Series
    factors: dict[str, pl.Series]  # each one's level in each design

    @classmethod
    def of(cls, spec: ScreenSpec, factors: dict[str, pl.Series]) -> Designs:
        labels = labelled(factors) if spec.factors else to_text(factors["condition"])
        if (repeated := labels.is_duplicated()).any():
            problem = f"two conditions would both be labelled {quoted(labels.filter(repeated)[0])}"
            raise Refusal(problem, "take the | out of their levels", key="factors")
        return cls(labels, factors)

    def places(self, labels: pl.Series) -> Ints:
        """Of these designs, which are all known."""
        known = {label: place for place, label in enumerate(self.labels)}
        return np.array([known[label] for label in labels], np.intp)

    def __getitem__(self, places: Ints) -> Designs:
        factors = {name: own.gather(places) for name, own in self.factors.items()}
        return Designs(self.labels.gather(places), factors)


def labelled(factors: dict[str, pl.Series]) -> pl.Series:
    """Such as n=50|method=welch."""
    first, *rest = (f"{name}=" + to_text(own.alias("")) for name, own in factors.items())
    for part in rest:
        first = first + "|" + part
    return first


@dataclass(frozen=True)
class KeyedTable:
    name: str  # of the spec's key
    keys: pl.DataFrame
    given: pl.DataFrame  # the columns that it came with
    designs: Designs  # in order of first appearance

    @classmethod
    def of(cls, spec: ScreenSpec, table: pl.DataFrame, name: str) -> KeyedTable:
        if spec.factors:
            designs, design = _designs(spec, table, name)
            condition = as_labels(designs.labels).gather(design)
        else:
            condition = table["condition"]
            designs = Designs.of(spec, {"condition": condition.unique(maintain_order=True)})
        only = as_labels(pl.Series([ONLY_TARGET])).new_from_index(0, table.height)
        keys = pl.DataFrame(
            {"condition": condition, "target": table.get_column("target", default=only)}
        )
        if "replicate" not in table.columns:
            replicate = _numbered(keys)
        else:
            replicate = _in_digits(table["replicate"]) if spec.replicates else table["replicate"]
        return cls(name, keys.with_columns(replicate=replicate).select(KEY), table, designs)

    @property
    def is_numbered(self) -> bool:
        """Its replicates are known only by the order of its rows."""
        return "replicate" not in self.given.columns

    def labelled_as(self, planned: Designs) -> KeyedTable:
        """With its levels spelt as the plan has them."""
        own, condition = self.designs, self.keys["condition"]
        texts = {name: spelt_as(own.factors[name], each) for name, each in planned.factors.items()}
        if (labels := labelled(texts)).equals(own.labels):
            return self
        condition = _relabelled(condition, labels.gather(own.places(levels(condition))))
        return replace(self, keys=self.keys.with_columns(condition=condition))


def _designs(spec: ScreenSpec, table: pl.DataFrame, key: str) -> tuple[Designs, pl.Series]:
    """And each row's place among them."""
    factors = {name: column_named(table, name) for name in spec.factors}
    design = pl.zeros(table.height, pl.UInt32, eager=True)
    for name, values in factors.items():
        if values.has_nulls():
            fix = (
                "fill in those cells. Among numbers, a word such as none or NULL is missing, so "
                'rename that level; among words, `read: {missing: [""]}` makes NA a level'
            )
            raise bad_cells(values, values.is_null(), f"column {name} must be given", fix, key)
        found, index = distinct(values.alias(""))
        _, design = distinct(design.cast(pl.Int64) * len(found) + index)
    first = design.arg_unique()
    own = {name: typed(values.gather(first)) for name, values in factors.items()}
    return Designs.of(spec, own), design.gather(first).arg_sort().gather(design)


def _relabelled(labels: pl.Series, names: pl.Series) -> pl.Series:
    """`names` has one for each of their levels."""
    return as_labels(names).gather(labels.to_physical())


def _in_digits(replicates: pl.Series) -> pl.Series:
    """Planned by their count, they are numbers: R writes 1e+05, and file names have 007."""
    written = levels(replicates)
    digits = to_text(to_number(written)).fill_null(written)
    return replicates if digits.equals(written) else _relabelled(replicates, digits)


def numbers_as_labels(count: int) -> pl.Series:
    return as_labels(pl.int_range(1, count + 1, eager=True).cast(pl.String))


def _numbered(keys: pl.DataFrame) -> pl.Series:
    place = keys.select(pl.int_range(pl.len()).over(keys.columns)).to_series()
    return numbers_as_labels(place.to_numpy().max(initial=-1) + 1).gather(place)
