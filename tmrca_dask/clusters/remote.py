"""Clusters whose scheduler and workers others start: a running one, Dask Gateway, or any cluster class."""

import inspect
import json
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dask
from distributed import Client, Security

from tmrca_dask.clusters import versions
from tmrca_dask.clusters.base import CONNECT_SECONDS, LOST_SCHEDULER, Cluster, ClusterError
from tmrca_dask.clusters.janitor import Janitor
from tmrca_dask.clusters.providers import provider
from tmrca_dask.core.errors import InputError, TmrcaError
from tmrca_dask.spec.profile import Profile

_DEFAULT_WORKERS = 10


class RemoteCluster(Cluster):
    def __init__(self, profile: Profile, workers: int | None) -> None:
        super().__init__(profile)
        self._most_workers = workers or profile.workers
        self._threads: dict[str, int] = {}

    @property
    def slots(self) -> int:
        return (self._most_workers or _DEFAULT_WORKERS) * max(self._threads.values(), default=1)

    @abstractmethod
    def _reach(self) -> Client: ...

    def _connect(self) -> Client:
        try:
            client = self._reach()
        except TmrcaError:
            raise
        except Exception as error:  # Each provider has errors of its own, and some quote their options.
            message = f"Could not get the cluster: {error or type(error).__name__}"
            raise ClusterError(self.profile.redact(message)) from None
        # The scheduler unpickles tasks but computes nothing, so it needs less than a worker.
        expected = {name: self._software[name] for name in ("tmrca-dask", "Python")}
        try:
            _refuse(client.run_on_scheduler(versions.refusal, expected))
        except ImportError as error:
            _refuse(error)
        self._meet_workers(client)
        return client

    def _tend(self) -> int:
        try:
            self._meet_workers(self.client)
        except OSError:
            raise ClusterError(LOST_SCHEDULER) from None
        return len(self._threads)

    def _meet_workers(self, client: Client) -> None:
        """Tasks check versions too, but cannot on a worker that lacks the package."""
        threads = client.nthreads()
        if new := list(threads.keys() - self._threads.keys()):
            for answer in client.run(
                versions.refusal, self._software, workers=new, on_error="return"
            ).values():
                _refuse(answer)
        self._threads = threads


def _refuse(answer: object) -> None:
    """Other errors only mean that a worker has just left."""
    if isinstance(answer, ImportError):
        raise ClusterError(
            f"The cluster cannot import tmrca-dask ({answer}). Install the driver's version there."
        )
    if isinstance(answer, str) and answer:
        raise ClusterError(answer)


class ExistingCluster(RemoteCluster):
    """Someone else's to scale and to stop."""

    @property
    def slots(self) -> int:
        self.client  # noqa: B018  Connecting counts the threads.
        return self._most_workers or max(sum(self._threads.values()), 1)

    def _reach(self) -> Client:
        profile, security = self.profile, None
        if keys := profile.keys:
            security = Security(
                require_encryption=True,
                tls_ca_file=keys.ca_file,
                tls_client_cert=keys.cert,
                tls_client_key=keys.key,
            )
        # Dask would wait for a missing scheduler file for ever.
        address = profile.address or json.loads(Path(str(profile.scheduler_file)).read_bytes())["address"]
        timeout = min(profile.wait_seconds, CONNECT_SECONDS)
        return self._own(Client(address, security=security, set_as_default=False, timeout=timeout))

    def where_to_look(self) -> str:
        return "The scheduler has none. Start some with `dask worker`."


class BorrowedCluster(ExistingCluster):
    def __init__(self, client: Client) -> None:
        super().__init__(Profile(), None)
        self._borrowed = client

    def _reach(self) -> Client:
        return self._borrowed


class GatewayCluster(RemoteCluster):
    """The gateway makes the keys, and keeps its dashboard behind its own proxy."""

    def __init__(self, profile: Profile, workers: int | None) -> None:
        super().__init__(profile, workers)
        provider("dask_gateway.Gateway", "Install tmrca-dask[gateway].")

    def _reach(self) -> Client:
        settings = self.profile.gateway | ({"address": self.profile.address} if self.profile.address else {})
        janitor = self._exits.enter_context(Janitor())
        gateway = self._exits.enter_context(_gateway(settings))
        self._name = gateway.submit(**self.profile.options)
        janitor.assign("cluster", _stop_gateway_cluster, settings, self._name)
        deadline = time.monotonic() + self.profile.wait_seconds
        while (report := gateway.get_cluster(self._name)).status.name == "PENDING":
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)
        if report.status.name != "RUNNING":
            raise ClusterError(f"The gateway did not start a scheduler. {self.where_to_look()}")
        gateway.adapt_cluster(self._name, minimum=0, maximum=self._most_workers or _DEFAULT_WORKERS)
        client = Client(report.scheduler_address, security=report.security, set_as_default=False)
        return self._own(client)

    def where_to_look(self) -> str:
        return f"The gateway's administrator has the logs of cluster {self._name}."


@contextmanager
def _gateway(settings: Mapping[str, Any]) -> Iterator[Any]:
    import dask_gateway

    class Gateway(dask_gateway.Gateway):
        def __del__(self) -> None:
            """Its own would close it a second time, which prints a traceback."""

    with dask.config.set({f"gateway.{key}": value for key, value in settings.items()}), Gateway() as gateway:
        yield gateway


def _stop_gateway_cluster(settings: Mapping[str, Any], name: str) -> None:
    with _gateway(settings) as gateway:
        gateway.stop_cluster(name)


class CustomCluster(RemoteCluster):
    def __init__(self, profile: Profile, workers: int | None) -> None:
        super().__init__(profile, workers)
        name = str(profile.cluster_class)
        self._class = provider(name, "Check the profile's `cluster_class`, and install its package.")
        if not (isinstance(self._class, type) and hasattr(self._class, "scale")):
            raise InputError(f"The profile's `cluster_class`, {name}, is not a Dask cluster class.")
        self._options = self._safe_options()

    def _safe_options(self) -> dict[str, Any]:
        """The profile's options, with TLS on and the dashboard private in whatever way the class offers."""
        # Subclasses pass most keywords up to their bases.
        accepted: set[str] = set()
        for base in self._class.__mro__[:-1]:
            if "__init__" in vars(base):
                parameters = inspect.signature(vars(base)["__init__"]).parameters
                accepted.update(parameters)
                if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
                    break
        options = dict(self.profile.options)
        if self.profile.tls and not ("security" in accepted and options.setdefault("security", True)):
            raise InputError(
                f"{self.profile.cluster_class} would run without TLS, so anyone who could reach it could run "
                "code as you. If its network is yours alone, set `tls: false` in the profile."
            )
        dashboard = {"dashboard_address": self.profile.dashboard or "127.0.0.1:0"}
        if "scheduler_options" in accepted:
            options["scheduler_options"] = dashboard | options.get("scheduler_options", {})
        elif "dashboard_address" in accepted:
            options = dashboard | options
        return options

    def _reach(self) -> Client:
        janitor = self._exits.enter_context(Janitor())
        cluster = self._class(**self._options)
        self._exits.callback(janitor.assign, "cluster", None)
        self._exits.callback(cluster.close)
        address = urlsplit(cluster.scheduler_address)
        if self.profile.tls and address.scheme not in ("tls", "wss", "gateway", "inproc"):
            raise InputError(
                f"{self.profile.cluster_class} started without TLS, at {cluster.scheduler_address}, and was "
                "closed. If its network is yours alone, set `tls: false` in the profile."
            )
        janitor.assign("cluster", shut_down, cluster.scheduler_address, getattr(cluster, "security", None))
        cluster.adapt(minimum=0, maximum=self._most_workers or _DEFAULT_WORKERS)
        return self._own(Client(cluster, set_as_default=False))

    def where_to_look(self) -> str:
        return f"See the logs that {self.profile.cluster_class} keeps."


def shut_down(address: str, security: Security | None) -> None:
    """The cluster object died with the driver. Cloud machines turn off when their Dask process ends."""
    Client(address, security=security, timeout=CONNECT_SECONDS).shutdown()
