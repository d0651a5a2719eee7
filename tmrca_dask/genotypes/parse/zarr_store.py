"""VCF Zarr that other programs wrote, in Zarr format 2 or 3.

Zarr 3 does not write a chunk that holds only the fill value, and for genotypes that value is the reference
allele. A lost chunk looks the same. So a missing one is accepted only where the store proves it empty.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.genotypes.builds import true_lengths
from tmrca_dask.genotypes.parse.calls import (
    HIGH_ALLELE,
    MAX_ALLELE,
    NUMBER_FIELDS,
    POLYPLOID,
    QUALITY_FIELDS,
    Calls,
    set_fields,
)
from tmrca_dask.genotypes.parse.records import (
    HAS_LEN,
    HAS_PS,
    Address,
    Grid,
    Header,
    RecordBatch,
    Records,
    Volume,
)
from tmrca_dask.genotypes.parse.stream import changed, version_of
from tmrca_dask.genotypes.parse.traits import Kind
from tmrca_dask.genotypes.window import ABSENT, MISSING

if TYPE_CHECKING:
    from tmrca_dask.genotypes.parse.zarr_arrays import Arrays, Check

CALLS, PHASED, MASK = "call_genotype", "call_genotype_phased", "call_genotype_mask"
_MAY_BE_SPARSE = (PHASED, "variant_filter", "variant_id", "variant_AA", "variant_SVTYPE")
_CALL_FIELDS = tuple(f"call_{name}" for name in NUMBER_FIELDS + QUALITY_FIELDS)
_USED = (
    *_MAY_BE_SPARSE, *_CALL_FIELDS, CALLS, "sample_id", "contig_id", "filter_id",
    "variant_contig", "variant_position", "variant_allele", "variant_END",
)  # fmt: skip
_ROW_RECORDS = 1 << 14
_ROW_BYTES = 1 << 28
ROWS_PER_VOLUME = 16


def _open_arrays(url: str, check: Check | None) -> Arrays:
    # Jobs on what is already imported are spared importing zarr.
    from tmrca_dask.genotypes.parse.zarr_arrays import Arrays

    return Arrays(url, check)


def list_versions(url: str, folders: Sequence[str]) -> dict[str, tuple[int, dict[str, str]]]:
    """The size and version of each file in some folders of a store, by path within it."""
    system, path = storage.filesystem(url)
    return {
        name.removeprefix(path).lstrip("/"): (info["size"], version_of(info))
        for folder in folders
        for name, info in system.find(storage.join(path, folder), detail=True).items()
    }


@dataclass(frozen=True)
class ZarrStore:
    url: str
    size_bytes: int
    stamp: str
    samples: tuple[str, ...]
    records: int
    own_grid: Grid
    sparse: frozenset[str]
    """The arrays of which most chunks are unwritten, so that one more is no sign of loss."""
    check: Check | None
    seekable: bool = True
    bytes_per_second: float = 4e6

    def rough_records(self) -> int:
        return self.records

    def known_sorted(self) -> bool:
        return False

    def check_unchanged(self) -> None:
        """Chunks are checked against their checksums whenever they are read."""

    def content_key(self, volume: Volume) -> str:
        return digest(self.stamp, volume.start)

    def grid(self, volume: Volume, records: int) -> Grid:
        if not self.own_grid.in_place:
            return Grid.ours(len(self.samples), records)
        return self.own_grid._replace(first_chunk=volume.start.offset // self.own_grid.chunk_records)

    def volumes(self) -> list[Volume]:
        starts = range(0, max(self.records, 1), self.own_grid.row_records * ROWS_PER_VOLUME)
        stops = [*(Address(start, 0) for start in starts[1:]), None]
        return [
            Volume(Address(start, 0), stop, stop.offset if stop else self.records, "", 0)
            for start, stop in zip(starts, stops, strict=True)
        ]

    def batches(self, start: Address, stop: Address | None) -> Iterator[RecordBatch]:
        arrays, size = _open_arrays(self.url, self.check), self.own_grid.row_records
        if arrays[CALLS].shape[:2] != (self.records, len(self.samples)):
            raise changed(self.url)
        contigs = _texts(arrays.read("contig_id"))
        filters = (
            _texts(arrays.read("filter_id")) if "filter_id" in arrays and "variant_filter" in arrays else []
        )
        for first in range(start.offset, stop.offset if stop else self.records, size):
            rows = slice(first, min(first + size, self.records))
            records = self._records(arrays, rows, contigs, filters)
            checksums: dict[str, int | None] = {}
            read = lru_cache(maxsize=1)(partial(self._genotypes, arrays, rows, records, checksums))
            yield RecordBatch(Address(first, 0), records, partial(_fill, read), checksums)

    def _records(self, arrays: Arrays, rows: slice, contigs: list[str], filters: list[str]) -> Records:
        count = rows.stop - rows.start

        def texts(name: str) -> list[str]:
            if name not in arrays:
                return [""] * count
            values = arrays.read_sparse(name, rows)[0] if name in self.sparse else arrays.read(name, rows)
            return _texts(values.reshape(count, -1)[:, 0])

        @cache
        def trait(contig: int, alleles: tuple[str, ...], flags: tuple[bool, ...], info_aa: str) -> str:
            if not 0 <= contig < len(contigs):
                raise arrays.damaged("variant_contig names a contig that contig_id lacks")
            failed = ";".join(name for name, flag in zip(filters, flags, strict=True) if flag)
            return "\t".join([contigs[contig], ",".join(alleles).rstrip(","), failed or ".", info_aa])

        written = arrays.read("variant_allele", rows)
        alleles = zip(*map(_texts, written.T), strict=True)
        flags = map(tuple, self._filters(arrays, rows).tolist()) if filters else [()] * count
        position = arrays.read("variant_position", rows).astype(np.int64)
        end = arrays.read("variant_END", rows) if "variant_END" in arrays else np.zeros(count)
        end = np.maximum(end.reshape(count, -1)[:, 0], 0).astype(np.int64)
        if "variant_SVTYPE" in arrays:
            lost_alt = np.isin(_texts(written[:, 1:2].ravel()) or [""] * count, ("", "."))
            end[lost_alt & ~np.isin(texts("variant_SVTYPE"), ("", "."))] = 0
        length = arrays.read("call_LEN", rows).max(axis=1) if "call_LEN" in arrays else np.zeros(count, int)
        quality = (
            arrays.read_sparse("variant_quality", rows)[0]
            if "variant_quality" in arrays
            else np.full(count, np.nan)
        )
        return Records(
            position,
            np.where(length > 0, position + length - 1, end),
            HAS_PS * ("call_PS" in arrays) | HAS_LEN * (length > 0),
            [name or "." for name in texts("variant_id")],
            [repr(value) if value == value else "." for value in quality.tolist()],
            list(map(trait, _contigs(arrays, rows).tolist(), alleles, flags, texts("variant_AA"))),
        )

    def _filters(self, arrays: Arrays, rows: slice) -> np.ndarray:
        flags, unwritten = arrays.read_sparse("variant_filter", rows)
        blank = np.logical_not(flags.any(axis=1))
        for part in unwritten.values():
            blank[part[0]] = False
        # Where FILTER is a dot in written chunks too, a whole chunk of dots is to be expected.
        if unwritten and not blank.any() and "variant_filter" not in self.sparse:
            raise arrays.damaged(f"the chunk {next(iter(unwritten))} is missing")
        return flags

    def _genotypes(
        self, arrays: Arrays, rows: slice, records: Records, checksums: dict[str, int | None], *fields: str
    ) -> Calls:
        stored, unwritten = arrays.read_sparse(CALLS, rows)
        if unwritten:
            _check_unwritten_calls(arrays, rows, records, stored, unwritten)
        calls = Calls.empty(len(stored), len(self.samples), fields)
        calls.marks[:] = self._phased(arrays, rows, stored) if PHASED in arrays else False
        _set_alleles(calls, stored)
        if any(name in arrays for name in _CALL_FIELDS):
            set_fields(calls, partial(_field, arrays, rows))
        if self.own_grid.in_place:
            paths = (path for name in (CALLS, PHASED) for path, _ in arrays.chunk_files(name, rows))
            checksums.update((path, arrays.checksums[path]) for path in paths)
        return calls

    def _phased(self, arrays: Arrays, rows: slice, calls: np.ndarray) -> np.ndarray:
        phased, unwritten = arrays.read_sparse(PHASED, rows)
        if unwritten and PHASED not in self.sparse and calls.shape[2] > 1:
            heterozygous = (calls[:, :, 0] != calls[:, :, 1]) & (calls[:, :, 1] != ABSENT)
            doubtful = [path for path, part in unwritten.items() if heterozygous[part].any()]
            for part in unwritten.values():
                heterozygous[part] = False
            if doubtful and 2 * phased[heterozygous].sum() >= heterozygous.sum():
                raise arrays.damaged(f"the chunk {doubtful[0]} is missing, though the others are phased")
        return phased.astype(np.bool_, copy=False)


def _set_alleles(calls: Calls, stored: np.ndarray) -> None:
    pairs, ploidy = calls.alleles.reshape(len(stored), -1, 2), stored.shape[2]
    if ploidy > 2:
        calls.marks[(stored[:, :, 2] != ABSENT) & (stored >= 0).any(axis=2)] |= POLYPLOID
    if stored.max(initial=0) > MAX_ALLELE:
        calls.marks[(stored > MAX_ALLELE).any(axis=2)] |= HIGH_ALLELE
        stored = np.where(stored > MAX_ALLELE, MISSING, stored)
    pairs[:, :, ploidy:] = ABSENT
    pairs[:, :, :ploidy] = stored[:, :, :2]


def _fill(read: Callable[..., Calls], rows: slice, calls: Calls) -> None:
    for target, values in zip(calls.arrays, read(*calls.numbers)[rows].arrays, strict=True):
        target[:] = values


def _field(arrays: Arrays, rows: slice, key: str) -> np.ndarray | None:
    name = f"call_{key}"
    if name not in arrays or 0 in arrays[name].shape:
        return None
    # Only depths and dosages may rightly be all zeros, and so unwritten.
    values = arrays.read(name, rows) if key in ("PS", "LEN", "FT") else arrays.read_sparse(name, rows)[0]
    return values.reshape(*values.shape[:2], -1)


def _texts(values: np.ndarray) -> list[str]:
    return (np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values).tolist()


def _contigs(arrays: Arrays, rows: slice) -> np.ndarray:
    """The first contig's chunks are all zeros, so unwritten. The region index says which those are."""
    contig, unwritten = arrays.read_sparse("variant_contig", rows)
    if unwritten and "region_index" in arrays:
        index, size = arrays.read("region_index"), arrays["variant_position"].chunks[0]
        for path, (part,) in unwritten.items():
            first, last = (rows.start + at for at in part.indices(len(contig))[:2])
            inside = (index[:, 0] * size >= first) & (index[:, 0] * size < last)
            if (index[inside, 1] != contig[part][0]).any():
                raise arrays.damaged(f"the chunk {path} is missing")
    return contig


def _check_unwritten_calls(
    arrays: Arrays,
    rows: slice,
    records: Records,
    calls: np.ndarray,
    unwritten: Mapping[str, tuple[slice, ...]],
) -> None:
    mask = arrays.read_sparse(MASK, rows)[0] if MASK in arrays else None
    # Either a record has no ALT allele, or INFO/AC is used up by the chunks that are there.
    explained = records.column(lambda trait: len(trait.alleles) == 1 or trait.kind is Kind.REFERENCE, bool)
    if "variant_AC" in arrays:
        counts = arrays.read_sparse("variant_AC", rows)[0].reshape(len(calls), -1).astype(np.int64)
        known = (counts != MISSING).all(axis=1)
        explained |= known & (np.maximum(counts, 0).sum(axis=1) == (calls > 0).sum(axis=(1, 2)))
    for path, part in unwritten.items():
        fill = calls[part].flat[0]
        mask_agrees = fill >= 0 if mask is None else (mask[part] == (fill < 0)).all()
        if not (mask_agrees and (fill < 0 or (fill == 0 and explained[part[0]].all()))):
            raise InputError(
                f"{storage.redact(arrays.url)}: the chunk {path} is missing. Zarr leaves out a chunk of "
                "reference alleles alone, so the store may be intact, but nothing in it tells that from a "
                "lost chunk. Name the VCF that it was made from instead, or write out its empty chunks as "
                "the manual's page on genotypes shows."
            )


def open_zarr(url: str, check: Check | None = None) -> tuple[ZarrStore, Header]:
    arrays = _open_arrays(url, check)
    if CALLS not in arrays and "variant_position" in arrays:
        raise InputError(
            f"{storage.redact(url)} has no genotypes. bio2zarr drops them if the VCF's header "
            "does not declare GT. Name the VCF instead."
        )
    calls, samples = arrays[CALLS], tuple(_texts(arrays.read("sample_id")))
    if calls.ndim != 3 or calls.shape[:2] != (arrays["variant_position"].shape[0], len(samples)):
        raise arrays.damaged(f"the shape of {CALLS} does not fit its variants and samples")
    contigs = _texts(arrays.read("contig_id"))
    lengths = (
        arrays.read_sparse("contig_length", slice(None))[0].tolist()
        if "contig_length" in arrays
        else [0] * len(contigs)
    )
    versions = list_versions(url, _USED)
    files = Counter(path.partition("/")[0] for path in versions if path[-1].isdigit())
    sparse = frozenset(
        name
        for name in _MAY_BE_SPARSE
        if name in arrays
        and 2 * files[name] < np.prod(arrays[name].cdata_shape if not arrays[name].shards else 1)
    )
    size_bytes = sum(size for size, _ in versions.values())
    store = ZarrStore(
        url, size_bytes, digest(url, versions), samples, calls.shape[0], _grid(arrays), sparse, check
    )
    declared = {name: length if length > 0 else None for name, length in zip(contigs, lengths, strict=True)}
    return store, Header(samples, true_lengths(declared, str(arrays.group.attrs.asdict())), {})


def _grid(arrays: Arrays) -> Grid:
    """Genotypes are read where they are if they are laid out as bio2zarr does it, and copied otherwise."""
    calls = arrays[CALLS]
    chunk_records, chunk_samples, chunk_ploidy = calls.chunks
    most_records = max(_ROW_BYTES // max(2 * calls.shape[1], 1), 1)
    row_records = max(min(_ROW_RECORDS, most_records) // chunk_records, 1) * chunk_records
    in_place = (
        arrays.is_plain_blosc(CALLS)
        and arrays.is_plain_blosc(PHASED)
        and calls.shape[2] == chunk_ploidy == 2
        and arrays[PHASED].chunks == calls.chunks[:2]
        and row_records <= most_records
        and not any(name in arrays for name in _CALL_FIELDS)
    )
    if not in_place:
        return Grid(min(row_records, most_records), chunk_records, chunk_samples)
    return Grid(
        row_records,
        chunk_records,
        chunk_samples,
        arrays.key_template(CALLS),
        arrays.key_template(PHASED),
        fill=int(calls.fill_value or 0),
        phase_fill=int(arrays[PHASED].fill_value or 0),
        in_place=True,
    )
