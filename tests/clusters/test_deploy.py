"""No container engine is needed: these files are linted and checked against schemas."""

import re
import subprocess
from pathlib import Path

import yaml

from tests.clusters.servers import program
from tmrca_dask.clusters import job_script
from tmrca_dask.spec.profile import load_profile

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def passes(name, *arguments, stdin=""):
    ended = subprocess.run([program(name), *arguments], input=stdin, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_the_dockerfile_is_clean_and_copies_files_that_exist():
    passes("hadolint", DEPLOY / "Dockerfile")
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    sources = " ".join(copies).split()
    assert "pyproject.toml" in sources
    for source in sources:
        assert (ROOT / source).exists()
        assert f"!{source}" in (DEPLOY / "Dockerfile.dockerignore").read_text().split()


def test_the_apptainer_definition_parses_and_its_scripts_are_clean():
    assert "FROM python:" in passes("spython", "recipe", "--parser", "singularity", DEPLOY / "tmrca.def")
    sections = dict(re.findall(r"^%(\w+)\n((?:    .*\n)+)", (DEPLOY / "tmrca.def").read_text(), re.MULTILINE))
    for name in ("post", "environment", "runscript", "test"):
        passes("shellcheck", "--shell=sh", "-", stdin=sections[name])
    for line in sections["files"].splitlines():
        assert (ROOT / line.split()[0]).exists()


def test_shell_scripts_are_clean():
    passes("shellcheck", DEPLOY / "driver.sbatch", *(ROOT / ".ci").iterdir())


def test_the_manifests_and_the_worker_pod_fit_the_kubernetes_schemas(tmp_path, monkeypatch):
    job = yaml.safe_load((DEPLOY / "kubernetes" / "driver.yaml").read_text())
    (driver,) = job["spec"]["template"]["spec"]["containers"]
    for variable in driver["env"]:
        monkeypatch.setenv(variable["name"], "driver")
    pod = job_script(load_profile(str(ROOT / "configs" / "kubernetes.yaml")), str(tmp_path))
    assert yaml.safe_load(pod)["metadata"]["ownerReferences"][0]["name"] == "driver"
    (tmp_path / "pod.yaml").write_text(pod)
    report = passes(
        "kubernetes-validate", "--strict", tmp_path / "pod.yaml", *(DEPLOY / "kubernetes").iterdir()
    )
    assert report.count(" passed ") == 5, report
