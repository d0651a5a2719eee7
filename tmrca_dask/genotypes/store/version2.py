"""Stores of version 2, which tmrca 0.1.0 wrote.

Their sidecars interpret records as that version did, so only their checksums and header are used. The arrays
are read in place like another program's.
"""

import contextlib
from dataclasses import dataclass
from functools import lru_cache

from tmrca_dask.core import storage
from tmrca_dask.genotypes.parse.records import Header, Source
from tmrca_dask.genotypes.parse.zarr_store import ZarrStore, open_zarr
from tmrca_dask.genotypes.store.sidecar import FOLDER, Damaged, load_sidecar

CAVEAT = (
    "imported by tmrca 0.1.0, which kept no read depths, FORMAT/FT, LEN or phase sets. "
    "If the VCF has any, repeat `tmrca import`"
)


@dataclass(frozen=True)
class Checksums:
    """Compares a file of the store with what was written."""

    url: str
    epoch: str

    def __call__(self, path: str, checksum: int | None) -> None:
        array, _, chunk = path.partition("/")
        in_row = array.startswith(("call_", "variant_")) and chunk[:1].isdigit()
        try:
            written = _checksums(self, f"{chunk.partition('.')[0]}.tally" if in_row else "catalog")
            if written.get(path, checksum) != checksum:
                state = "missing" if checksum is None else "corrupt, or has changed since it was imported"
                raise Damaged(f"{storage.redact(storage.join(self.url, path))} is {state}")
        except Damaged as damage:
            raise damage.as_error(whole=True) from None


@lru_cache(maxsize=16)
def _checksums(store: Checksums, name: str) -> dict[str, int]:
    fields = load_sidecar(storage.join(store.url, FOLDER, name), version=2)
    return dict(fields[-1 if name == "catalog" else 0])


def open_version2(url: str, epoch: str) -> tuple[Source, Header] | None:
    with contextlib.suppress(Damaged):
        samples, lengths, *_, landmarks, _, _ = load_sidecar(storage.join(url, FOLDER, "catalog"), version=2)
        return open_zarr(url, Checksums(url, epoch))[0], Header(samples, lengths, landmarks)
    return None


def is_version2(source: object) -> bool:
    return isinstance(source, ZarrStore) and isinstance(source.check, Checksums)
