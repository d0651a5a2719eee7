"""The files of a VCF Zarr store. Zarr format 2, which every reader of VCF Zarr opens."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask import __version__
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.genotypes.parse.records import Grid, Records
from tmrca_dask.genotypes.parse.zarr_store import CALLS, MASK, PHASED
from tmrca_dask.genotypes.store.catalog import Catalog
from tmrca_dask.genotypes.store.rows import FOLDER
from tmrca_dask.genotypes.store.sidecar import blosc

_BLOCK_BYTES = 1 << 18
_MISSING_FLOAT = np.array(0x7F800001, np.uint32).view(np.float32)
_BYTE_SHUFFLE, _BIT_SHUFFLE = 1, 2


class _Array(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: str
    description: str


@dataclass(frozen=True)
class Schema:
    samples: tuple[str, ...]
    contigs: Mapping[str, int | None]
    filters: tuple[str, ...]
    records: int
    max_alleles: int
    position_dtype: str
    grid: Grid
    whole: bool
    """A store for users has every row. One in a cache has those that jobs have needed."""

    @staticmethod
    def of(catalog: Catalog, whole: bool) -> "Schema":
        declared = {contig_key(name): length for name, length in catalog.lengths.items()}
        return Schema(
            catalog.samples,
            {run.contig: declared.get(contig_key(run.contig)) for run in catalog.runs},
            tuple(dict.fromkeys(["PASS", *catalog.filters])),
            catalog.records,
            catalog.max_alleles,
            "<i4" if max(run.reach[-1] for run in catalog.runs) < 2**31 else "<i8",
            catalog.grid,
            whole,
        )

    @cached_property
    def _arrays(self) -> dict[str, _Array]:
        variants, calls = ("variants",), ("variants", "samples", "ploidy")
        arrays = {
            "variant_contig": _Array(variants, "<i4", "Index into contig_id"),
            "variant_position": _Array(variants, self.position_dtype, "POS"),
            "variant_length": _Array(variants, self.position_dtype, "Bases that the record spans"),
            "variant_id": _Array(variants, "|O", "ID"),
            "variant_id_mask": _Array(variants, "|b1", "Whether the ID is missing"),
            "variant_allele": _Array((*variants, "alleles"), "|O", "REF, then ALT"),
            "variant_quality": _Array(variants, "<f4", "QUAL"),
            "variant_filter": _Array((*variants, "filters"), "|b1", "FILTER"),
            "variant_AA": _Array(variants, "|O", "Ancestral allele"),
            "variant_END": _Array(variants, self.position_dtype, "End position"),
            CALLS: _Array(calls, "|i1", "Alleles called: -1 is missing, and -2 pads a haploid call"),
            PHASED: _Array(calls[:2], "|b1", "Whether the call is phased"),
            MASK: _Array(calls, "|b1", "Whether there is no allele"),
        }
        if not self.whole:
            del arrays[MASK], arrays["variant_id_mask"]
        return arrays

    @cached_property
    def _contig_numbers(self) -> dict[str, int]:
        return {contig_key(name): number for number, name in enumerate(self.contigs)}

    def row_files(
        self, row: int, records: Records, calls: np.ndarray, phased: np.ndarray
    ) -> Iterator[tuple[str, bytes]]:
        """The path and content of each chunk of one row."""
        ids = np.array(records.id, object)
        padding = ("",) * self.max_alleles
        columns = {
            "variant_contig": records.column(
                lambda trait: self._contig_numbers[contig_key(trait.contig)], int
            ),
            "variant_position": records.position,
            "variant_length": _last_base(records) - records.position + 1,
            "variant_id": ids,
            "variant_id_mask": ids == ".",
            "variant_allele": records.column(lambda trait: (trait.alleles + padding)[: len(padding)], object),
            "variant_quality": _qualities(records.quality),
            "variant_filter": records.column(
                lambda trait: [name in trait.filters for name in self.filters], bool
            ),
            "variant_AA": records.column(lambda trait: trait.info_aa or ".", object),
            "variant_END": np.where(records.info_end > 0, records.info_end, -1),
        }
        for name in columns.keys() & self._arrays.keys():
            values = _padded(
                columns[name], (self.grid.chunk_records, *columns[name].shape[1:]), self._arrays[name].dtype
            )
            yield f"{name}/{row}{'.0' * (values.ndim - 1)}", _encode(values)
        step = self.grid.chunk_samples
        for column, first in enumerate(range(0, len(self.samples), step)):
            values = _padded(
                calls[:, 2 * first : 2 * (first + step)], (self.grid.chunk_records, 2 * step), "|i1"
            )
            yield f"{CALLS}/{row}.{column}.0", _encode(values)
            yield f"{PHASED}/{row}.{column}", self._encode_flags(phased[:, first : first + step], step)
            if self.whole:
                yield f"{MASK}/{row}.{column}.0", self._encode_flags(values < 0, 2 * step)

    def _encode_flags(self, flags: np.ndarray, width: int) -> bytes:
        if flags.all() if flags[0, 0] else not flags.any():
            return constant_chunk(self.grid.chunk_records * width, int(flags[0, 0]))
        return _encode(_padded(flags, (self.grid.chunk_records, width), "|b1"))

    def region_index(self, row: int, records: Records) -> list[list[int]]:
        """A row's entries in the array by which vcztools finds regions."""
        last_base = _last_base(records)
        return [
            [row, self._contig_numbers[contig_key(contig)], *records.position[rows][[0, -1]].tolist(),
             int(last_base[rows].max()), rows.stop - rows.start]
            for contig, rows in records.by_contig()
        ]  # fmt: skip

    def frame_files(self, region_index: Sequence[Sequence[int]]) -> dict[str, bytes]:
        """The metadata and the small arrays. The last file, `.zgroup`, makes the folder a store."""
        small: dict[str, tuple[tuple[str, ...], np.ndarray]] = {
            "sample_id": (("samples",), np.array(self.samples, object)),
            "contig_id": (("contigs",), np.array(list(self.contigs), object)),
            "filter_id": (("filters",), np.array(self.filters, object)),
            "filter_description": (("filters",), np.array(self.filters, object)),
        }
        if all(self.contigs.values()):
            small["contig_length"] = (("contigs",), np.array(list(self.contigs.values()), "<i8"))
        if region_index:
            dimensions = ("region_index_values", "region_index_fields")
            small["region_index"] = (dimensions, np.array(region_index, self.position_dtype))
        metadata: dict[str, Any] = {}
        files = {}
        for name, (names, values) in small.items():
            # Readers take the calls' chunking from `sample_id`'s, so the two must agree.
            step = self.grid.chunk_samples if names == ("samples",) else len(values)
            chunks, dtype = (step, *values.shape[1:]), values.dtype.str
            for index, start in enumerate(range(0, len(values), step)):
                key = f"{name}/{index}" + ".0" * (values.ndim - 1)
                files[key] = _encode(_padded(values[start : start + step], chunks, dtype))
            metadata |= _metadata(name, _Array(names, dtype, name), values.shape, chunks)
        sizes = {"variants": self.records, "samples": len(self.samples), "ploidy": 2}
        sizes |= {"alleles": self.max_alleles, "filters": len(self.filters)}
        steps = sizes | {"variants": self.grid.chunk_records, "samples": self.grid.chunk_samples}
        for name, array in self._arrays.items():
            shape, chunks = (tuple(map(table.__getitem__, array.dimensions)) for table in (sizes, steps))
            metadata |= _metadata(name, array, shape, chunks)
        if not self.whole:
            # Rows that no job has needed must not read as reference alleles in other programs.
            metadata[f"{CALLS}/.zarray"]["fill_value"] = -1
        metadata[".zattrs"] = {"vcf_zarr_version": "0.4", "source": f"tmrca-dask-{__version__}"}
        group = {"zarr_format": 2}
        documents = {f"{FOLDER}/.zgroup": group, **metadata}
        documents[".zmetadata"] = {"zarr_consolidated_format": 1, "metadata": metadata | {".zgroup": group}}
        documents[".zgroup"] = group
        return files | {path: json.dumps(document, indent=1).encode() for path, document in documents.items()}


def _metadata(name: str, array: _Array, shape: tuple[int, ...], chunks: tuple[int, ...]) -> dict[str, Any]:
    compressor = {"id": "blosc", "cname": "zstd", "clevel": 1, "blocksize": _BLOCK_BYTES}
    return {
        f"{name}/.zarray": {
            "zarr_format": 2,
            "shape": shape,
            "chunks": chunks,
            "dtype": array.dtype,
            "order": "C",
            "fill_value": None,
            "filters": [{"id": "vlen-utf8"}] if array.dtype == "|O" else None,
            "compressor": compressor | {"shuffle": _shuffle(np.dtype(array.dtype))},
            "dimension_separator": ".",
        },
        f"{name}/.zattrs": {"_ARRAY_DIMENSIONS": array.dimensions, "description": array.description},
    }


def _last_base(records: Records) -> np.ndarray:
    return np.maximum(records.end, records.info_end)


def _padded(values: np.ndarray, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    if values.shape == shape:
        return np.ascontiguousarray(values, dtype)
    padded = np.full(shape, "" if dtype == "|O" else 0, dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _qualities(texts: list[str]) -> np.ndarray:
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    values = np.full(len(numbers), _MISSING_FLOAT)
    for text, number in numbers.items():
        with contextlib.suppress(ValueError), np.errstate(over="ignore"):
            values[number] = float(text)
    return values[np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))]


def _shuffle(dtype: np.dtype) -> int:
    return 0 if dtype.kind == "O" else _BIT_SHUFFLE if dtype.itemsize == 1 else _BYTE_SHUFFLE


def _encode(values: np.ndarray) -> bytes:
    from numcodecs import VLenUTF8

    data = VLenUTF8().encode(values) if values.dtype.kind == "O" else values
    return bytes(blosc().compress(data, b"zstd", 1, _shuffle(values.dtype), _BLOCK_BYTES))


@lru_cache(maxsize=8)
def constant_chunk(size: int, value: int) -> bytes:
    return _encode(np.full(size, value, np.int8))
