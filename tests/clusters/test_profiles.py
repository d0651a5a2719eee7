import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmrca_dask.clusters import job_script, open_cluster, submit_driver
from tmrca_dask.clusters.scripts import Scripts
from tmrca_dask.clusters.systems import walltime_seconds
from tmrca_dask.clusters.watchdog import Obstacle
from tmrca_dask.core.errors import InputError
from tmrca_dask.spec.profile import Profile, load_profile

CONFIGS = Path(__file__).parents[2] / "configs"
SIZE = {"cores": 2, "memory": "1GB"}
AWKWARD = """my "top" 5% it's $HOME $(touch x) `touch y`; é"""


def profile_from(tmp_path, text):
    (tmp_path / "profile.yaml").write_text(text)
    return load_profile(str(tmp_path / "profile.yaml"))


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(command, script):
        (tmp_path / command).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / command).chmod(0o755)

    return install


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_profiles_load(path):
    assert load_profile(str(path)).kind == {"cloud": "custom"}.get(path.stem, path.stem)


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=8", "#SBATCH -t 02:00:00", "--lifetime 6900s"]),
        ("pbs", ["#PBS -l select=1:ncpus=8", "#PBS -l walltime=02:00:00", "#PBS -V", "--lifetime 6900s"]),
        ("sge", ["#$ -pe smp 8", "#$ -l h_rt=02:00:00", "--lifetime 6900s"]),
        ("lsf", ["#BSUB -n 8", "#BSUB -W 02:00", "--lifetime 6900s"]),
        ("htcondor", ["MY.DaskWorkerCores = 8", "should_transfer_files = NO"]),
    ],
)
def test_shipped_profiles_give_job_scripts_and_write_nothing(kind, lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = job_script(load_profile(str(CONFIGS / f"{kind}.yaml")), str(tmp_path / "output"))
    for line in [*lines, "--nworkers 8", "--nthreads 1", "--protocol tls"]:
        assert line in script
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "command", "answer", "job_id"),
    [
        ("pbs", "qsub", "4021.head.example.org", "qdel 4021"),
        ("sge", "qsub", 'Your job 4021 ("tmrca-driver") has been submitted', "qdel 4021"),
        ("lsf", "bsub", "Job <4021> is submitted to default queue <normal>.", "bkill 4021"),
        ("htcondor", "condor_submit", "1 job(s) submitted to cluster 4021.", "condor_rm 4021"),
    ],
)
def test_the_driver_is_handed_to_each_system(kind, command, answer, job_id, tmp_path, stand_in):
    stand_in(command, f'cat "$@" > script; echo {shlex.quote(answer)}')
    profile = load_profile(str(CONFIGS / f"{kind}.yaml"))
    assert job_id in submit_driver(profile, "/job.yaml", "/profile.yaml", str(tmp_path), 3)
    script = next(tmp_path.rglob("script")).read_text()
    assert "-m tmrca_dask run /job.yaml --cluster /profile.yaml --workers 3" in script
    assert "tmrca-driver" in script
    assert "clusters.worker" not in script


@pytest.mark.parametrize(
    ("kind", "commands", "answer", "listing", "details", "reason"),
    [
        (
            "pbs",
            "qsub qstat qdel",
            "$n.head",
            "head:\nJob ID  Username\n------\n12.head me workq tmrca 11 1 8 2gb 02:00 Q --\n"
            "13.head me workq tmrca -- 1 8 2gb 02:00 H   -- ",
            "Job Id: 13.head\n    Hold_Types = s\n    comment = job held, too many failed attempts to run",
            "job held, too many failed attempts to run",
        ),
        (
            "lsf",
            "bsub bjobs bkill",
            "Job <$n> is",
            "JOBID USER STAT\n12 me PEND normal Nov 11\n13 me PSUSP normal Nov 11",
            "JOBID USER STAT\n13 me PSUSP normal Nov 11\n Job was suspended by the user while pending;",
            "Job was suspended by the user while pending",
        ),
    ],
)
def test_stand_ins_list_hold_and_cancel_jobs(
    kind, commands, answer, listing, details, reason, tmp_path, stand_in
):
    submit, show, cancel = commands.split()
    stand_in(submit, f'echo >> count; n=1$(wc -l < count); echo "{answer}"')
    stand_in(show, f"case $* in *13) echo '{details}';; *) echo '{listing}';; esac")
    stand_in(cancel, f'echo "$@" > {tmp_path}/cancelled')
    profile = Profile(kind=kind, options=SIZE | {"interface": "lo", "shared_temp_directory": str(tmp_path)})
    with open_cluster(profile, None, str(tmp_path / "output")) as cluster:
        cluster.check()
        scripts = Scripts(profile, tmp_path)
        ids = [cluster.request(scripts.job(scripts.worker_options(None, 2))) for _ in range(3)]
        assert cluster.unfinished(ids) == {"12": None, "13": Obstacle(reason, fatal=False)}
    assert (tmp_path / "cancelled").read_text().split() == ["12", "13"]
    assert not list(tmp_path.rglob("*.pem"))


@pytest.mark.parametrize(
    ("kind", "text", "seconds"),
    [
        ("slurm", "30", 1800),
        ("slurm", "30:15", 1815),
        ("slurm", "2:30:00", 9000),
        ("slurm", "1-12", 129_600),
        ("slurm", "1-0:30", 88_200),
        ("slurm", "1-00:00:05", 86_405),
        ("slurm", "0", None),
        ("slurm", "UNLIMITED", None),
        ("pbs", "3600", 3600),
        ("sge", "48:00:00", 172_800),
        ("lsf", "90", 5400),
        ("lsf", "2:30", 9000),
    ],
)
def test_wall_times_are_read_as_each_system_reads_them(kind, text, seconds):
    assert walltime_seconds(kind, text) == seconds


def test_options_pass_through_as_people_type_them(tmp_path):
    profile = profile_from(
        tmp_path,
        """
kind: SLURM
workers: 7
options:
  cores: "4"
  processes: 2
  memory: 8 GB
  walltime: 2:30:00
  account: 007
  queue: NO
  job-extra-directives: --qos=long
  job_script_prologue: |
    module load python
    export TMPDIR=/scratch/$USER
  worker_extra_args: [--worker-port, 9000:9100]
""",
    )
    script = job_script(profile, str(tmp_path))
    for text in ("-t 2:30:00", "-A 007", "-p NO", "#SBATCH --qos=long", "\nexport TMPDIR=/scratch/$USER\n"):
        assert text in script
    assert "--nworkers 2" in script
    assert "--worker-port 9000:9100" in script
    assert open_cluster(profile, None, str(tmp_path)).slots == 6
    assert open_cluster(profile, 1, str(tmp_path)).slots == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: slrum", "slurm"),
        ("kind: slurm\ncores: 4", "options"),
        ("kind: slurm\noptions: {cores: 4}", "options.memory"),
        ("kind: slurm\noptions: {cores: many, memory: 1GB}", "whole numbers"),
        ("kind: slurm\noptions: {cores: 1, memory: 16}", "unit"),
        ("kind: slurm\noptions: {cores: 1, memory: lots}", "lots"),
        ("kind: slurm\noptions: {cores: 1, memory: 1GB, waltime: 5}", "Did you mean 'walltime'"),
        ("kind: slurm\noptions: {cores: 1, memory: 1GB, partition: a}", "`queue`"),
        ("kind: slurm\noptions: {cores: 1, memory: 1GB, walltime: 2h}", "02:00:00"),
        ("kind: slurm\noptions: {cores: 1, memory: 1GB, security: false}", "tls: false"),
        ('kind: slurm\noptions: {cores: 1, memory: 1GB, queue: "a\\ntouch x"}', "one word"),
        ("kind: slurm\nwait: 30", "unit"),
        ("options: {cores: 1}", "does nothing with `kind: local`"),
        ("kind: existing", "address"),
        ("kind: kubernetes", "`options`, image"),
        ("kind: custom\ncluster_class: nowhere.Cluster", "Could not import"),
        ("kind: custom\ncluster_class: os.system", "not a Dask cluster class"),
        ("kind: custom\ncluster_class: distributed.deploy.Cluster", "tls: false"),
    ],
)
def test_a_bad_profile_gets_its_mend(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        job_script(profile_from(tmp_path, text), str(tmp_path))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\n\r"), min_size=1) | st.just(AWKWARD))
def test_any_path_reaches_the_driver_as_it_was_given(path):
    profile = Profile(kind="pbs", options=SIZE, driver={"python": r"printf '%s\0'"})
    scripts = Scripts(profile, Path("logs"))
    script = scripts.job(scripts.driver_options(["run", path])).job_script()
    printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    assert printed.decode().split("\0") == ["-m", "tmrca_dask", "run", path, ""]


def test_a_workers_folders_stay_text(tmp_path, monkeypatch):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    monkeypatch.chdir(folder)
    options = SIZE | {"python": r"printf '%s\0' " + '"$PWD"', "local_directory": "$NODE/a `b` $(c)"}
    scripts = Scripts(Profile(kind="sge", options=options), folder)
    job = scripts.job(scripts.worker_options(folder / "key", 2))
    printed = subprocess.run(
        ["/bin/bash", "-c", job.job_script()], cwd="/", env={"NODE": "/fast"}, capture_output=True, text=True
    )
    assert {str(folder), str(folder / "key"), "/fast/a `b` $(c)"} <= set(printed.stdout.split("\0"))
    assert not list(folder.iterdir())


def test_a_line_break_never_reaches_a_job_script():
    with pytest.raises(InputError, match="line break"):
        Scripts(Profile(kind="sge", options=SIZE), Path("logs")).driver_options(["run", "a\n#$ -q other"])


@pytest.mark.parametrize(
    "fields",
    [
        {
            "kind": "slurm",
            "options": SIZE | {"job_script_prologue": ["export AWS_SECRET_ACCESS_KEY='a hunter2'"]},
        },
        {"kind": "slurm", "options": SIZE | {"job_extra_directives": ["--export=ALL,API_TOKEN=hunter2"]}},
        {
            "kind": "pbs",
            "options": SIZE | {"job_script_prologue": ["export P=http://me:hunter2@127.0.0.1:1"]},
        },
        {
            "kind": "htcondor",
            "options": SIZE | {"disk": "1GB", "job_script_prologue": ["export MY_PASSWORD='a hunter2'"]},
        },
        {
            "kind": "kubernetes",
            "options": {"image": "a", "container": {"env": [{"name": "A", "value": "hunter2"}]}},
        },
        {
            "kind": "gateway",
            "address": "http://me:hunter2@127.0.0.1:1",
            "options": {"environment": {"A": "hunter2"}},
        },
        {"kind": "gateway", "gateway": {"auth": {"kwargs": {"password": "hunter2"}}}},
    ],
)
def test_credentials_are_neither_recorded_nor_shown(fields, tmp_path):
    profile = Profile(**fields)
    script = "" if profile.kind == "gateway" else job_script(profile, str(tmp_path))
    assert "hunter2" not in f"{json.dumps(profile.recordable())} {profile!r} {script}"
    assert profile.recordable()["kind"] == fields["kind"]


def test_an_interface_that_is_not_there_is_a_bad_input(tmp_path):
    profile = Profile(
        kind="pbs", options=SIZE | {"interface": "ib99", "shared_temp_directory": str(tmp_path)}
    )
    with (
        open_cluster(profile, None, str(tmp_path / "output")) as cluster,
        pytest.raises(InputError, match="ib99"),
    ):
        cluster.check()


def test_opening_a_local_cluster_imports_nothing_heavy():
    code = "import sys, tmrca_dask.clusters.local; print({'dask', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_ctrl_c_still_interrupts_once_dask_jobqueue_is_imported():
    code = """
import signal
from tmrca_dask.clusters.providers import provider
provider("dask_jobqueue.SLURMCluster", "")
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""
    subprocess.run([sys.executable, "-c", code], check=True)
