"""The response as numbers that suit its family."""

import polars as pl

from heldout.schemas.cell_checks import bad_cells
from heldout.schemas.cells import spelt_as, to_number, to_text
from heldout.schemas.labels import is_text
from heldout.schemas.refusal import Refusal, did_you_mean, listed, quoted
from heldout.schemas.select.spec import SelectSpec
from heldout.schemas.table import column_named


def response_values(spec: SelectSpec, points: pl.DataFrame) -> pl.Series:
    values = column_named(points, spec.response)
    if spec.positive is not None:
        return _presences(to_text(values), spec.positive)

    def refusal(wrong: pl.Series, rule: str, fix: str) -> Refusal:
        rule = f"the response, {values.name}, must be {rule}"
        return bad_cells(values, wrong, rule, fix, "points")

    if is_text(values.dtype):
        wrong = values.is_not_null() & to_number(values.cast(pl.String)).is_null()
        fix = "name a numeric column, correct those cells, or list the word in `read.missing`"
        if len(labels := _labels(values)) <= 2:
            fix = f"say which label means presence, as in `positive: {quoted(labels[-1])}`"
        raise refusal(wrong, "numeric", fix)
    numbers = values.cast(pl.Float64)
    known = numbers.is_finite().fill_null(False)
    if spec.family == "binomial" and (wrong := known & ~numbers.is_in([0.0, 1.0])).any():
        fix = "for two other values give `positive`; for counts use `family: poisson`"
        raise refusal(wrong, "0 or 1 under the binomial family", fix)
    if spec.family == "poisson" and (wrong := known & (numbers < 0)).any():
        fix = "correct the negative counts, list a no-data code in `read.missing`, or change family"
        raise refusal(wrong, "a count of 0 or more under the poisson family", fix)
    return numbers


def _labels(values: pl.Series) -> list[str]:
    return sorted(values.drop_nulls().unique().cast(pl.String))


def _presences(values: pl.Series, positive: str) -> pl.Series:
    labels = _labels(values)
    if len(labels) > 2:
        raise Refusal(
            f"the response, {values.name}, must have two labels, but has {len(labels):,}: "
            f"{listed(map(quoted, labels))}",
            "spell each class one way, and list a word for no data in `read.missing`",
            table="points",
        )
    positive = str(spelt_as(pl.Series([positive]), pl.Series(labels, dtype=pl.String))[0])
    if len(labels) == 2 and positive not in labels:
        problem = f"{values.name} has no label {quoted(positive)}{did_you_mean(positive, labels)}"
        raise Refusal(problem, f"name {' or '.join(map(quoted, labels))}", key="positive")
    return (values == positive).cast(pl.Float64)


def check_varies(spec: SelectSpec, response: pl.Series) -> None:
    if response.n_unique() > 1:
        return
    problem, fix = f"the response, {spec.response}, is constant", "name a column that varies"
    if spec.family == "binomial":
        problem += ": its complete rows are all of one class"
        fix += ", with both presences and absences"
    raise Refusal(problem, fix, table="points")
