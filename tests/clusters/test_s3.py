import uuid
from pathlib import Path

import pytest

from tests.clusters import servers
from tests.clusters.project import job_for

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def server(server_folder):
    with servers.s3(server_folder) as server:
        yield server


@pytest.fixture
def bucket(server, project, inputs):
    name = f"test-{uuid.uuid4().hex[:8]}"
    server.files().mkdir(name)
    server.files().put(f"{inputs}/", f"{name}/inputs/", recursive=True)
    project.job = job_for(f"s3://{name}/inputs") | {"output": f"s3://{name}/output"}
    # The libraries' own retries would only make the test longer.
    project.environment |= server.environment | {"AWS_MAX_ATTEMPTS": "1"}
    return name


def test_a_job_on_s3_outlasts_an_outage_and_a_killed_driver(server, bucket, project, finished, expected):
    run = project.start_held("--workers", "1", units=3)
    server.stop()
    project.allow(6)
    log = next(
        path.path for path in project.latest_worker().open_files() if path.path.endswith("workers.log")
    )
    run.wait_until(lambda: "does not answer" in Path(log).read_text(), "the outage to be felt")
    server.start()
    project.wait_held(run)
    assert len(set(project.started())) == len(project.started())

    run.process.kill()
    server.files().get(f"{bucket}/output/", f"{project.output}/", recursive=True)
    assert project.stored()
    assert not project.tables()
    nothing_was_redone = project.checkpoint()
    project.allow()
    project.run("--workers", "1")
    nothing_was_redone()

    server.files().get(f"{bucket}/output/", f"{project.output}/", recursive=True)
    project.assert_same(expected)
    project.assert_nowhere(server.SECRET)
    assert project.stored() == finished.stored()


def test_the_driver_too_waits_for_s3(server, bucket, project, expected):
    project.steer("stalls", "provenance.json")
    run = project.start("run", "--workers", "0")
    run.wait_until((project.control / "stalled").exists, "the first tables")
    server.stop()
    project.steer("stalls", "")
    run.wait_until(lambda: "does not answer" in run.said, "the outage to be felt")
    server.start()
    run.ends_with(0)
    assert len(set(project.started())) == len(project.started())
    server.files().get(f"{bucket}/output/", f"{project.output}/", recursive=True)
    project.assert_same(expected)


def test_wrong_keys_are_a_bad_input_and_are_not_shown(bucket, project):
    project.environment["AWS_SECRET_ACCESS_KEY"] = "dummy-but-wrong"
    assert f"s3://{bucket}/inputs" in project.start().ends_with(2)
    project.assert_nowhere("dummy-but-wrong")
