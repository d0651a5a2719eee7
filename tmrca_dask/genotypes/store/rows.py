"""What is kept beside each row of chunks, so that planning and reading need no string array."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.parse.records import Kind, Records, Trait
from tmrca_dask.genotypes.store import kernels
from tmrca_dask.genotypes.store.catalog import BIN_BITS, bin_starts
from tmrca_dask.genotypes.store.sidecar import compress_lines, load_sidecar

FOLDER = "tmrca"
DUPLICATE = len(Kind)
"""In counts by kind, the SNP records that repeat or contradict an earlier one."""


class RecordTable(NamedTuple):
    """A row's records, as arrays."""

    position: np.ndarray
    span: np.ndarray
    """Bases after the first that each record speaks for."""
    kind: np.ndarray
    flags: np.ndarray
    bases: np.ndarray
    """uint8[records, alleles]: see `Trait.bases`. Zeros pad it."""
    ancestral: np.ndarray
    """The ancestral base, or 0."""
    ids: bytes
    traits: bytes
    trait: np.ndarray


class Totals(NamedTuple):
    """The totals of one contig's records in a row."""

    bins: Sequence[int]
    hashes: Sequence[int]
    """The sum of the records' hashes before each bin, and in all, modulo 2**64."""
    kinds: Sequence[int]
    """Records by kind, but for those at the first and last position, which other rows may share."""
    edges: Sequence[tuple[int, int, bytes]]
    """Those records: position, kind and bases."""
    heterozygous: int
    unphased: int
    records_with_calls: int


class RowSummary(NamedTuple):
    """Written last, so that it marks its row as whole."""

    checksums: Mapping[str, int | None]
    """CRC-32 of each file, by path within the store."""
    stretches: Mapping[str, Totals]
    """By contig key."""
    heterozygous: np.ndarray
    """[2, samples]: each sample's heterozygous calls, and those without phase. Empty if all have it."""
    region_index: Sequence[Sequence[int]]

    @staticmethod
    def load(url: str) -> "RowSummary":
        checksums, stretches, *rest = load_sidecar(url)
        return RowSummary(checksums, {key: Totals(*fields) for key, fields in stretches.items()}, *rest)


def describe(
    url: str, samples: tuple[str, ...], records: Records, calls: np.ndarray, phased: np.ndarray
) -> tuple[RecordTable, dict[str, Totals], np.ndarray]:
    """A row's notes. Refuses a call of an allele that its record lacks."""
    keys = _sample_keys(samples)
    hashes, counts, by_sample = kernels.survey_calls(calls.view(np.uint16), phased.view(np.uint8), keys)
    flags, highest, heterozygous, unphased = counts.T
    alleles = records.column(lambda trait: len(trait.alleles), np.int32)
    if (beyond := highest - 2 >= alleles).any():
        row = int(np.argmax(beyond))
        column = int(np.argmax((calls[row] >= alleles[row]) | (calls[row] < -2)))
        raise InputError(
            f"{storage.redact(url)}: at {records.name(row)}, {samples[column // 2]} has allele "
            f"{calls[row, column]}, but ALT lists {alleles[row] - 1 or 'none'}. Mend or remove the record."
        )
    width = max(2, *(len(trait.bases) for trait in records.traits))
    sites = RecordTable(
        records.position,
        (records.end - records.position).astype(np.int32),
        records.kind,
        flags.astype(np.uint8),
        records.column(lambda trait: trait.bases, f"S{width}").view(np.uint8).reshape(-1, width),
        records.column(_ancestral_base, np.uint8),
        compress_lines(records.id),
        compress_lines(records.coded[0]),
        records.coded[1],
    )
    hashes = _mix(hashes + keys.sum(dtype=np.uint64)) + records.column(_trait_hash, np.uint64)
    hashes = _mix(_mix(hashes + sites.position.view(np.uint64)) + sites.span.astype(np.uint64))
    used = sites.kind != Kind.FILTERED
    stretches = {}
    for contig, rows in _by_contig_key(records):
        position, kind, bases = sites.position[rows], sites.kind[rows], sites.bases[rows]
        # Of two records for one SNP the first is used, so their order is content too.
        rank = np.arange(len(position)) - np.searchsorted(position, position)
        starts = bin_starts(position >> BIN_BITS)
        sums = np.add.reduceat(_mix(hashes[rows] + rank.view(np.uint64)), starts)
        inner = (position > position[0]) & (position < position[-1])
        stretches[contig] = Totals(
            (position[starts] >> BIN_BITS).tolist(),
            [0, *np.cumsum(sums).tolist()],
            count_kinds(position[inner], kind[inner], bases[inner]).tolist(),
            [(int(position[at]), int(kind[at]), bases[at].tobytes()) for at in np.flatnonzero(~inner)],
            int(heterozygous[rows][used[rows]].sum()),
            int(unphased[rows][used[rows]].sum()),
            int(np.count_nonzero(flags[rows] & kernels.HAS_CALL)),
        )
    return sites, stretches, by_sample if by_sample[1].any() else by_sample[:, :0]


@lru_cache(maxsize=2)
def _sample_keys(samples: tuple[str, ...]) -> np.ndarray:
    return np.array([_hash(name) & 0xFFFFFFFF for name in samples], np.uint32)


def _by_contig_key(records: Records) -> list[tuple[str, slice]]:
    found: dict[str, slice] = {}
    for contig, rows in records.by_contig():
        key = contig_key(contig)
        found[key] = slice(found.get(key, rows).start, rows.stop)
    return list(found.items())


def count_kinds(position: np.ndarray, kind: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """Records of each Kind, then DUPLICATE."""
    repeated = np.zeros(len(kind), np.bool_)
    if (np.diff(position[kind == Kind.SNP]) == 0).any():
        repeated = (kind == Kind.SNP) & (
            kernels.plan_sites(position, kind, bases, np.zeros_like(kind))[0] < 0
        )
    return np.bincount(np.where(repeated, DUPLICATE, kind), minlength=DUPLICATE + 1)


def _ancestral_base(trait: Trait) -> int:
    reference, ancestral = trait.alleles[0].upper(), trait.ancestral
    return ord(ancestral[0]) & 0xFF if ancestral and ancestral[1:] == reference[1:] else 0


def _trait_hash(trait: Trait) -> int:
    return _hash(f"{','.join(trait.alleles).upper()} {trait.kind:d} {trait.ancestral}")


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
