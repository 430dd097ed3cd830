"""The Nth file operation of a whole run fails, for every N: first a kill, then a full disk."""

import errno
import fcntl
import io
import itertools
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import run

from heldout.cli.store.atomic_write import WholeFolder

pytestmark = pytest.mark.slow

OUT = Path("disk/runs/out")
NEW = (2, "visits.csv")  # its se_multiple and its input
CALLS = {
    os: ["open", "mkdir", "rename", "replace", "unlink", "rmdir", "chmod", "utime", "fsync"],
    fcntl: ["flock"],
}


@contextmanager
def watched(before):
    """Call `before(name, *arguments)` ahead of each file operation, and halfway through a write."""

    def announced(name, function):
        def call(*arguments, **options):
            before(name, *arguments)
            return function(*arguments, **options)

        return call

    class TornFile(io.FileIO):
        def write(self, content):
            written = super().write(content[: len(content) // 2])
            before("write", self.name)
            return written + super().write(content[written:])

    def opened(file, mode="r", *rest, **options):
        if mode != "wb":
            return open(file, mode, *rest, **options)
        before("create", file)
        return TornFile(file, mode)

    with pytest.MonkeyPatch.context() as patch:
        for module, names in CALLS.items():
            for name in names:
                patch.setattr(module, name, announced(name, getattr(module, name)))
        patch.setattr(io, "open", opened)
        yield


def write(se_multiple, *options, **how):
    arguments = ["spec.yaml", "-o", OUT, "--quiet", "--set", f"se_multiple={se_multiple}"]
    return run("rules", *arguments, *options, **how)


def rerun(*options):
    """The grid is piped, so that the artifact has a subfolder."""
    return write(2, "--set", "grid=-", *options, stdin=Path("grid.csv").read_bytes())


def first_write():
    return None


def replacement():
    write(1).ok()
    return 1, "visits.csv"


def skip():
    shutil.copy("visits.csv", "copy.csv")
    rerun("--set", "visits=copy.csv").ok()
    return 2, "copy.csv"


def recovery():
    """An earlier run died between its two renames."""
    old, slot = skip(), WholeFolder(OUT)
    shutil.copytree(OUT, slot.staged)
    OUT.rename(slot.aside)
    return old


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in sorted(Path("disk").rglob("*"))}


def restore(state):
    shutil.rmtree("disk")
    os.mkdir("disk")
    for path, content in state.items():
        path.mkdir() if content is False else path.write_bytes(content)


def killed():
    """A kill runs no more code, so it leaves the disk as it stood ahead of that operation."""
    states = []
    with watched(lambda *_: states.append(snapshot())):
        rerun().ok()
    return [*states, snapshot()]


def out_of_space():
    """From the Nth operation on, all fail but those that free space."""
    start, states = snapshot(), []
    for first in itertools.count():
        restore(start)
        steps, failed = itertools.count(), []

        def fail(name, *_, first=first, steps=steps, failed=failed):
            frees = name in ("unlink", "rmdir", "open")  # rmtree opens each folder
            if next(steps) == first or (failed and not frees):
                failed.append(name)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with watched(fail):
            done = rerun()
        states.append(snapshot())
        if not failed:
            return states
        if done.code == 0:  # only the tidying failed
            assert held() == NEW
        else:
            assert done.code == 1
            assert "No space left on device" in done.stderr


def held():
    """What tells the old result from the new, once it has verified."""
    done = run("verify", OUT)
    if "there is no such artifact" in done.stderr:
        return None
    done.ok()
    spec = json.loads((OUT / "manifest.json").read_text())["spec"]
    return spec["se_multiple"], Path(spec["visits"]).name


@pytest.fixture
def disk(job):
    os.mkdir("disk")


@pytest.mark.parametrize("fault", [killed, out_of_space])
@pytest.mark.parametrize("start", [first_write, replacement, skip, recovery])
def test_a_fault_at_any_step_leaves_the_old_or_the_new_and_the_next_run_tidies(disk, start, fault):
    old = start()
    seen = []
    for state, _ in itertools.groupby(fault()):
        restore(state)
        seen.append(held())
        restore(state)  # the writer too must cope, with no reader before it
        rerun().ok()
        assert held() == NEW
        assert os.listdir(OUT.parent) == ["out"]
    assert [result for result, _ in itertools.groupby(seen)] == [old, NEW]


def test_all_is_synced_before_the_swap_and_the_swap_before_the_old_result_goes(disk):
    """No kill can show this: it is what a power cut would need."""
    replacement()
    log = []

    def note(name, target, *_):
        log.append(os.fstat(target).st_ino if name == "fsync" else name)

    with watched(note):
        rerun().ok()
    swap, clearing = log.index("rename"), log.index("unlink")
    assert {path.stat().st_ino for path in [OUT, *OUT.rglob("*")]} <= set(log[:swap])
    assert log[clearing:].count("rename") == 0
    assert OUT.parent.stat().st_ino in log[swap + 2 : clearing]


def test_an_old_result_that_a_kill_left_behind_does_not_return_once_out_is_removed(disk):
    write(1).ok()
    shutil.copytree(OUT, WholeFolder(OUT).aside)
    shutil.rmtree(OUT)
    assert held() is None


def test_a_run_outlives_a_neighbour_that_takes_back_their_new_parent_folder(disk):
    taken = []

    def take_back(name, *_):
        if name == "open" and not taken:
            taken.append(OUT.parent)
            OUT.parent.rmdir()

    with watched(take_back):
        rerun().ok()
    assert taken


def test_a_reader_starts_again_if_the_folder_is_swapped_as_it_reads(tmp_path):
    slot, swaps = WholeFolder(tmp_path / "out"), [b"new"]

    def swap(content):
        with slot.locked():
            slot.replace({"a.parquet": content, "b.parquet": content}, dated={})

    def look(folder):
        first = (folder / "a.parquet").read_bytes()
        if swaps:
            swap(swaps.pop())
        return first, (folder / "b.parquet").read_bytes()

    swap(b"old")
    assert slot.read(look) == (b"new", b"new")
