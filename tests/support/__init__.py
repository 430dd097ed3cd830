"""Ways to run heldout from a test."""

import io
import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import polars as pl
import yaml

from heldout.cli.commands.main import exit_code

ROOT = Path(__file__).parents[2]
CASES = ROOT / "fixtures" / "cases"
HELDOUT = [sys.executable, "-c", "from heldout.cli.commands.main import main; main()"]


@dataclass(frozen=True)
class Run:
    code: int
    stdout: bytes
    stderr: str

    @property
    def text(self):
        return self.stdout.decode()

    def ok(self):
        assert self.code == 0, self.stderr
        return self

    def refused(self, *words):
        """Assert a clean refusal that names each word, in any letter case."""
        said = " ".join(self.stderr.lower().split())
        assert self.code == 2, self.stderr
        assert "traceback" not in said
        assert self.stdout == b""
        for word in words:
            assert str(word).lower() in said
        return self


def run(*arguments, cwd=".", stdin=b""):
    """Run a command in this process, which saves the imports."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", write_through=True)
        for name, content in {"stdin": stdin, "stdout": b"", "stderr": b""}.items()
    }
    with chdir(cwd), mock.patch.multiple(sys, **streams):
        code = exit_code([str(argument) for argument in arguments])
    stdout, stderr = (streams[name].buffer.getvalue() for name in ("stdout", "stderr"))
    return Run(code, stdout, stderr.decode())


def run_process(*arguments, cwd=".", stdin=b"", **options):
    """Run a command as a process of its own. `options` go to `subprocess.run`."""
    command = [*HELDOUT, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, **options)
    return Run(done.returncode, done.stdout, done.stderr.decode())


@dataclass(frozen=True)
class Analysed:
    """An artifact in memory. `analysed["rules"]` is its table of that name."""

    tables: dict[str, pl.DataFrame]
    manifest: dict
    run: Run | None = None

    def __getitem__(self, name):
        return self.tables[name]

    @property
    def summary(self):
        return self.tables["summary"].row(0, named=True)

    @property
    def warnings(self):
        return [warning["code"] for warning in self.manifest["warnings"]]


def read_artifact(folder, run=None):
    manifest = json.loads((folder / "manifest.json").read_text())
    tables = {
        name: pl.read_parquet((folder / record["file"]).read_bytes())
        for name, record in manifest["tables"].items()
    }
    return Analysed(tables, manifest, run)


def write_job(folder, spec, **frames):
    """Write spec.yaml, and each frame as NAME.parquet (or, given text or bytes, NAME.csv).

    The spec key NAME points at that file, unless the spec has the key or names the file itself.
    """
    spec = dict(spec)
    for name, frame in frames.items():
        file = f"{name}.parquet" if isinstance(frame, pl.DataFrame) else f"{name}.csv"
        if isinstance(frame, pl.DataFrame):
            frame.write_parquet(folder / file)
        else:
            (folder / file).write_bytes(frame.encode() if isinstance(frame, str) else frame)
        if file not in str(spec):
            spec.setdefault(name, file)
    # Quoted, so that text such as "1e3" stays text.
    (folder / "spec.yaml").write_text(yaml.dump(spec, Dumper=_QuotingDumper, sort_keys=False))


class _QuotingDumper(yaml.SafeDumper):
    pass


_QuotingDumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"')
)


def analyse(kind, spec, *options, **frames):
    """Run an analysis ("rules", "link fit") on frames, as `write_job` lays them out."""
    with tempfile.TemporaryDirectory() as scratch:
        done = _run_job(Path(scratch), kind, spec, options, frames).ok()
        return read_artifact(Path(scratch, "out"), done)


def assert_refused(kind, spec, words, *options, **frames):
    """Assert that an analysis is refused, with a fix, naming `words`, and writes nothing."""
    words = [words] if isinstance(words, str) else words
    with tempfile.TemporaryDirectory() as scratch:
        done = _run_job(Path(scratch), kind, spec, options, frames).refused("fix:", *words)
        assert not [*Path(scratch).glob("out"), *Path(scratch).glob(".out*")]
        return done


def _run_job(folder, kind, spec, options, frames):
    write_job(folder, spec, **frames)
    return run(*kind.split(), "spec.yaml", "-o", "out", *options, cwd=folder)
