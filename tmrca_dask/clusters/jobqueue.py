"""Workers and drivers as jobs of Slurm, PBS, SGE, LSF or HTCondor."""

import contextlib
import itertools
import re
import shlex
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from distributed import SpecCluster

from tmrca_dask.clusters import keys, processes, servers, watchdog
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.clusters.queued import QueuedCluster
from tmrca_dask.clusters.scripts import Scripts
from tmrca_dask.clusters.systems import SYSTEMS, unfinished_jobs
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.spec.profile import Profile


class BatchCluster(QueuedCluster):
    def __init__(self, profile: Profile, workers: int | None, output: str) -> None:
        self._output = Path(output).resolve() if storage.is_local(output) else None
        default_logs = Path(OutputPaths(output).scratch, "logs") if self._output else Path("tmrca-logs")
        self._scripts = Scripts(profile, default_logs)
        super().__init__(profile, workers, self._scripts.workers_per_job)
        self._logs = self._scripts.logs
        self._submitted: list[str] = []
        self._to_cancel: set[str] = set()
        self._cancelled: set[str] = set()
        options = self._scripts.worker_options(
            Path("KEYS", keys.KEY_FILE) if profile.tls else None, self.workers_per_job
        )
        self._example = self._scripts.job(options | {"scheduler": "SCHEDULER", "name": "job1"})

    def job_script(self) -> str:
        return self.profile.redact(self._example.job_script())

    def submit_driver(self, arguments: Sequence[str]) -> str:
        job = self._scripts.job(self._scripts.driver_options(arguments))
        self._make_logs()
        try:
            job_id = self._hand_in(job)
        except CommandError as error:
            message = f"The driver's job was refused. {error}\nIts script:\n{job.job_script()}"
            raise InputError(self.profile.redact(message)) from None
        return (
            f"Submitted the driver as job {job_id}. Its log will be in {self._logs}.\n"
            f"`{job.cancel_command.strip()} {job_id}` stops it and its workers. "
            "If it runs out of time, submit again: finished work is kept."
        )

    def request(self, job: Any) -> str:
        self._example, job_id = job, self._hand_in(job)
        self._submitted.append(job_id)
        self._to_cancel.add(job_id)
        self._janitor.assign("jobs", processes.cancel, job.cancel_command, self._to_cancel)
        return job_id

    def cancel(self, job_id: str) -> None:
        processes.cancel(self._example.cancel_command, [job_id])
        self._cancelled.add(job_id)

    def unfinished(self, ids: Collection[str]) -> dict[str, watchdog.Obstacle | None]:
        # The janitor keeps a job until it is seen to be gone, and no longer, as ids are reused.
        asked = self._cancelled.union(ids)
        listed = unfinished_jobs(self.profile.kind, asked)
        self._to_cancel -= asked - listed.keys()
        self._cancelled &= self._to_cancel
        self._janitor.assign("jobs", processes.cancel, self._example.cancel_command, self._to_cancel)
        return listed

    def _diagnosis(self) -> str:
        lines = ["The job script:", "", self._example.job_script().rstrip(), "", f"Logs are in {self._logs}"]
        for job_id in reversed(self._submitted[-10:]):
            named = re.compile(rf"(?<!\d){job_id}(?!\d)")
            for log in sorted(path for path in self._logs.glob("*") if named.search(path.name)):
                if ending := log.read_text(errors="replace").strip().splitlines()[-5:]:
                    return "\n".join([*lines, f"{log.name} ends:", *ending])
        return "\n".join(lines)

    def _start(self, scheduler_options: dict[str, Any]) -> SpecCluster:
        scripts, numbers = self._scripts, itertools.count()
        options = scripts.worker_options(self._key_file, self.workers_per_job)

        class Job(watchdog.QueuedJob, scripts.cluster_type.job_cls):  # type: ignore[name-defined]
            queue = self

            def __init__(self, scheduler: str, name: str, **_: Any) -> None:
                # Dask gives a lost job's name to the next, and would not quote the key's path.
                super().__init__(scripts.quote([scheduler]), f"job{next(numbers)}", **options)

        return scripts.cluster_type(
            job_cls=Job,
            scheduler_cls=servers.Scheduler,
            scheduler_options=scheduler_options | (scripts.option("scheduler_options") or {}),
            security=scheduler_options["security"],
            interface=scripts.option("interface"),
            silence_logs=False,
        )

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

    def _hand_in(self, job: Any) -> str:
        """Unlike the job's own `start`, from the log folder, with a time limit, and safe from Ctrl-C."""
        command = shlex.split(job.submit_command)
        if getattr(job, "use_stdin", False):
            answer = processes.run(command, job.job_script(), self._logs)
        else:
            # Readable by its owner alone, as a prologue may hold credentials.
            with tempfile.NamedTemporaryFile("w", prefix="tmrca-", suffix=".sh") as script:
                script.write(job.job_script())
                script.flush()
                answer = processes.run([*command, script.name], folder=self._logs)
        if not (found := re.search(SYSTEMS[self.profile.kind].job_id, answer)):
            raise CommandError(f"`{command[0]}` gave no job id: {answer.strip()}")
        return found[1]
