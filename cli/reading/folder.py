"""A folder of shards as one table."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from heldout.cli.console.paths import shown
from heldout.cli.reading.duplicate_shards import check_no_copies
from heldout.cli.reading.formats.shard import Shard
from heldout.cli.reading.listing import ShardFile
from heldout.cli.reading.request import TableRequest
from heldout.cli.reading.shard_batches import Batch, FolderReader
from heldout.cli.reading.table import Table, joined
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.refusal import Refusal, counted, listed
from heldout.schemas.table import TableSchema, carried, folded


def read_folder(folder: Path, files: list[ShardFile], request: TableRequest) -> Table:
    name, schema = shown(folder), request.schema
    reader = FolderReader(folder, name, request)
    batches = list(_all_readable(reader.batches(files), name, len(files)))
    shards = [batch.shard for batch in batches]
    _check_alike(shards, schema)
    digest = json_digest([[file.relative, reader.hashes[file.relative]] for file in files])
    table = joined(name, shards, [f for batch in batches for f in batch.files], digest, request)

    starts = np.array(table.origin.starts)
    if (kept := table.origin.kept) is not None:
        starts = np.searchsorted(kept.arg_true().to_numpy(), starts)
    everything = replace(schema, others=schema.others or carried, tested=())
    whole = FolderReader(folder, name, replace(request, schema=everything))
    used = compress(table.frame, (column.kind != "carried" for column in table.columns))
    check_no_copies(
        np.diff(starts).tolist(), pl.DataFrame(list(used)), lambda at: whole.read(files[at]).shard
    )
    return table


def _all_readable(outcomes: Iterator[Batch | Refusal], name: str, count: int) -> Iterator[Batch]:
    refusals = []
    for outcome in outcomes:
        if isinstance(outcome, Refusal):
            refusals.append(outcome)
        else:
            yield outcome
    if len(refusals) == 1:
        raise refusals[0]
    if refusals:
        found = [f"{refusal.where}: {refusal.problem}" for refusal in refusals[:20]]
        raise Refusal(
            f"{len(refusals):,} of {counted(count, 'shard')} cannot be read",
            listed(dict.fromkeys(refusal.fix for refusal in refusals), separator="; "),
            where=name,
            found=[found[0], *refusals[0].found, *found[1:]],
        )


def _check_alike(shards: list[Shard], schema: TableSchema) -> None:
    """A column that a formula reads would otherwise count as missing for a whole shard."""
    read = (column.name for column in schema.columns if column.kind == "inferred")
    for name in (*read, *schema.tested):
        lacking = [shard.name for shard in shards if folded(name) not in map(folded, shard.columns)]
        if 0 < len(lacking) < len(shards):
            problem = f"there is no column {name}, though other shards have it"
            raise Refusal(problem, "add it, empty if it was not measured", where=listed(lacking))
