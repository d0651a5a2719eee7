"""What is kept beside each row of chunks, so that planning and reading need no string array."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.parse.calls import POLYPLOID, Calls, settle
from tmrca_dask.genotypes.parse.records import Records
from tmrca_dask.genotypes.parse.traits import Kind, Trait
from tmrca_dask.genotypes.store import kernels
from tmrca_dask.genotypes.store.catalog import BIN_BITS, bin_starts
from tmrca_dask.genotypes.store.sidecar import compress_lines, load_sidecar

DUPLICATE = len(Kind)
"""In counts by kind, the SNP records that repeat or contradict an earlier one."""


class JoinedSnps(NamedTuple):
    """The SNPs within a row's JOINED records, in the records' order."""

    record: np.ndarray
    position: np.ndarray
    bases: np.ndarray
    ancestral: np.ndarray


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
    joined: JoinedSnps

    @staticmethod
    def load(url: str) -> "RecordTable":
        table = RecordTable(*load_sidecar(url))
        return table._replace(joined=JoinedSnps(*table.joined))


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
    made_missing: Sequence[int]
    """Calls, by MISSING_REASONS."""


class RowSummary(NamedTuple):
    """Written last, so that it marks its row as whole."""

    checksums: Mapping[str, int | None]
    """CRC-32 of each file, by path within the store."""
    stretches: Mapping[str, Totals]
    """By contig key."""
    polyploids: Mapping[str, str]
    """The samples with a call of over two alleles, each with the place of its first."""
    region_index: Sequence[Sequence[int]]

    @staticmethod
    def load(url: str) -> "RowSummary":
        checksums, stretches, *rest = load_sidecar(url)
        return RowSummary(checksums, {key: Totals(*fields) for key, fields in stretches.items()}, *rest)


def polyploid(url: str, sample: str, place: str) -> InputError:
    return InputError(
        f"{storage.redact(url)} has a record at {place} that gives {sample} more than two alleles. "
        "Only haploids and diploids are analysed: leave such samples out of the job."
    )


def describe(
    url: str, samples: tuple[str, ...], records: Records, calls: Calls
) -> tuple[RecordTable, RowSummary]:
    """Settles a row's calls, and gives its sidecars. Refuses a call of an allele that its record lacks."""
    is_variant = records.kind != Kind.REFERENCE
    made_missing = settle(calls, is_variant, ~is_variant & (records.info_end > 0))
    keys, called = _sample_keys(samples), calls.alleles
    hashes, counts = kernels.survey_calls(called.view(np.uint16), calls.marks, keys)
    flags, highest, heterozygous, unphased = counts.T
    alleles = records.column(lambda trait: len(trait.alleles), np.int32)
    if (beyond := highest - 2 >= alleles).any():
        row = int(np.argmax(beyond))
        column = int(np.argmax((called[row] >= alleles[row]) | (called[row] < -2)))
        raise InputError(
            f"{storage.redact(url)}: at {records.name(row)}, {samples[column // 2]} has allele "
            f"{called[row, column]}, but ALT lists {alleles[row] - 1 or 'none'}. Mend or remove the record."
        )
    flags |= kernels.HAS_PHASE_SET * calls.phase_set.any(axis=1)
    for key, values in calls.numbers.items():
        # A field that a record lacks adds nothing, whether or not its neighbours have it.
        hashes += values.view(np.uint32) @ _mix(keys + np.uint64(_hash(key)))
    width = max(2, *(len(trait.bases) for trait in records.traits))
    table = RecordTable(
        records.position,
        (records.end - records.position).astype(np.int32),
        records.kind,
        flags.astype(np.uint8),
        records.column(lambda trait: trait.bases, f"S{width}").view(np.uint8).reshape(-1, width),
        records.column(lambda trait: _ancestral_base(trait, 0), np.uint8),
        compress_lines(records.id),
        compress_lines(records.coded[0]),
        records.coded[1],
        _joined_snps(records, width),
    )
    hashes = _mix(hashes + keys.sum(dtype=np.uint64)) + records.column(_trait_hash, np.uint64)
    hashes = _mix(_mix(hashes + table.position.view(np.uint64)) + table.span.astype(np.uint64))
    used = table.kind != Kind.FILTERED
    stretches = {}
    for contig, rows in _by_contig_key(records):
        position, kind, bases = table.position[rows], table.kind[rows], table.bases[rows]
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
            made_missing[rows][used[rows]].sum(axis=0).tolist(),
        )
    polyploids = {
        samples[column]: records.name(int(np.argmax(calls.marks[:, column] >= POLYPLOID)))
        for column in np.flatnonzero(calls.marks.max(axis=0) >= POLYPLOID)
    }
    return table, RowSummary({}, stretches, polyploids, ())


def _joined_snps(records: Records, width: int) -> JoinedSnps:
    rows = np.flatnonzero(records.kind == Kind.JOINED)
    traits = map(records.traits.__getitem__, records.coded[1][rows].tolist())
    snps = [
        (row, offset, bases, _ancestral_base(trait, offset))
        for row, trait in zip(rows.tolist(), traits, strict=True)
        for offset, bases in trait.snps
    ]
    table = np.array(snps, f"i8,i8,S{width},u1")
    record, offset, bases, ancestral = (table[f"f{column}"].copy() for column in range(4))
    return JoinedSnps(
        record, records.position[record] + offset, bases.view(np.uint8).reshape(-1, width), ancestral
    )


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
        plain = np.where(kind == Kind.JOINED, np.uint8(Kind.MULTI_BASE), kind)
        repeated = (kind == Kind.SNP) & (
            kernels.plan_sites(position, plain, bases, np.zeros_like(kind))[0] < 0
        )
    return np.bincount(np.where(repeated, DUPLICATE, kind), minlength=DUPLICATE + 1)


def _ancestral_base(trait: Trait, offset: int) -> int:
    return ord(trait.ancestral_base(offset) or "\0") & 0xFF


def _trait_hash(trait: Trait) -> int:
    return _hash(f"{','.join(trait.alleles).upper()} {trait.kind:d} {trait.ancestral}")


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def _mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
