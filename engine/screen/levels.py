"""A factor's levels. Each table types its own columns, so 0.10 in one may be 0.1 in another."""

import polars as pl

from heldout.schemas.cells import infer, label_values, to_text
from heldout.schemas.refusal import Refusal, quoted
from heldout.schemas.screen.spec import Level, level_text


def typed(levels: pl.Series) -> pl.Series:
    """As integers, floats, logicals or text. The reader gives floats and labels."""
    plain = levels.alias("")
    if plain.dtype.is_float() and ((plain == plain.floor()) & (plain.abs() < 2**53)).all():
        return levels.cast(pl.Int64)
    return levels.cast(pl.String) if isinstance(levels.dtype, pl.Enum) else levels


def from_spec(levels: list[Level]) -> pl.Series:
    """Typed as a column of them would be, unless that would lose or merge some."""
    texts = pl.Series([level_text(level) for level in levels])
    inferred = infer(texts)
    return typed(inferred) if inferred.drop_nulls().n_unique() == len(texts) else texts


def check_one_spelling(name: str, levels: pl.Series) -> None:
    """With no plan to match them to, 1 and 1.0, or a stray space, would split a condition."""
    texts = to_text(levels.alias("").unique(maintain_order=True))
    meanings = to_text(label_values(texts)).fill_null(texts.str.strip_chars())
    for meaning in meanings.filter(meanings.is_duplicated()).head(1):
        one, other, *_ = map(quoted, texts.filter(meanings == meaning))
        raise Refusal(
            f"column {name} has both {one} and {other}, which would count as two levels",
            "write each level in one way, or list the levels that were planned under `levels`",
            table="results",
        )
