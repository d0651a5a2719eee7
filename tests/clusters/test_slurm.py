import os
import re
import shutil
import signal
from pathlib import Path

import pytest

import tmrca_dask
from tests.clusters import servers, sites
from tests.clusters.project import TMRCA
from tmrca_dask import api

pytestmark = pytest.mark.xdist_group("slurm")
SECRET = "dummy-token-0451"
slow = pytest.mark.skipif(not os.environ.get("TMRCA_ALL_SCHEDULERS"), reason="`.ci/schedulers` runs it")


@pytest.fixture(scope="module")
def server(server_folder):
    with sites.running(sites.Slurm, server_folder) as server:
        yield server


@pytest.fixture
def slurm(server, project):
    with sites.queue_for(server, project):
        yield server


def profile(workers=2, prologue=(), **options):
    options = {"cores": 1, "memory": "1GB", **options}
    options["job_script_prologue"] = [f"export STORE_TOKEN={SECRET}", *prologue]
    return {"kind": "slurm", "workers": workers, "options": options}


def keys(project):
    return list(project.folder.rglob("*.pem"))


def assert_nothing_is_left(slurm, project):
    servers.wait_until(lambda: not slurm.jobs() and not keys(project), "the jobs and keys to go")
    project.assert_nowhere(SECRET)


def on_both_nodes(slurm, project):
    return {slurm.host_of(worker) for worker in project.workers()} == set(slurm.NODES)


def test_firewalled_nodes_give_the_same_numbers_though_jobs_and_a_node_are_lost(slurm, project, expected):
    project.job["output"] = """my "top" 5%j of $HOME's `id`"""
    project.output = project.folder / project.job["output"]
    project.environment["DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP"] = "12s"
    with slurm.dropping(slurm.NODES, f"ct state new tcp dport != {slurm.NODE_PORT}"):
        run = project.start_held(profile=profile())
        run.wait_until(lambda: on_both_nodes(slurm, project), "work on both nodes")
        worker = project.latest_worker()
        assert slurm.ports(run.process) == slurm.ports(worker, on=slurm.host_of(worker)) == 1
        (key,) = keys(project)
        assert key.is_relative_to(project.home)
        assert (key.stat().st_mode | key.parent.stat().st_mode) & 0o077 == 0

        cancelled = slurm.call("squeue", "--noheader", "--nodelist=n1", "--format=%i")
        slurm.cancel(cancelled)
        run.wait_until(lambda: len(set(slurm.jobs("RUNNING")) - {cancelled}) == 2, "a new job")
        nothing_was_redone = project.checkpoint()
        # Slurm's own packets pass, or it would keep the node from the next tests for minutes.
        with slurm.dropping(["n2"], f"tcp sport != {slurm.CONTROLLER_PORT} tcp dport != {slurm.NODE_PORT}"):
            project.allow()
            run.ends_with(0)
    nothing_was_redone()
    project.assert_same(expected)
    assert_nothing_is_left(slurm, project)
    assert "tls://" in "".join(log.read_text() for log in project.output.glob(".tmrca/logs/*.err"))


@slow
def test_the_others_go_on_while_a_node_is_cut_off(slurm, project, finished, expected):
    # Longer than the tests' patience, so that giving the node up cannot pass for going on without it.
    project.environment["DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP"] = "600s"
    run = project.start_held(profile=profile(), units=0)
    run.wait_until(lambda: on_both_nodes(slurm, project), "work on both nodes")
    stage = project.started()[0][0]
    units = sum(name == stage for name, _ in finished.started())
    with slurm.dropping(["n2"]):
        project.allow()
        # Four batches of two units are out at a time, and the node may hold three of them.
        run.wait_until(lambda: len(project.started()) >= units - 6 > 8, "the rest of the stage")
    run.ends_with(0)
    project.assert_same(expected)


def test_a_held_job_is_reported_and_personal_variables_change_nothing(slurm, project):
    # They would hide these jobs from the listing, and spare them from cancelling.
    project.environment |= {"SQUEUE_STATES": "RUNNING", "SQUEUE_NAMES": "other", "SCANCEL_NAME": "other"}
    run = project.start("run", profile=profile(workers=1, job_extra_directives=["--hold"]) | {"wait": "1h"})
    run.wait_until(lambda: "cannot start: JobHeldUser" in run.said, "the reason")
    (held,) = slurm.jobs()
    assert f"Job {held} " in run.said
    run.process.terminate()
    run.ends_with(143)
    assert_nothing_is_left(slurm, project)


@slow
def test_workers_retire_before_a_short_wall_time_and_redo_nothing(slurm, project, finished, expected):
    # Imported beforehand, so that the first job starts on a unit.
    api.import_genomes(project.job["genomes"], project.folder / "genomes.vcz", workers=0)
    project.job["genomes"] = "genomes.vcz"
    project.steer("arguments", "")
    later = [f"$(cat {project.control}/arguments)"]
    run = project.start_held(profile=profile(1, walltime="00:00:10", worker_extra_args=later), units=0)
    first = project.latest_worker().environ()["SLURM_JOB_ID"]
    # On a busy machine, successors that lived as briefly would each compute one unit.
    project.steer("arguments", "--lifetime 1h")
    run.wait_until(lambda: int(slurm.jobs()[-1]) > int(first), "a successor")
    project.allow()
    run.ends_with(0)
    assert sorted(project.started()) == sorted(finished.started())
    assert slurm.state(first) == "COMPLETED"
    project.assert_same(expected)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=lambda ending: ending.name)
@slow
def test_running_and_queued_jobs_end_with_the_driver(slurm, project, ending):
    # Each takes the whole node, so the second stays queued.
    run = project.start("run", profile=profile(prologue=["sleep 1000"], queue="small", job_cpu=2))
    run.wait_until(lambda: slurm.jobs("RUNNING") and slurm.jobs("PENDING"), "a running and a queued job")
    queued = slurm.jobs("PENDING")[0]
    os.killpg(run.process.pid, ending)
    run.ends_with(-signal.SIGKILL, 130)
    assert_nothing_is_left(slurm, project)
    assert slurm.state(queued) == "CANCELLED"


@slow
def test_a_submitted_driver_can_be_cancelled_and_the_sbatch_script_resumes(slurm, project, expected):
    assert "#SBATCH --cpus-per-task=1" in project.start("plan", profile=profile()).ends_with(0)
    assert not slurm.jobs()
    project.allow(5)
    said = project.start("submit", profile=profile(workers=1)).ends_with(0)
    servers.wait_until(lambda: len(project.started()) > 5, "a unit to be held")
    slurm.call(*re.search(r"`(scancel \d+)`", said)[1].split())
    assert_nothing_is_left(slurm, project)

    nothing_was_redone = project.checkpoint()
    project.allow()
    script = Path(__file__).parents[2] / "deploy" / "driver.sbatch"
    exported = project.environment | {"PATH": f"{TMRCA.parent}{os.pathsep}{os.environ['PATH']}"}
    variables = (f"{name}={value}" for name, value in exported.items())
    assert slurm.call(
        "env", *variables, "sbatch", f"--chdir={project.folder}", script, "job.yaml", "profile.yaml"
    )
    assert_nothing_is_left(slurm, project)
    nothing_was_redone()
    project.assert_same(expected)


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        (profile(prologue=["echo no such module >&2", "exit 1"]), 1, "ends:\nno such module"),
        (profile(job_extra_directives=["--begin=now+1day"]) | {"wait": "2s"}, 1, "No worker arrived in 2 s"),
        (profile(queue="nowhere"), 2, "invalid partition"),
    ],
    ids=["dying", "queued", "refused"],
)
@slow
def test_workers_that_never_arrive_end_in_the_script_and_the_logs(slurm, project, settings, status, message):
    said = project.start("run", profile=settings).ends_with(status)
    for text in (message, "#SBATCH --cpus-per-task=1", f"Logs are in {project.output}/.tmrca/logs"):
        assert text in said
    assert_nothing_is_left(slurm, project)


@slow
def test_a_worker_with_another_version_computes_nothing(slurm, project, tmp_path):
    other = shutil.copytree(Path(tmrca_dask.__file__).parent, tmp_path / "other" / "tmrca_dask")
    with (other / "__init__.py").open("a") as file:
        file.write('__version__ = "0.0.1"\n')
    settings = profile(workers=1, prologue=[f"export PYTHONPATH={other.parent}"])
    assert "another version of tmrca-dask: 0.0.1" in project.start("run", profile=settings).ends_with(1)
    assert not project.stored()
    assert_nothing_is_left(slurm, project)
