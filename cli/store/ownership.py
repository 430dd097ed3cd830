"""Which files of a damaged artifact are shown to be heldout's by their contents."""

import json
import re
from pathlib import Path

from heldout.cli.store.artifact import claimed_schema, is_plain_file
from heldout.cli.store.files import read_bytes
from heldout.cli.store.parquet import stamped_kind
from heldout.schemas.manifest import MANIFEST, SCHEMA, Manifest

OPENING = re.compile(rf'\s*{{\s*"schema":\s*"{SCHEMA.pattern}",\s*"run":\s*"[0-9a-f]{{64}}"')
LISTED = re.compile(r'"file":\s*"(\w+\.parquet)"|"path":\s*"(inputs/\w[\w.]*)"')
KEYS = {"checksum", *(field.alias or name for name, field in Manifest.model_fields.items())}


def proven_files(folder: Path, entries: list[str]) -> dict[str, str]:
    """Each such file of a folder with no whole manifest, and its kind of artifact."""
    plain = [entry for entry in entries if is_plain_file(folder / entry)]
    tables = (entry for entry in plain if entry.endswith(".parquet"))
    proven = {table: kind for table in tables if (kind := stamped_kind(folder / table))}
    if MANIFEST not in plain:
        return proven
    text = read_bytes(folder / MANIFEST).decode(errors="replace")
    try:
        stored = json.loads(text)
    except ValueError, RecursionError:
        stored = None
    has_our_keys = isinstance(stored, dict) and stored.keys() >= KEYS
    if (claim := claimed_schema(folder)) and (has_our_keys or OPENING.match(text)):
        listed = [table or kept for table, kept in LISTED.findall(text)]
        return dict.fromkeys([MANIFEST, *listed], claim[0]) | proven
    # Wreckage proves nothing itself, but every artifact has a summary to vouch for it.
    if (has_our_keys or not stored) and "summary.parquet" in proven:
        proven[MANIFEST] = proven["summary.parquet"]
    return proven
