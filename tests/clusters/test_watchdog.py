"""The watchdog on Dask's real `SpecCluster`, with a queue, workers and clock that the tests make up."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest
from distributed import SpecCluster
from distributed.core import Status

from tmrca_dask.clusters import ClusterError, servers, watchdog
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.core.errors import InputError

BUSY, IDLE, RETIRING = (Status.running, ["task"]), (Status.running, []), (Status.paused, ["task"])


class PretendQueue:
    """A job's id is its name. Time passes only in `run`."""

    workers_per_job, most_jobs = 4, 3

    def __init__(self, loop):
        self.jobs, self.requests, self.listings, self.now = {}, 0, 0, 0
        self.limit, self.down, self.starts_die, self.obstacle = 99, False, False, None
        self._loop, numbers = loop, itertools.count(1)

        class Job(watchdog.QueuedJob):
            queue = self

            def __init__(self, scheduler, name):
                super().__init__()
                self.name = f"job{next(numbers)}"

        async def start():
            scheduler = {"cls": servers.Scheduler, "options": {"protocol": "inproc"}}
            return await SpecCluster(scheduler=scheduler, worker={"cls": Job}, asynchronous=True)

        self.cluster = loop.run_until_complete(start())
        self._watchdog = watchdog.Watchdog(self.cluster, self, interval=0, wait_count=watchdog.IDLE_SECONDS)

    def run(self, seconds, tasks, **present):
        workers = {
            name: SimpleNamespace(name=f"{name}-0", status=status, processing=processing)
            for name, (status, processing) in present.items()
        }
        waiting = [None] * (tasks - sum(len(worker.processing) for worker in workers.values()))
        self._watchdog.dask_scheduler = SimpleNamespace(workers=workers, queued=waiting, unrunnable=[])

        async def steps():
            for _ in range(seconds):
                self.now += 1
                await self._watchdog.adapt()
                if self._watchdog.failure:
                    raise self._watchdog.failure
                await self.cluster

        self._loop.run_until_complete(steps())
        return sorted(self.jobs)

    def request(self, job):
        self.requests += 1
        if len(self.jobs) >= self.limit:
            raise CommandError("over the limit")
        if not self.starts_die:
            self.jobs[job.name] = self.obstacle
        return job.name

    def cancel(self, job_id):
        self.jobs.pop(job_id, None)

    def unfinished(self, ids):
        self.listings += 1
        if self.down:
            raise CommandError("no answer")
        return {job: obstacle for job, obstacle in self.jobs.items() if job in ids}

    def where_to_look(self):
        return "see the logs"


@pytest.fixture
def queue(monkeypatch):
    with asyncio.Runner() as runner:
        queue = PretendQueue(runner.get_loop())
        monkeypatch.setattr(watchdog, "monotonic", lambda: queue.now)
        yield queue
        runner.run(queue.cluster.__aexit__(None, None, None))


@pytest.mark.parametrize(("tasks", "jobs"), [(0, 0), (1, 1), (4, 1), (5, 2), (1000, 3)])
def test_jobs_follow_the_work_up_to_the_limit(queue, tasks, jobs):
    assert len(queue.run(200, tasks)) == jobs


def test_idle_and_queued_jobs_are_given_back_but_not_between_stages(queue):
    queue.run(5, 12, job1=BUSY, job2=BUSY)
    assert len(queue.run(20, 0, job1=IDLE, job2=IDLE)) == 3
    assert queue.run(100, 1, job1=IDLE, job2=BUSY) == ["job2"]
    assert queue.run(100, 0, job2=IDLE) == []


def test_a_busy_job_is_never_cancelled(queue):
    queue.run(1, 8)
    assert queue.run(500, 2, job1=BUSY, job2=BUSY) == ["job1", "job2"]


def test_jobs_cancelled_while_queued_are_replaced(queue):
    queue.run(900, 12)
    queue.jobs.clear()
    assert queue.run(32, 12) == ["job4", "job5", "job6"]


def test_a_retiring_job_has_a_successor_at_once(queue):
    queue.most_jobs = 1
    queue.run(5, 8, job1=BUSY)
    assert queue.run(1, 8, job1=RETIRING) == ["job1", "job2"]


def test_a_job_whose_workers_fall_silent_is_cancelled_and_replaced(queue):
    queue.most_jobs = 1
    queue.run(5, 8, job1=BUSY)
    assert queue.run(30, 8) == ["job1"]
    assert queue.run(60, 8) == ["job2"]


def test_a_long_wait_asks_the_server_seldom_and_survives_its_absence(queue):
    queue.down = True
    assert queue.run(900, 12) == ["job1", "job2", "job3"]
    assert queue.listings < 50


def test_jobs_that_keep_dying_end_the_run_unless_others_work(queue):
    queue.run(1, 4)
    queue.starts_die = True
    queue.run(600, 12, job1=BUSY)
    assert queue.requests < 60
    queue.jobs.clear()
    with pytest.raises(ClusterError, match="see the logs"):
        queue.run(60, 12)


def test_a_limit_on_jobs_is_borne(queue):
    queue.limit = 2
    assert len(queue.run(100, 12)) == 2


def test_a_refusal_of_the_first_job_is_a_bad_input(queue):
    queue.limit = 0
    with pytest.raises(InputError, match="over the limit"):
        queue.run(2, 12)


def test_a_held_job_is_reported_once_and_kept(queue, caplog):
    queue.obstacle = watchdog.Obstacle("by the administrator", fatal=False)
    assert queue.run(300, 12) == ["job1", "job2", "job3"]
    (message,) = caplog.messages
    assert message.endswith("cannot start: by the administrator")


def test_jobs_that_fail_in_the_queue_are_cancelled_and_end_the_run(queue):
    queue.obstacle = watchdog.Obstacle("no such folder", fatal=True)
    with pytest.raises(ClusterError, match="before their workers arrive"):
        queue.run(30, 4)
    assert (queue.requests, len(queue.jobs)) == (3, 1)
