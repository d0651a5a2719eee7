"""Stands in for kubectl: objects are files under TMRCA_TEST_CONTROL, and pods are processes."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

OBJECTS = Path(os.environ["TMRCA_TEST_CONTROL"], "objects")


def create():
    manifest = json.load(sys.stdin)
    folder = OBJECTS / manifest["metadata"]["name"]
    folder.mkdir(parents=True)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    for name, text in manifest.get("stringData", {}).items():
        (folder / name).write_text(text)
    if manifest["kind"] != "Pod":
        return
    (container,) = manifest["spec"]["containers"]
    command = [sys.executable, *container["command"][1:]]
    for mount, volume in zip(container["volumeMounts"], manifest["spec"]["volumes"], strict=True):
        source = str(OBJECTS / volume["secret"]["secretName"])
        command = [word.replace(mount["mountPath"], source) for word in command]
    with (folder / "log").open("w") as log:
        pod = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    (folder / "pid").write_text(str(pod.pid))


def running():
    for file in OBJECTS.glob("*/pid"):
        with contextlib.suppress(psutil.NoSuchProcess):
            if (process := psutil.Process(int(file.read_text()))).status() != psutil.STATUS_ZOMBIE:
                yield file.parent.name, process


def delete(names):
    for name, process in running():
        if name in names:
            os.killpg(process.pid, signal.SIGKILL)
    for name in names:
        (OBJECTS / name / "deleted").touch()


match [word for word in sys.argv[1:] if not word.startswith("--")]:
    case ["create"]:
        create()
    case ["get", "pods"]:
        print("\n".join(f"pod/{name}" for name, _ in running()))
    case ["delete", "pods,secrets"]:
        delete(os.listdir(OBJECTS))
    case ["delete", "pods", *names]:
        delete(names)
    case ["logs", name]:
        print((OBJECTS / name / "log").read_text())
    case other:
        sys.exit(f"unexpected: {other}")
