"""The files of a folder that are a table's shards, and the columns that their paths give."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from heldout.cli.console.paths import shown
from heldout.cli.store.files import check_reachable
from heldout.schemas.manifest import Notice
from heldout.schemas.refusal import Refusal, closest, listed, quoted
from heldout.schemas.source import FIELD

TEXT = (".csv", ".tsv")
COMPRESSED_TEXT = tuple(text + compressed for text in TEXT for compressed in (".gz", ".zst"))
SHARD_SUFFIXES = (".parquet", *TEXT, ".feather", ".arrow", ".xlsx", *COMPRESSED_TEXT)
PASSED_OVER = (".", "_", "~$")  # hidden files, Spark's markers and Excel's locks
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ShardFile:
    relative: str  # to the folder
    named: dict[str, str]  # by `from_path`
    columns: dict[str, str | None]  # those, and the ones from key=value folders


@dataclass(frozen=True)
class Listing:
    shards: list[ShardFile]
    folders: list[Path]  # a new shard would change the time of one of these
    warnings: list[Notice]


def list_shards(folder: Path, from_path: str | None, key: str) -> Listing:
    steps = (from_path or "").split("/")
    hidden = tuple(mark for mark in PASSED_OVER if not any(s.startswith(mark) for s in steps))
    folders, files = _walk(folder, hidden)
    if from_path:
        named = _fitting(files, from_path, f"{key}.from_path")
        alike = _pattern(from_path, "+", re.IGNORECASE)
        ignored = [file for file in files if file not in named and alike.fullmatch(file)]
        reason = "their letter case is not that of from_path"
    else:
        named = {file: {} for file in files if file.lower().endswith(SHARD_SUFFIXES)}
        ignored = [file for file in files if file not in named]
        reason = "they are not named as tables"
    if not named:
        fix = f"name a table, give `from_path`, or name the files {', '.join(SHARD_SUFFIXES)}"
        raise Refusal("this folder holds no shards", fix, where=shown(folder))
    _check_distinct(folder, list(named))
    message = f"{shown(folder)}: not read, as {reason}: {listed(ignored)}"
    return Listing(
        [ShardFile(file, own, _partitions(file) | own) for file, own in named.items()],
        folders,
        [Notice(code="files_ignored", message=message)] if ignored else [],
    )


def _walk(folder: Path, hidden: tuple[str, ...]) -> tuple[list[Path], list[str]]:
    """Every folder, and every file's path from the top."""
    check_reachable(folder)
    found, files, start = [], [], len(os.path.join(folder, ""))
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith(hidden))
        found.append(Path(parent))
        _check_no_loop(folder, found[-1])
        for path in (f"{parent}/{name}" for name in names if not name.startswith(hidden)):
            if not os.path.isfile(path):  # the walk takes a link that it cannot follow for a file
                check_reachable(Path(path))
            files.append(path[start:])
    return found, sorted(files)


def _pattern(from_path: str, repeat: str, flags: int = 0) -> re.Pattern[str]:
    """A group for each name. A name that comes again must match the same text."""
    names, expression = list[str](), ""
    for position, piece in enumerate(FIELD.split(from_path)):
        if position % 2 == 0:
            expression += re.escape(piece)
        elif piece in names:
            expression += f"(?:\\{names.index(piece) + 1})"
        else:
            names.append(piece)
            shown_only = "(?![._]|~\\$)" if expression[-1:] in ("", "/") else ""
            expression += f"{shown_only}([^/]{repeat})"
    return re.compile(expression, flags)


def _fitting(files: list[str], from_path: str, key: str) -> dict[str, dict[str, str]]:
    names, named = dict.fromkeys(FIELD.findall(from_path)), {}
    longest, shortest = _pattern(from_path, "+"), _pattern(from_path, "+?")
    for file in files:
        if (one := longest.fullmatch(file)) and (other := shortest.fullmatch(file)):
            if one.groups() != other.groups():
                raise Refusal(
                    f"fits {file} in more than one way",
                    "write out more of the path, so that each name has one place to end",
                    key=key,
                    found=[str(dict(zip(names, each.groups()))) for each in (one, other)],
                )
            named[file] = dict(zip(names, one.groups()))
    if not named:
        example = closest(from_path, files[:1000]) or next(iter(files), None)
        there = f"one that is there is {example}" if example else "it is empty"
        fix = "write the whole way from `path` to a file, with {name} for each part that varies"
        raise Refusal(f"{quoted(from_path)} fits no file in the folder; {there}", fix, key=key)
    return named


def _partitions(file: str) -> dict[str, str | None]:
    pairs = (step.split("=", 1) for step in file.split("/")[:-1] if "=" in step[1:])
    return {unquote(k): None if value == NULL_PARTITION else unquote(value) for k, value in pairs}


def _check_no_loop(top: Path, inner: Path) -> None:
    if inner == top or not inner.is_symlink():
        return
    target = inner.resolve()
    if any((top / way).resolve().is_relative_to(target) for way in inner.relative_to(top).parents):
        raise Refusal(
            "this leads back to a folder that holds it, in a loop of symbolic links",
            "remove the link, or start its name with _ so that it is not read",
            where=shown(inner),
        )


def _check_distinct(folder: Path, files: list[str]) -> None:
    """A link such as `latest`, beside its target, would count the same rows twice."""
    seen, real = dict[str, str](), cache(os.path.realpath)
    for file in files:
        parent, name = os.path.split(path := f"{folder}/{file}")
        target = real(path) if os.path.islink(path) else f"{real(parent)}/{name}"
        if (first := seen.setdefault(target, file)) != file:
            raise Refusal(
                f"{first} and {file} are the same file",
                "remove the link, or start its name with _ so that it is not read",
                where=shown(folder),
            )


def _raise(error: OSError) -> None:
    raise Refusal(f"cannot be read: {error.strerror}", "check the folder", where=error.filename)
