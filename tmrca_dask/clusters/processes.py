"""Other programs: a queue's commands, and helpers that learn at once of the driver's end."""

import contextlib
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any

WORKER_MODULE = "tmrca_dask.clusters.worker"
RETIRING = threading.Event()
"""Set in a worker whose wall time is near, so that its task hands back what it has."""
_COMMAND_SECONDS = 120
# With these, users choose which jobs Slurm's commands see, and how they print them.
_PERSONAL_VARIABLES = ("SQUEUE_", "SCANCEL_")


class CommandError(Exception):
    """A command is missing, hangs or refuses. The message holds what it said."""


def run(command: Sequence[str], stdin: str = "", folder: Path | None = None) -> str:
    """What a command prints."""
    try:
        # Ctrl-C must not cut a submission short, or the job's id would be lost.
        ended = subprocess.run(
            command,
            input=stdin,
            cwd=folder,
            env={
                name: value for name, value in os.environ.items() if not name.startswith(_PERSONAL_VARIABLES)
            },
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_COMMAND_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommandError(f"Could not run `{command[0]}`: {error}") from error
    if ended.returncode:
        raise CommandError(f"`{command[0]}` said: {(ended.stderr or ended.stdout).strip()}")
    return ended.stdout


def cancel(command: str, ids: Collection[str]) -> None:
    if ids:
        with contextlib.suppress(CommandError):  # To most queues it is an error that a job has just ended.
            run([*shlex.split(command), *sorted(ids)])


def start_tethered(module: str, log: IO[bytes] | int) -> Any:
    """Run a module with the driver's imports. The kernel closes its stdin however the driver dies.

    A session of its own keeps it from Ctrl-C, and from a signal to the driver's whole group.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        bufsize=0,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
