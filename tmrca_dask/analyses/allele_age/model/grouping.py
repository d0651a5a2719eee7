"""Groups a sample of carriers by the mutation that they descend from.

Carriers of two origins meet as long ago as any two haplotypes, and each origin has non-carriers nearer to it
than the other is. A recombinant differs on one side only, and a deep branch of one old allele has no such
neighbours. The carriers' tree is cut into clades, and a network weighs that evidence for each two of them.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.spatial.distance import squareform
from scipy.special import expit

from tmrca_dask.analyses.allele_age.model.spacing import evenly
from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus, log_rate
from tmrca_dask.analyses.allele_age.model.summaries.pair_times import mean_log_time, shared_sites
from tmrca_dask.coalescent.site import BINS, pair_log_likelihoods
from tmrca_dask.core.network import Network

WEIGHTS = "origin_weights.npz"
SAMPLED_CARRIERS, NON_CARRIERS, MOST_CLADES, PROBES = 80, 96, 9, 2
FEWEST_IN_CLADE = 3
# Two sets of clades are apart if that is at least this probable, and are in doubt within the range.
APART, DOUBTFUL = 0.7, (0.3, 0.85)
# A tree this young, in units of 2N, needs no weighing: two origins are seldom so close, and never look it.
ONE_ORIGIN_LOG_TIME = np.log(0.02)
# A carrier is placed in the origin to which it is nearest, by this margin in log time, unless it is both so
# much older than that origin and this old in units of 2N.
PLACING_MARGIN, STRAY_MARGIN, STRAY_LOG_TIME = 0.3, 1.0, np.log(0.05)


class Grouping(NamedTuple):
    origins: list[np.ndarray]
    """Each one's haplotypes, in the tree's order. Carriers outside the clades are in none."""
    log_heights: np.ndarray
    """Of each origin, in units of 2N."""
    is_doubtful: bool


@dataclass(frozen=True)
class Genealogy:
    focus: Focus
    carriers: np.ndarray
    """Some of the focus's haplotypes."""

    @cached_property
    def _called(self) -> np.ndarray:
        return self.focus.packed.called_along & shared_sites(self.focus)

    def sides(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The log likelihoods of each side, for haplotypes that broadcast together."""
        focus, pairs = self.focus, np.stack(np.broadcast_arrays(first, second), axis=-1)
        places = focus.packed.morgans, focus.packed.mutability
        found = pair_log_likelihoods(
            focus.packed.minor_along,
            self._called,
            pairs.reshape(-1, 2),
            places,
            focus.near,
            focus.effective_size,
        )
        return found.reshape(2, *pairs.shape[:-1], BINS)

    @cached_property
    def _pair_sides(self) -> np.ndarray:
        return self.sides(*(self.carriers[index] for index in np.triu_indices(len(self.carriers), 1)))

    @cached_property
    def log_times(self) -> np.ndarray:
        """Of each two carriers, in the condensed order of scipy.spatial."""
        return mean_log_time(self._pair_sides[0] + self._pair_sides[1])

    @cached_property
    def tree(self) -> np.ndarray:
        """Average linkage, as scipy has it, with heights in log time."""
        least = self.log_times.min()
        tree = linkage(self.log_times - least, "average")
        tree[:, 2] += least
        return tree

    @cached_property
    def _square(self) -> np.ndarray:
        return squareform(self.log_times)

    @cached_property
    def clades(self) -> list[np.ndarray]:
        """Indices into `carriers`, the largest clade first. The oldest is split again and again."""
        count = len(self.carriers)
        members = [np.array([leaf]) for leaf in range(count)]
        for left, right in self.tree[:, :2].astype(int):
            members.append(np.concatenate([members[left], members[right]]))
        nodes, whole = [len(members) - 1], list[int]()
        while nodes and len(nodes) + len(whole) < MOST_CLADES:
            nodes.sort()
            node = nodes.pop()
            children = [
                c for c in self.tree[node - count, :2].astype(int) if len(members[c]) >= FEWEST_IN_CLADE
            ]
            nodes, whole = nodes + children, whole + ([] if children else [node])
        return sorted((members[node] for node in nodes + whole), key=len, reverse=True)

    def clade_summaries(self) -> np.ndarray:
        """For each two clades, in condensed order."""
        clades, focus, square = self.clades, self.focus, self._square
        size = np.array([len(clade) for clade in clades])
        shares = np.zeros((len(clades), len(self.carriers)), np.float32)
        for row, clade in zip(shares, clades, strict=True):
            row[clade] = 1 / len(clade)
        cross = shares @ square @ shares.T
        within = np.diag(cross) * size / (size - 1)
        heights = np.array([self._height(clade) for clade in clades])
        a, b = np.triu_indices(len(clades), 1)
        first, second = np.triu_indices(len(self.carriers), 1)
        weights = shares[a][:, first] * shares[b][:, second] + shares[b][:, first] * shares[a][:, second]
        pooled = (weights @ self._pair_sides).swapaxes(0, 1)
        both = pooled.sum(axis=1)
        one_sided = np.sort(mean_log_time(pooled, prior=1))
        np.fill_diagonal(cross, np.inf)
        through_another = np.minimum(np.maximum(cross[a], cross[b]).min(axis=1), cross[a, b] + 1)
        between = [self.log_times[row > 0] for row in weights]
        extremes = np.array([(times.min(), times.max()) for times in between])

        neighbours = self._neighbours()
        each = np.column_stack(
            [
                within,
                heights,
                np.log(size),
                cross.min(axis=1),
                *neighbours.min(axis=2),
                np.sort(neighbours[0])[:, :4].mean(axis=1),
            ]
        )
        nearer = [np.log1p(np.sum(neighbours[:, i] < cross[a, b, None] - 0.5, axis=2)).T for i in (a, b)]
        rho = sorted(np.log(4 * focus.effective_size * flank.end_morgans + 0.1) for flank in focus.near)
        morgans = sum(flank.end_morgans for flank in focus.near) + 1e-12
        whole = [
            *self.tree[[-1, len(self.tree) // 2], 2],
            heights.max(),
            size @ within / size.sum(),
            focus.frequency,
            np.log(len(self.carriers)),
            np.log(neighbours.shape[2]),
            np.log(morgans / focus.mutability),
            *rho,
            float(log_rate(int(np.count_nonzero(focus.copies == 1)), focus.differences.sum())),
        ]
        return np.column_stack(
            [
                cross[a, b],
                extremes,
                through_another,
                mean_log_time(both),
                mean_log_time(both, prior=1),
                mean_log_time(3 * both),
                one_sided,
                each[a],
                each[b],
                *nearer,
                np.tile(whole, (len(a), 1)),
            ]
        )

    def _neighbours(self) -> np.ndarray:
        """[2, clades, non-carriers]: their log times from both sides together, and from the older side
        alone."""
        others = np.flatnonzero(self.focus.alleles == 0)[:NON_CARRIERS]
        if not len(others):
            return np.zeros((2, len(self.clades), 1))
        probes = self.carriers[[evenly(clade, PROBES) for clade in self.clades]]
        sides = self.sides(probes[..., None], others)
        return np.stack([mean_log_time(sides[0] + sides[1]), mean_log_time(sides).max(axis=0)]).mean(axis=2)

    def _height(self, members: np.ndarray) -> float:
        """The log time of its older pairs, which one odd carrier does not move."""
        times = np.sort(squareform(self._square[np.ix_(members, members)], checks=False))
        return float(times[int(0.85 * len(times))])

    def grouping(self, apart: float = APART) -> Grouping:
        labels, is_doubtful = np.ones(len(self.clades), int), False
        if len(self.clades) > 1 and self.tree[-1, 2] > ONE_ORIGIN_LOG_TIME:
            joins = linkage(expit(_network()(self.clade_summaries())[:, 0]), "average")
            labels = fcluster(joins, apart, "distance")
            is_doubtful = bool(np.any((joins[:, 2] > DOUBTFUL[0]) & (joins[:, 2] < DOUBTFUL[1])))
        origins = [
            np.concatenate([clade for clade, own in zip(self.clades, labels, strict=True) if own == label])
            for label in np.unique(labels)
        ]
        order = leaves_list(self.tree - [0, 0, self.log_times.min() - 1, 0])
        heights = np.array([self._height(origin) for origin in origins])
        return Grouping(
            [self.carriers[order[np.isin(order, origin)]] for origin in origins], heights, is_doubtful
        )

    def place(
        self, carriers: np.ndarray, representatives: list[np.ndarray], log_heights: np.ndarray
    ) -> np.ndarray:
        """Each carrier's origin, or -1."""
        nearest = np.full((len(carriers), len(representatives) + 1), np.inf)
        for origin, known in enumerate(representatives):
            times = mean_log_time(self.sides(carriers[:, None], known).sum(axis=0))
            nearest[:, origin] = np.sort(times)[:, : max(len(known) // 3, 2)].mean(axis=1)
        best, (first, second) = nearest.argmin(axis=1), np.sort(nearest)[:, :2].T
        is_near = first < np.maximum(log_heights[best] + STRAY_MARGIN, STRAY_LOG_TIME)
        return np.where(is_near & (second - first > PLACING_MARGIN), best, -1)


@cache
def _network() -> Network:
    with resources.files(__package__).joinpath(WEIGHTS).open("rb") as file, np.load(file) as arrays:
        return Network.from_arrays(arrays, "")
