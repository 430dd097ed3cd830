"""A run's inputs as Make prerequisites of its manifest."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from heldout.cli.console.paths import shown
from heldout.cli.store import output_guard
from heldout.cli.store.atomic_write import write_files
from heldout.schemas.manifest import MANIFEST
from heldout.schemas.refusal import Refusal

# Make has no escape for these, so each is written as the wildcard that matches it.
UNWRITABLE = re.compile(r"[\x00-\x1f;=|\\]|[& ]\Z")
# All that `Depfile._text` can give: a manifest's rule, and then only empty rules.
FIRST_LINE = re.compile(rb"(.*/)?manifest\.json:( \\)?\n")
OTHER_LINES = re.compile(rb"( .+\n)*(\n.+:\n)*")
LONGEST_LINE = 1 << 16
STREAMS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}
DIRECTIVES = ("define", "undefine", "export", "override", "private")
# Never a file, so Make always runs the command, and heldout decides whether to skip.
ALWAYS = "heldout-always"


@dataclass(frozen=True)
class Depfile:
    path: Path  # absolute
    out: Path  # as it was typed, since Make knows a target by its spelling

    def check(self, out: Path, inputs: Iterable[Path]) -> None:
        real, where = Path(os.path.realpath(self.path)), shown(self.path)
        fix = "give --depfile another path"
        if real.is_relative_to(out):
            raise Refusal("a depfile is not written inside the artifact", fix, where=where)
        if real.is_dir() or out.is_relative_to(real):
            raise Refusal("this is a folder, and a depfile is a file", fix, where=where)
        output_guard.check_outside_artifacts(real)
        for path in inputs:
            if real.is_relative_to(path.resolve()):
                problem = f"the depfile would change {shown(path)}, an input of this run"
                raise Refusal(problem, fix, where=where)
        if self.path not in STREAMS and real.is_file() and not _is_depfile_or_empty(real):
            problem = "this file is not a depfile of heldout's, and would be overwritten"
            raise Refusal(problem, f"{fix}, or remove the file", where=where)

    def write(self, files: Iterable[Path]) -> None:
        content = os.fsencode(self._text(files))
        if self.path in STREAMS:  # which may lead to a log, whose earlier lines must stay
            with open(STREAMS[self.path], "wb", closefd=False) as stream:
                stream.write(content)
            return
        if self.path.exists() and not self.path.is_file():  # such as a pipe
            self.path.write_bytes(content)
            return
        # Half a depfile would stop Make from running at all.
        write_files({Path(os.path.realpath(self.path)): content})

    def _text(self, files: Iterable[Path]) -> str:
        words = (_word(self._spelt(path)) for path in files)
        # Make 3.81 understands an escaped colon only in a target.
        names = dict.fromkeys(word.replace(r"\:", "?") for word in words)
        rule = " \\\n ".join([_as_target(_word(str(self.out / MANIFEST))), *names])
        # With a rule of its own, an input that is gone makes the target stale, not an error.
        return "\n\n".join([rule, *map(_as_target, names)]) + "\n"

    def _spelt(self, path: Path) -> str:
        short = os.path.normpath(path) if self.out.is_absolute() else shown(path)
        # After a link to a folder, `..` does not undo the step before it.
        return short if os.path.realpath(short) == os.path.realpath(path) else str(path)


def _is_depfile_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.readline(LONGEST_LINE)
        return not first or bool(FIRST_LINE.fullmatch(first) and OTHER_LINES.fullmatch(file.read()))


def _word(name: str) -> str:
    if name.endswith(")"):  # Make would take it for a member of an archive
        return ALWAYS
    # Make 3.81 may keep a backslash before a wildcard as part of the name, so brackets quote it.
    pieces = [re.sub(r"[*?\[]", r"[\g<0>]", piece) for piece in UNWRITABLE.split(name)]
    word = re.sub(r"[ #:]", r"\\\g<0>", "?".join(pieces)).replace("$", "$$")
    return f"[{word[0]}]{word[1:]}" if word.startswith("~") or word in DIRECTIVES else word


def _as_target(word: str) -> str:
    return word.replace("%", r"\%") + ":"
