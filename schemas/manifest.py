"""The manifest: what an artifact holds, and what it was made from."""

import json
import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from heldout.schemas.fingerprint import json_digest

MANIFEST = "manifest.json"
MEMBER = re.compile(r"\w+\.parquet|inputs/\w[\w.]*")  # any other file of an artifact
SCHEMA = re.compile(r"heldout\.([a-z][a-z_.]*)/([0-9]{1,6})")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True)


class Notice(Record):
    """A warning. Its code is stable; its message is not."""

    code: str
    message: str


class InputRecord(Record):
    path: str  # relative to the artifact
    sha256: str
    fingerprint: str
    rows: int | None
    rows_left_out: int = 0  # by `where`
    parent: str | None = None  # the `run` of the artifact that it is, or lies in
    kept: bool = False  # it came from a pipe, so its bytes are in the artifact, at `path`


class TableRecord(Record):
    file: str
    sha256: str
    rows: int
    columns: dict[str, str]


class Manifest(Record):
    schema_name: str = Field(alias="schema", pattern=f"^{SCHEMA.pattern}$")
    run: str
    spec: dict[str, Any]
    inputs: dict[str, InputRecord]
    evidence: str
    tables: dict[str, TableRecord]
    warnings: list[Notice]
    environment: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.schema_name.removeprefix("heldout.").partition("/")[0]

    @property
    def version(self) -> int:
        return int(self.schema_name.partition("/")[2])

    @property
    def files(self) -> dict[str, str]:
        """The hash of every file that belongs in the artifact beside the manifest."""
        kept = {record.path: record.sha256 for record in self.inputs.values() if record.kept}
        return {record.file: record.sha256 for record in self.tables.values()} | kept

    @property
    def tables_digest(self) -> str:
        return json_digest({name: record.sha256 for name, record in self.tables.items()})

    def as_text(self) -> str:
        content = self.model_dump()
        return json.dumps(content | {"checksum": json_digest(content)}, indent=2) + "\n"

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Raises ValueError unless it is as heldout wrote it."""
        content = {key: value for key, value in stored.items() if key != "checksum"}
        if stored.get("checksum") != json_digest(content):
            raise ValueError("its checksum does not match")
        manifest = cls.model_validate(content)
        for file in manifest.files:
            if not MEMBER.fullmatch(file):
                raise ValueError(f"it lists a file that is not in the artifact: {file}")
        return manifest
