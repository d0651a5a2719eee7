"""A job's loci, flanks and groups, once its genomes are known."""

from functools import cached_property

import numpy as np

from tmrca_dask.analyses.locus_tmrca import tiling
from tmrca_dask.analyses.locus_tmrca.flanks import Flanks, lay_out
from tmrca_dask.analyses.locus_tmrca.groups import Cohort, both_haplotypes, cohorts, draw_pairs
from tmrca_dask.analyses.locus_tmrca.model.roots import ROOT_PAIRS
from tmrca_dask.analyses.locus_tmrca.params import LocusTmrcaParams
from tmrca_dask.analyses.locus_tmrca.tasks.windows import Selection
from tmrca_dask.analyses.locus_tmrca.tiling import AUTOSOMES, ContigLoci
from tmrca_dask.analyses.study import Study
from tmrca_dask.core.contigs import named_contigs
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import generator
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.reading import Limit

_PROBES, _PROBE_RECORDS = 5, 300
_LEAST_CALLED = 0.2


class Design:
    def __init__(self, params: LocusTmrcaParams, study: Study) -> None:
        self.params, self.study = params, study
        self.contigs = named_contigs(params.contigs, study.genomes.contigs, "contigs")
        self._apart = tiling.contigs_apart(params, study)
        placed, self.listed = tiling.place(params, study, self.contigs)
        self.callable: dict[str, Intervals] = {}
        """For each contig, the callable bases of its loci."""
        self.layout: dict[str, list[ContigLoci]] = {}
        """For each set of chromosomes, its blocks of loci."""
        self._targets: dict[str, Intervals | None] = {}
        self._loci: dict[str, ContigLoci] = {}
        are_listed = params.loci.bed or study.settings.mask.has_include
        for each in sorted(filter(len, placed), key=lambda each: each.contig in self._apart):
            self._targets[each.contig] = each.bases if are_listed else None
            self.callable[each.contig] = each.bases & study.callable(
                each.contig, *each.span, self._targets[each.contig]
            )
            if len(kept := each[each.bases_within(self.callable[each.contig]) > 0]):
                self._loci[each.contig] = kept
                self.layout.setdefault(self._chromosomes(each.contig), []).extend(kept.blocks())
        self.blocks = [block for blocks in self.layout.values() for block in blocks]
        self.locus_count = sum(map(len, self.blocks))
        self._drawn: dict[tuple[str, str], Selection] = {}
        if not self.listed:
            raise InputError("No locus falls within the data, which is shorter than `gap_bp`. Lower it.")
        if not self.blocks:
            raise InputError(
                f"None of the {self.listed:,} loci has a base that the genomes cover and the mask allows. "
                "Check that `loci`, `mask` and `genomes` are of one build and region, or lower `gap_bp`."
            )

    @cached_property
    def flanks(self) -> dict[str, Flanks]:
        """For each set of chromosomes, under the linked model."""
        if self.params.model != "linked":
            return {}
        bases: dict[str, dict[str, Intervals]] = {name: {} for name in self.layout}
        for contig in self.contigs:
            if (name := self._chromosomes(contig)) in bases:
                bases[name][contig] = self._sequenced(contig)
        return {name: lay_out(self.study.settings, each, self._loci) for name, each in bases.items()}

    @cached_property
    def cohorts(self) -> list[Cohort]:
        settings, first = self.study.settings, next(iter(self.layout))
        decoded_bp = sum(flanks.length_bp for flanks in self.flanks.values())
        return cohorts(
            self.params,
            settings.samples,
            self.locus_count,
            decoded_bp,
            settings.seed,
            lambda each: self._haplotypes(each, first),
        )

    def counted(self, cohort: Cohort) -> Selection:
        """Whose differences are counted at the loci."""
        return Selection(self.study.genomes, cohort.samples, cohort.pairs, self.params.within == "individual")

    def decoded(self, cohort: Cohort, chromosomes: str) -> Selection:
        """The pairs that are followed along these chromosomes."""
        if self.params.within != "population":
            return self.counted(cohort)
        if (cohort.key, chromosomes) not in self._drawn:
            rng = generator(self.study.settings.seed, "root pairs")
            pairs = draw_pairs(self._haplotypes(cohort.samples, chromosomes), None, ROOT_PAIRS, rng)
            self._drawn[cohort.key, chromosomes] = Selection(self.study.genomes, np.unique(pairs // 2), pairs)
        return self._drawn[cohort.key, chromosomes]

    def loci_bases(self, contig: str) -> Intervals:
        return self.callable.get(contig, Intervals())

    def _sequenced(self, contig: str) -> Intervals:
        if Limit.UNKNOWN_COVERAGE in self.study.reading.limits:
            # The file has sites at the loci alone, so its silence between them means nothing.
            return self.loci_bases(contig)
        bases = self.study.callable(contig, *self.study.span(contig), self._targets.get(contig))
        return bases | self.loci_bases(contig)

    def _chromosomes(self, contig: str) -> str:
        return contig if contig in self._apart else AUTOSOMES

    def _haplotypes(self, samples: np.ndarray, chromosomes: str) -> np.ndarray:
        """Those that have calls at a few places: not a haploid's second, nor a woman's on Y."""
        genomes, blocks = self.study.genomes, self.layout[chromosomes]
        called, sites = np.zeros(2 * samples.size), 0
        for place in (np.arange(_PROBES) + 0.5) / _PROBES * len(blocks):
            block = blocks[int(place)]
            start, end = block[int(place % 1 * len(block)) :].flanked
            end = start + (end - start) * _PROBE_RECORDS // max(
                genomes.site_count(block.contig, start, end), _PROBE_RECORDS
            )
            calls = genomes.read(block.contig, start, end, samples).calls
            called, sites = called + (calls >= 0).sum(axis=0), sites + len(calls)
        return both_haplotypes(samples)[called >= _LEAST_CALLED * sites]
