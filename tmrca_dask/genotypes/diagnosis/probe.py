"""Stretches from across the genomes, few enough that judging them costs the same for any size of file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.checks.density import SoughtSnps
from tmrca_dask.genotypes.checks.heterozygosity import Diversity
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.window import ABSENT, Window
from tmrca_dask.genotypes.window_kernels import dosages

_CALLS, _FEWEST_SITES, _MOST_SITES = 4_000_000, 3_000, 24_000
_PLACES, _CHROMOSOMES, _MOST_STRETCHES = 12, 64, 150
_LEAST_BP, _MOST_RECORDS = 150_000, 60_000
_LEAP_BP = 2**41
_RECORDS_A_SITE = 40
"""The records that may be passed for each site that is wanted, in a file that lists every base."""

CallableBases = Callable[[str, int, int], Intervals]


class ProbedStretch(NamedTuple):
    sites: SoughtSnps
    """All of its SNPs. Calls are read at the first ones."""
    position: np.ndarray
    """Of the rows of `dosage`: the sites at which some call is missing or not REF."""
    dosage: np.ndarray
    read_bp: int
    read_sites: int
    haploid: np.ndarray
    """Of each sample: its calls with one allele, less those with two, at some of the sites."""
    phase_counts: np.ndarray
    """int64[5, samples]: heterozygotes, and those without phase; the same two at singletons; and how often a
    sample passes from one phase set to another."""


@dataclass(frozen=True)
class Probe:
    samples: np.ndarray
    stretches: Sequence[ProbedStretch]
    _diversities: dict[bytes, Diversity] = field(default_factory=dict)

    def on(self, contigs: Callable[[str], bool]) -> "Probe":
        return Probe(self.samples, [each for each in self.stretches if contigs(each.sites.contig)])

    @cached_property
    def dosage(self) -> np.ndarray:
        none = np.empty((0, len(self.samples)), np.int8)
        return np.concatenate([none, *(each.dosage for each in self.stretches)])

    @cached_property
    def place(self) -> np.ndarray:
        """A rising coordinate for each row of `dosage`, which leaps between stretches."""
        places = (each.position + number * _LEAP_BP for number, each in enumerate(self.stretches))
        return np.concatenate([np.empty(0, np.int64), *places])

    @property
    def haploid(self) -> np.ndarray:
        votes = sum((each.haploid for each in self.stretches), np.zeros(len(self.samples), np.int64))
        return np.asarray(votes > 0)

    @property
    def reach_bp(self) -> int:
        """From the first site to the last, summed over contigs."""
        ends: dict[str, list[int]] = {}
        for each in self.stretches:
            ends.setdefault(each.sites.contig, []).extend(
                each.position[:1].tolist() + each.position[-1:].tolist()
            )
        return sum(found[-1] - found[0] for found in ends.values() if found)

    @property
    def read_bp(self) -> int:
        return sum(each.read_bp for each in self.stretches)

    @property
    def read_sites(self) -> int:
        return sum(each.read_sites for each in self.stretches)

    def site(self, row: int) -> str:
        number, position = divmod(int(self.place[row]), _LEAP_BP)
        return f"{self.stretches[number].sites.contig}:{position}"

    def diversity(self, columns: np.ndarray) -> Diversity:
        if (key := columns.tobytes()) not in self._diversities:
            self._diversities[key] = Diversity.of(self.dosage[:, columns])
        return self._diversities[key]


def take_probe(genomes: Genomes, samples: np.ndarray, callable_bases: CallableBases) -> Probe:
    """From the regions that the job needs, at even steps, and on every chromosome."""
    regions = {contig: ranges.clip(*genomes.extent(contig)) for contig, ranges in genomes.regions.items()}
    shares = list(_shares({contig: ranges for contig, ranges in regions.items() if len(ranges)}))
    allowance = int(np.clip(_CALLS // len(samples), _FEWEST_SITES, _MOST_SITES)) // max(len(shares), 1)
    stretches = []
    for share in shares:
        left = allowance
        for contig, start, end in share[: _MOST_STRETCHES // len(shares)]:
            bases = _first_bases(genomes, contig, start, end, left, callable_bases)
            if left > 0 and len(bases):
                stretches.append(_read(genomes, contig, bases, samples, left))
                left -= stretches[-1].read_sites
    return Probe(samples, stretches)


def _shares(regions: Mapping[str, Intervals]) -> Iterator[list[tuple[str, int, int]]]:
    """The regions laid end to end, and cut into about equal lengths."""
    total_bp = sum(ranges.total_bp for ranges in regions.values())
    step_bp = max(total_bp // _PLACES + 1, 2 * _LEAST_BP)
    share: list[tuple[str, int, int]] = []
    room_bp = step_bp
    for contig, ranges in regions.items():
        if share and len(regions) <= _CHROMOSOMES:
            yield share
            share, room_bp = [], step_bp
        for start, end in ranges:
            while start < end:
                stop = min(end, start + room_bp)
                share.append((contig, start, stop))
                start, room_bp = stop, room_bp - (stop - start)
                if not room_bp:
                    yield share
                    share, room_bp = [], step_bp
    if share:
        yield share


def _first_bases(
    genomes: Genomes, contig: str, start: int, end: int, sites: int, callable_bases: CallableBases
) -> Intervals:
    """Enough for that many sites, and for a look at their spacing."""
    bases = callable_bases(contig, start, end) if sites > 0 else Intervals()
    if not len(bases):
        return bases
    start = int(bases.starts[0])
    per_bp = max(genomes.site_count(contig, start, end), 1) / (end - start)
    length_bp = min(max(sites / per_bp, _LEAST_BP), _MOST_RECORDS / per_bp)
    if genomes.track(contig).lists_every_base:
        length_bp = _RECORDS_A_SITE * sites / per_bp
    return bases.clip(start, start + int(length_bp) + 1)


def _read(
    genomes: Genomes, contig: str, bases: Intervals, samples: np.ndarray, most_sites: int
) -> ProbedStretch:
    start, end = int(bases.starts[0]), int(bases.ends[-1])
    sites = SoughtSnps(contig, genomes.snp_positions(contig, start, end, bases), bases)
    end = int(sites.position[most_sites - 1]) if len(sites.position) > most_sites else end
    window = genomes.as_written(contig, start, end, samples, bases, with_called=False)
    dosage = dosages(window.calls)
    rows = np.flatnonzero(dosage.any(axis=1))
    dosage = dosage[rows]
    # A missing call may be written `.` whatever the ploidy, so only those that are there count.
    some = window.calls[:: len(window.calls) // 100 + 1]
    called = some[:, ::2] >= 0
    return ProbedStretch(
        sites,
        window.position[rows],
        dosage,
        bases.clip(start, end).total_bp,
        len(window.position),
        2 * np.sum(called & (some[:, 1::2] == ABSENT), axis=0) - called.sum(axis=0),
        _phase_counts(window, rows, dosage),
    )


def _phase_counts(window: Window, rows: np.ndarray, dosage: np.ndarray) -> np.ndarray:
    counts, heterozygous = np.zeros((5, dosage.shape[1]), np.int64), dosage == 1
    is_singleton = np.count_nonzero(dosage > 0, axis=1) == 1
    counts[0], counts[2] = heterozygous.sum(axis=0), heterozygous[is_singleton].sum(axis=0)
    if window.lacks_phase:
        unphased = heterozygous & window.unphased[rows]
        counts[1], counts[3] = unphased.sum(axis=0), unphased[is_singleton].sum(axis=0)
    if window.phase_set is not None:
        sample, row = np.nonzero((heterozygous & ~window.unphased[rows]).T)
        changes = (np.diff(window.phase_set[rows[row], sample]) != 0) & (np.diff(sample) == 0)
        counts[4] = np.bincount(sample[1:][changes], minlength=dosage.shape[1])
    return counts
