"""Makes faults happen at chosen moments in an unchanged `tmrca`, in the driver and in every worker.

Python imports this at startup when its folder is on PYTHONPATH. Files under TMRCA_TEST_CONTROL steer it:

    started    gets a line for each unit that starts: process id, stage and key
    allowed    holds a number: units beyond so many wait until it changes
    raises     units whose key contains its text raise an error
    dies       likewise, and kill their worker
    stalls     publishing a file whose name holds its text makes `stalled`, and waits until it changes
    fuse       holds a process id, a number and a pattern: it is killed as that many such files appear
"""

import contextlib
import os
import re
import signal
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path

CONTROL = Path(os.environ["TMRCA_TEST_CONTROL"])


def read(name):
    with contextlib.suppress(FileNotFoundError):
        return (CONTROL / name).read_text()
    return ""


def count(name, line):
    with (CONTROL / name).open("a") as file:
        file.write(f"{line}\n")
    return read(name).count("\n")


def steer_units(batch):
    run = batch.Recipe.run

    def steered(recipe, unit):
        number = count("started", f"{os.getpid()}\t{recipe.stage}\t{unit.key}")
        while number > int(read("allowed") or number):
            time.sleep(0.05)
        if (text := read("dies")) and text in unit.key:
            os.kill(os.getpid(), signal.SIGKILL)
        if (text := read("raises")) and text in unit.key:
            recipe = batch.Recipe(**vars(recipe) | {"compute": lambda *_: 1 / 0})
        return run(recipe, unit)

    batch.Recipe.run = steered


def shrink_batches(batching):
    batching._MOST_UNITS = 1  # So that a job of moments still has many parts.


def stall_publishing(storage):
    publish = storage.publish

    def stalled(url, data):
        while (text := read("stalls")) and text in url:
            (CONTROL / "stalled").touch()
            time.sleep(0.05)
        publish(url, data)

    storage.publish = stalled


PATCHES = {
    "tmrca_dask.engine.batch": steer_units,
    "tmrca_dask.engine.batching": shrink_batches,
    "tmrca_dask.core.storage": stall_publishing,
}


class Patcher:
    def find_spec(self, name, path, target=None):
        patch = PATCHES.get(name)
        if patch is None:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), patch(module))
        return spec


def burn_fuse(event, arguments):
    if event == "os.rename" and (fuse := read("fuse")):
        victim, length, pattern = fuse.split()
        if re.search(pattern, str(arguments[1])) and count(f"burnt{victim}", arguments[1]) == int(length):
            os.kill(int(victim), signal.SIGKILL)


sys.meta_path.insert(0, Patcher())
sys.addaudithook(burn_fuse)
