"""The contigs that are scanned, and the segments into which they are cut."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from tmrca_dask.analyses.study import Study
from tmrca_dask.analyses.sweep_scan.model.blocks import Scoring
from tmrca_dask.analyses.sweep_scan.model.sites import Ruler
from tmrca_dask.analyses.sweep_scan.snp_reader import Segment
from tmrca_dask.core.identity import digest
from tmrca_dask.inputs.maps import UniformRate

BLOCK_WINDOWS = 30
"""Of the default length."""
PROBES, PROBE_RECORDS = 32, 2_000
UNSEARCHED_KINDS = ("Y", "W", "MT")
"""They do not recombine, so each is one long haplotype whether or not it was swept."""


class Contig:
    def __init__(self, study: Study, name: str) -> None:
        self._study, self.name = study, name
        (start, end), (first, last) = study.span(name), study.genomes.extent(name)
        self.start, self.end = (min(start, first), max(end, last)) if end > start else (first, last)
        self.kind = study.reading.sex_contigs.get(name, "autosomes")
        given = study.settings.recombination
        uniform = given is None or isinstance(given, UniformRate) or study.settings.average_recombination
        self.mapped = bool(given and not uniform and given.covers(name))
        # Only ratios of distances count, so any uniform rate will do.
        self._map = (given if given and self.mapped else UniformRate(1e-8)).window(name, self.start, self.end)
        self.callable = study.callable(name, self.start, self.end)
        self._segments: dict[tuple[int, int], tuple[Segment, dict[str, str]]] = {}

    @cached_property
    def _ruler(self) -> Ruler:
        knots = np.unique(np.concatenate([self._map.positions, self.callable.starts, self.callable.ends]))
        return Ruler(np.column_stack([knots, self._map.morgans(knots), self.callable.bases_up_to(knots)]))

    def segment(self, start: int, end: int) -> tuple[Segment, Mapping[str, str]]:
        """With the digests of what it holds. Populations get the same object, which is then sent once."""
        start, end = max(start, self.start), min(end, self.end)
        if (start, end) not in self._segments:
            genomes, ruler, bases = (
                self._study.genomes,
                self._ruler.between(start, end),
                self.callable.clip(start, end),
            )
            self._segments[start, end] = (
                Segment(
                    genomes, self.name, start, end, ruler, bases, genomes.site_count(self.name, start, end)
                ),
                {
                    "genotypes": genomes.fingerprint(self.name, start, end),
                    "recombination": digest(ruler.places[:, :2]),
                    "mask": digest(bases.fingerprint, ruler.places[0, 2]),
                },
            )
        return self._segments[start, end]

    def blocks(self, scoring: Scoring) -> Iterator[tuple[int, int]]:
        """Whole windows, cut at places that depend on no other population and no other record."""
        window_bp = scoring.window_bp
        step = window_bp * max(BLOCK_WINDOWS * scoring.design.scale_bp // window_bp, 1)
        first, last = self.start // window_bp * window_bp, -(-self.end // window_bp) * window_bp
        for start in range(first // step * step, last, step):
            yield max(start, first), min(start + step, last)

    def records(self, start: int, end: int) -> int:
        return self._study.genomes.site_count(self.name, start, end)


def probes(contigs: Sequence[Contig]) -> list[tuple[Contig, int, int]]:
    """Short segments that lie evenly among the records, in which to measure the spacing of SNPs."""
    totals = np.cumsum([0, *(contig.records(contig.start, contig.end) for contig in contigs)])
    found: dict[tuple[Contig, int, int], None] = {}
    for record in (np.arange(PROBES) + 0.5) * totals[-1] / PROBES if totals[-1] else ():
        index = int(np.searchsorted(totals, record)) - 1
        contig, record = contigs[index], record - totals[index]
        start, end = contig.start, contig.end
        while contig.records(start, end) > PROBE_RECORDS and end - start > 1:
            before = contig.records(start, middle := (start + end) // 2)
            start, end, record = (
                (start, middle, record) if record < before else (middle, end, record - before)
            )
        found[contig, start, end] = None
    return list(found)
