import errno

import pytest

from tests.support import toy
from tmrca_dask.core import outages, storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.engine.batch import Recipe


def wrapped(outer, cause):
    outer.__cause__ = cause
    return outer


def answer(status):
    error = Exception("from the server")
    error.response = {"ResponseMetadata": {"HTTPStatusCode": status}}
    return error


def failing(errors, value):
    def call(*arguments):
        if errors:
            raise errors.pop()
        return value

    return call


@pytest.fixture(autouse=True)
def _two_quick_retries(monkeypatch):
    monkeypatch.setattr(outages, "PAUSES_SECONDS", (0, 0))


@pytest.mark.parametrize(
    "error",
    [
        ConnectionRefusedError(),
        TimeoutError(),
        wrapped(OSError(errno.EBUSY, "slow down"), answer(503)),
        wrapped(InputError("cannot read"), ConnectionResetError()),
    ],
)
def test_an_outage_is_waited_out(error):
    assert outages.retry_on_outage(failing([error, error], 7)) == 7


@pytest.mark.parametrize(
    "error",
    [
        FileNotFoundError(),
        OSError(errno.ENOSPC, "full"),
        wrapped(PermissionError(), answer(403)),
        BrokenPipeError(),
        ValueError(),
    ],
)
def test_other_errors_are_raised_at_once(error):
    with pytest.raises(type(error)):
        outages.retry_on_outage(failing([error], 7))


def test_a_long_outage_ends_the_run_once_and_blames_no_unit(tmp_path):
    errors = [ConnectionError("http://me:hunter2@127.0.0.1:1") for _ in range(10)]
    recipe = Recipe("toy", 1, 1, failing(errors, {}), str(tmp_path))
    with pytest.raises(outages.StorageDown) as raised:
        outages.retry_on_outage(lambda: recipe.run(next(toy.stage({"unit": "work"}).units())))
    assert len(errors) == 7
    assert "hunter2" not in str(raised.value)


def test_a_store_with_real_folders_never_shows_half_a_file(tmp_path, monkeypatch):
    url = f"local://{tmp_path}/new/folder/table"
    storage.publish(url, b"first")
    system, _ = storage.filesystem(url)

    def cut_short(_, path, data):
        with open(path, "wb") as file:
            file.write(data[:2])
        raise ConnectionResetError

    monkeypatch.setattr(type(system), "pipe_file", cut_short)
    with pytest.raises(ConnectionResetError):
        storage.publish(url, b"second")
    assert storage.read_bytes(url) == b"first"
    assert storage.list_files(f"local://{tmp_path}") == ["new/folder/table"]
