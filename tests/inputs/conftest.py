import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For property tests, whose examples overwrite one another's files."""
    return tmp_path_factory.mktemp("examples")


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The results from the cohort's files as they should be."""
    from tests.support.cohort import job_in, run

    return run(job_in(tmp_path_factory.mktemp("clean")))
