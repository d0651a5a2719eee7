import os

import pytest

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError


@pytest.fixture(params=["local", "memory"])
def folder(request, tmp_path):
    return str(tmp_path / "run [1]") if request.param == "local" else f"memory:///{tmp_path.name}"


@pytest.mark.parametrize(
    ("url", "base", "expected"),
    [
        ("data/a.vcf", "/jobs", "/jobs/data/a.vcf"),
        ("../a.vcf", "s3://bucket/jobs", "s3://bucket/a.vcf"),
        ("/data/a.vcf", "s3://bucket/jobs", "/data/a.vcf"),
        ("s3://bucket/out/", "/jobs", "s3://bucket/out"),
        ("file:///data/a.vcf", "/jobs", "/data/a.vcf"),
    ],
)
def test_resolve(url, base, expected):
    assert storage.resolve(url, base) == expected


def test_publish_list_and_remove(folder):
    assert storage.list_files(folder) == []
    storage.publish(storage.join(folder, "a", "b"), b"one")
    storage.publish(storage.join(folder, "a", "b"), b"two")
    storage.publish(storage.join(folder, "c.partial"), b"left by a killed writer")
    assert storage.list_files(folder) == ["a/b"]
    assert storage.read_bytes(storage.join(folder, "a/b")) == b"two"
    storage.remove(storage.join(folder, "a/b"))
    storage.remove(storage.join(folder, "a/b"))
    assert storage.list_files(folder) == []


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    storage.publish(str(tmp_path / "a"), b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        storage.publish(str(tmp_path / "a"), b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_globs_expand_in_natural_order(folder):
    urls = [storage.join(folder, f"chr{name}.vcf") for name in ("2", "10", "X")]
    for url in urls:
        storage.publish(url, b"")
    assert storage.expand(storage.join(folder, "chr*.vcf")) == urls
    with pytest.raises(InputError, match="no such file"):
        storage.expand(storage.join(folder, "*.bcf"))


def test_credentials_are_redacted():
    text = "ftp://me:hunter2@localhost/a and https://localhost/b?sig=abc&token=def"
    assert storage.redact(text) == "ftp://***@localhost/a and https://localhost/b?sig=***&token=***"
    assert storage.redact("R&D=1, or /data/R&D=2/a.vcf?") == "R&D=1, or /data/R&D=2/a.vcf?"
