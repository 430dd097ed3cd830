"""Labels are never merged, so a second spelling of one would silently make another."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from heldout.cli.reading.table import Table
from heldout.schemas.labels import levels, look_alikes
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import Refusal, listed, quoted
from heldout.schemas.table import Column, folded

# A leading zero makes a code, which is no number.
WHOLE = r"^-?(0|[1-9]\d*)$"
AS_FLOAT = r"^-?(0|[1-9]\d*)(,00?|\.\d*|(\.\d*)?[eE][-+]?\d+)$"

type Labelled = list[tuple[Table, Column]]


def similar_labels(table: Table) -> list[Notice]:
    return [
        Notice(
            code="similar_labels",
            message=f"{table.origin.name}: "
            + table.origin.schema.in_file_terms(f"column {values.name} has labels that look alike")
            + f" but count as different: {listed(map(quoted, alike))}",
        )
        for values in table.frame
        if isinstance(values.dtype, pl.Enum) and (alike := look_alikes(values))
    ]


def check_float_spellings(tables: Mapping[str, Table]) -> None:
    """Refuse 1 beside 1.0, or 100000 beside 1e+05, among the labels of one kind of thing."""
    by_subject: dict[str, Labelled] = defaultdict(list)
    for table in tables.values():
        for column in table.columns:
            if column.kind == "label":
                by_subject[column.labels or folded(column.name)].append((table, column))
    for columns in by_subject.values():
        if (floats := _spelt(columns, AS_FLOAT)).is_empty():
            continue
        pairs = _spelt(columns, WHOLE).join(floats, "number").sort("label", "label_right")
        declaring = [(table, column) for table, column in columns if column.declares]
        declared = set(_labels(declaring))
        for whole, as_float in pairs.select("label", "label_right").iter_rows():
            if not {whole, as_float} <= declared:
                refusal = _two_spellings(columns, whole, as_float)
                absent = whole if as_float in declared else as_float
                for key, table in tables.items():
                    if declaring and table is declaring[0][0]:
                        refusal.problem += f"; {quoted(absent)} is not in the {key} table"
                raise refusal


def _labels(columns: Labelled) -> pl.Series:
    found = (levels(table.frame[column.name]).alias("label") for table, column in columns)
    return pl.concat([pl.Series("label", dtype=pl.String), *found])


def _spelt(columns: Labelled, pattern: str) -> pl.DataFrame:
    labels = _labels(columns)
    own = labels.filter(labels.str.contains(pattern)).unique()
    return own.to_frame().with_columns(number=own.str.replace(",", ".").cast(pl.Float64))


def _two_spellings(columns: Labelled, whole: str, as_float: str) -> Refusal:
    def first(label: str) -> tuple[Table, Column, int]:
        table, column = next(each for each in columns if label in _labels([each]))
        return table, column, (table.frame[column.name].alias("") == label).arg_true()[0]

    other, other_column, other_row = first(whole)
    table, column, row = first(as_float)
    elsewhere = "" if other is table else f" ({other.origin.name}, column {other_column.name})"
    rows = {other_row: quoted(whole)} if other is table else {}
    refusal = Refusal(
        f"column {column.name} has {quoted(as_float)}, which would count as another label than "
        f"{quoted(whole)}{elsewhere}",
        "write each label in one way, as pandas and R may save a whole number as a float; "
        "if they do differ, rename one",
        rows=rows | {row: quoted(as_float)},
    )
    table.origin.place(refusal)
    return refusal
