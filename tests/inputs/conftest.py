import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For property tests, whose examples overwrite one another's files."""
    return tmp_path_factory.mktemp("examples")
