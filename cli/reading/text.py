"""Bytes as text."""

import webencodings

from heldout.schemas.refusal import Refusal


def decode(data: bytes, encoding: str, fix: str) -> str:
    try:
        text: str = webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise Refusal(
            f"the text's encoding is not {encoding}",
            fix,
            found=[f"line {line}: byte 0x{error.object[error.start]:02X}"],
        ) from None
    if "\0" in text:
        raise Refusal("this is binary data, or UTF-16 text without a byte-order mark", fix)
    return text
