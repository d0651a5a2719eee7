from types import SimpleNamespace

import pytest

from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.parse import stream


@pytest.mark.parametrize(
    ("before", "now", "is_changed"),
    [
        ({"ETag": "a", "LastModified": 1}, {"ETag": "a", "LastModified": 2}, False),
        ({"ETag": "a", "LastModified": 1}, {"ETag": "b", "LastModified": 1}, True),
        ({"mtime": 1, "ino": 1}, {"mtime": 1, "ino": 2}, False),
        ({"mtime": 1}, {"mtime": 2}, True),
    ],
)
def test_an_objects_tag_and_not_its_date_says_whether_it_changed(monkeypatch, before, now, is_changed):
    system = SimpleNamespace(info=lambda _: now | {"size": 9})
    monkeypatch.setattr(stream.storage, "filesystem", lambda url: (system, url))
    opened = stream.Stream("1.vcf", 9, stream.version_of(before), "", "none")
    if is_changed:
        with pytest.raises(InputError, match="changed while"):
            opened.check_unchanged()
    else:
        opened.check_unchanged()
