import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.clusters.project import CONTIGS, Project
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate, write_inputs


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    populations = tuple(Population(name, 30, Sweep(0.03, 0.6), carriers=18) for name in ("A", "B"))
    scenario = Scenario(populations, length_bp=300_000, site=150_000)
    write_inputs(folder, ((contig, simulate(scenario, int(contig))) for contig in CONTIGS))
    return folder


@pytest.fixture(scope="session")
def finished(inputs, tmp_path_factory):
    """The job after an undisturbed run on the local cluster. Tests only read it."""
    with closing(Project(tmp_path_factory.mktemp("finished"), inputs)) as project:
        project.run("--workers", "2")
    return project


@pytest.fixture(scope="session")
def expected(finished):
    tables = finished.tables()
    assert list(tables["ages/ages"].status) == ["done"] * 4
    assert tables["loci/loci"].tmrca_generations.notna().sum() > 1000
    return tables


@pytest.fixture
def project(inputs, tmp_path):
    with closing(Project(tmp_path / "project", inputs)) as project:
        yield project


@pytest.fixture(scope="module")
def server_folder():
    """With a short path, as Unix sockets need."""
    with tempfile.TemporaryDirectory(prefix="tmrca-test-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
