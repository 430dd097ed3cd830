"""A folder of shards as one table."""

import os
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import polars as pl

from heldout.cli.console.paths import shown
from heldout.cli.reading.copies import check_no_copies
from heldout.cli.reading.formats.shard import Shard, ShardReader
from heldout.cli.reading.table import Table, joined
from heldout.cli.store.files import check_reachable, read_bytes
from heldout.schemas.fingerprint import json_digest
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import Refusal, counted, listed
from heldout.schemas.spec import Reading
from heldout.schemas.table import TableSchema, carried, folded

SHARD_SUFFIXES = (".parquet", ".csv", ".tsv")


def list_shards(folder: Path) -> tuple[list[Path], list[Notice]]:
    files: list[Path] = []
    for parent, folders, names in folder.walk(on_error=_raise, follow_symlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        files += [parent / name for name in names if not name.startswith((".", "_"))]
        for name in folders:
            _check_no_loop(folder, parent / name)
    for path in (folder, *files):  # the walk takes a link that it cannot follow for a file
        check_reachable(path)
    files.sort(key=Path.as_posix)
    shards = [file for file in files if file.suffix.lower() in SHARD_SUFFIXES]
    others = [
        file.relative_to(folder) for file in files if file.suffix.lower() not in SHARD_SUFFIXES
    ]
    if not shards:
        raise Refusal(
            "this folder holds no shards",
            "name a table, or a folder with .parquet, .csv or .tsv files",
            where=shown(folder),
        )
    _check_distinct(folder, shards)
    message = f"{shown(folder)}: not read, as they are not .parquet, .csv or .tsv: {listed(others)}"
    return shards, [Notice(code="files_ignored", message=message)] if others else []


def _check_no_loop(top: Path, inner: Path) -> None:
    if not inner.is_symlink():
        return
    target = inner.resolve()
    if any((top / way).resolve().is_relative_to(target) for way in inner.relative_to(top).parents):
        raise Refusal(
            "this leads back to a folder that holds it, in a loop of symbolic links",
            "remove the link, or start its name with _ so that it is not read",
            where=shown(inner),
        )


def _check_distinct(folder: Path, shards: list[Path]) -> None:
    """A link such as `latest`, beside its target, would count the same rows twice."""
    seen: dict[str, Path] = {}
    for shard in shards:
        if (first := seen.setdefault(os.path.realpath(shard), shard)) != shard:
            raise Refusal(
                f"{first.relative_to(folder)} and {shard.relative_to(folder)} are the same file",
                "remove the link, or start its name with _ so that it is not read",
                where=shown(folder),
            )


def _raise(error: OSError) -> None:
    raise Refusal(f"cannot be read: {error.strerror}", "check the folder", where=error.filename)


def read_folder(folder: Path, files: list[Path], schema: TableSchema, reading: Reading) -> Table:
    reader = ShardReader(schema, reading)
    shards, refusals = [], []
    for file in files:
        try:
            shards.append(reader.read(shown(file), partial(read_bytes, file)))
        except Refusal as refusal:
            if "=" in str(file.parent.relative_to(folder)) and "no column" in refusal.problem:
                refusal.fix = (
                    "columns are not taken from key=value folder names; write the table "
                    "without partitions, or keep the partition columns in its files"
                )
            refusals.append(refusal)
    if len(refusals) == 1:
        raise refusals[0]
    if refusals:
        raise Refusal(
            f"{len(refusals)} of {counted(len(files), 'shard')} cannot be read",
            "; ".join(dict.fromkeys(refusal.fix for refusal in refusals)),
            where=shown(folder),
            found=[f"{refusal.where}: {refusal.problem}" for refusal in refusals],
        )
    _check_alike(shards, schema)
    digest = folder_digest(folder, {file: shard.sha256 for file, shard in zip(files, shards)})
    table = joined(shown(folder), shards, digest, schema, reading)
    used = [c.kind != "carried" for c in table.columns]
    whole = ShardReader(replace(schema, others=schema.others or carried), reading)
    check_no_copies(
        shards,
        pl.DataFrame(list(compress(table.frame, used))),
        lambda index: whole.read(shards[index].name, partial(read_bytes, files[index])),
    )
    return table


def folder_digest(folder: Path, hashes: dict[Path, str]) -> str:
    return json_digest([[file.relative_to(folder).as_posix(), own] for file, own in hashes.items()])


def _check_alike(shards: list[Shard], schema: TableSchema) -> None:
    """A column that a formula reads would otherwise count as missing for a whole shard."""
    for name in (column.name for column in schema.columns if column.kind == "inferred"):
        lacking = [shard.name for shard in shards if folded(name) not in map(folded, shard.columns)]
        if 0 < len(lacking) < len(shards):
            problem = f"there is no column {name}, though other shards have it"
            raise Refusal(problem, "add it, empty if it was not measured", where=listed(lacking))
