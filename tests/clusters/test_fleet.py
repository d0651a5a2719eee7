import pytest

from tmrca_dask.clusters import ClusterError
from tmrca_dask.clusters.fleet import Fleet, Presence
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.core.errors import InputError

BUSY, IDLE, RETIRING = Presence(True, False), Presence(False, False), Presence(True, True)


class PretendQueue:
    """A job's id is its name. Time passes only in `run`."""

    workers_per_job = 4

    def __init__(self, most_jobs=3):
        self.jobs, self.requests, self.listings = [], 0, 0
        self.limit, self.down, self.starts_die = 99, False, False
        self._fleet, self._now = Fleet(self, most_jobs), 0

    def run(self, seconds, tasks, **present):
        for _ in range(seconds):
            self._now += 1
            self._fleet.step(self._now, tasks, present)
        return self.jobs

    def request(self, name):
        self.requests += 1
        if len(self.jobs) >= self.limit:
            raise CommandError("over the limit")
        if not self.starts_die:
            self.jobs.append(name)
        return name

    def cancel(self, ids):
        self.jobs = [job for job in self.jobs if job not in ids]

    def still_there(self, ids):
        self.listings += 1
        if self.down:
            raise CommandError("no answer")
        return set(self.jobs) & set(ids)

    def where_to_look(self):
        return "see the logs"


@pytest.mark.parametrize(("tasks", "jobs"), [(0, 0), (1, 1), (4, 1), (5, 2), (1000, 3)])
def test_jobs_follow_the_work_up_to_the_limit(tasks, jobs):
    assert len(PretendQueue().run(200, tasks)) == jobs


def test_idle_and_queued_jobs_are_given_back_but_not_between_stages():
    queue = PretendQueue()
    queue.run(5, 12, job1=BUSY, job2=BUSY)
    assert len(queue.run(20, 0, job1=IDLE, job2=IDLE)) == 3
    assert queue.run(100, 1, job1=IDLE, job2=BUSY) == ["job2"]
    assert queue.run(100, 0, job2=IDLE) == []


def test_a_busy_job_is_never_cancelled():
    queue = PretendQueue()
    queue.run(1, 8)
    assert queue.run(500, 2, job1=BUSY, job2=BUSY) == ["job1", "job2"]


def test_jobs_cancelled_while_queued_are_replaced():
    queue = PretendQueue()
    queue.run(3600, 12)
    queue.jobs.clear()
    assert queue.run(31, 12) == ["job4", "job5", "job6"]


def test_a_retiring_job_has_a_successor_at_once():
    queue = PretendQueue(most_jobs=1)
    queue.run(5, 8, job1=BUSY)
    assert queue.run(1, 8, job1=RETIRING) == ["job1", "job2"]


def test_a_job_whose_workers_fall_silent_is_cancelled_and_replaced():
    queue = PretendQueue(most_jobs=1)
    queue.run(5, 8, job1=BUSY)
    assert queue.run(30, 8) == ["job1"]
    assert queue.run(60, 8) == ["job2"]


def test_a_long_wait_asks_the_server_seldom_and_survives_its_absence():
    queue = PretendQueue()
    queue.down = True
    assert queue.run(3600, 12) == ["job1", "job2", "job3"]
    assert queue.listings < 150


def test_jobs_that_keep_dying_end_the_run_unless_others_work():
    queue = PretendQueue()
    queue.run(1, 4)
    queue.starts_die = True
    queue.run(600, 12, job1=BUSY)
    assert queue.requests < 60
    queue.jobs.clear()
    with pytest.raises(ClusterError, match="see the logs"):
        queue.run(60, 12)


def test_a_refusal_is_fatal_only_before_any_job_was_accepted():
    queue = PretendQueue()
    queue.limit = 2
    assert len(queue.run(100, 12)) == 2
    queue = PretendQueue()
    queue.limit = 0
    with pytest.raises(InputError, match="over the limit"):
        queue.run(1, 12)
