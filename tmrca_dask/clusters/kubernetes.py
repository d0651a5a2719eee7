"""Workers as Kubernetes pods, for a driver that runs in a pod itself.

This needs only `kubectl`. Dask's operator has no way to give its clusters TLS.
"""

import contextlib
import copy
import itertools
import json
import os
import shlex
import shutil
import tempfile
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import yaml
from distributed import SpecCluster
from pydantic import Field

from tmrca_dask.clusters import keys, processes, servers, watchdog
from tmrca_dask.clusters.processes import WORKER_MODULE, CommandError
from tmrca_dask.clusters.queued import QueuedCluster
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.model import Model
from tmrca_dask.spec.profile import Profile

_KEY_FOLDER = "/var/run/tmrca"
_DRIVER_LABEL, _HOME_LABEL = "tmrca-dask/driver-uid", "tmrca-dask/driver-namespace"
_STARTING = ("ContainerCreating", "PodInitializing")


class PodOptions(Model):
    image: str
    cores: Annotated[int, Field(ge=1)] = 1
    memory: str = "2Gi"
    namespace: str | None = None
    pod: dict[str, Any] = Field(default_factory=dict)
    """Added to each pod's `spec`, such as `volumes` and `nodeSelector`."""
    container: dict[str, Any] = Field(default_factory=dict)
    """Added to its container, such as `volumeMounts` and `envFrom`."""
    scheduler_options: dict[str, Any] = Field(default_factory=dict)


class KubernetesCluster(QueuedCluster):
    def __init__(self, profile: Profile, workers: int | None) -> None:
        try:
            self._options = PodOptions.of(**profile.options)
        except InputError as error:
            raise InputError(f"In the profile's `options`, {error}") from None
        super().__init__(profile, workers, self._options.cores)
        self._run = f"tmrca-{uuid.uuid4().hex[:8]}"
        self._selector = f"--selector=tmrca-dask/run={self._run}"
        self._kubectl = ["kubectl"] + [f"--namespace={self._options.namespace}"] * bool(
            self._options.namespace
        )
        self._scheduler_address, self._last_log = "SCHEDULER", ""
        # If the driver's pod is deleted with the janitor in it, Kubernetes then removes what it owned.
        name, uid = os.environ.get("TMRCA_POD_NAME"), os.environ.get("TMRCA_POD_UID")
        self._owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid} if name and uid else None
        self._labels = {"tmrca-dask/run": self._run}

    def job_script(self) -> str:
        pod = self._pod(self._scheduler_address, "job1")
        for variable in pod["spec"]["containers"][0].get("env", ()):
            if "value" in variable:
                variable["value"] = "***"
        return storage.redact(yaml.safe_dump(pod, sort_keys=False))

    def request(self, job: Any) -> str:
        self._scheduler_address = job.scheduler
        pod = self._pod(job.scheduler, job.name)
        self._create(pod)
        return str(pod["metadata"]["name"])

    def cancel(self, job_id: str) -> None:
        processes.cancel(shlex.join([*self._kubectl, "delete", "pods", "--wait=false"]), [job_id])

    def unfinished(self, ids: Collection[str]) -> dict[str, watchdog.Obstacle | None]:
        pods = {pod["metadata"]["name"]: pod["status"] for pod in _get(self._kubectl, "pods", self._selector)}
        ended = [name for name, status in pods.items() if status["phase"] in ("Failed", "Succeeded")]
        if ended:
            with contextlib.suppress(CommandError):  # The log goes when the pod does.
                ending = processes.run([*self._kubectl, "logs", "--tail=5", ended[0]])
                self._last_log = f"\nThe log of {ended[0]} ends:\n{ending.rstrip()}"
        return {name: _obstacle(status) for name, status in pods.items() if name in ids and name not in ended}

    def _diagnosis(self) -> str:
        events = shlex.join([*self._kubectl, "get", "events"])
        return f"The pod:\n\n{self.job_script()}\n`{events}` tells why a pod does not start.{self._last_log}"

    def _start(self, scheduler_options: dict[str, Any]) -> SpecCluster:
        numbers = itertools.count(1)

        class Pod(watchdog.QueuedJob):
            queue = self

            def __init__(self, scheduler: str, name: object) -> None:
                super().__init__()
                self.scheduler, self.name = scheduler, f"job{next(numbers)}"

        scheduler = {"cls": servers.Scheduler, "options": scheduler_options | self._options.scheduler_options}
        return SpecCluster(scheduler=scheduler, worker={"cls": Pod}, security=scheduler_options["security"])

    def _cross_namespaces(self, driver: dict[str, Any]) -> None:
        """Kubernetes at once deletes an object whose owner is in another namespace.

        So labels name the driver instead, and each driver removes the objects of any that is gone.
        """
        self._owner = None
        with contextlib.suppress(CommandError):
            # Listed before the drivers, so that one that has just started is not taken for gone.
            objects = _get(self._kubectl, "pods,secrets", f"--selector={_DRIVER_LABEL}")
            pods = {pod["metadata"]["uid"]: pod for pod in _get(["kubectl"], "pods")}
            if driver["uid"] not in pods:
                return
            home = pods[driver["uid"]]["metadata"]["namespace"]
            if home == self._options.namespace:
                self._owner = driver
                return
            self._labels |= {_DRIVER_LABEL: driver["uid"], _HOME_LABEL: home}
            labels = [found["metadata"]["labels"] for found in objects]
            for uid in {label[_DRIVER_LABEL] for label in labels if label.get(_HOME_LABEL) == home}:
                if uid not in pods or pods[uid]["status"]["phase"] in ("Failed", "Succeeded"):
                    selector = f"--selector={_DRIVER_LABEL}={uid}"
                    processes.run([*self._kubectl, "delete", "pods,secrets", selector, "--wait=false"])

    def _prepare(self) -> Path | None:
        if self._owner and self._options.namespace:
            self._cross_namespaces(self._owner)
        remove = [*self._kubectl, "delete", "pods,secrets", self._selector, "--wait=false"]
        self._janitor.assign("pods", processes.run, remove)
        if not self.profile.tls:
            return None
        folder = Path(tempfile.mkdtemp(prefix="tmrca-"))
        self._janitor.assign("keys", shutil.rmtree, folder)
        key_file = keys.write_key(folder)
        try:
            self._create(
                self._object("Secret", self._run) | {"stringData": {key_file.name: key_file.read_text()}}
            )
        except CommandError as error:
            self._janitor.assign("pods", None)
            raise InputError(f"Could not store the cluster's key in Kubernetes. {error}") from None
        return key_file

    def _create(self, manifest: dict[str, Any]) -> None:
        processes.run([*self._kubectl, "create", "--filename=-"], json.dumps(manifest))

    def _object(self, kind: str, name: str) -> dict[str, Any]:
        metadata = {"name": name, "labels": self._labels} | (
            {"ownerReferences": [self._owner]} if self._owner else {}
        )
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata}

    def _pod(self, scheduler: str, name: str) -> dict[str, Any]:
        options = self._options
        size = {"cpu": str(options.cores), "memory": options.memory}
        command = [
            *("python", "-P", "-m", WORKER_MODULE, scheduler, "--name", name),
            *("--nworkers", str(self.workers_per_job), "--nthreads", "1", "--death-timeout", "60"),
            *keys.worker_arguments(Path(_KEY_FOLDER, keys.KEY_FILE) if self.profile.tls else None),
        ]
        container: dict[str, Any] = {
            "name": "workers",
            "image": options.image,
            "resources": {"requests": size, "limits": {"memory": options.memory}},
            **copy.deepcopy(options.container),
            "command": command,
        }
        spec = {"automountServiceAccountToken": False, "restartPolicy": "Never", **options.pod}
        if self.profile.tls:
            mount = {"name": "tmrca-keys", "mountPath": _KEY_FOLDER, "readOnly": True}
            container["volumeMounts"] = [*container.get("volumeMounts", ()), mount]
            volume = {"name": "tmrca-keys", "secret": {"secretName": self._run}}
            spec["volumes"] = [*options.pod.get("volumes", ()), volume]
        return self._object("Pod", f"{self._run}-{name}") | {"spec": spec | {"containers": [container]}}


def _get(kubectl: list[str], *arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(processes.run([*kubectl, "get", *arguments, "--output=json"]))["items"])


def _obstacle(status: dict[str, Any]) -> watchdog.Obstacle | None:
    """Such as an image that cannot be pulled. Kubernetes keeps trying, so it is never fatal."""
    for container in status.get("containerStatuses", ()):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") not in (None, *_STARTING):
            return watchdog.Obstacle(f"{waiting['reason']}: {waiting.get('message', '')}", fatal=False)
    return None
