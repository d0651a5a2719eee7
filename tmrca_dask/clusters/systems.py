"""What differs between batch systems, and is not in dask-jobqueue: listing jobs, and reading wall times."""

import os
import pwd
import re
import shlex
from collections.abc import Collection
from typing import NamedTuple

from tmrca_dask.clusters import processes
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.clusters.watchdog import Obstacle
from tmrca_dask.core.errors import InputError


class System(NamedTuple):
    cluster_class: str
    listing: str
    """Prints a line that starts with the id of each unfinished job of a user."""
    held: str
    """Found in the line of a job that waits for somebody to act."""
    failed: str
    """Found in the line of a job that could not be started."""
    details: str = ""
    """Tells more of one job, where its line gives no reason."""
    reason: str = r"^\s*\d+ (.+)"
    """Its group is the reason, in the details or else in the line."""
    job_id: str = r"(\d+)"
    """In the answer to a submission."""


SYSTEMS = {
    "slurm": System(
        "SLURMCluster",
        "squeue --noheader --all '--format=%i %r' --user={user}",
        held=r"Held|held|Partition|NotAvail|Invalid|BadConstraints|NeverSatisfied|PerJob",
        failed=r"launch.failed",
    ),
    "pbs": System("PBSCluster", "qstat -u {user}", r" H +\S+ *$", r"$^", "qstat -f {id}", r"comment = (.+)"),
    "sge": System(
        "SGECluster",
        "qstat -s prs -u {user}",
        held=r" hR?qw ",
        failed=r" Eh?R?qw ",
        details="qstat -j {id}",
        reason=r"error reason +\d+: +(.+)| (hR?qw) ",
    ),
    "lsf": System(
        "LSFCluster", "bjobs -w -u {user}", r" [PU]SUSP ", r"$^", "bjobs -p -s {id}", r"^ +(\S.+);$"
    ),
    "htcondor": System(
        "HTCondorCluster",
        "condor_q -af ClusterId HoldReasonCode HoldReason",
        held=r"^\d+ (1|15) ",  # By request, or submitted so. Any other code is a fault.
        failed=r"^\d+ (?!0 |1 |15 |16 )\d+ ",
        reason=r"^\d+ \d+ (.+)",
        job_id=r"cluster (\d+)",
    ),
}


def unfinished_jobs(kind: str, ids: Collection[str]) -> dict[str, Obstacle | None]:
    system = SYSTEMS[kind]
    user = pwd.getpwuid(os.getuid()).pw_name  # Not $USER, which may be stale after `su`.
    try:
        listing = processes.run(shlex.split(system.listing.format(user=user)))
    except CommandError as error:
        if "No unfinished job" not in str(error):  # An error to some versions of LSF.
            raise
        listing = ""
    found: dict[str, Obstacle | None] = {}
    known: dict[str, Obstacle] = {}
    for line, job_id in re.findall(r"^( *(\d+).*)", listing, re.MULTILINE):
        if job_id in ids:
            state = re.search(system.failed, line) or re.search(system.held, line)
            if state and state[0] not in known:  # One question for all that are in the same state.
                known[state[0]] = Obstacle(_reason(system, job_id, line), state.re.pattern == system.failed)
            found[job_id] = known[state[0]] if state else None
    return found


def _reason(system: System, job_id: str, line: str) -> str:
    try:
        details = processes.run(shlex.split(system.details.format(id=job_id))) if system.details else ""
    except CommandError:
        details = ""
    match = re.search(system.reason, f"{details}\n{line}", re.MULTILINE)
    return (match[match.lastindex or 0] if match else line).strip()


def walltime_seconds(kind: str, walltime: str) -> float | None:
    """A wall time as the batch system reads it: a bare number is minutes to some and seconds to others."""
    if walltime.lower() in ("infinite", "unlimited", "infinity"):
        return None
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", walltime)
    if not match:
        raise InputError(
            f"The profile's `walltime` is {walltime!r}. Write it as {kind} does, such as 02:00:00."
        )
    fields = [int(field) for field in match[2].split(":")]
    units = {"slurm": [(60,), (60, 1)], "lsf": [(60,), (3600, 60)]}.get(kind, [(1,), (60, 1)])
    scale = (3600, 60, 1) if match[1] or len(fields) == 3 else units[len(fields) - 1]
    days = int(match[1] or 0)
    return 86400 * days + sum(field * unit for field, unit in zip(fields, scale, strict=False)) or None
