"""Workers as Kubernetes pods, for a driver that runs in a pod itself.

This needs only `kubectl`. Dask's operator has no way to give its clusters TLS.
"""

import contextlib
import copy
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
from pydantic import Field

from tmrca_dask.clusters import keys, processes
from tmrca_dask.clusters.processes import POOL_MODULE, CommandError
from tmrca_dask.clusters.queued import QueuedCluster
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.model import Model
from tmrca_dask.spec.profile import Profile

_KEY_FOLDER = "/var/run/tmrca"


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
        self.scheduler_options = self._options.scheduler_options
        self._run = f"tmrca-{uuid.uuid4().hex[:8]}"
        self._selector = f"--selector=tmrca-dask/run={self._run}"
        self._kubectl = ["kubectl"] + [f"--namespace={self._options.namespace}"] * bool(
            self._options.namespace
        )
        self._address = "SCHEDULER"
        self._first_pod = ""

    def job_script(self) -> str:
        pod = self._pod("job1")
        for variable in pod["spec"]["containers"][0].get("env", ()):
            if "value" in variable:
                variable["value"] = "***"
        return storage.redact(yaml.safe_dump(pod, sort_keys=False))

    def request(self, name: str) -> str:
        pod = self._pod(name)
        self._create(pod)
        self._first_pod = self._first_pod or pod["metadata"]["name"]
        return str(pod["metadata"]["name"])

    def cancel(self, ids: Collection[str]) -> None:
        processes.cancel(shlex.join([*self._kubectl, "delete", "pods", "--wait=false"]), ids)

    def still_there(self, ids: Collection[str]) -> set[str]:
        unfinished = "--field-selector=status.phase!=Failed,status.phase!=Succeeded"
        listing = processes.run([*self._kubectl, "get", "pods", self._selector, unfinished, "--output=name"])
        return {line.removeprefix("pod/") for line in listing.split()}.intersection(ids)

    def where_to_look(self) -> str:
        events = shlex.join([*self._kubectl, "get", "events"])
        lines = ["The pod:", "", self.job_script(), f"`{events}` tells why a pod does not start."]
        if self._first_pod:
            with contextlib.suppress(CommandError):
                ending = processes.run([*self._kubectl, "logs", "--tail=5", self._first_pod])
                lines += [f"The log of {self._first_pod} ends:", ending.rstrip()]
        return "\n".join(lines)

    def _prepare(self) -> Path | None:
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
        metadata: dict[str, Any] = {"name": name, "labels": {"tmrca-dask/run": self._run}}
        # If the driver's pod is deleted with the janitor in it, Kubernetes then removes what it owned.
        if (owner := os.environ.get("TMRCA_POD_NAME")) and (uid := os.environ.get("TMRCA_POD_UID")):
            metadata["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "name": owner, "uid": uid}]
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata}

    def _pod(self, name: str) -> dict[str, Any]:
        options = self._options
        size = {"cpu": str(options.cores), "memory": options.memory}
        command = [
            *("python", "-P", "-m", POOL_MODULE, self._address, "--name", name),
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
