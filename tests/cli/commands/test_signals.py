"""SIGINT and SIGTERM, sent to a real process in the middle of its work."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from subprocess import PIPE

import pytest
from support import CASES, HELDOUT, run

pytestmark = pytest.mark.slow

RULES = ["rules", "spec.yaml", "-o", "out"]
# None of the work below ends by itself, so this only keeps a failure from hanging the suite.
PATIENCE = 60
STOPS = pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])

# The real program, with `task` for its computation.
PROGRAM = """
import ctypes, os, time
from heldout.cli.run.analysis import Analysis
from heldout.cli.commands.main import main

def ready():
    os.write(1, b"!")

{task}

Analysis.compute = lambda *given: list(given[-1].map("", task, None, range(99), {forks}))
main()
"""
# As in Numba and BLAS: the GIL is released, and no signal brings the call to an end.
NATIVE_CALL = """
def task(*_):
    libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    libc.pthread_mutex_init(mutex, None)
    libc.pthread_mutex_lock(mutex)
    ready()
    libc.pthread_mutex_lock(mutex)
"""
OWN_PROCESS = """
def task(*_):
    import multiprocessing
    multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]).start()
    ready()
    time.sleep(600)
"""
KILLED = "def task(*_): os.kill(os.getpid(), 9)"
KILLED_SENDING = """
def task(*_):
    from multiprocessing.connection import Connection
    def send_half(self, content):
        os.write(self.fileno(), content[: len(content) // 2])
        os.kill(os.getpid(), 9)
    Connection._send = send_half
"""
RELABELLED = """
def task(*_):
    try:
        ready()
        time.sleep(600)
    except BaseException:
        raise RuntimeError("as some libraries do")
"""


@contextmanager
def started(command, **options):
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    with subprocess.Popen(command, **streams, start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def program(task, workers, forks):
    source = PROGRAM.format(task=task, forks=forks)
    return [sys.executable, "-c", source, *RULES, "--force", "--workers", str(workers)]


def stopped(task, number, workers, forks=False, send=os.kill):
    """The exit code and stderr. The pipes close only when no process is left that holds them."""
    with started(program(task, workers, forks)) as child:
        assert child.stdout.read(workers) == b"!" * workers
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.1)  # for the task to get from `ready` into its call
        send(child.pid, number)
        said = child.communicate(timeout=PATIENCE)[1]
    return child.returncode, said


@STOPS
def test_busy_workers_stop_and_the_old_result_stays(job, out, number, code):
    before = (out / "manifest.json").read_bytes()
    assert stopped(NATIVE_CALL, number, workers=2) == (code, b"")
    assert (out / "manifest.json").read_bytes() == before
    assert not list(job.glob(".out*"))


@STOPS
def test_a_native_call_in_the_main_thread_does_not_hold_up_the_exit(job, rules, number, code):
    assert stopped(NATIVE_CALL, number, workers=1) == (code, b"")
    rules().ok()
    assert not list(job.glob(".out*"))


@pytest.mark.parametrize(
    ("send", "number", "code"),
    [
        (os.kill, signal.SIGTERM, 143),
        (os.killpg, signal.SIGINT, 130),  # as a terminal sends it
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_forked_workers_end_with_the_run_and_free_its_lock(job, rules, send, number, code):
    assert stopped(NATIVE_CALL, number, workers=2, forks=True, send=send) == (code, b"")
    rules().ok()


@pytest.mark.parametrize("task", [KILLED, KILLED_SENDING], ids=["working", "sending"])
def test_a_forked_worker_that_is_killed_ends_the_run_with_a_message(job, out, task):
    before = (out / "manifest.json").read_bytes()
    with started(program(task, 2, forks=True)) as child:
        said = child.communicate(timeout=PATIENCE)[1].decode().splitlines()
    assert child.returncode == 1
    assert len(said) == 2
    assert "a worker was killed" in said[0]
    assert (out / "manifest.json").read_bytes() == before


@pytest.mark.parametrize("task", [OWN_PROCESS, RELABELLED], ids=["own process", "relabelled"])
def test_other_peoples_code_neither_outlives_the_run_nor_changes_its_exit(job, task):
    assert stopped(task, signal.SIGTERM, workers=1) == (143, b"")


@STOPS
def test_a_wait_for_stdin_ends_in_silence_and_leaves_nothing(job, number, code):
    with started([*HELDOUT, *RULES, "--set", "visits=-"]) as child:
        # More than a pipe holds, so this returns only once the run is reading, with the lock held.
        child.stdin.write(b"\n" * 2_000_000)
        child.stdin.flush()
        child.send_signal(number)
        assert child.wait(PATIENCE) == code  # with stdin still open
        assert child.stderr.read() == b""
    assert not list(job.glob("*out*"))


def test_a_signal_to_a_child_of_the_users_code_does_not_stop_the_run(tmp_path):
    shutil.copytree(CASES / "select" / "external_learner", tmp_path, dirs_exist_ok=True)
    with (tmp_path / "nearest.py").open("a") as learner:
        learner.write(
            "import multiprocessing, time\n"
            "child = multiprocessing.get_context('fork').Process(target=time.sleep, args=[600])\n"
            "child.start(); time.sleep(0.1); child.terminate(); child.join()\n"
        )
    arguments = ["select", "spec.yaml", "-o", "out", "--learner", "nearest:Nearest"]
    with started([*HELDOUT, *arguments], cwd=tmp_path) as child:
        child.communicate(timeout=PATIENCE)
    assert child.returncode == 0
    run("verify", tmp_path / "out").ok()
