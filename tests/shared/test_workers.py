"""When the task map uses its threads."""

import threading

from heldout.engine import workers
from heldout.engine.workers import Workers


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
