"""Grid Engine and HTCondor for real, with the profiles that we ship."""

import re
from pathlib import Path

import pytest
import yaml

from tests.clusters import servers, sites

pytestmark = pytest.mark.xdist_group("batch")
SITES = {"sge": sites.GridEngine, "htcondor": sites.HTCondor}


@pytest.fixture(scope="module", params=SITES)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def server(kind, server_folder):
    (server_folder / kind).mkdir()
    with sites.running(SITES[kind], server_folder / kind) as server:
        yield server


@pytest.fixture
def site(server, project):
    with sites.queue_for(server, project):
        yield server


def shipped(kind, sge=(), htcondor=None):
    """Cut down to jobs of two workers, and with more directives."""
    profile = yaml.safe_load((Path(__file__).parents[2] / "configs" / f"{kind}.yaml").read_text())
    options = profile["options"] | {"cores": 2, "memory": "2GB"}
    if kind == "sge":
        options["job_extra_directives"] += sge
    else:
        options["job_extra_directives"] |= htcondor or {}
    return profile | {"workers": 2, "options": options}


def assert_nothing_is_left(site, project):
    servers.wait_until(lambda: not site.jobs() and not list(project.home.rglob("*.pem")), "the jobs to go")


def test_a_submitted_run_replaces_a_cancelled_job_and_gives_the_same_numbers(kind, site, project, expected):
    project.allow(5)
    said = project.start("submit", profile=shipped(kind)).ends_with(0)
    servers.wait_until(lambda: len(project.started()) > 5, "a unit to be held")
    (first,) = set(site.jobs()) - set(re.findall(r"as job (\d+)", said))
    held = project.workers()
    site.cancel(first)
    servers.wait_until(lambda: not any(map(servers.alive, held)), "the job to end")
    nothing_was_redone = project.checkpoint()
    project.allow()
    assert_nothing_is_left(site, project)
    nothing_was_redone()
    project.assert_same(expected)


def test_a_held_job_is_reported_and_waited_for(kind, site, project):
    run = project.start("run", profile=shipped(kind, ["-h"], {"hold": True}))
    reason = {"sge": "hqw", "htcondor": "submitted on hold at user's request"}[kind]
    run.wait_until(lambda: f"cannot start: {reason}" in run.said, "the reason")
    (held,) = site.jobs()
    assert f"Job {held} " in run.said
    run.process.kill()
    assert_nothing_is_left(site, project)


def test_jobs_that_fail_in_the_queue_end_the_run_with_the_reason(kind, site, project):
    profile = shipped(kind, ["-i /no/such/input"], {"input": "/no/such/input", "skip_filechecks": True})
    said = project.start("run", profile=profile).ends_with(1)
    assert re.search(r"arrive\.\s+Job \d+ failed in the queue: .*/no/such/input", said), said
    assert_nothing_is_left(site, project)
