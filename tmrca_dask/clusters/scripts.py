"""Job scripts for batch systems, written by dask-jobqueue from a profile's options."""

import inspect
import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dask

from tmrca_dask.clusters import keys
from tmrca_dask.clusters.processes import WORKER_MODULE
from tmrca_dask.clusters.providers import provider
from tmrca_dask.clusters.systems import SYSTEMS, walltime_seconds
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import suggestion
from tmrca_dask.spec.profile import Profile

_CLUSTER_OPTIONS = ("scheduler_options", "shared_temp_directory")
_REPLACED_OPTIONS = {
    "n_workers": "Set `workers` beside `options`",
    "security": "TLS is on unless `tls: false` stands beside `options`",
    "protocol": "TLS is on unless `tls: false` stands beside `options`",
    "dashboard_address": "Set `dashboard` beside `options`",
    "partition": "dask-jobqueue calls it `queue`",
    "time": "dask-jobqueue calls it `walltime`",
    "name": "Use `job_name`",
    "scheduler": "For a running scheduler, use `kind: existing`",
    "nanny": "Dead workers are always restarted",
    "worker_command": "Use `python` to choose the environment",
    "extra": "Its name is now `worker_extra_args`",
    "env_extra": "Its name is now `job_script_prologue`",
    "job_extra": "Its name is now `job_extra_directives`",
    "header_skip": "Its name is now `job_directives_skip`",
}
_LIST_ENDINGS = ("_prologue", "_directives", "_directives_skip", "_args", "_command_extra")
# These land unquoted in a directive or command, where a space would start another argument.
_WORDS = {"job_name", "queue", "account", "project", "interface", "walltime", "job_mem", "death_timeout"}
_WORKER_SIZE_OPTIONS = ("processes", "job_cpu", "job_mem", "ncpus", "mem")
_DRIVER_DEFAULTS = {"cores": 1, "memory": "8GB", "job_name": "tmrca-driver"}
_MOST_RETIREMENT_SECONDS = 300


class Scripts:
    """Directives have their own quoting or none, so they are kept free of paths: jobs are submitted from the
    log folder, and change back to the driver's folder."""

    def __init__(self, profile: Profile, default_logs: Path) -> None:
        self._kind = profile.kind
        self.cluster_type = provider(f"dask_jobqueue.{SYSTEMS[profile.kind].cluster_class}", "Install it.")
        self._options = self._checked(profile.options, "options")
        self._driver_options = self._checked(profile.driver, "driver")
        self.logs = self.folder_option("log_directory") or default_logs.resolve()
        for required in ("cores", "memory"):
            if self.option(required) is None:
                raise InputError(f"The profile needs `options.{required}`: how much each job asks for.")
        cores = self.option("cores")
        self.workers_per_job = self.option("processes") or cores
        if not (type(cores) is type(self.workers_per_job) is int and 1 <= self.workers_per_job <= cores):
            raise InputError(
                "The profile's `cores` and `processes` must be whole numbers, `cores` the larger."
            )

    def option(self, name: str) -> Any:
        """From the profile, or else from the user's or the site's Dask configuration."""
        section = self._options.get("config_name", self._kind)
        return self._options.get(name, dask.config.get(f"jobqueue.{section}.{name}", None))

    def folder_option(self, name: str) -> Path | None:
        folder = self.option(name)
        return Path(os.path.expandvars(str(folder))).expanduser().resolve() if folder else None

    def worker_options(self, key_file: Path | None, workers: int) -> dict[str, Any]:
        """The arguments of dask-jobqueue's class for a job of workers."""
        arguments = ["--nworkers", str(workers), *keys.worker_arguments(key_file)]
        if workers != self.option("cores"):
            arguments += ["--nthreads", "1"]
        walltime = self.option("walltime")
        if walltime is not None and (seconds := walltime_seconds(self._kind, str(walltime))):
            arguments += ["--lifetime", f"{seconds - min(seconds / 4, _MOST_RETIREMENT_SECONDS):.0f}s"]
        options = {
            "job_name": "tmrca",
            **self._options,
            "processes": workers,
            "python": self.option("python") or self.quote([sys.executable, "-P"]),
            "worker_command": WORKER_MODULE,
            "worker_extra_args": [self.quote(arguments), *(self.option("worker_extra_args") or ())],
        }
        if folder := self.option("local_directory"):
            # Variables such as $TMPDIR are for the node to fill in. All else is text.
            options["local_directory"] = '"{}"'.format(re.sub(r'["`\\]|\$(?!\w|\{\w+\})', r"\\\g<0>", folder))
        return self._in_log_folder(options)

    def driver_options(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Likewise for a job that runs `tmrca` with these arguments."""
        shared = {key: value for key, value in self._options.items() if key not in _WORKER_SIZE_OPTIONS}
        options = shared | _DRIVER_DEFAULTS | self._driver_options
        return self._in_log_folder(options) | {
            "name": options["job_name"],
            "python": self._driver_options.get("python") or self.quote([sys.executable, "-P"]),
            # dask-jobqueue always appends a worker's arguments. The shell takes them for a comment.
            "worker_command": f"tmrca_dask {self.quote(arguments)} # unused:",
            "worker_extra_args": [],
        }

    def job(self, options: Mapping[str, Any]) -> Any:
        try:
            return self.cluster_type.job_cls(**options)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise InputError(f"dask-jobqueue refuses the profile's options: {error}") from error

    def _in_log_folder(self, given: Mapping[str, Any]) -> dict[str, Any]:
        options = {key: value for key, value in given.items() if key not in _CLUSTER_OPTIONS}

        def prepend(name: str, *lines: str) -> None:
            options[name] = [*lines, *(options.get(name, self.option(name)) or ())]

        prepend("job_script_prologue", self.quote(["cd", os.getcwd()]))
        if self._kind == "slurm":
            # Slurm fills in patterns such as %j even in the folder that a relative path starts from.
            if re.search(r"[\\\n]", str(self.logs)):
                raise InputError(f"Slurm cannot log to {str(self.logs)!r}. Set `options.log_directory`.")
            folder = str(self.logs).replace("%", "%%").replace('"', '\\"')
            start = f'"{folder}"/{options["job_name"]}-%J'
            prepend("job_directives_skip", "-e ./", "-o ./")
            prepend("job_extra_directives", f"-e {start}.err", f"-o {start}.out")
        return options | {"log_directory": "."}

    def quote(self, words: Sequence[str]) -> str:
        for word in words:
            # Some systems look for directives on every line of a script, whatever the shell's quotes.
            if re.search(r"[\n\r]", word):
                raise InputError(f"{word!r} has a line break, which cannot go in a job script. Rename it.")
        text = shlex.join(words)
        return text.replace("$", "$(DOLLAR)") if self._kind == "htcondor" else text

    def _checked(self, given: Mapping[str, Any], section: str) -> dict[str, Any]:
        job_type = self.cluster_type.job_cls
        parameters = [inspect.signature(job.__init__).parameters for job in (job_type.__base__, job_type)]
        known = {*parameters[0], *parameters[1], *_CLUSTER_OPTIONS} - {"self", "base_class_kwargs"}
        # Dask's configuration files spell the same options with dashes.
        options = {key.replace("-", "_"): value for key, value in given.items() if value is not None}
        for key, value in options.items():
            where = f"The profile's `{section}.{key}`"
            if key in _REPLACED_OPTIONS:
                raise InputError(f"{where} is not used. {_REPLACED_OPTIONS[key]}.")
            if key not in known:
                hint = suggestion(key, known - _REPLACED_OPTIONS.keys())
                raise InputError(f"{where} is not an option of dask-jobqueue for {self._kind}.{hint}")
            if key in _WORDS and not re.fullmatch(r"[\w.,:@/+=-]+", str(value)):
                raise InputError(f"{where} is {value!r}. It must be one word, without quotes or spaces.")
            if key in ("memory", "disk") and not re.search(r"[A-Za-z]", str(value)):
                raise InputError(f"{where} would be {value} bytes. Give it a unit, as in 16GB.")
            if key.endswith(_LIST_ENDINGS) and not isinstance(value, dict):
                lines = value if isinstance(value, list) else str(value).splitlines()
                if not all(isinstance(line, str | int | float) for line in lines):
                    raise InputError(f"{where} must be a list of lines. Quote any line that holds a colon.")
                options[key] = [str(line) for line in lines]
            elif isinstance(value, str) and "\n" in value:
                raise InputError(f"{where} must be on one line.")
        return options
