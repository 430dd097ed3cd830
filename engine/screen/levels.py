"""A factor's levels. Each table types its own columns, so 0.10 in one may be 0.1 in another."""

import polars as pl

from heldout.schemas.cells import LOGICAL_WORDS, infer, to_number, to_text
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


def _values(texts: pl.Series) -> pl.Series:
    """Null for a word. True and false are 1 and 0."""
    logicals = texts.str.to_lowercase().replace_strict(LOGICAL_WORDS, default=None)
    return to_number(texts).fill_nan(None).fill_null(logicals.cast(pl.Float64))


def spelt_as(levels: pl.Series, known: pl.Series) -> pl.Series:
    """The levels as text. One that `known` has in another spelling takes that spelling."""
    texts, spellings = to_text(levels.alias("")), to_text(known.alias("").unique())
    by_value = pl.DataFrame({"value": _values(spellings), "text": spellings}).drop_nulls()
    by_value = by_value.unique("value", keep="none")
    twins = _values(texts).replace_strict(*by_value, default=None, return_dtype=pl.String)
    return texts.zip_with(texts.is_in(spellings.implode()), twins.fill_null(texts))


def check_one_spelling(name: str, levels: pl.Series) -> None:
    """With no plan to match them to, 1 and 1.0, or a stray space, would split a condition."""
    texts = to_text(levels.alias("").unique(maintain_order=True))
    meanings = to_text(_values(texts)).fill_null(texts.str.strip_chars())
    for meaning in meanings.filter(meanings.is_duplicated()).head(1):
        one, other, *_ = map(quoted, texts.filter(meanings == meaning))
        raise Refusal(
            f"column {name} has both {one} and {other}, which would count as two levels",
            "write each level in one way, or list the levels that were planned under `levels`",
            table="results",
        )
