"""Dask Gateway and a running scheduler for real, and cloud classes through stand-ins."""

import json
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import tmrca_dask
from tests.clusters import servers
from tests.clusters.project import wait_for_end
from tmrca_dask.clusters import ClusterError, borrow_client, keys, open_cluster, versions
from tmrca_dask.clusters.janitor import Janitor
from tmrca_dask.clusters.remote import shut_down
from tmrca_dask.core.errors import InputError
from tmrca_dask.spec.profile import Profile

DASK = [sys.executable, "-m", "dask"]


def test_gateway_gives_the_same_numbers_and_stops_the_cluster_of_a_killed_driver(project, expected, tmp_path):
    project.environment["PASSWORD"] = servers.GATEWAY_PASSWORD
    with servers.gateway(tmp_path, project.environment) as (gateway, address):
        idle = set(gateway.children())
        auth = {"type": "basic", "kwargs": {"password": "{PASSWORD}"}}
        profile = {"kind": "gateway", "workers": 1, "address": address, "gateway": {"auth": auth}}
        run = project.start_held(profile=profile)
        project.latest_worker().kill()
        project.allow(3)
        project.wait_held(run)
        run.process.kill()
        wait_for_end(set(gateway.children()) - idle)

        nothing_was_redone = project.checkpoint()
        project.allow()
        project.run(profile=profile)
        wait_for_end(set(gateway.children()) - idle)
        nothing_was_redone()
        project.assert_same(expected)

        project.environment["PASSWORD"] = "dummy-but-wrong"
        project.job["seed"] = 2
        assert "401" in project.start("run", profile=profile).ends_with(1)
    for secret in (servers.GATEWAY_PASSWORD, "dummy-but-wrong"):
        project.assert_nowhere(secret)


def test_an_existing_scheduler_is_used_and_left_running_but_not_with_other_code(project, expected, tmp_path):
    key, file = str(keys.write_key(tmp_path)), tmp_path / "scheduler.json"
    common = [
        *("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        *("--scheduler-file", file, *keys.worker_arguments(key)),
    ]
    worker = [*DASK, "worker", "--no-nanny", "--nthreads", "3", *common]
    profile = {"kind": "existing", "scheduler_file": str(file), "keys": {"ca_file": key, "cert": key}}
    with ExitStack() as stack:
        command = [*DASK, "scheduler", "--port", "0", *common]
        scheduler = stack.enter_context(servers.daemon(command, tmp_path / "scheduler.log"))
        with servers.daemon(worker, tmp_path / "worker.log", project.environment) as process:
            servers.wait_until(lambda: "Registered" in (tmp_path / "worker.log").read_text(), "the worker")
            project.run(profile=profile)
            project.assert_same(expected)
            assert servers.alive(scheduler)
            assert servers.alive(process)

        other = shutil.copytree(Path(tmrca_dask.__file__).parent, tmp_path / "other" / "tmrca_dask")
        (other / "core" / "another.py").write_text("")
        stranger = stack.enter_context(
            servers.daemon(worker, tmp_path / "other.log", {"PYTHONPATH": str(other.parent)})
        )
        project.job["seed"] = 2
        assert "another version of tmrca-dask source" in project.start("run", profile=profile).ends_with(1)
        project.assert_same(expected)

        # What becomes of a custom class's cluster when its driver is killed.
        with Janitor() as janitor:
            janitor.assign("cluster", shut_down, json.loads(file.read_text())["address"], keys.security(key))
        wait_for_end([scheduler, stranger])


def test_a_borrowed_client_stays_open_and_its_loss_is_a_plain_error():
    own = Cloud("", {"dashboard_address": "127.0.0.1:0", "processes": False})
    # A default client that is closed early stays in Dask's settings, for later tests to trip on.
    with own, Client(own, set_as_default=False) as client:
        own.scale(1)
        with borrow_client(client) as cluster:
            assert cluster.result(cluster.submit(abs, -3)) == 3
        assert client.submit(abs, -4).result() == 4
        with borrow_client(client) as cluster:
            future = cluster.submit(abs, -5)
            client.close()
            for call in (cluster.check, lambda: cluster.result(future)):
                with pytest.raises(ClusterError, match="Lost the Dask scheduler"):
                    call()


def test_a_scheduler_that_is_not_there_is_a_plain_error():
    profile = Profile(kind="existing", address=f"tcp://127.0.0.1:{servers.free_ports(1)[0]}", wait="0.2s")
    with open_cluster(profile, None, "") as cluster, pytest.raises(ClusterError, match=r"127\.0\.0\.1"):
        cluster.submit(abs, 1)


@pytest.mark.parametrize("package", ["Python", "numpy", "numba", "scipy", "zarr"])
def test_other_libraries_are_refused_before_the_call_is_read(package):
    refusal, _ = versions.call_if_same(versions.software() | {package: "0"}, b"not a pickle")
    assert f"another version of {package}" in refusal


def test_any_class_gives_the_same_numbers(project, expected):
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    profile = {
        "kind": "custom",
        "cluster_class": "distributed.LocalCluster",
        "workers": 1,
        "options": options,
    }
    project.run(profile=profile)
    project.assert_same(expected)


class Cloud(LocalCluster):
    """Takes `security` and ignores it."""

    def __init__(self, token, scheduler_options, security=None, refuses=False):
        if refuses:
            raise RuntimeError(f"{token} is not allowed")
        super().__init__(n_workers=0, host="127.0.0.1", protocol="tcp", **scheduler_options)


@pytest.mark.parametrize(
    ("refuses", "error", "message"),
    [(False, InputError, "started without TLS"), (True, ClusterError, r"\*\*\* is not allowed")],
)
def test_a_class_that_fails_or_is_open_to_all_is_not_used(refuses, error, message):
    profile = Profile(
        kind="custom", cluster_class=f"{__name__}.Cloud", options={"token": "hunter2", "refuses": refuses}
    )
    with open_cluster(profile, None, "") as cluster, pytest.raises(error, match=message):
        cluster.submit(abs, 1)
