"""Records as every format delivers them, and what a source of them must offer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from tmrca_dask.genotypes.parse.calls import Calls
from tmrca_dask.genotypes.parse.traits import Kind, Trait, parse_trait

HAS_PS, HAS_LEN = 1, 2


@dataclass(frozen=True)
class Records:
    position: np.ndarray
    info_end: np.ndarray
    """INFO/END, or the last base by FORMAT/LEN, or 0. Also 0 for a structural variant with no ALT."""
    fields: np.ndarray
    """HAS_PS and HAS_LEN."""
    id: list[str]
    quality: list[str]
    trait_text: list[str]

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice) -> "Records":
        return Records(
            self.position[rows],
            self.info_end[rows],
            self.fields[rows],
            self.id[rows],
            self.quality[rows],
            self.trait_text[rows],
        )

    @staticmethod
    def join(parts: Sequence["Records"]) -> "Records":
        return Records(
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.info_end for part in parts]),
            np.concatenate([part.fields for part in parts]),
            list(chain.from_iterable(part.id for part in parts)),
            list(chain.from_iterable(part.quality for part in parts)),
            list(chain.from_iterable(part.trait_text for part in parts)),
        )

    @cached_property
    def coded(self) -> tuple[list[str], np.ndarray]:
        """The distinct values of `trait_text`, and each record's number among them."""
        numbers = {text: number for number, text in enumerate(dict.fromkeys(self.trait_text))}
        return list(numbers), np.fromiter(map(numbers.__getitem__, self.trait_text), np.int32, len(self))

    @cached_property
    def traits(self) -> list[Trait]:
        return [parse_trait(text) for text in self.coded[0]]

    def column(self, value: Callable[[Trait], object], dtype: type | str) -> np.ndarray:
        """A function of the trait, for every record."""
        return np.array([value(trait) for trait in self.traits], dtype)[self.coded[1]]

    @cached_property
    def kind(self) -> np.ndarray:
        return self.column(lambda trait: trait.kind, np.uint8)

    @cached_property
    def end(self) -> np.ndarray:
        """The last base that each record speaks for: that of REF, or of a reference block."""
        last = self.position + self.column(lambda trait: len(trait.alleles[0]), np.int64) - 1
        is_block = (self.kind == Kind.REFERENCE) | (self.fields & HAS_LEN > 0)
        return np.where(is_block, np.maximum(last, self.info_end), last)

    def by_contig(self) -> Iterator[tuple[str, slice]]:
        """Each stretch of records on one contig."""
        numbers: dict[str, int] = {}
        contig = self.column(lambda trait: numbers.setdefault(trait.contig, len(numbers)), np.int32)
        edges = [0, *(np.flatnonzero(np.diff(contig)) + 1).tolist(), len(self)]
        for first, last in pairwise(edges):
            yield self.traits[self.coded[1][first]].contig, slice(first, last)

    def name(self, row: int) -> str:
        return f"{parse_trait(self.trait_text[row]).contig}:{self.position[row]}"


class Address(NamedTuple):
    """A place to start reading: an offset that the format can seek to, and how much to skip from there."""

    offset: int
    skip: int


class RecordBatch(NamedTuple):
    address: Address
    records: Records
    genotypes: Callable[[slice, Calls], None]
    """Fills in some rows' calls."""
    checksums: Mapping[str, int | None] = {}
    """In a store, those of the chunk files that `genotypes` has read. None for one rightly left unwritten."""


class Volume(NamedTuple):
    """A stretch of a source's records that is indexed and imported on its own."""

    start: Address
    stop: Address | None
    reach: int
    """The offset beyond which nothing belongs to it."""
    contig: str
    position: int
    """With `contig`, its first record. Empty and 0 where a source's volumes are all scanned anyway."""


class Grid(NamedTuple):
    """How genotypes are cut into chunks, and records into the rows that are imported whole."""

    row_records: int
    chunk_records: int
    chunk_samples: int
    key: str = "{}.{}.0"
    """A chunk's file name, given its numbers along records and samples."""
    phase_key: str = "{}.{}"
    first_chunk: int = 0
    fill: int = -1
    """The value of a chunk that its writer was right to leave out."""
    phase_fill: int = 0
    in_place: bool = False
    """The chunks are those of another program's store."""

    @staticmethod
    def ours(samples: int, records: int) -> "Grid":
        """Few files, of which a population needs few. A row of calls fills at most 128 MB."""
        row = 1 << 16 if samples <= 32 else 1 << 14
        while row > 64 and 2 * row * samples > 1 << 27:
            row //= 2
        row = min(row, max(-(-records // 64), 1) * 64)
        columns = -(-samples // 512)
        return Grid(row, row, -(-samples // columns))


@dataclass(frozen=True)
class Header:
    samples: tuple[str, ...]
    """In the file's order."""
    contigs: Mapping[str, int | None]
    landmarks: Mapping[str, tuple[str, int]]
    """Where the first records put well-known variants."""


class Source(Protocol):
    """One file or store. Small enough to send with every task."""

    @property
    def url(self) -> str: ...
    @property
    def size_bytes(self) -> int: ...
    @property
    def stamp(self) -> str:
        """Changes whenever the source is written to or moved."""

    @property
    def samples(self) -> tuple[str, ...]: ...
    @property
    def seekable(self) -> bool: ...

    @property
    def bytes_per_second(self) -> float:
        """Roughly how fast it is imported."""

    def volumes(self) -> list[Volume]: ...

    def rough_records(self) -> int: ...

    def grid(self, volume: Volume, records: int) -> Grid: ...

    def content_key(self, volume: Volume) -> str: ...

    def batches(self, start: Address, stop: Address | None) -> Iterator[RecordBatch]: ...

    def known_sorted(self) -> bool:
        """Whether another program has vouched for the order, so that unneeded volumes need not be read."""

    def check_unchanged(self) -> None: ...
