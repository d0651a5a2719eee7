"""Removing from a cache the imports that no job uses."""

import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from tmrca_dask.core import storage
from tmrca_dask.genotypes.parse.records import Source
from tmrca_dask.genotypes.parse.stream import concurrently
from tmrca_dask.genotypes.store.index import Index
from tmrca_dask.genotypes.store.merge import are_single_genomes, merged_stamp
from tmrca_dask.genotypes.store.sidecar import VERSION

_OURS = re.compile(r"v(\d+)/(?:seen/([0-9a-f]{32})|([0-9a-f]{32})\.vcz)/.+")


def names_in_use(sources: Sequence[Source], cache_url: str) -> set[str]:
    """The stamps and keys under which one job's sources are, or would be, imported."""
    names = {source.stamp for source in sources}
    keys: dict[str, list[str]] = defaultdict(list)
    for source in sources:
        index = Index.open(source, cache_url, write=False)
        # A file that was only moved or copied is known by its content.
        own = [
            index.keys.get(number) or source.content_key(volume)
            for number, volume in enumerate(index.volumes)
        ]
        keys[source.samples[0]] += own
        names.update(own)
    if are_single_genomes([source.samples for source in sources]):
        stamp = merged_stamp(keys)
        seen = storage.list_files(storage.join(cache_url, "seen", stamp))
        names |= {stamp, *(name.partition(".")[2] for name in seen)}
    return names


def remove_unused(url: str, in_use: set[str], dry_run: bool) -> int:
    """`url` holds the caches of all versions. Returns the bytes freed. Other files there are left alone."""
    system, root = storage.filesystem(url)
    unused = {}
    for path, info in system.find(root, detail=True).items():
        ours = _OURS.fullmatch(posixpath.relpath(path, root))
        if (
            ours
            and int(ours[1]) <= VERSION
            and (int(ours[1]) < VERSION or (ours[2] or ours[3]) not in in_use)
        ):
            unused[ours[0]] = info["size"]
    if not dry_run:
        concurrently(url, lambda name: storage.remove(storage.join(url, name)), unused)
        folders = {name[:cut] for name in unused for cut, letter in enumerate(name) if letter == "/"}
        for folder in sorted(folders, reverse=True) if storage.is_local(url) else ():
            with contextlib.suppress(OSError):
                system.rmdir(storage.join(root, folder))
    return sum(unused.values())
