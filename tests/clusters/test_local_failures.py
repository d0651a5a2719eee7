import json
import os
import random
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

import tmrca_dask
from tests.clusters import servers
from tests.clusters.project import VARIANTS, listening, wait_for_end
from tmrca_dask.clusters import open_cluster
from tmrca_dask.spec.profile import Profile

SERIAL = ("--workers", "0")


def assert_needs_a_key(address):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(address)) as connection, suppress(OSError):
        assert connection.recv(1) == b""  # Dask would greet a peer that it had let in.


def test_a_run_is_private_and_outlives_its_workers_but_not_ctrl_c(project, expected):
    run = project.start_held("--workers", "2")
    run.wait_until(lambda: len(project.workers()) == 2, "both workers")
    # The scheduler, and each worker with its nanny: no web server.
    addresses = listening([run.process, *run.process.children(recursive=True)])
    assert [address.ip for address in addresses] == ["127.0.0.1"] * 5
    for address in addresses:
        assert_needs_a_key(address)

    for worker in project.workers():
        worker.kill()
    project.allow(4)
    project.wait_held(run)
    run.wait_until(project.stored, "a part")

    family = run.process.children(recursive=True)
    os.killpg(run.process.pid, signal.SIGINT)
    assert "run the same command again" in run.ends_with(130)
    wait_for_end(family)
    assert not project.tables()

    nothing_was_redone = project.checkpoint()
    project.allow()
    project.run(*SERIAL)
    nothing_was_redone()
    project.assert_same(expected)


def test_workers_end_with_a_killed_driver_and_leave_no_file(project):
    project.environment["TMPDIR"] = str(project.home)
    run = project.start_held("--workers", "1", units=0)
    family = run.process.children(recursive=True)
    assert list(project.home.iterdir())
    run.process.kill()
    wait_for_end(family)
    assert not list(project.home.iterdir())


def test_a_driver_killed_again_and_again_from_the_import_on_loses_nothing(project, expected):
    moments, checks = random.Random(4), []
    phases = {
        r"\.tmrca/genomes/": 40,
        "ages/parts/replicates/": 6,
        r"output/ages/\w+\.": 20,
        "loci/parts/": 4,
    }
    for pattern, files in phases.items():
        run = project.start("run", "--workers", "2")
        project.steer("fuse", f"{run.process.pid} {moments.randint(2, files)} {pattern}")
        run.ends_with(-signal.SIGKILL)
        project.assert_same(expected, complete=False)
        assert not (project.output / "loci" / "provenance.json").exists()
        checks.append(project.checkpoint())
    project.steer("fuse", "")
    project.run(*SERIAL)
    for nothing_was_redone in checks:
        nothing_was_redone()
    project.assert_same(expected)


def test_two_drivers_at_once_agree(project, expected):
    project.allow(0)
    runs = [project.start("run", "--workers", "1") for _ in range(2)]
    runs[0].wait_until(
        lambda: len(project.started()) == 2 or not servers.alive(runs[1].process), "both drivers"
    )
    project.allow()
    for run in runs:
        run.ends_with(0)
    project.assert_same(expected)


def test_a_cut_off_part_is_all_that_is_computed_again(project, finished, expected):
    shutil.copytree(finished.output, project.output)
    part = next(project.output.glob("ages/parts/*/*.parquet"))
    everything, content = project.stored(), part.read_bytes()
    part.unlink()
    lost = everything - project.stored()
    part.write_bytes(content[: len(content) // 2])
    project.run(*SERIAL)
    assert sorted(project.started()) == sorted(lost)
    project.assert_same(expected)


def test_units_that_raise_or_kill_workers_fail_alone_and_are_tried_again(project, finished, expected):
    keys = [key for _, key in sorted(finished.started()) if "150000" in key]
    project.steer("raises", keys[0])
    project.steer("dies", keys[-1])
    said = project.start("run", "--workers", "2").ends_with(1)
    for text in (keys[0], "ZeroDivisionError", keys[-1], "killed each worker"):
        assert text in said
    assert keys[-1] in project.start("status").ends_with(1)
    tables = project.tables()
    assert sorted(tables["ages/ages"].status) == ["done", "done", "failed", "failed"]
    assert tables["loci/loci"].equals(expected["loci/loci"])

    count = len(project.started())
    for fault in ("raises", "dies"):
        project.steer(fault, "")
    project.run(*SERIAL)
    assert sorted(key for _, key in project.started()[count:]) == [keys[0], keys[-1]]
    project.assert_same(expected)


@pytest.fixture
def mounts(project, tmp_path):
    """Gives the project a mount table of its own, as even root cannot write to a full or read-only mount."""
    private = [servers.program("unshare"), "--mount", *(["--map-root-user"] if os.getuid() else [])]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        servers.unavailable("mount namespaces are not allowed")
    with servers.daemon([*private, "sleep", "infinity"], tmp_path / "mounts.log") as holder:
        servers.wait_until(lambda: holder.name() == "sleep", "the namespace")
        user = ["--user", "--preserve-credentials"] if os.getuid() else []
        enter = ["nsenter", f"--target={holder.pid}", "--mount", *user]
        project.prefix = [*enter, "env", "--chdir", project.folder]
        project.output = Path(f"/proc/{holder.pid}/root{project.output}")
        yield lambda *arguments: subprocess.run([*enter, "mount", *arguments], check=True)


def test_a_full_disk_ends_in_a_message_and_loses_nothing(project, expected, mounts):
    output = project.folder / "output"
    output.mkdir()
    mounts("-t", "tmpfs", "-o", "size=32m", "tmpfs", output)

    def fill(spare_bytes):
        filler = project.output / "filler"
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(project.output).free - spare_bytes))

    fill(spare_bytes=8192)
    assert "No space left" in project.start("run", *SERIAL).ends_with(1)
    assert not project.started()

    fill(spare_bytes=2**24)
    run = project.start_held("--workers", "1", units=8)
    fill(spare_bytes=0)
    project.allow()
    assert "No space left" in run.ends_with(1)
    assert project.stored()
    assert not project.tables()

    nothing_was_redone = project.checkpoint()
    (project.output / "filler").unlink()
    project.run(*SERIAL)
    nothing_was_redone()
    project.assert_same(expected)


def test_a_read_only_install_and_home_work(project, expected, mounts, tmp_path):
    # Kernels are then cached in the temporary folder. Filling it spares this test their compilation.
    cache = Path(project.environment["XDG_CACHE_HOME"], "tmrca-dask")
    (tmp_path / f"tmrca-dask-{os.getuid()}").symlink_to(cache)
    project.environment |= {"XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": "", "TMPDIR": str(tmp_path)}
    for folder in (project.home, Path(tmrca_dask.__file__).parent, Path(pytest.__file__).parents[1]):
        mounts("--bind", "-o", "ro", folder, folder)
    project.run("--workers", "1")
    project.assert_same(expected)


def test_provenance_names_the_job_seed_inputs_and_versions(finished):
    record = json.loads((finished.output / "ages" / "provenance.json").read_text())
    assert record["job"]["analyses"]["ages"]["variants"] == VARIANTS
    assert record["seed"] == record["job"]["seed"]
    assert all(stage["inputs"] for stage in record["stages"])
    assert tmrca_dask.__version__ in json.dumps(record["versions"])


def test_a_callers_script_needs_no_main_guard_and_keeps_its_environment(tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('the folder of a job is not for imports')")
    script = """
import os
from tmrca_dask.clusters import open_cluster
from tmrca_dask.spec.profile import Profile

print("started")
before = dict(os.environ)
with open_cluster(Profile(), 1, "", ["os"]) as cluster:
    print(cluster.result(cluster.submit(os.getenv, "OPENBLAS_NUM_THREADS")))
assert os.environ == before
"""
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "mine.py").write_text(script)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    ended = subprocess.run(
        [sys.executable, "scripts/mine.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (ended.stdout.split(), ended.stderr) == (["started", "1"], "")


def test_a_dashboard_is_served_where_the_profile_says():
    (port,) = servers.free_ports(1)
    with open_cluster(Profile(dashboard=f"127.0.0.1:{port}", tls=False), 1, "", ["os"]) as cluster:
        assert cluster.client.scheduler.address.startswith("tcp://127.0.0.1:")
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/health")
            assert connection.getresponse().read() == b"ok"
