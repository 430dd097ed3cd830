"""Bytes as text."""

import webencodings

from heldout.schemas.refusal import Refusal


def decode(data: bytes, encoding: str, fix: str) -> str:
    try:
        text: str = webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        _check_not_binary(b"\0" in data, fix)
        line = len((error.object[: error.start] + b".").splitlines())
        raise Refusal(
            f"the text's encoding is not {encoding}",
            fix,
            found=[f"line {line}: byte 0x{error.object[error.start]:02X}"],
        ) from None
    _check_not_binary("\0" in text, fix)
    return text


def _check_not_binary(holds_zero: bool, fix: str) -> None:
    if holds_zero:
        problem = "this is binary data, or UTF-16 text that is cut short or has no byte-order mark"
        raise Refusal(problem, fix)
