"""Real servers on loopback, on free ports, which end with the tests that use them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

PATIENCE_SECONDS = 480


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name):
    return (
        shutil.which(name) or shutil.which(name, path="/usr/sbin") or unavailable(f"{name} is not installed")
    )


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in sockets]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def daemon(command, log, environment=None):
    with log.open("ab") as file:
        process = psutil.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            cwd=log.parent,
            env=os.environ | {"TMPDIR": str(log.parent)} | (environment or {}),
        )
    try:
        yield process
    finally:
        kill_tree(process)
        process.wait()


class S3:
    """SeaweedFS. Its S3 gateway is a process apart, so that it can go away while the data stays."""

    SECRET = "dummy-secret-0451"

    def __init__(self, folder, filer, port, grpc_port):
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": "dummy", "secretKey": self.SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self._command = [
            *(program("weed"), "s3", f"-filer={filer}", "-ip.bind=127.0.0.1", f"-port={port}"),
            *(f"-port.grpc={grpc_port}", "-port.iceberg=0", "-config=s3.json", "-localSocket=s3.socket"),
        ]
        self._log, self._port, self._running = folder / "s3.log", port, ExitStack()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        self._running.enter_context(daemon(self._command, self._log, self.environment))
        wait_until(lambda: answers(self._port), "S3")

    def stop(self):
        self._running.close()

    def files(self):
        from s3fs import S3FileSystem

        return S3FileSystem(
            key="dummy",
            secret=self.SECRET,
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
        )


@contextmanager
def s3(folder):
    names = [f"{part}.port{grpc}" for part in ("master", "volume", "filer") for grpc in ("", ".grpc")]
    *numbers, port, grpc_port = free_ports(len(names) + 2)
    ports = dict(zip(names, numbers, strict=True))
    command = [
        *(program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-filer"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32"),
        *("-volume.minFreeSpace=10MiB", "-filer.localSocket=filer.socket"),
        *(f"-{name}={number}" for name, number in ports.items()),
    ]
    server = S3(folder, f"127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}", port, grpc_port)
    with daemon(command, folder / "server.log", server.environment), ExitStack() as stack:
        wait_until(lambda: answers(ports["filer.port.grpc"]), "SeaweedFS")
        stack.callback(server.stop)
        server.start()
        yield server


GATEWAY_PASSWORD = "dummy-password-0451"


@contextmanager
def gateway(folder, environment):
    """Yields the server's process and address. Its clusters get `environment`."""
    server = program("dask-gateway-server")
    public, private, proxy = (f"127.0.0.1:{port}" for port in free_ports(3))
    dask = [sys.executable, "-m", "dask"]
    settings = {
        "DaskGateway.address": private,
        "DaskGateway.backend_class": "dask_gateway_server.backends.local.UnsafeLocalBackend",
        "Proxy.address": public,
        "Proxy.api_address": proxy,
        "SimpleAuthenticator.password": GATEWAY_PASSWORD,
        "LocalBackend.clusters_directory": str(folder / "clusters"),
        # Another of OpenBLAS's kernels would round the last digit another way.
        "LocalBackend.inherited_environment": ["PATH", "OPENBLAS_CORETYPE"],
        "LocalBackend.cluster_start_timeout": PATIENCE_SECONDS,
        "LocalBackend.worker_start_timeout": PATIENCE_SECONDS,
        "LocalBackend.worker_status_period": 1,
        "ClusterConfig.adaptive_period": 1,
        "ClusterConfig.environment": environment,
        "ClusterConfig.scheduler_cmd": [*dask, "scheduler"],
        "ClusterConfig.worker_cmd": [*dask, "worker", "--host", "127.0.0.1", "--no-nanny"],
    }
    (folder / "config.py").write_text("".join(f"c.{key} = {value!r}\n" for key, value in settings.items()))
    log = folder / "gateway.log"
    with daemon([server, "--config", folder / "config.py"], log) as process:
        wait_until(lambda: "server started" in log.read_text(), "the gateway")
        wait_until(lambda: answers(int(public.partition(":")[2])), "the gateway's proxy")
        yield process, f"http://{public}"
