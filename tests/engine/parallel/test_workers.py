"""When the task map uses its threads, and when it forks."""

import os
import signal
import threading
from multiprocessing.context import ForkProcess

import pytest

from heldout.engine.parallel import workers
from heldout.engine.parallel.workers import Workers


def threads_used():
    outcomes = Workers(2).map(
        "", lambda _, task: (task, threading.current_thread()), None, range(9)
    )
    tasks, threads = zip(*outcomes)
    assert tasks == tuple(range(9))
    return threads


def test_brief_tasks_stay_on_one_thread_until_the_map_has_lasted(monkeypatch):
    monkeypatch.setattr(workers, "BRIEF_TASK", 60)
    monkeypatch.setattr(workers, "SHORT_MAP", 60)
    assert set(threads_used()[1:]) == {threading.current_thread()}
    monkeypatch.setattr(workers, "SHORT_MAP", 0)
    assert threading.current_thread() not in threads_used()


def test_a_long_first_task_does_not_hold_back_the_second(monkeypatch):
    monkeypatch.setattr(workers, "SHORT_MAP", 60)
    both = threading.Barrier(2, timeout=30)
    assert sorted(Workers(2).map("", lambda _, task: both.wait(), None, [1, 2])) == [0, 1]


def is_forked(tasks=40, may_fork=True, prefer_forks=True):
    outcomes = Workers(2, may_fork=may_fork).map(
        "", lambda shared, task: (shared + task, os.getpid()), 1, range(tasks), prefer_forks
    )
    sums, processes = zip(*outcomes)
    assert sums == tuple(range(1, tasks + 1))
    return os.getpid() not in processes


def test_only_a_long_map_forks_and_only_where_that_is_asked_and_allowed():
    assert is_forked()
    assert not is_forked(tasks=2 * workers.TASKS_PER_FORK - 1)
    assert not is_forked(may_fork=False)
    assert not is_forked(prefer_forks=False)


def test_threads_do_the_work_where_the_system_gives_too_few_processes(monkeypatch):
    start, started = ForkProcess.start, []

    def only_once(process):
        if started:
            raise BlockingIOError
        started.append(process)
        start(process)

    monkeypatch.setattr(ForkProcess, "start", only_once)

    assert not is_forked()
    (child,) = started
    child.join(30)
    assert child.exitcode == -signal.SIGKILL


def test_an_error_in_a_forked_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(Workers(2, may_fork=True).map("", divmod, 1, range(-40, 1), prefer_forks=True))
