"""The rows that a source's `where` keeps."""

from dataclasses import replace

import polars as pl

from heldout.engine.numerics.expressions.translator import Translator, alias
from heldout.schemas.cells import plain_numbers
from heldout.schemas.conforming import check_stored_type, conformed
from heldout.schemas.expression import Expression
from heldout.schemas.refusal import counted
from heldout.schemas.spec import Reading
from heldout.schemas.table import Column, Kind, folded


def kept_rows(
    where: Expression,
    key: str,
    stored: dict[Column, pl.Series],
    header: list[str],
    reading: Reading,
) -> tuple[pl.Series, list[str]]:
    """A flag for each row, and a sentence for each text that was sought and not found.

    A cell that the analysis would refuse is no fault here, so that `where` can leave it out.
    """
    by_name, tested = {folded(column.name): column for column in stored}, {}
    for name in where.columns:
        if (column := by_name.get(folded(name))) is None:
            raise where.no_column(name, header)
        plain = plain_numbers(stored[column], reading.missing) if column.kind == "number" else None
        if plain is not None:
            stored[column] = plain  # which spares parsing them again
            tested[name] = key, plain.alias(column.name)
            continue
        kind: Kind = "label" if column.kind == "label" else "inferred"
        lenient = replace(column, kind=kind, nullable=True)
        check_stored_type(stored[column].dtype, lenient)
        tested[name] = key, conformed(stored[column], lenient, reading.missing)
    translator, count = Translator(where, tested, key), len(next(iter(stored.values())))
    rows = pl.DataFrame({alias(name): values for name, (_, values) in tested.items()}, height=count)
    kept = rows.with_columns(kept=translator.test().fill_null(False))["kept"]
    if count and not kept.any():
        unmatched = "".join(f"; {sentence}" for sentence in translator.unmatched)
        problem = f"keeps none of the {counted(count, 'row')}{unmatched}"
        raise where.refusal(problem, "say which rows to keep, not which to leave out")
    return kept, list(translator.unmatched)
