"""Digests of bytes, of JSON, and of a table's values. README.md beside this gives the encoding."""

import hashlib
import json

import numpy as np
import polars as pl

from heldout.schemas.labels import PIECE, as_labels, distinct, is_text, levels

VERSION = "heldout.fingerprint/1"


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def json_digest(value: object) -> str:
    """Keys stay in their order, which can carry meaning."""
    return sha256(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def fingerprint(frame: pl.DataFrame) -> str:
    """The same for equal values in equal row order, however they were stored."""
    # Unnamed, as Polars takes a name such as ^a.*$ for a pattern.
    columns = sorted([values.name, *_column_digests(values.alias(""))] for values in frame)
    return json_digest([VERSION, frame.height, columns])


def _column_digests(values: pl.Series) -> list[str]:
    kind, text = "logical", b""
    if is_text(values.dtype):
        kind = "text"
        values, text = _ranks_and_text(values)
    elif values.dtype != pl.Boolean:
        kind, values = "number", values.cast(pl.Float64)
    nulls, content = hashlib.sha256(), hashlib.sha256()
    for start in range(0, len(values), PIECE):
        piece = values.slice(start, PIECE)
        if kind == "number":
            encoded = (piece.to_numpy() + 0.0).astype("<f8", copy=False)  # −0 + 0 is 0
            absent = np.isnan(encoded)
            encoded[absent] = 0.0
        else:
            absent = np.zeros(len(piece), bool)
            if piece.has_nulls():
                absent, piece = piece.is_null().to_numpy(), piece.fill_null(strategy="zero")
            filled = piece.to_numpy()
            encoded = filled.astype("<u4", copy=False) if kind == "text" else np.packbits(filled)
        nulls.update(np.packbits(absent).data)
        content.update(encoded.data)
    return [kind, nulls.hexdigest(), content.hexdigest(), sha256(text)]


def _ranks_and_text(values: pl.Series) -> tuple[pl.Series, bytes]:
    found, ranks = distinct(values)
    if not found.is_sorted():
        labels = as_labels(found)
        found, ranks = levels(labels), labels.to_physical().gather(ranks)
    lengths = found.str.len_bytes().to_numpy().astype("<u4").tobytes()
    return ranks, lengths + "".join(found.to_list()).encode()
