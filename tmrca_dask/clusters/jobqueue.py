"""Workers and drivers as jobs of Slurm, PBS, SGE, LSF or HTCondor."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import shlex
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tmrca_dask.clusters import keys, processes
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.clusters.queued import QueuedCluster
from tmrca_dask.clusters.scripts import Scripts
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.spec.profile import Profile

if TYPE_CHECKING:
    from dask_jobqueue.core import Job

# Each prints a line that starts with the id of every unfinished job of a user.
_LIST_COMMANDS = {
    "slurm": "squeue --noheader --all --format=%i --user={user}",
    "pbs": "qstat -u {user}",
    "sge": "qstat -u {user}",
    "lsf": "bjobs -w -u {user}",
    "htcondor": "condor_q -af ClusterId",
}


class BatchCluster(QueuedCluster):
    def __init__(self, profile: Profile, workers: int | None, output: str) -> None:
        self._output = Path(output).resolve() if storage.is_local(output) else None
        default_logs = Path(OutputPaths(output).scratch, "logs") if self._output else Path("tmrca-logs")
        self._scripts = Scripts(profile, default_logs)
        super().__init__(profile, workers, self._scripts.workers_per_job)
        self._logs = self._scripts.logs
        self._unfinished: set[str] = set()
        self._submitted: list[str] = []
        self.scheduler_options = dict(self._scripts.option("scheduler_options") or {})
        if not {"host", "interface"} & self.scheduler_options.keys():
            self.scheduler_options["interface"] = self._scripts.option("interface")
        key_file = Path("KEYS", keys.KEY_FILE) if profile.tls else None
        self._example = self._scripts.worker_job("job1", "SCHEDULER", key_file, self.workers_per_job)

    def job_script(self) -> str:
        return self.profile.redact(self._example.job_script())

    def submit_driver(self, arguments: Sequence[str]) -> str:
        job = self._scripts.driver_job(arguments)
        self._make_logs()
        try:
            job_id = self._hand_in(job)
        except CommandError as error:
            message = f"The driver's job was refused. {error}\nIts script:\n{job.job_script()}"
            raise InputError(self.profile.redact(message)) from None
        return (
            f"Submitted the driver as job {job_id}. Its log will be in {self._logs}.\n"
            f"`{str(job.cancel_command).strip()} {job_id}` stops it and its workers. "
            "If it runs out of time, submit again: finished work is kept."
        )

    def request(self, name: str) -> str:
        self._example = self._scripts.worker_job(name, self._address, self._key_file, self.workers_per_job)
        job_id = self._hand_in(self._example)
        self._submitted.append(job_id)
        self._set_unfinished(self._unfinished | {job_id})
        return job_id

    def cancel(self, ids: Collection[str]) -> None:
        # They stay on the janitor's list, in case the server missed this.
        processes.cancel(str(self._example.cancel_command), ids)

    def still_there(self, ids: Collection[str]) -> set[str]:
        user = pwd.getpwuid(os.getuid()).pw_name  # Not $USER, which may be stale after `su`.
        try:
            listing = processes.run(shlex.split(_LIST_COMMANDS[self.profile.kind].format(user=user)))
        except CommandError as error:
            if "No unfinished job" not in str(error):  # An error to some versions of LSF.
                raise
            listing = ""
        listed = set(re.findall(r"^\s*(\d+)", listing, re.MULTILINE))
        ended = {job_id for job_id in self._unfinished if job_id.partition(".")[0] not in listed}
        self._set_unfinished(self._unfinished - ended)
        return self._unfinished.intersection(ids)

    def where_to_look(self) -> str:
        lines = ["The job script:", "", self._example.job_script().rstrip(), "", f"Logs are in {self._logs}"]
        for job_id in reversed(self._submitted[-10:]):
            named = re.compile(rf"(?<!\d){re.escape(job_id)}(?!\d)")
            for log in sorted(path for path in self._logs.glob("*") if named.search(path.name)):
                if ending := log.read_text(errors="replace").strip().splitlines()[-5:]:
                    return "\n".join([*lines, f"{log.name} ends:", *ending])
        return "\n".join(lines)

    def _prepare(self) -> Path | None:
        self._make_logs()
        if not self.profile.tls:
            return None
        folder = self._make_key_folder()
        self._janitor.assign("keys", shutil.rmtree, folder)
        return keys.write_key(folder)

    def _make_key_folder(self) -> Path:
        """A private folder that nodes can read. Never in the output, which people share."""
        chosen = self._scripts.folder_option("shared_temp_directory")
        beside_output = [self._output.parent] if self._output else []
        for parent in [chosen] if chosen else [Path.home(), *beside_output, Path.cwd()]:
            if parent == Path.home() or not (self._output and parent.is_relative_to(self._output)):
                with contextlib.suppress(OSError):
                    return Path(tempfile.mkdtemp(prefix=".tmrca-keys-", dir=parent))
        raise InputError(
            "There is nowhere to keep the cluster's keys. Set the profile's `options.shared_temp_directory` "
            "to a writable folder that the nodes share, outside the output."
        )

    def _make_logs(self) -> None:
        try:
            self._logs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{error}. Set the profile's `options.log_directory`.") from error

    def _hand_in(self, job: Job) -> str:
        command = shlex.split(job.submit_command)
        if getattr(job, "use_stdin", False):
            answer = processes.run(command, job.job_script(), self._logs)
        else:
            # Readable by its owner alone, as a prologue may hold credentials.
            with tempfile.NamedTemporaryFile("w", prefix="tmrca-", suffix=".sh") as script:
                script.write(job.job_script())
                script.flush()
                answer = processes.run([*command, script.name], folder=self._logs)
        try:
            return str(job._job_id_from_submit_output(answer))
        except ValueError as error:
            raise CommandError(f"`{command[0]}` gave no job id: {answer.strip()}") from error

    def _set_unfinished(self, ids: set[str]) -> None:
        self._unfinished = ids
        self._janitor.assign("jobs", processes.cancel, self._example.cancel_command, ids)
