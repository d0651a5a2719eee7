"""VCF Zarr that other programs wrote, in Zarr format 2 or 3."""

from collections.abc import Sequence

from tmrca_dask.core import storage
from tmrca_dask.core.identity import digest
from tmrca_dask.genomes.formats.stream import version_of


def stamp_files(url: str, folders: Sequence[str]) -> tuple[int, str]:
    """The size of a store's folders, and a digest that changes when any file in them does."""
    system, path = storage.filesystem(url)
    files = {}
    for folder in folders:
        files |= system.find(storage.join(path, folder), detail=True)
    versions = {name: (info["size"], version_of(info)) for name, info in files.items()}
    return sum(size for size, _ in versions.values()), digest(url, versions)


def open_zarr(url):
    raise NotImplementedError
