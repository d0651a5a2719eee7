"""The Zarr stores beside the tables, written a chunk at a time.

`row` and `replicate_row` count the rows of `ages` and `replicates`. Ragged data lies along a dimension of its
own: a row's entries are the `NAME_count` from `NAME_start`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.sampler import CHAINS
from tmrca_dask.analyses.allele_age.pooling import Replicate, evenly, pooled_draws
from tmrca_dask.analyses.contract import Output

FORMAT_VERSION = 1
POOLED_DRAWS = 400
DRAWS_PER_CHAIN = 256
_CHUNK_VALUES = 2**19
_WAITING_PIECES = 2_000


class Array(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: Any
    meaning: str


def _ragged(name: str, row: str) -> dict[str, Array]:
    return {
        f"{name}_start": Array((row,), np.int64, f"The first `{name}` of each row."),
        f"{name}_count": Array((row,), np.int32, "How many it has."),
    }


STORES = {
    "draws": {
        "tmrca_generations": Array(
            ("row", "quantile"), np.float32, "Evenly spaced quantiles of the draws behind the row's interval."
        ),
        "star_generations": Array(
            ("replicate_row", "chain", "draw"),
            np.float32,
            f"The chains' draws of t, thinned if over {DRAWS_PER_CHAIN}, and NaN after the last.",
        ),
        **_ragged("replicate_row", "row"),
    },
    "ancestors": {
        **_ragged("site", "row"),
        "position": Array(("site",), np.int64, "A SNP that some tract of the first replicate may cover."),
        "base": Array(("site",), "S1", "The ancestral haplotype's likelier base."),
        "probability": Array(("site",), np.float32, "Of that base, given that a tract covers the site."),
        "covered": Array(("site",), np.float32, "The probability that some tract covers the site."),
    },
    "tracts": {
        **_ragged("tract", "replicate_row"),
        "sample": Array(("tract",), np.int32, "The carrier, as an index into `sample_name`."),
        "haplotype": Array(("tract",), np.int8, "Which of its haplotypes, 0 or 1."),
        "left_position": Array(("tract",), np.int64, "The posterior mean of the tract's left end."),
        "right_position": Array(("tract",), np.int64, "Of its right end."),
        "left_censored": Array(
            ("tract",), np.float32, "The probability that it runs on beyond its left end."
        ),
        "right_censored": Array(("tract",), np.float32, "Beyond its right end."),
        "mutations": Array(("tract",), np.float32, "The expected number of mutations on it."),
        **_ragged("mutation", "replicate_row"),
        "mutation_tract": Array(("mutation",), np.int64, "Whose it is. Listed for first replicates only."),
        "mutation_position": Array(("mutation",), np.int64, "Where it is."),
        "mutation_probability": Array(("mutation",), np.float32, "That it lies on the tract and is new."),
        "sample_name": Array(("sample_index",), str, "The genomes' samples."),
    },
}
_SIZES = {"quantile": POOLED_DRAWS, "chain": CHAINS, "draw": DRAWS_PER_CHAIN}


class _Appender:
    """One array that grows along its first dimension."""

    def __init__(self, root: Any, name: str, array: Array) -> None:
        self._root, self._name, self._array = root, name, array
        self._shape = tuple(_SIZES[dimension] for dimension in array.dimensions[1:])
        self._chunk = _CHUNK_VALUES // int(np.prod(self._shape))
        self._pieces: list[Any] = []
        self._joined = [np.empty((0, *self._shape), array.dtype)]
        self._stored: Any = None
        self._written = self.length = 0

    def add(self, values: Any) -> None:
        self._pieces.append(values)
        self.length += len(values)
        if len(self._pieces) == _WAITING_PIECES:
            self._joined.append(np.concatenate(self._pieces))
            self._pieces = []
        if self.length - self._written >= self._chunk:
            self.flush((self.length - self._written) // self._chunk * self._chunk)

    def flush(self, count: int | None = None) -> None:
        values = np.concatenate([*self._joined, *self._pieces]).astype(self._array.dtype, copy=False)
        count = len(values) if count is None else count
        self._joined, self._pieces = [values[count:].copy()], []
        self._written += count
        if self._stored is not None:
            self._stored.append(values[:count])
            return
        self._stored = self._root.create_array(
            self._name,
            data=values[:count],
            chunks=(max(min(self._chunk, count), 1), *self._shape),
            fill_value=None,
            compressors={"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1},
            attributes={"_ARRAY_DIMENSIONS": list(self._array.dimensions), "meaning": self._array.meaning},
            config={"write_empty_chunks": True},
        )


class ArrayWriter:
    def __init__(self, output: Output, sample_names: Sequence[str]) -> None:
        import zarr

        self._paths: list[Path] = [output.zarr_path(store) for store in STORES]
        self._arrays: dict[str, _Appender] = {}
        for path, arrays in zip(self._paths, STORES.values(), strict=True):
            root = zarr.open_group(
                path, mode="w", zarr_format=2, attributes={"format_version": FORMAT_VERSION}
            )
            self._arrays |= {name: _Appender(root, name, array) for name, array in arrays.items()}
        self._arrays["sample_name"].add(np.array(sample_names))

    def add_row(self, position: int, replicates: Sequence[Replicate | None]) -> None:
        """One row of `ages`, and its rows of `replicates`. None stands for a replicate with no result."""
        done = [found for found in replicates if found]
        is_whole = len(done) == len(replicates) > 0
        quantiles = np.full(POOLED_DRAWS, np.nan, np.float32)
        if is_whole:
            quantiles = evenly(pooled_draws(done, "tmrca_generations"), POOLED_DRAWS)
        self._arrays["tmrca_generations"].add(quantiles[None])
        chains = np.full((len(replicates), CHAINS, DRAWS_PER_CHAIN), np.nan, np.float32)
        for found, target in zip(replicates, chains, strict=True):
            if found:
                length = min(found["star"].shape[1], DRAWS_PER_CHAIN)
                target[:, :length] = evenly(found["star"], length)
            self._add_tracts(position, found or {})
        self._add_ragged("replicate_row", "star_generations", {"star_generations": chains})
        ancestor = dict(done[0]["ancestor"]) if is_whole else {}
        if ancestor:
            ancestor["position"] = ancestor.pop("offset") + np.int64(position)
            ancestor["base"] = ancestor["base"].view("S1")
        self._add_ragged("site", "position", ancestor)

    def close(self) -> None:
        import zarr

        for array in self._arrays.values():
            array.flush()
        for path in self._paths:
            zarr.consolidate_metadata(path, zarr_format=2)

    def _add_tracts(self, position: int, found: Replicate) -> None:
        tracts, mutations = dict(found.get("tracts", {})), {}
        for side in ("left", "right") if tracts else ():
            tracts[f"{side}_position"] = tracts.pop(f"{side}_offset") + np.int64(position)
        if listed := found.get("mutations"):
            mutations = {
                "mutation_tract": listed["carrier"] + np.int64(self._arrays["sample"].length),
                "mutation_position": listed["offset"] + np.int64(position),
                "mutation_probability": listed["probability"],
            }
        self._add_ragged("tract", "sample", tracts)
        self._add_ragged("mutation", "mutation_tract", mutations)

    def _add_ragged(self, dimension: str, leading: str, values: Mapping[str, np.ndarray]) -> None:
        self._arrays[f"{dimension}_start"].add([self._arrays[leading].length])
        self._arrays[f"{dimension}_count"].add([len(values.get(leading, ()))])
        for name, entries in values.items():
            self._arrays[name].add(entries)
