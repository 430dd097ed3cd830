"""The commonest skip, told without parsing a table: the same spec and code, on the same bytes.

Any other case is left to the `run` digest, which goes by the values.
"""

from pathlib import Path

from heldout.cli.reading.folder import folder_digest, list_shards
from heldout.cli.reading.inputs import READING_WARNINGS, LoadedInputs
from heldout.cli.run import provenance
from heldout.cli.store.artifact import holds_manifest
from heldout.cli.store.files import STDIN, is_pipe, read_bytes
from heldout.schemas.fingerprint import json_digest, sha256
from heldout.schemas.inputs import TableInput
from heldout.schemas.manifest import Manifest
from heldout.schemas.refusal import Refusal
from heldout.schemas.spec import Spec


def untouched_files(manifest: Manifest, spec: Spec, inputs: LoadedInputs) -> list[Path] | None:
    """The inputs' files and folders, if reading them could only give this manifest again."""
    wanted = spec.inputs()
    if (
        manifest.environment.get("source") != provenance.source_digest()
        or any(notice.code in READING_WARNINGS for notice in manifest.warnings)
        or any(record.parent for record in manifest.inputs.values())
        or any(not isinstance(item, TableInput) or item.path == STDIN for item in wanted.values())
    ):
        return None
    paths = {key: inputs.source.path_at(key, item.path) for key, item in wanted.items()}
    recorded = {key: inputs.from_out(path) for key, path in paths.items()}
    if json_digest(provenance.spec_with_paths(spec, recorded)) != json_digest(manifest.spec):
        return None
    files = []
    for key, path in paths.items():
        try:
            digest, own = _hashed(path)
        except Refusal:  # reading the table will word it in full
            return None
        if digest is None or digest != manifest.inputs[key].sha256:
            return None
        files += own
    return files


def _hashed(path: Path) -> tuple[str | None, list[Path]]:
    """No hash where reading would find more than a table: a warning, a parent or a pipe."""
    if path.is_dir():
        shards, ignored = list_shards(path)
        hashes = {shard: sha256(read_bytes(shard)) for shard in shards}
        return None if ignored else folder_digest(path, hashes), [path, *shards]
    if is_pipe(path) or holds_manifest(path.parent):
        return None, []
    return sha256(read_bytes(path)), [path]
