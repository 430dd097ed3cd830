"""A spec from its file and the command line's overrides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heldout.cli.reading import yaml_data
from heldout.cli.reading.text import decode
from heldout.cli.store.files import STDIN, is_pipe, read_bytes, read_stdin
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import with_value

MOST_BYTES = 10_000_000


@dataclass(frozen=True)
class SpecSource:
    name: str  # as messages give it
    file: Path | None  # None if it was piped in
    data: dict[str, Any]
    overridden: list[str]  # dotted keys
    from_stdin: bool = False

    def path_at(self, key: str, written: str) -> Path:
        if self.file is None or self._is_overridden(f"{key}.path"):
            return Path.cwd() / written
        return self.file.parent / written

    def place(self, refusal: Refusal) -> None:
        refusal.where = "--set" if self._is_overridden(refusal.key or "") else self.name

    def _is_overridden(self, key: str) -> bool:
        return any(f"{key}.".startswith(f"{other}.") for other in self.overridden)


def read_spec(argument: str, overrides: Sequence[str]) -> SpecSource:
    path = Path(argument).absolute()
    name = "stdin" if argument == STDIN else argument
    most = MOST_BYTES + 1
    content = read_stdin(most) if argument == STDIN else read_bytes(path, most)
    try:
        if len(content) > MOST_BYTES:
            raise Refusal("the spec is past the limit of 10 MB", "move long lists into tables")
        data = yaml_data.load(decode(content, "utf-8", "save the spec as UTF-8 text"))
        if not isinstance(data, dict):
            raise Refusal("this is not a spec", "write YAML with one `key: value` on each line")
    except Refusal as refusal:
        refusal.where = name
        raise
    keys = []
    for override in overrides:
        key, equals, value = override.partition("=")
        keys.append(key.strip())
        try:
            if not equals or not all(keys[-1].split(".")):
                raise Refusal("this is not KEY=VALUE", "write, say, --set read.encoding=cp1252")
            data = with_value(data, keys[-1], value if value == STDIN else yaml_data.load(value))
        except Refusal as refusal:
            refusal.where = f"--set {override}"
            raise
    is_file = argument != STDIN and not is_pipe(path)
    return SpecSource(name, path if is_file else None, data, keys, argument == STDIN)
