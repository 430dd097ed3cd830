"""Codes such as -9999, which stand for a missing number and must not be fitted as one."""

import numpy as np
import polars as pl

from heldout.schemas.cells import VAST
from heldout.schemas.refusal import SHOWN, Refusal, counted

CODES = (-999, -9999, -99999, -32768, -2147483648)


def code_among(values: pl.Series) -> float | None:
    """A least or greatest value that looks like a code, and stands apart from the rest."""
    numbers = values.alias("").cast(pl.Float64)
    if not (_looks_like_code(numbers.min()) or _looks_like_code(numbers.max())):
        return None
    finite = numbers.filter(numbers.is_finite()).to_numpy()
    for code in (float(finite.min()), float(finite.max())) if len(finite) else ():
        if _looks_like_code(code) and _stands_apart(code, finite[finite != code]):
            return code
    return None


def check_no_codes(values: pl.Series) -> None:
    if (code := code_among(values)) is None:
        return
    written = str(int(code)) if code in CODES else repr(code)
    rows = (values.alias("").cast(pl.Float64) == code).arg_true()
    raise Refusal(
        f"column {values.name} holds {written} in {counted(len(rows), 'row')}, "
        "which looks like a code for no data",
        f'list it in `read.missing`: `read: {{missing: [NA, "{written}"]}}`; '
        "if it is a true value, write `read: {missing: [NA]}`",
        rows=dict.fromkeys(rows.head(SHOWN), written),
    )


def _looks_like_code(value: object) -> bool:
    return isinstance(value, float) and (value in CODES or abs(value) > VAST)


def _stands_apart(code: float, others: np.ndarray) -> bool:
    if not len(others):
        return True
    low, high = float(others.min()), float(others.max())
    return code < 0 <= low or max(low - code, code - high) > high - low
