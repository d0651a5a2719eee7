"""A real control plane with the shipped manifests. It has no nodes, so the tests run the pods' commands."""

import base64
import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.clusters import servers, sites

pytestmark = pytest.mark.xdist_group("kubernetes")
MANIFESTS = Path(__file__).parents[2] / "deploy" / "kubernetes"


@pytest.fixture(scope="module")
def site(server_folder):
    with sites.running(sites.Kubernetes, server_folder) as site:
        site.call("kubectl", "create", "namespace", "workers")
        site.call("kubectl", "apply", "--filename", MANIFESTS / "access.yaml")
        # As docs/clusters.md says to.
        *_, role, binding = yaml.safe_load_all((MANIFESTS / "access.yaml").read_text())
        binding["subjects"][0]["namespace"] = "default"
        site.call("kubectl", "apply", "--namespace=workers", "-f", "-", stdin=yaml.dump_all([role, binding]))
        servers.wait_until(lambda: site.get("workers", "serviceaccounts"), "the namespace")
        yield site


def new_driver_pod(site, project):
    """Gives the project the name and rights of a driver's pod. Returns a function that deletes it."""
    job = yaml.safe_load((MANIFESTS / "driver.yaml").read_text())
    job["metadata"] = {"generateName": "driver-"}
    name = site.call("kubectl", "create", "--filename=-", "--output=name", stdin=json.dumps(job))
    selector = f"--selector=job-name={name.partition('/')[2]}"
    (pod,) = servers.wait_until(lambda: site.get("default", "pods", selector), "the driver's pod")
    site.admit(project)
    project.environment |= {
        "KUBECONFIG": site.login("driver", site.call("kubectl", "create", "token", "tmrca-driver")),
        "TMRCA_POD_NAME": pod["metadata"]["name"],
        "TMRCA_POD_UID": pod["metadata"]["uid"],
    }

    def delete():
        site.call("kubectl", "delete", name)
        servers.wait_until(lambda: not site.get("default", "pods", selector), "the driver's pod to go")

    return delete


def profile(namespace):
    return {"kind": "kubernetes", "workers": 1, "options": {"image": "tmrca", "namespace": namespace}}


def objects(site, namespace, kinds="pods,secrets"):
    return site.get(namespace, kinds, "--selector=tmrca-dask/run")


def next_pod(site, run, namespace, *earlier):
    seen = [pod["metadata"]["name"] for pod in earlier]
    return run.wait_until(
        lambda: [pod for pod in objects(site, namespace, "pods") if pod["metadata"]["name"] not in seen],
        "a pod",
    )[0]


def set_status(site, pod, **status):
    where = (pod["metadata"]["name"], "--namespace", pod["metadata"]["namespace"], "--subresource=status")
    site.call("kubectl", "patch", "pod", *where, "--type=merge", "--patch", json.dumps({"status": status}))


def run_pod(site, project, pod):
    (container,), (volume,) = pod["spec"]["containers"], pod["spec"]["volumes"]
    named = f"--field-selector=metadata.name={volume['secret']['secretName']}"
    (secret,) = site.get(pod["metadata"]["namespace"], "secrets", named)
    for name, content in secret["data"].items():
        (site.folder / name).write_bytes(base64.b64decode(content))
    mount = container["volumeMounts"][0]["mountPath"]
    command = [word.replace(mount, str(site.folder)) for word in container["command"][1:]]
    assert command[3].startswith("tls://")
    return servers.daemon(
        [*project.prefix, sys.executable, *command], site.folder / "pod.log", project.environment
    )


def test_pods_in_another_namespace_live_are_replaced_and_give_the_same_numbers(site, project, expected):
    delete_driver = new_driver_pod(site, project)
    project.allow(5)
    run = project.start("run", profile=profile("workers"))
    first = next_pod(site, run, "workers")
    assert not any("ownerReferences" in found["metadata"] for found in objects(site, "workers"))
    waiting = {"reason": "ImagePullBackOff", "message": "no such image"}
    container = {"name": "workers", "image": "tmrca", "imageID": "", "ready": False, "restartCount": 0}
    set_status(site, first, containerStatuses=[container | {"state": {"waiting": waiting}}])
    run.wait_until(lambda: "ImagePullBackOff: no such image" in run.said, "the reason")
    with run_pod(site, project, first):
        project.wait_held(run)
    set_status(site, first, phase="Failed")
    project.allow()
    with run_pod(site, project, next_pod(site, run, "workers", first)):
        run.ends_with(0)
    project.assert_same(expected)
    project.assert_nowhere("PRIVATE KEY")
    servers.wait_until(lambda: not objects(site, "workers"), "the pods and the key to go")
    delete_driver()


@pytest.mark.parametrize("namespace", ["default", "workers"])
def test_what_a_lost_driver_leaves_is_removed(site, project, namespace):
    project.environment["TMPDIR"] = str(project.home)
    delete_driver = new_driver_pod(site, project)
    run = project.start("run", profile=profile(namespace))
    next_pod(site, run, namespace)
    for process in [*run.process.children(), run.process]:  # The janitor is lost with it.
        process.kill()
    left = {found["metadata"]["uid"] for found in objects(site, namespace)}
    assert len(left) == 2
    delete_driver()
    with ExitStack() as stack:
        if namespace == "workers":
            stack.callback(new_driver_pod(site, project))
            run = project.start("run", profile=profile(namespace))
            stack.callback(run.ends_with, 143)
            stack.callback(run.process.terminate)
        servers.wait_until(
            lambda: not left & {found["metadata"]["uid"] for found in objects(site, namespace)}, "them to go"
        )
