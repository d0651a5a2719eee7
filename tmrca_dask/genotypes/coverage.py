"""Which bases the data covers. A file of variants alone shows that only by how its records are spaced."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.intervals import MAX_POSITION, Intervals
from tmrca_dask.core.storage import natural_order
from tmrca_dask.genotypes.checks.heterozygosity import evenly
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.outgroups import run_without
from tmrca_dask.genotypes.store.catalog import SHORTEST_GAP_BP, Run
from tmrca_dask.genotypes.store.track import Outline

_FEW_GENOMES = 4
_END_SPACINGS = 20
_APART_BP = 1_000_000
_FEWEST_SCAFFOLDS = 10
_SCAFFOLD_GAPS = 5
"""A contig is a scaffold if it is no longer than this many of the longest gaps that chance leaves."""


@dataclass(frozen=True)
class Coverage:
    genomes: Genomes
    masked: Callable[[str, int, int], Intervals]
    """The bases of a range that the shared masks allow."""
    is_listed: bool
    """A mask lists the callable bases, and so vouches for stretches that have no record."""
    genome_count: int
    """Those of the file that are no outgroup."""
    own_runs: Mapping[str, Run] = field(default_factory=dict)
    """By contig, the records that are left without those of an outgroup."""

    def callable(self, contig: str, start: int, end: int, targets: Intervals | None = None) -> Intervals:
        """Where the `targets` of a contig end about as its records do, the file was made for them."""
        return self.masked(contig, start, end) & self._covered(contig, start, end, targets)

    def span(self, contig: str) -> tuple[int, int]:
        if self.genomes.track(contig).lists_every_base:
            return self.genomes.extent(contig)
        return self._ends(contig, None)

    def with_empty_scaffolds(self, lengths: Mapping[str, int | None]) -> "Coverage":
        """A short scaffold with no record was covered, if about as many of its size have one as should."""
        outlines = self.genomes.outlines
        spacing_bp = self._scaffold_spacing_bp
        if not spacing_bp or not lengths:
            return self
        names, filled = list(lengths), {contig_key(contig) for contig in outlines}
        length = np.array([lengths[name] or 0 for name in names])
        has_record = np.array([contig_key(name) in filled for name in names])
        if not has_record.any():
            return self
        # A file may hold one run of the header's scaffolds, or only those above some length.
        first, last = np.flatnonzero(has_record)[[0, -1]]
        order = np.arange(len(names))
        eligible = (order > first - 20) & (order < last + 20) & (length >= max(length[has_record].min(), 1))
        size = np.log2(np.maximum(length, 1)).astype(int)
        expected = np.bincount(size, eligible * length / (length + spacing_bp))
        usual = np.bincount(size, has_record) >= 0.25 * expected
        empty = eligible & ~has_record & usual[size] & (length < self._gap_bp(spacing_bp))
        added = {names[at]: Outline(names[at], int(length[at]), 0, 0, (), ()) for at in np.flatnonzero(empty)}
        ordered = sorted({**outlines, **added}.items(), key=lambda entry: natural_order(contig_key(entry[0])))
        return replace(self, genomes=replace(self.genomes, outlines=dict(ordered)))

    def without_records_of(self, outgroups: np.ndarray, others: np.ndarray) -> "Coverage":
        """SNPs that only an outgroup has neither fill the others' gaps nor extend their ends."""
        genomes = self.genomes
        runs = {
            contig: run_without(genomes, contig, outgroups, others)
            for contig in genomes.regions
            if not genomes.outlines[contig].lists_every_base
        }
        outlines = {
            contig: outline._replace(first=run.first, last=run.last)
            for contig, run in runs.items()
            if not (outline := genomes.outlines[contig]).unread
        }
        return replace(
            self, genomes=replace(genomes, outlines={**genomes.outlines, **outlines}), own_runs=runs
        )

    @property
    def lacks_lengths(self) -> bool:
        """Nothing says where the scaffolds end, and most have too few records to show it."""
        outlines = [self.genomes.outlines[contig] for contig in self._some_contigs]
        unknown = [each.contig for each in outlines if not each.length]
        return (
            not self.is_listed
            and len(unknown) > max(len(outlines) / 2, 5 * _FEWEST_SCAFFOLDS)
            and sum(map(self._records, unknown)) / len(unknown) < _END_SPACINGS
        )

    def _covered(self, contig: str, start: int, end: int, targets: Intervals | None) -> Intervals:
        track = self.genomes.track(contig)
        if track.lists_every_base:
            return self.genomes.covered(contig, start, end)
        return Intervals(*self._ends(contig, targets)).clip(start, end) - self._gaps(contig, start, end)

    def _ends(self, contig: str, targets: Intervals | None) -> tuple[int, int]:
        track = self.genomes.track(contig)
        first, last = self.genomes.extent(contig)
        length = track.outline.length
        if not last:
            return 0, length or 0
        spacing_bp = self._spacing_bp(contig, np.array([0, last]))
        gap_bp = self._gap_bp(spacing_bp)
        before, after = gap_bp if self._is_scaffold(contig) else _END_SPACINGS * spacing_bp
        start, end = first if first >= before else 0, length if length and length - last < after else last
        reach_bp = gap_bp if self.genome_count <= _FEW_GENOMES else (before / 2, after / 2)
        for listed in (self.masked(contig, 0, MAX_POSITION) if self.is_listed else None, targets):
            if listed:
                # Distances count the listed bases alone.
                if listed.bases_up_to(first) < reach_bp[0]:
                    start = min(start, int(listed.starts[0]))
                if listed.total_bp - listed.bases_up_to(last) < reach_bp[1]:
                    end = max(end, int(listed.ends[-1]))
        return start, end

    def _gaps(self, contig: str, start: int, end: int) -> Intervals:
        if not self.genomes.extent(contig)[1]:
            return Intervals()
        run = self._run(contig)
        gaps, length_bp = run.gaps, np.diff(run.gaps).ravel()
        if self.is_listed:
            # A file may hold some regions of a genome whose mask is whole. A few genomes may also be
            # without a variant for megabases, but not for longer than they have some on both sides.
            gaps, length_bp = gaps[length_bp >= _APART_BP], length_bp[length_bp >= _APART_BP]
            if self.genome_count <= _FEW_GENOMES:
                islands_bp = np.diff([run.first, *gaps.ravel(), run.last])[::2]
                gaps = gaps[length_bp > islands_bp[:-1] + islands_bp[1:]]
        gaps = gaps[np.searchsorted(gaps[:, 1], start, "right") : np.searchsorted(gaps[:, 0], end)]
        gaps = gaps[gaps[:, 1] - gaps[:, 0] >= self._gap_bp(self._spacing_bp(contig, gaps[:, 0]))]
        for first, _ in self.genomes.track(contig).outline.unread:
            gaps = gaps[(first < gaps[:, 0]) | (first > gaps[:, 1])]
        return Intervals(gaps[:, 0], gaps[:, 1] - 1)

    def _gap_bp(self, spacing_bp: np.ndarray | float) -> np.ndarray:
        """With few genomes, recent common ancestry leaves long stretches that truly have no variant."""
        return np.maximum((200 if self.genome_count <= _FEW_GENOMES else 100) * spacing_bp, SHORTEST_GAP_BP)

    def _spacing_bp(self, contig: str, position: np.ndarray) -> np.ndarray:
        if self._is_scaffold(contig):
            return np.full(len(position), self._scaffold_spacing_bp)
        return self._run(contig).spacing_bp(position)

    def _is_scaffold(self, contig: str) -> bool:
        spacing_bp = self._scaffold_spacing_bp
        return bool(spacing_bp and self._length_bp(contig) <= _SCAFFOLD_GAPS * self._gap_bp(spacing_bp))

    @cached_property
    def _scaffold_spacing_bp(self) -> float:
        """The mean distance between records, if a tenth of the assembly is in scaffolds. Else 0."""
        contigs = self._some_contigs
        if len(contigs) < _FEWEST_SCAFFOLDS or self.genomes.track(contigs[0]).lists_every_base:
            return 0.0
        length_bp = np.array([self._length_bp(contig) for contig in contigs])
        inner_bp = sum(np.diff(self.genomes.extent(contig))[0] for contig in contigs)
        records = sum(map(self._records, contigs))
        spacing_bp = (
            inner_bp / (records - len(contigs)) if records > 2 * len(contigs) else length_bp.sum() / records
        )
        short = length_bp <= _SCAFFOLD_GAPS * self._gap_bp(spacing_bp)
        return float(spacing_bp) if length_bp[short].sum() >= 0.1 * length_bp.sum() else 0.0

    @cached_property
    def _some_contigs(self) -> list[str]:
        outlines = self.genomes.outlines.values()
        return evenly(
            np.array([each.contig for each in outlines if each.last and not each.unread]), 500
        ).tolist()

    def _length_bp(self, contig: str) -> int:
        outline = self.genomes.track(contig).outline
        return outline.length or outline.last

    def _records(self, contig: str) -> int:
        return int(self._run(contig).counts.sum())

    def _run(self, contig: str) -> Run:
        track = self.genomes.track(contig)
        return self.own_runs.get(track.outline.contig, track.run)
