"""The Zarr stores beside the tables, written a chunk at a time.

`row` and `replicate_row` count the rows of `ages` and `replicates`. Ragged data lies along a dimension of its
own: a row's entries are the `NAME_count` from `NAME_start`.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from tmrca_dask.analyses.allele_age.dating.interface import TMRCA, Replicate, StarEvidence
from tmrca_dask.analyses.allele_age.model.hmm.sampler import CHAINS
from tmrca_dask.analyses.allele_age.model.spacing import evenly
from tmrca_dask.analyses.allele_age.origins import SHOWN_SITES
from tmrca_dask.analyses.allele_age.pooling import POOLED_DRAWS, pooled_draws
from tmrca_dask.analyses.contract import Dataset, DatasetWriter, Output, Variable

FORMAT_VERSION = 1
DRAWS_PER_CHAIN = 256


def _ragged(name: str, row: str) -> dict[str, Variable]:
    return {
        f"{name}_start": Variable((row,), np.int64, f"The first `{name}` of each row."),
        f"{name}_count": Variable((row,), np.int32, "How many it has."),
    }


DRAWS = Dataset(
    "draws",
    FORMAT_VERSION,
    {
        "tmrca_generations": Variable(
            ("row", "quantile"), np.float32, "Evenly spaced quantiles of the draws behind the row's interval."
        ),
        "star_generations": Variable(
            ("replicate_row", "chain", "draw"),
            np.float32,
            f"The chains' draws of t, thinned if over {DRAWS_PER_CHAIN}, and NaN after the last.",
        ),
        **_ragged("replicate_row", "row"),
    },
    {"quantile": POOLED_DRAWS, "chain": CHAINS, "draw": DRAWS_PER_CHAIN},
)
ANCESTORS = Dataset(
    "ancestors",
    FORMAT_VERSION,
    {
        **_ragged("site", "row"),
        "position": Variable(("site",), np.int64, "A SNP that some tract of the first replicate may cover."),
        "base": Variable(("site",), "S1", "The ancestral haplotype's likelier base."),
        "probability": Variable(("site",), np.float32, "Of that base, given that a tract covers the site."),
        "covered": Variable(("site",), np.float32, "The probability that some tract covers the site."),
    },
)
TRACTS = Dataset(
    "tracts",
    FORMAT_VERSION,
    {
        **_ragged("tract", "replicate_row"),
        "sample": Variable(("tract",), np.int32, "The carrier, as an index into `sample_name`."),
        "haplotype": Variable(("tract",), np.int8, "Which of its haplotypes, 0 or 1."),
        "left_position": Variable(("tract",), np.int64, "The posterior mean of the tract's left end."),
        "right_position": Variable(("tract",), np.int64, "Of its right end."),
        "left_censored": Variable(
            ("tract",), np.float32, "The probability that it runs on beyond its left end."
        ),
        "right_censored": Variable(("tract",), np.float32, "Beyond its right end."),
        "mutations": Variable(("tract",), np.float32, "The expected number of mutations on it."),
        **_ragged("mutation", "replicate_row"),
        "mutation_tract": Variable(("mutation",), np.int64, "Whose it is. Listed for first replicates only."),
        "mutation_position": Variable(("mutation",), np.int64, "Where it is."),
        "mutation_probability": Variable(("mutation",), np.float32, "That it lies on the tract and is new."),
        "sample_name": Variable(("sample_index",), str, "The genomes' samples."),
    },
)
GENEALOGIES = Dataset(
    "genealogies",
    FORMAT_VERSION,
    {
        "variant": Variable(("variant_index",), str, "Each variant that has origins."),
        **_ragged("leaf", "variant_index"),
        "leaf_member": Variable(("leaf",), np.int64, "A sampled carrier, as its row of `origin_members`."),
        "join_left": Variable(
            ("leaf",), np.int32, "The variant's joins as SciPy's `linkage` has them, and then -1."
        ),
        "join_right": Variable(("leaf",), np.int32, "The other of the two that are joined."),
        "join_generations": Variable(
            ("leaf",), np.float32, "The pairs' mean time. It shows shape, and is no age to quote."
        ),
        "haplotype": Variable(
            ("leaf", "shown_site"),
            np.int8,
            "0 for the carriers' commonest allele, 1 for another, -1 for none.",
        ),
        "site_position": Variable(
            ("variant_index", "shown_site"), np.int64, "The nearest SNPs among the leaves, and then 0."
        ),
    },
    {"shown_site": SHOWN_SITES},
)
DATASETS = (DRAWS, ANCESTORS, TRACTS, GENEALOGIES)


class ArrayWriter:
    def __init__(
        self, stack: ExitStack, output: Output, sample_names: Sequence[str], has_origins: bool
    ) -> None:
        self._draws, self._ancestors, self._tracts = (
            stack.enter_context(output.dataset(each)) for each in DATASETS[:3]
        )
        self._tracts.append({"sample_name": np.array(sample_names)})
        self._variants: list[str] = []
        if has_origins:
            self._genealogies = stack.enter_context(output.dataset(GENEALOGIES))
            stack.callback(lambda: self._genealogies.append({"variant": np.array(self._variants, str)}))

    def add_row(self, position: int, replicates: Sequence[Replicate | None]) -> None:
        """One row of `ages`, and its rows of `replicates`. None stands for a replicate with no result."""
        done = [found for found in replicates if found]
        is_whole = len(done) == len(replicates) > 0
        quantiles = (
            evenly(pooled_draws(done, TMRCA), POOLED_DRAWS) if is_whole else np.full(POOLED_DRAWS, np.nan)
        )
        self._draws.append({TMRCA: quantiles[None]})
        chains = np.full((len(replicates), CHAINS, DRAWS_PER_CHAIN), np.nan, np.float32)
        for found, target in zip(replicates, chains, strict=True):
            if evidence := found["evidence"] if found else None:
                length = min(evidence["star"].shape[1], DRAWS_PER_CHAIN)
                target[:, :length] = evenly(evidence["star"], length)
            self._add_tracts(position, evidence)
        _add_ragged(self._draws, "replicate_row", "star_generations", {"star_generations": chains})
        ancestor = dict(first["ancestor"]) if is_whole and (first := done[0]["evidence"]) else {}
        if ancestor:
            ancestor["position"] = ancestor.pop("offset") + np.int64(position)
            ancestor["base"] = ancestor["base"].view("S1")
        _add_ragged(self._ancestors, "site", "position", ancestor)

    def add_quantiles(self, quantiles: np.ndarray) -> None:
        """Rows of `ages` that have no replicates. An analysis has only such rows, or none."""
        none = np.zeros(len(quantiles), np.int64)
        self._draws.append({TMRCA: quantiles, "replicate_row_start": none, "replicate_row_count": none})
        self._ancestors.append({"site_start": none, "site_count": none})

    def add_genealogy(
        self, variant: str, position: int, tree: Mapping[str, np.ndarray], first_member: int
    ) -> None:
        self._variants.append(variant)
        padding = (0, SHOWN_SITES - len(tree["offset"]))
        leaves = {
            "leaf_member": tree["column"] + first_member,
            "join_left": np.append(tree["joins"][:, 0], -1),
            "join_right": np.append(tree["joins"][:, 1], -1),
            "join_generations": np.append(tree["join_generations"], -1),
            "haplotype": np.pad(tree["haplotype"], ((0, 0), padding), constant_values=-1),
            "site_position": np.pad(tree["offset"] + position, padding)[None],
        }
        _add_ragged(self._genealogies, "leaf", "leaf_member", leaves)

    def _add_tracts(self, position: int, evidence: StarEvidence | None) -> None:
        tracts, mutations = dict(evidence["tracts"]) if evidence else {}, {}
        for side in ("left", "right") if tracts else ():
            tracts[f"{side}_position"] = tracts.pop(f"{side}_offset") + np.int64(position)
        if evidence and (listed := evidence.get("mutations")):
            mutations = {
                "mutation_tract": listed["carrier"] + np.int64(self._tracts.length("sample")),
                "mutation_position": listed["offset"] + np.int64(position),
                "mutation_probability": listed["probability"],
            }
        _add_ragged(self._tracts, "tract", "sample", tracts)
        _add_ragged(self._tracts, "mutation", "mutation_tract", mutations)


def _add_ragged(
    writer: DatasetWriter, dimension: str, leading: str, values: Mapping[str, np.ndarray]
) -> None:
    extent = {
        f"{dimension}_start": [writer.length(leading)],
        f"{dimension}_count": [len(values.get(leading, ()))],
    }
    writer.append({**extent, **values})
