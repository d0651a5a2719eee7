"""The files of a VCF Zarr store, in Zarr format 2, which every reader of VCF Zarr opens.

zarr writes them into memory, so that each can be checksummed and then published whole.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tmrca_dask import __version__
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.packing import blosc
from tmrca_dask.genotypes.parse.calls import PHASED as PHASED_MARK
from tmrca_dask.genotypes.parse.calls import Calls
from tmrca_dask.genotypes.parse.records import Grid, Records
from tmrca_dask.genotypes.parse.zarr_store import CALLS, MASK, PHASED
from tmrca_dask.genotypes.store.catalog import Catalog
from tmrca_dask.genotypes.store.sidecar import FOLDER
from tmrca_dask.genotypes.window import MISSING

_BLOCK_BYTES = 1 << 18
_MISSING_FLOAT = np.array(0x7F800001, np.uint32).view(np.float32)
_POSITION = "position"
_ARRAYS: dict[str, tuple[str, Any, str]] = {
    "variant_contig": ("variants", "<i4", "Index into contig_id"),
    "variant_position": ("variants", _POSITION, "POS"),
    "variant_length": ("variants", _POSITION, "Bases that the record spans"),
    "variant_id": ("variants", str, "ID"),
    "variant_id_mask": ("variants", bool, "Whether the ID is missing"),
    "variant_allele": ("variants alleles", str, "REF, then ALT"),
    "variant_quality": ("variants", "<f4", "QUAL"),
    "variant_filter": ("variants filters", bool, "FILTER"),
    "variant_AA": ("variants", str, "Ancestral allele"),
    "variant_END": ("variants", _POSITION, "End position"),
    CALLS: ("variants samples ploidy", "i1", "Alleles called: -1 is missing, and -2 pads a haploid call"),
    PHASED: ("variants samples", bool, "Whether the call is phased"),
    MASK: ("variants samples ploidy", bool, "Whether there is no allele"),
    "call_PS": ("variants samples", "<i4", "Phase set"),
    "call_LEN": ("variants samples", "<i4", "Length of the reference block"),
    "sample_id": ("samples", str, "Sample names"),
    "contig_id": ("contigs", str, "Contig names"),
    "contig_length": ("contigs", "<i8", "Contig lengths"),
    "filter_id": ("filters", str, "Filter names"),
    "filter_description": ("filters", str, "Filter names"),
    "region_index": ("region_index_values region_index_fields", _POSITION, "What each chunk spans"),
}
"""Each one's dimensions, type and description."""


@dataclass(frozen=True)
class Schema:
    samples: tuple[str, ...]
    contigs: Mapping[str, int | None]
    filters: tuple[str, ...]
    records: int
    max_alleles: int
    number_fields: tuple[str, ...]
    position_dtype: str
    grid: Grid
    whole: bool
    """A store for users has every row. One in a cache has the calls alone, of the rows that jobs needed."""

    @staticmethod
    def of(catalog: Catalog, whole: bool) -> "Schema":
        declared = {contig_key(name): length for name, length in catalog.lengths.items()}
        return Schema(
            catalog.samples,
            {run.contig: declared.get(contig_key(run.contig)) for run in catalog.runs},
            tuple(dict.fromkeys(["PASS", *catalog.filters])),
            catalog.records,
            catalog.max_alleles,
            catalog.number_fields,
            "<i4" if max(run.reach[-1] for run in catalog.runs) < 2**31 else "<i8",
            catalog.grid,
            whole,
        )

    @cached_property
    def row_arrays(self) -> list[str]:
        calls = [CALLS, PHASED, *(f"call_{key}" for key in self.number_fields)]
        return (
            [*(name for name in _ARRAYS if name.startswith("variant_")), *calls, MASK]
            if self.whole
            else calls
        )

    @cached_property
    def _contig_numbers(self) -> dict[str, int]:
        return {contig_key(name): number for number, name in enumerate(self.contigs)}

    def variant_columns(self, records: Records) -> dict[str, np.ndarray]:
        ids, padding = np.array(records.id, "T"), ("",) * self.max_alleles
        return {
            "variant_contig": records.column(
                lambda trait: self._contig_numbers[contig_key(trait.contig)], int
            ),
            "variant_position": records.position,
            "variant_length": _last_base(records) - records.position + 1,
            "variant_id": ids,
            "variant_id_mask": ids == ".",
            "variant_allele": records.column(lambda trait: (trait.alleles + padding)[: len(padding)], "T"),
            "variant_quality": _qualities(records.quality),
            "variant_filter": records.column(
                lambda trait: [name in trait.filters for name in self.filters], bool
            ),
            "variant_AA": records.column(lambda trait: trait.info_aa or ".", "T"),
            "variant_END": np.where(records.info_end > 0, records.info_end, MISSING),
        }

    def region_index(self, row: int, records: Records) -> list[list[int]]:
        """A row's entries in the array by which vcztools finds regions."""
        last_base = _last_base(records)
        return [
            [row, self._contig_numbers[contig_key(contig)], *records.position[rows][[0, -1]].tolist(),
             int(last_base[rows].max()), rows.stop - rows.start]
            for contig, rows in records.by_contig()
        ]  # fmt: skip

    def frame_files(self, region_index: Sequence[Sequence[int]]) -> dict[str, bytes]:
        """A whole store's metadata and small arrays. The last file, `.zgroup`, makes it a store."""
        import zarr

        group, files = _group_in_memory()
        group.attrs.update({"vcf_zarr_version": "0.4", "source": f"tmrca-dask-{__version__}"})
        small = {
            "sample_id": self.samples,
            "contig_id": list(self.contigs),
            "contig_length": list(self.contigs.values()) if all(self.contigs.values()) else (),
            "filter_id": self.filters,
            "filter_description": self.filters,
            "region_index": region_index,
        }
        for name, values in small.items():
            if values:
                array = np.array(values, "T" if _ARRAYS[name][1] is str else np.int64)
                self.create(group, name, array.shape)[:] = array
        for name in self.row_arrays:
            self.create(group, name)
        zarr.consolidate_metadata(group.store, zarr_format=2)
        # Or zarr would warn of a stray folder.
        group.create_group(FOLDER)
        return {
            path: files[path].to_bytes() for path in sorted(files, key=lambda path: (path == ".zgroup", path))
        }

    def create(self, group: Any, name: str, shape: tuple[int, ...] | None = None) -> Any:
        from numcodecs import Blosc

        names, dtype, description = _ARRAYS[name]
        dimensions, dtype = names.split(), self.position_dtype if dtype is _POSITION else dtype
        sizes = {"variants": self.records, "samples": len(self.samples), "ploidy": 2}
        sizes |= {"alleles": self.max_alleles, "filters": len(self.filters)}
        shape = shape or tuple(sizes[dimension] for dimension in dimensions)
        steps = {"variants": self.grid.chunk_records, "samples": self.grid.chunk_samples}
        shuffle = (
            Blosc.NOSHUFFLE if dtype is str else Blosc.BITSHUFFLE if dtype in ("i1", bool) else Blosc.SHUFFLE
        )
        return group.create_array(
            name,
            shape=shape,
            chunks=tuple(map(steps.get, dimensions, shape)),
            dtype=dtype,
            # Rows that no job has needed must not read as reference alleles in other programs.
            fill_value=MISSING if name == CALLS and not self.whole else None,
            compressors=Blosc("zstd", 1, shuffle, _BLOCK_BYTES),
            attributes={"_ARRAY_DIMENSIONS": dimensions, "description": description},
            config={"write_empty_chunks": True},
        )


class RowWriter:
    """Gives the path and content of each chunk of a row."""

    def __init__(self, schema: Schema) -> None:
        group, self._files = _group_in_memory()
        self._schema, self._arrays = schema, {name: schema.create(group, name) for name in schema.row_arrays}
        self.metadata = self._take_files()

    def files(self, row: int, records: Records, calls: Calls) -> dict[str, bytes]:
        schema, step = self._schema, self._schema.grid.chunk_samples
        rows = slice(row * schema.grid.row_records, row * schema.grid.row_records + len(records))
        for name, values in schema.variant_columns(records).items() if schema.whole else ():
            self._arrays[name][rows] = values
        # A chunk at a time, or the arrays derived here would double the memory taken.
        for first in range(0, len(schema.samples), step):
            samples = slice(first, first + step)
            alleles = np.ascontiguousarray(calls.alleles[:, 2 * first : 2 * (first + step)])
            alleles = alleles.reshape(len(records), -1, 2)
            self._arrays[CALLS][rows, samples] = alleles
            self._arrays[PHASED][rows, samples] = (calls.marks[:, samples] & PHASED_MARK).view(np.bool_)
            if schema.whole:
                self._arrays[MASK][rows, samples] = alleles < 0
            for key, values in calls.numbers.items():
                own = values[:, samples]
                self._arrays[f"call_{key}"][rows, samples] = np.where(own > 0, own, MISSING)
        return self._take_files()

    def _take_files(self) -> dict[str, bytes]:
        return {path: self._files.pop(path).to_bytes() for path in sorted(self._files)}


def _group_in_memory() -> tuple[Any, dict[str, Any]]:
    # Jobs on what is already imported are spared importing zarr.
    import zarr

    blosc()
    files: dict[str, Any] = {}
    return zarr.create_group(zarr.storage.MemoryStore(files), zarr_format=2), files


def _last_base(records: Records) -> np.ndarray:
    return np.maximum(records.end, records.info_end)


def _qualities(texts: list[str]) -> np.ndarray:
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    values = np.full(len(numbers), _MISSING_FLOAT)
    for text, number in numbers.items():
        with contextlib.suppress(ValueError), np.errstate(over="ignore"):
            values[number] = float(text)
    return values[np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))]
