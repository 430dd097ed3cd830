"""`--scheduler`, on a real scheduler and real worker processes on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from support import HELDOUT, ROOT, read_artifact, run, run_process

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "cli" / "analyses"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
LINEAR = ["--set", "learner={kind: linear}", "--set", "outer=null"]
LEARNER = """
import os
from pathlib import Path

import numpy as np


class Fragile:
    '''Least squares. The first worker to fit it dies there and then.'''

    def __init__(self, mark):
        self.mark = Path(mark)

    def fit(self, x, y):
        if os.environ.get("IS_WORKER") and not self.mark.exists():
            self.mark.mkdir()
            os.kill(os.getpid(), 9)
        self.slopes = np.linalg.lstsq(np.c_[np.ones(len(x)), x], y)[0]

    def predict(self, x):
        return self.slopes[0] + x @ self.slopes[1:]
"""


@contextmanager
def dask(folder, *arguments, **environment):
    process = subprocess.Popen(
        [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
        cwd=folder,
        env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)} | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, file = folder, stack, folder / "scheduler.json"
        arguments = "scheduler", "--port", "0", "--scheduler-file", file
        self.scheduler = stack.enter_context(dask(folder, *arguments))
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, **environment):
        from distributed import Client

        arguments = "worker", self.address, "--no-nanny", "--nthreads", "2"
        workers = [
            self.stack.enter_context(dask(self.folder, *arguments, IS_WORKER="1", **environment))
            for _ in range(count)
        ]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        return workers


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


def hashes(folder):
    return {
        name: table["sha256"] for name, table in read_artifact(folder).manifest["tables"].items()
    }


def assert_same_as_local(folder, address, kind, *options):
    command = kind, EXAMPLES / kind / "example" / "spec.yaml", *options, "--force"
    run_process(*command, "-o", "local", cwd=folder).ok()
    spread = run_process(*command, "-o", "spread", "--scheduler", address, cwd=folder).ok()
    assert "ran locally" not in spread.stderr
    assert "Traceback" not in spread.stderr
    assert hashes(folder / "spread") == hashes(folder / "local")


def test_a_cluster_gives_the_bytes_of_a_local_run(cluster, tmp_path):
    cluster.add_workers(2)
    few = ["--set", "max_vars=2", "--set", "outer={k: 2}"]

    assert_same_as_local(tmp_path, cluster.address, "rules", "--set", "seeds_more=[1]")
    assert_same_as_local(tmp_path, cluster.address, "kernels")
    for learner in ("{kind: forest, trees: 10}", "{kind: gwr, bandwidth: 60}"):
        assert_same_as_local(
            tmp_path, cluster.address, "select", "--set", f"learner={learner}", *few
        )


def test_a_run_completes_though_a_worker_is_killed_midway(cluster, tmp_path):
    workers = cluster.add_workers(2)
    (tmp_path / "fragile.py").write_text(LEARNER)
    learner = {"kind": "external", "params": {"mark": str(tmp_path / "killed")}}
    options = [*LINEAR, "--set", f"learner={json.dumps(learner)}", "--learner", "fragile:Fragile"]

    assert_same_as_local(tmp_path, cluster.address, "select", *options, "--set", "max_vars=2")

    assert [worker.poll() for worker in workers].count(-9) == 1


def test_a_worker_with_another_version_is_refused(cluster, tmp_path):
    for name in ("cli", "engine", "schemas"):
        shutil.copytree(ROOT / name, tmp_path / "other/heldout" / name)
    (tmp_path / "other/heldout/__init__.py").touch()
    with (tmp_path / "other/heldout/engine/folds.py").open("a") as file:
        file.write("# changed\n")
    cluster.add_workers(1, PYTHONPATH=str(tmp_path / "other"))

    done = run_process(
        "rules",
        EXAMPLES / "rules/example/spec.yaml",
        "-o",
        tmp_path / "out",
        "--scheduler",
        cluster.address,
    )

    done.refused("another version of heldout", "fix:")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("late", [False, True])
def test_a_worker_with_another_python_is_refused(late, cluster, tmp_path):
    (tmp_path / "heldout").mkdir()
    (tmp_path / "heldout/__init__.py").write_text("syntax that this Python does not know")
    (tmp_path / "sitecustomize.py").write_text(
        "import distributed.versions as versions\n"
        "host = versions.get_system_info() | {'python': '3.12.1.final.0'}\n"
        "versions.get_system_info = lambda: host\n"
    )
    if not late:
        cluster.add_workers(1, PYTHONPATH=str(tmp_path))
    command = [*HELDOUT, "rules", EXAMPLES / "rules/example/spec.yaml", "-o", tmp_path / "out"]
    with subprocess.Popen(
        [*command, "--scheduler", cluster.address], stderr=subprocess.PIPE
    ) as job:
        if late:
            assert b"for a worker" in job.stderr.readline()
            cluster.add_workers(1, PYTHONPATH=str(tmp_path))
        said = job.communicate(timeout=120)[1].decode()

    assert job.returncode == 2, said
    assert "has Python 3.12" in said
    assert not (tmp_path / "out").exists()


def test_a_scheduler_that_dies_midway_ends_the_run_with_a_message(cluster, tmp_path):
    command = [*HELDOUT, "rules", EXAMPLES / "rules/example/spec.yaml", "-o", tmp_path / "out"]
    with subprocess.Popen(
        [*command, "--scheduler", cluster.address], stderr=subprocess.PIPE
    ) as job:
        assert b"for a worker" in job.stderr.readline()
        cluster.scheduler.kill()
        said = job.communicate(timeout=120)[1].decode()

    assert job.returncode == 1
    assert "the cluster failed" in said
    assert "Traceback" not in said
    assert not (tmp_path / "out").exists()


@pytest.fixture
def closed_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_an_unreachable_scheduler_is_named(closed_address, tmp_path):
    done = run_process(
        "rules",
        EXAMPLES / "rules/example/spec.yaml",
        "-o",
        tmp_path / "out",
        "--scheduler",
        closed_address,
    )

    done.refused(closed_address, "no Dask scheduler answers", "fix:")


@pytest.mark.parametrize(("kind", "options"), [("screen", []), ("select", LINEAR)])
def test_a_run_with_nothing_to_spread_says_so(kind, options, closed_address, tmp_path):
    done = run(
        kind,
        EXAMPLES / kind / "example" / "spec.yaml",
        "-o",
        tmp_path / "out",
        *options,
        "--scheduler",
        closed_address,
    )

    assert "ran locally" in done.ok().stderr


def test_without_dask_the_message_gives_the_install_command(closed_address, tmp_path):
    with mock.patch.dict(sys.modules, distributed=None):
        done = run(
            "rules",
            EXAMPLES / "rules/example/spec.yaml",
            "-o",
            tmp_path / "out",
            "--scheduler",
            closed_address,
        )

    done.refused("pip install '.[dask]'")
