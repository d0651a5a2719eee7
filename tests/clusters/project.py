"""A small job with both analyses, run through the real command."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pyarrow.parquet as pq
import yaml

from tests.clusters.servers import PATIENCE_SECONDS, alive, kill_tree, wait_until

FAULTS = Path(__file__).parent / "faults"
TMRCA = Path(sys.executable).with_name("tmrca")
CONTIGS = ("1", "2")
VARIANTS = [f"{contig}:150000:G" for contig in CONTIGS]
TABLES = ("ages/ages", "ages/replicates", "loci/loci")


def job_for(inputs):
    return {
        "genomes": f"{inputs}/*.vcf.gz",
        "samples": f"{inputs}/samples.tsv",
        "recombination": {"map": f"{inputs}/map.txt"},
        "output": "output",
        "mutation_rate": 1e-8,
        "analyses": {
            "ages": {
                "kind": "allele_age",
                "model": "smith2018",
                "variants": list(VARIANTS),
                "window_bp": 200_000,
                "carriers": 12,
                "panel": 8,
                "replicates": 4,
            },
            "loci": {
                "kind": "locus_tmrca",
                "loci": {"length_bp": 1000, "gap_bp": 0},
                "individuals": ["A_00000", "B_00015"],
            },
        },
    }


class Run:
    """One `tmrca` process, in a session of its own like a terminal's job."""

    def __init__(self, command, log, environment):
        self._log = log
        with log.open("w") as file:
            self.process = psutil.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=log.parent.parent,
                env=environment,
                start_new_session=True,
            )

    @property
    def said(self):
        return self._log.read_text()

    def ends_with(self, *statuses):
        """Wait for the end, and return all that was printed."""
        assert self.process.wait(PATIENCE_SECONDS) in statuses, self.said
        assert "Traceback" not in self.said, self.said
        return self.said

    def wait_until(self, condition, what):
        def holds():
            ended = not alive(self.process)
            value = condition()
            assert value or not ended, f"ended before {what}:\n{self.said}"
            return value

        return wait_until(holds, what)


class Project:
    def __init__(self, folder, inputs):
        self.folder, self.output, self.control = folder, folder / "output", folder / "control"
        self.home = folder / "home"
        self.job = copy.deepcopy(job_for(inputs))
        self.prefix = []
        self._runs = []
        for path in (self.control, self.home):
            path.mkdir(parents=True)
        self.environment = {
            "HOME": str(self.home),
            # Kernels are compiled once for all tests.
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(FAULTS), os.environ.get("PYTHONPATH")])),
            "TMRCA_TEST_CONTROL": str(self.control),
            "COLUMNS": "1000",
        }

    def start(self, verb="run", *arguments, profile=None):
        self.write("job.yaml", self.job)
        if profile:
            arguments = [*arguments, "--cluster", self.write("profile.yaml", profile)]
        command = [*self.prefix, TMRCA, verb, "job.yaml", *arguments]
        self._runs.append(
            Run(command, self.control / f"{len(self._runs)}.log", os.environ | self.environment)
        )
        return self._runs[-1]

    def run(self, *arguments, profile=None):
        return self.start("run", *arguments, profile=profile).ends_with(0)

    def start_held(self, *arguments, profile=None, units=5):
        """A run that has finished some units, and whose workers are stuck in others until `allow`."""
        self.allow(units)
        run = self.start("run", *arguments, profile=profile)
        self.wait_held(run)
        return run

    def wait_held(self, run):
        allowed = int((self.control / "allowed").read_text())
        run.wait_until(lambda: len(self.started()) > allowed, "a unit to be held")

    def allow(self, units=None):
        """Let so many more units start, or any number."""
        self.steer("allowed", "" if units is None else len(self.started()) + units)

    def steer(self, name, text):
        (self.control / "next").write_text(str(text))
        (self.control / "next").replace(self.control / name)

    def write(self, name, content):
        text = yaml.safe_dump(content, sort_keys=False)
        path = self.folder / name
        if not path.exists() or path.read_text() != text:  # Another driver may be reading it.
            path.write_text(text)
        return path

    def _journal(self):
        journal = self.control / "started"
        return [line.split("\t") for line in journal.read_text().split("\n")[:-1]] if journal.exists() else []

    def started(self):
        """The stage and key of each unit that was begun, in order."""
        return [(stage, key) for _, stage, key in self._journal()]

    def latest_worker(self):
        return psutil.Process(int(self._journal()[-1][0]))

    def workers(self):
        """Those that have begun a unit and are still there."""
        pids = {int(pid) for pid, _, _ in self._journal()}
        return [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]

    def stored(self):
        return {
            (part.parent.name, key)
            for part in self.output.glob("*/parts/*/*.parquet")
            for key in pq.read_table(part, columns=["key"])["key"].to_pylist()
        }

    def checkpoint(self):
        """A function that asserts that nothing stored by now has been computed again."""
        stored, count = self.stored(), len(self.started())

        def nothing_was_redone():
            assert not stored.intersection(self.started()[count:])

        return nothing_was_redone

    def tables(self):
        paths = {name: self.output / f"{name}.parquet" for name in TABLES}
        return {name: pd.read_parquet(path) for name, path in paths.items() if path.exists()}

    def assert_same(self, expected, complete=True):
        """Every table that exists has exactly the expected rows."""
        tables = self.tables()
        assert not complete or set(tables) == set(expected)
        for name, table in tables.items():
            pd.testing.assert_frame_equal(table, expected[name], check_exact=True, obj=name)

    def assert_nowhere(self, secret):
        files = [*self.output.rglob("*"), *self.control.glob("*.log")]
        assert not [path for path in files if path.is_file() and secret.encode() in path.read_bytes()]

    def close(self):
        self.allow()
        for run in self._runs:
            if alive(run.process):
                kill_tree(run.process)


def listening(processes):
    return [
        connection.laddr
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]


def wait_for_end(processes):
    wait_until(lambda: not any(map(alive, processes)), "the workers to end")
