"""Records as every format delivers them, and what kind of variant each one is."""

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

import numpy as np

NO_ALLELE, OTHER_ALLELE, UNKNOWN_BASE = 0, 1, ord("*")
_BASES = frozenset("ACGT01234")
"""Simulators and PLINK write digits."""
_ANY_OTHER = frozenset({"<*>", "<NON_REF>", "<X>", "."})


class Kind(enum.IntEnum):
    SNP = 0
    INDEL = 1
    MULTI_BASE = 2
    SYMBOLIC = 3
    REFERENCE = 4
    FILTERED = 5


class Trait(NamedTuple):
    """The fields that repeat from record to record, so that each combination is interpreted once."""

    contig: str
    alleles: tuple[str, ...]
    """As written, REF first."""
    filters: tuple[str, ...]
    info_aa: str
    kind: Kind
    bases: bytes
    """For each allele: its base, UNKNOWN_BASE, or OTHER_ALLELE for an indel and the like."""
    ancestral: str | None


@lru_cache(maxsize=1 << 14)
def parse_trait(text: str) -> Trait:
    """From CHROM, the alleles joined by commas, FILTER and INFO/AA, with tabs between them."""
    contig, written, filter_text, info_aa = text.split("\t")
    alleles = tuple(written.removesuffix(",.").split(","))
    filters = tuple(name for name in filter_text.split(";") if name not in ("", "."))
    reference, *others = upper = [allele.upper() for allele in alleles]
    kinds = [_kind(reference, other) for other in others]
    bases = [ord(reference[0]) if reference[:1] in _BASES else OTHER_ALLELE]
    for other, kind in zip(others, kinds, strict=True):
        unknown = other in _ANY_OTHER or (len(other) == len(reference) == 1) or other == "*"
        bases.append(ord(other[0]) if kind is Kind.SNP else UNKNOWN_BASE if unknown else OTHER_ALLELE)
    passes = all(name.upper() == "PASS" for name in filters)
    kind = min(kinds, default=Kind.REFERENCE) if passes else Kind.FILTERED
    return Trait(contig, alleles, filters, info_aa, kind, bytes(bases), _ancestral(info_aa, upper))


def _kind(reference: str, other: str) -> Kind:
    if other in _ANY_OTHER or other == reference:
        return Kind.REFERENCE
    if not (reference.isalnum() and other.isalnum()):
        return Kind.SYMBOLIC
    if len(other) != len(reference):
        return Kind.INDEL
    if other[1:] != reference[1:]:
        return Kind.MULTI_BASE
    return Kind.SNP if {reference[0], other[0]} <= _BASES else Kind.SYMBOLIC


def _ancestral(info_aa: str, alleles: list[str]) -> str | None:
    """1000 Genomes writes `G|||` for a SNP, and `AA|REF|ALT|type` without their shared base for an indel."""
    named, *rest = info_aa.upper().split(",")[0].split("|")
    if len(rest) >= 2 and rest[0] and len(alleles) == 2:
        return alleles[rest.index(named)] if named in rest[:2] else None
    if named in alleles and named not in ("N", "*"):
        return named
    # The site may be split over records, or padded to the length of an indel's REF.
    return named + alleles[0][1:] if named in _BASES else None


@dataclass(frozen=True)
class Records:
    position: np.ndarray
    info_end: np.ndarray
    """INFO/END, or 0."""
    id: list[str]
    quality: list[str]
    trait_text: list[str]

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice) -> "Records":
        return Records(
            self.position[rows], self.info_end[rows], self.id[rows], self.quality[rows], self.trait_text[rows]
        )

    @staticmethod
    def join(parts: Sequence["Records"]) -> "Records":
        return Records(
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.info_end for part in parts]),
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
        return np.where(self.kind == Kind.REFERENCE, np.maximum(last, self.info_end), last)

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


class Batch(NamedTuple):
    address: Address
    records: Records
    genotypes: Callable[[slice, np.ndarray, np.ndarray], None]
    """Fills in some rows' calls, int8[rows, 2 * samples], and whether each is phased, bool[rows, samples]."""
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

    def batches(self, start: Address, stop: Address | None) -> Iterator[Batch]: ...

    def known_sorted(self) -> bool:
        """Whether another program has vouched for the order, so that unneeded volumes need not be read."""

    def check_unchanged(self) -> None: ...
