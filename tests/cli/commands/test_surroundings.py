"""Real processes beside other runs, in pipes, under cron, and at awkward values of OUT."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
from subprocess import PIPE

import pytest
from support import HELDOUT, Run, read_artifact, run, run_process

from heldout.cli.store.artifact import Artifact, holds_manifest
from heldout.cli.store.atomic_write import WholeFolder

pytestmark = pytest.mark.slow

RULES = ["rules", "spec.yaml", "-o", "out"]


def shell(line, before=(), **options):
    """Run a line of bash in which `heldout` is this checkout's."""
    script = f'set -o pipefail; heldout() {{ {shlex.join(HELDOUT)} "$@"; }}; {line}'
    command = [*before, shutil.which("bash"), "-c", script]
    done = subprocess.run(command, capture_output=True, **options)
    return Run(done.returncode, done.stdout, done.stderr.decode())


def usable(*wrapper):
    if not shutil.which(wrapper[0]) or shell("true", wrapper).code:
        pytest.skip(f"{wrapper[0]} cannot be used here")
    return wrapper


@pytest.fixture
def as_a_user():
    """Root obeys a folder's mode once it has given up the capability to override it."""
    return usable("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()


def test_a_second_writer_exits_75_and_the_first_finishes(job):
    with subprocess.Popen([*HELDOUT, *RULES, "-q", "--set", "visits=-"], stdin=PIPE) as first:
        # More than a pipe holds, so this returns only once the run is reading, with the lock held.
        first.stdin.write((job / "visits.csv").read_bytes() + b"\n" * 200_000)
        first.stdin.flush()
        (job / "alias").symlink_to("out")
        second = run("rules", "spec.yaml", "-o", "alias")
    assert (first.returncode, second.code) == (0, 75)
    assert "another run is writing it" in second.stderr
    assert read_artifact(job / "out").manifest["inputs"]["visits"]["kept"]
    assert not list(job.glob(".out*"))


SWAPPER = """
import pathlib, sys
from contextlib import suppress
from heldout.cli.store.atomic_write import WholeFolder
from heldout.cli.store.lock import Busy

files = {file.name: file.read_bytes() for file in pathlib.Path(sys.argv[1]).iterdir()}
slot, swaps = WholeFolder(pathlib.Path("out").resolve()), 0
while swaps < 40:
    with suppress(Busy), slot.locked():
        slot.replace(files, dated={})
        swaps += 1
"""


def test_a_reader_finds_only_whole_results_while_two_writers_take_turns(job, rules, out):
    for multiple in "23":
        rules("--set", f"se_multiple={multiple}", out=multiple).ok()
    writers = [subprocess.Popen([sys.executable, "-c", SWAPPER, name]) for name in "23"]
    seen = set()
    while any(writer.poll() is None for writer in writers):
        artifact = Artifact.open(out)
        assert not artifact.faults()
        assert holds_manifest(out)
        seen.add(artifact.manifest.spec["se_multiple"])
    assert [writer.returncode for writer in writers] == [0, 0]
    assert seen & {2, 3}
    assert not list(job.glob(".out*"))


def test_a_reader_does_not_wait_for_a_writer_that_is_paused_in_its_swap(out):
    slot = WholeFolder(out)
    with slot.locked():
        slot.staged.mkdir()
        out.rename(slot.aside)
        run("verify", "out").ok()
        assert not out.exists()


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--help"], 141), ([*RULES, "--force"], 141), (["show", "absent"], 2)]
)
def test_stdout_and_stderr_may_share_a_pipe_that_nobody_reads(out, arguments, code):
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.call([*HELDOUT, *arguments], stdout=writing, stderr=writing) == code
    os.close(writing)
    run("verify", "out").ok()


def test_head_takes_its_lines_of_a_long_table_in_silence(job, rules):
    header, *rows = (job / "grid.csv").read_text().splitlines()
    long_name = rows[0].replace(",", "x" * 200_000 + ",", 1)  # more than a pipe holds
    (job / "grid.csv").write_text("\n".join([header, long_name, *rows[1:]]))
    rules().ok()
    done = shell("heldout show out rules | head -n 1")
    assert (done.code, done.stderr, done.text.count("\n")) == (141, "", 1)


def test_a_closed_stderr_sends_nothing_to_stdout(job):
    done = shell("heldout rules spec.yaml -o out --json 2>&-").ok()
    assert done.stdout == (job / "out" / "manifest.json").read_bytes()


@pytest.mark.parametrize("protected", [".", "out"])
def test_a_read_only_folder_can_be_read_and_is_not_written(job, out, as_a_user, protected):
    before = (out / "manifest.json").read_bytes()
    (job / protected).chmod(0o555)
    done = shell("heldout verify out && heldout rules spec.yaml -o out --force", as_a_user)
    (job / protected).chmod(0o755)
    assert (done.code, done.text) == (1, "out: ok\n")
    assert done.stderr.startswith(("error: out: ", f"error: {out}: "))
    assert (out / "manifest.json").read_bytes() == before
    assert not list(job.glob(".out*"))


def test_a_reader_that_may_not_undo_a_dead_swap_reads_the_old_result(job, out, as_a_user):
    WholeFolder(out).staged.mkdir()
    out.rename(WholeFolder(out).aside)
    job.chmod(0o555)
    done = shell("heldout verify out", as_a_user)
    job.chmod(0o755)
    assert (done.code, out.exists()) == (0, False)


def test_a_private_result_stays_private(rules, out):
    out.chmod(0o700)
    rules("--force").ok()
    assert stat.S_IMODE(out.stat().st_mode) == 0o700


def test_a_mount_point_is_refused_before_any_work(job):
    (job / "out").mkdir()
    private = usable("unshare", "--map-root-user", "--mount")
    done = shell("mount -t tmpfs none out || exit 99; heldout rules spec.yaml -o out", private)
    if done.code == 99:
        pytest.skip("nothing can be mounted here")
    done.refused("mount point", "a folder inside it")


def test_out_may_be_the_working_folder(job):
    (job / "here").mkdir()
    line = "heldout rules ../spec.yaml -o .; heldout verify .; echo $?; cd .; heldout verify ."
    done = shell(line, cwd="here").ok()
    assert done.text.endswith("\n2\n.: ok\n")
    assert "fix: enter it anew with `cd .`" in done.stderr


@pytest.mark.parametrize("name", ["real/", "real/.", "link", "link/", "new/../real"])
def test_every_spelling_of_out_names_one_artifact(job, rules, name):
    (job / "link").symlink_to("real")  # which is not there yet
    before = set(os.listdir())
    rules(out=name).ok()
    assert "skipped" in rules(out="real").ok().stderr
    run("verify", name).ok()
    assert set(os.listdir()) == before | {"real"}
    assert (job / "link").is_symlink()


def test_out_cannot_lie_inside_a_file(rules):
    rules(out="case.yaml/out").refused("case.yaml is a file")


def test_a_link_to_itself_is_refused(job, rules):
    (job / "out").symlink_to("out")
    rules().refused("loop of symbolic links")
    run("verify", "out").refused("loop of symbolic links")


def test_a_users_folder_in_the_place_of_a_table_is_not_replaced(rules, out):
    (out / "rules.parquet").unlink()
    (out / "rules.parquet").mkdir()
    rules("--force").refused("not an artifact's: rules.parquet")


@pytest.mark.parametrize("environment", [{}, {"LC_ALL": "C", "HOME": "/nonexistent"}])
def test_cron_needs_no_home_or_locale_and_gets_no_mail_from_a_skip(job, rules, environment):
    grid = job / "grid.csv"
    header, first, *rest = grid.read_text().splitlines()
    grid.write_text("\n".join([header, f"größer{first}", *rest]), encoding="utf-8")
    arguments = ["rules", "spec.yaml", "-o", "résultat"]
    assert "résultat" in run_process(*arguments, env=environment).ok().text
    assert run_process(*arguments, "--quiet", env=environment) == Run(0, b"", "")
    assert "größer" in run("show", "résultat", "rules").ok().text
