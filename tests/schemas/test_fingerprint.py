import csv
import hashlib
import json
import math
import struct

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CASES, run

from heldout.schemas.fingerprint import PIECE, fingerprint

SCHEMA = {"text": pl.String, "number": pl.Float64, "logical": pl.Boolean}


def sha(data):
    return hashlib.sha256(data).hexdigest()


def bits(flags):
    digits = "".join("1" if flag else "0" for flag in flags)
    return bytes(int(digits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(digits), 8))


def as_documented(table):
    """docs/artifacts.md, in the standard library alone, from `{name: (kind, cells)}`."""
    columns = []
    for name, (kind, stored) in sorted(table.items()):
        cells, words = [None if cell != cell else cell for cell in stored], []
        if kind == "logical":
            values = bits(cells)
        elif kind == "number":
            values = b"".join(struct.pack("<d", cell or 0.0) for cell in cells)
        else:
            words = sorted(set(cells) - {None})
            ranks = (0 if cell is None else words.index(cell) for cell in cells)
            values = b"".join(struct.pack("<I", rank) for rank in ranks)
        lengths = b"".join(struct.pack("<I", len(word.encode())) for word in words)
        parts = (bits(cell is None for cell in cells), values, lengths + "".join(words).encode())
        columns.append([name, kind, *map(sha, parts)])
    whole = ["heldout.fingerprint/1", len(cells), columns]
    return sha(json.dumps(whole, separators=(",", ":")).encode())


def by_kind(rows):
    return {kind: (kind, [row[at] for row in rows]) for at, kind in enumerate(SCHEMA)}


def test_a_manifests_fingerprints_follow_from_the_csv_files_alone(tmp_path):
    case = CASES / "screen" / "boundaries"
    manifest = json.loads(run("screen", case / "spec.yaml", "-o", tmp_path, "--json").ok().stdout)
    logical = {"1": True, "true": True, "0": False, "false": False, "": None, "na": None}
    for key, answer in {"roster": "affected", "results": "flag"}.items():
        rows = list(csv.DictReader((case / f"{key}.csv").read_text().splitlines()))
        labels = ("condition", "replicate", "target")
        table = {name: ("text", [row[name] for row in rows]) for name in labels}
        table[answer] = ("logical", [logical[row[answer].lower()] for row in rows])
        assert manifest["inputs"][key]["fingerprint"] == as_documented(table)


@given(st.lists(st.tuples(*(st.none() | s for s in (st.text(), st.floats(), st.booleans())))))
def test_the_fingerprint_is_the_documented_encoding(rows):
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
    assert fingerprint(frame) == as_documented(by_kind(rows))


def test_the_encoding_holds_across_the_pieces_of_a_long_column():
    rows = [("b", -0.0, True), (None, math.nan, None), ("a", 2.5, False)] * (PIECE // 3 + 2)
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
    assert fingerprint(frame) == as_documented(by_kind(rows))


@pytest.mark.parametrize("text", [pl.Categorical, pl.Enum(["unused", "b", "a"])])
def test_storage_and_column_order_do_not_matter(text):
    frame = pl.DataFrame({"x": ["b", None, "a"], "y": [1.0, 0.0, None]})
    stored = pl.concat([frame[:1], frame[1:]]).cast({"x": text, "y": pl.Int8}).select("y", "x")
    assert fingerprint(stored) == fingerprint(frame)


def test_tables_that_differ_slightly_have_different_fingerprints():
    columns = [["a", "bc"], ["ab", "c"], ["bc", "a"], ["a", ""], ["a", None], ["1", "0"]]
    columns += [[1.0, 0.0], [1.0, None], [1.0, 5e-324], [True, False], [True, None]]
    frames = [pl.DataFrame({name: column}) for name in "xy" for column in columns]
    assert len(set(map(fingerprint, frames))) == len(frames)
