import pytest

from tmrca_dask.core import storage
from tmrca_dask.results.draft import Draft


def draft_of(folder, *names):
    for name in names:
        storage.publish(str(folder / name), folder.name.encode())
    return Draft(folder, None)


def test_publishing_replaces_our_files_and_keeps_the_users(tmp_path):
    output = str(tmp_path / "out")
    draft_of(tmp_path / "out", "a.tsv", "notes.txt", "draws.zarr/zarr.json", "draws.zarr/x/c/1", "parts/s/p")
    draft_of(tmp_path / "new", "a.parquet", "draws.zarr/zarr.json", "draws.zarr/x/c/0").publish(
        output, ["a.tsv"]
    )
    assert {name: storage.read_bytes(storage.join(output, name)) for name in storage.list_files(output)} == {
        "a.parquet": b"new",
        "draws.zarr/zarr.json": b"new",
        "draws.zarr/x/c/0": b"new",
        "notes.txt": b"out",
        "parts/s/p": b"out",
    }


@pytest.mark.parametrize("files_published", range(3))
def test_a_half_published_store_does_not_open(tmp_path, monkeypatch, files_published):
    names = ("draws.zarr/zarr.json", "draws.zarr/zz/c/0", "draws.zarr/zz/zarr.json")
    draft_of(tmp_path / "out", *names)
    draft = draft_of(tmp_path / "new", *names)
    publishers = [storage.publish_file] * files_published
    monkeypatch.setattr(storage, "publish_file", lambda url, path: publishers.pop()(url, path))
    with pytest.raises(IndexError):
        draft.publish(str(tmp_path / "out"), [])
    assert not (tmp_path / "out" / names[0]).exists()
