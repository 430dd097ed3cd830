"""Changes to the files of a job or an artifact."""

import hashlib
import json
import shutil

import polars as pl

from support import ROOT, run

EXAMPLES = ROOT / "cli" / "analyses"


def as_json(*arguments, code=0):
    done = run(*arguments, "--json")
    assert done.code == code, done.stderr
    return json.loads(done.stdout)


def flip_outcome(path):
    """Change the 0 or 1 that ends the file's last line."""
    text = path.read_text().rstrip("\n")
    path.write_text(text[:-1] + {"0": "1", "1": "0"}[text[-1]] + "\n")


def resave(path):
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def forge(artifact, name, change):
    """Change a table, and make the manifest agree."""
    file, manifest = artifact / f"{name}.parquet", artifact / "manifest.json"
    change(pl.read_parquet(file)).write_parquet(file)
    content = json.loads(manifest.read_text())
    del content["checksum"]
    content["tables"][name]["sha256"] = hashlib.sha256(file.read_bytes()).hexdigest()
    checksum = hashlib.sha256(json.dumps(content, separators=(",", ":")).encode()).hexdigest()
    manifest.write_text(json.dumps(content | {"checksum": checksum}))


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def link_chain(folder):
    """In the working folder: runs/last_year and runs/this_year, runs/link, then runs/score."""
    shutil.copytree(EXAMPLES / "link" / "example", folder, dirs_exist_ok=True)
    steps = {"last_year": "scale", "this_year": "scale", "link": "fit", "score": "predict"}
    for name, step in steps.items():
        run("link", step, f"{name}.yaml", "-o", f"runs/{name}").ok()
