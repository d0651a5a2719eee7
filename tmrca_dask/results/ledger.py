"""Which units a stage's parts hold. To resume is to subtract these."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tmrca_dask.analyses.contract import Status
from tmrca_dask.results.parts import StoredOutcome, list_parts, read_columns

# Where a unit was recorded twice, the earlier status here wins.
STATUSES: tuple[Status, ...] = ("done", "skipped", "failed")
DONE, SKIPPED, FAILED, ABSENT = range(4)
IDENTITY = np.dtype("S32")
_READERS = 8


class Receipt(NamedTuple):
    """What one part holds."""

    part_url: str
    identities: np.ndarray
    statuses: np.ndarray

    @classmethod
    def of(cls, part_url: str, identities: Sequence[str], statuses: Sequence[Status]) -> "Receipt":
        return cls(
            part_url, np.array(identities, IDENTITY), np.array(list(map(STATUSES.index, statuses)), np.int8)
        )


class Ledger:
    """An index in flat arrays, so that millions of units cost the driver tens of megabytes."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._part_urls: list[str] = []
        self._identities = np.empty(0, IDENTITY)
        self._statuses = np.empty(0, np.int8)
        self._places = np.empty((0, 2), np.int32)
        self.add(
            [Receipt.of(url, *table.to_pydict().values()) for url, table in self.scan("identity", "status")]
        )

    def scan(self, *columns: str) -> Iterator[tuple[str, pa.Table]]:
        urls = list_parts(self.folder)
        # Threads hide an object store's latency.
        with ThreadPoolExecutor(_READERS) as pool:
            for url, table in zip(urls, pool.map(partial(read_columns, columns=columns), urls), strict=True):
                if table is not None:
                    yield url, table

    def add(self, receipts: Sequence[Receipt]) -> None:
        places = [self._places]
        for receipt in receipts:
            rows = np.arange(len(receipt.identities), dtype=np.int32)
            places.append(np.column_stack([np.full_like(rows, len(self._part_urls)), rows]))
            self._part_urls.append(receipt.part_url)
        # Newest first, so that a unit that failed again shows its latest reason.
        identities = np.concatenate([self._identities, *(receipt.identities for receipt in receipts)])[::-1]
        statuses = np.concatenate([self._statuses, *(receipt.statuses for receipt in receipts)])[::-1]
        order = np.lexsort((statuses, identities))
        self._identities, self._statuses = identities[order], statuses[order]
        self._places = np.concatenate(places)[::-1][order]

    def statuses(self, identities: np.ndarray) -> np.ndarray:
        """DONE, SKIPPED, FAILED or ABSENT for each."""
        if not len(self._identities):
            return np.full(len(identities), ABSENT, np.int8)
        index = self._identities.searchsorted(identities).clip(max=len(self._identities) - 1)
        return np.where(self._identities[index] == identities, self._statuses[index], ABSENT)

    def outcome(self, identity: str) -> StoredOutcome:
        wanted = identity.encode()
        index = int(self._identities.searchsorted(wanted))
        if index == len(self._identities) or self._identities[index] != wanted:
            raise KeyError(identity)
        part, row = self._places[index].tolist()
        return StoredOutcome(identity, STATUSES[self._statuses[index]], self._part_urls[part], row)
