"""A job's genomes, read by range."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from tmrca_dask.core.contigs import match_contig
from tmrca_dask.core.errors import TmrcaError
from tmrca_dask.core.identity import digest
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.checks.repeats import FEWEST_SAMPLES
from tmrca_dask.genotypes.store import alleles, reader
from tmrca_dask.genotypes.store.catalog import search_ids
from tmrca_dask.genotypes.store.gather import SampleColumns
from tmrca_dask.genotypes.store.memo import memo
from tmrca_dask.genotypes.store.sidecar import VERSION
from tmrca_dask.genotypes.store.track import Outline, Track
from tmrca_dask.genotypes.treatment import Treatment, find_repeats, with_one_copy
from tmrca_dask.genotypes.window import ABSENT, MISSING, Biallelic, Record, Window

__all__ = ["ABSENT", "MISSING", "Biallelic", "Genomes", "Record", "Window"]


@dataclass(frozen=True, eq=False, repr=False)
class Genomes:
    """Ranges are 0-based and half-open, positions 1-based. Contigs may be spelled any way that matches.

    It holds names alone, so it is cheap to send. Each process keeps a bounded cache of what it has read.
    """

    samples: tuple[str, ...]
    """Sorted by name, whatever the files' order. A sample index points into this."""
    outlines: Mapping[str, Outline]
    all_phased: bool
    """The user declares that calls written with `/` are phased too."""
    unphased_samples: tuple[str, ...] = ()
    """Where phase matters, even their homozygous calls are missing: alone, these make false haplotypes."""
    summary: Mapping[str, str] = field(default_factory=dict)
    epoch: str = field(default_factory=lambda: uuid.uuid4().hex)
    regions: Mapping[str, Intervals] = field(default_factory=dict)
    """What the job needs of each contig, all of which is imported."""
    polyploids: Mapping[str, str] = field(default_factory=dict)
    """The samples with calls of over two alleles, each with the refusal that reading it gives."""
    treatment: Treatment = field(default_factory=Treatment)

    @cached_property
    def contigs(self) -> Mapping[str, int | None]:
        """Those with data, in natural order, each with its length if a header gives it."""
        return {contig: outline.length for contig, outline in self.outlines.items()}

    @cached_property
    def _identity(self) -> str:
        return digest(
            VERSION, self.samples, self.all_phased, self.unphased_samples, self.treatment.fingerprint
        )[:16]

    def track(self, contig: str) -> Track:
        def make() -> Track:
            return Track(self._outline(contig))

        return memo.get((self.epoch, contig), make)

    def _outline(self, contig: str) -> Outline:
        return self.outlines[match_contig(contig, self.outlines) or contig]

    def _imported(self, contig: str, start: int, end: int) -> Track:
        lacking = self._outline(contig).lacking
        if end > start and lacking.starts.searchsorted(end) > lacking.ends.searchsorted(start, "right"):
            raise TmrcaError(f"{contig}:{start + 1}-{end} is not among the regions imported for this job.")
        return self.track(contig)

    def extent(self, contig: str) -> tuple[int, int]:
        """From the source's first record to its last, even if only a region was imported."""
        outline = self._outline(contig)
        return max(outline.first - 1, 0), outline.last

    def covered(self, contig: str, start: int, end: int) -> Intervals:
        """The bases that records which pass their filters speak for."""
        return self._imported(contig, start, end).covered(start, end)

    def fingerprint(self, contig: str, start: int, end: int) -> str:
        """Stands for the records in and just around a range, whatever their file's name, format or order."""
        track = self._imported(contig, start, end)
        return f"{self._identity}{track.content_hash(start, end) ^ track.lists_every_base:016x}"

    def site_count(self, contig: str, start: int, end: int) -> int:
        """Rough, for estimates of cost."""
        return self.track(contig).record_count(start, end)

    def find(self, contig: str, position: int) -> list[Record]:
        """The variants at a position: the SNP, then indels and the rest, then any that fail a filter."""
        if match_contig(contig, self.outlines) is None:
            return []
        return alleles.find_records(self._imported(contig, position - 1, position), position)

    def locate_ids(self, ids: Sequence[str]) -> list[tuple[str, str, int]]:
        """Each ID found, with its contig and position, whether or not its genotypes were imported."""
        wanted = frozenset(ids) - {"", "."}
        parts = dict.fromkeys(part for outline in self.outlines.values() for part, _ in outline.runs)
        files = [(part, name) for part in parts for name in part.catalog().id_files] if wanted else []
        return list(
            dict.fromkeys(found for part, name in files for found in search_ids(part.id_pages(name), wanted))
        )

    def carriers(
        self, contig: str, position: int, allele: str, samples: np.ndarray, *, needs_phase: bool = True
    ) -> np.ndarray:
        """int8[2 * samples]: 1, 0, MISSING or ABSENT.

        `allele` belongs to the first record of `find` that has it. `REF>ALLELE` names the record too.
        A heterozygote without phase is MISSING twice or, without `needs_phase`, in its written order.
        """
        track, treatment = self._imported(contig, position - 1, position), self.treatment

        def as_written(samples: np.ndarray, needs_phase: bool = False) -> np.ndarray:
            selection, order = self._selection(samples, needs_phase)
            found = alleles.read_carriers(
                track, position, allele, selection, self.all_phased or not needs_phase
            )
            return found.reshape(-1, 2)[order].reshape(1, -1)

        carried = as_written(samples, needs_phase)
        single = treatment.single_copies(track.outline.contig, np.array([position]), samples)
        if treatment.fills_silence:
            genotypes = as_written(samples)
            was_missing = genotypes == MISSING
            named = allele.upper().split(">")
            record = next((each for each in self.find(contig, position) if named[-1] in each.alleles), None)
            is_reference = named[0] == named[-1] and (
                len(named) > 1 or bool(record and record.alleles[0] == named[0])
            )
            treatment.fill_silence(genotypes, samples, as_written, int(is_reference))
            carried = np.where(was_missing, genotypes, carried)
        if single is not None:
            first, second = as_written(samples).reshape(-1, 2).T
            unsure = (first != second) & (as_written(samples, True)[0, ::2] == MISSING)
            kept = np.where(unsure, MISSING, np.where(first == MISSING, carried[0, ::2], first))
            np.copyto(carried[:, ::2], kept, where=single)
            np.copyto(carried[:, 1::2], ABSENT, where=single)
        return carried[0]

    def phase_sets(self, contig: str, position: int, samples: np.ndarray) -> np.ndarray:
        """int32[samples]: as `Window.phase_set`, at a variant of any kind."""
        selection, order = self._selection(samples)
        found = alleles.read_phase_sets(self._imported(contig, position - 1, position), position, selection)
        return found[order] * (not self.all_phased)

    def read(
        self,
        contig: str,
        start: int,
        end: int,
        samples: np.ndarray,
        within: Intervals | None = None,
        own_masks: Sequence[Intervals] | None = None,
        *,
        both_copies: bool = False,
    ) -> Window:
        """The SNPs of a range or, at the cost of those alone, the ones `within` some intervals of it.

        An inbred sample gives one haplotype, unless its `both_copies` are to be compared with each other.
        """
        samples, treatment = np.asarray(samples, np.int64), self.treatment
        window = self.as_written(contig, start, end, samples, within)

        def of_others(others: np.ndarray) -> Window:
            return self.as_written(contig, start, end, others, within, with_called=False)

        treatment.fill_silence(window.calls, samples, lambda others: of_others(others).calls)
        bases = Intervals(start, end) if within is None else within.clip(start, end)
        if treatment.masks_repeats and len(window.position):
            witnesses = treatment.witnesses(samples, len(self.samples))
            if len(witnesses) >= FEWEST_SAMPLES:
                seen = window if witnesses is samples else of_others(witnesses)
                if hidden := find_repeats(seen, partial(self._anywhere, contig, start, end, witnesses)):
                    window, bases = window.select(~hidden.contains(window.position)), bases - hidden
        single = treatment.single_copies(self._outline(contig).contig, window.position, samples, both_copies)
        window = window if single is None else with_one_copy(window, single)
        own = window.called and [called & bases for called in window.called]
        if own_masks is not None:
            own = [mask & rest for mask, rest in zip(own_masks, own or [bases] * len(samples), strict=True)]
        window = replace(window, callable=bases, own_bases=own)
        if own_masks is not None:
            window.calls[~window.in_own_bases.repeat(2, axis=1) & (window.calls != ABSENT)] = MISSING
        return window

    def snp_positions(self, contig: str, start: int, end: int, within: Intervals | None = None) -> np.ndarray:
        return self._plan(contig, start, end, within).position

    def as_written(
        self,
        contig: str,
        start: int,
        end: int,
        samples: np.ndarray,
        within: Intervals | None = None,
        *,
        with_called: bool = True,
    ) -> Window:
        """With no treatment and no mask. For judging the genomes, and not for analyses."""
        track, plan = self.track(contig), self._plan(contig, start, end, within)
        selection, order = self._selection(samples)
        wanted = track.lists_every_base and with_called
        called = reader.called_bases(track, start, end, within, selection) if wanted else None
        window = reader.read_window(plan, selection, self.all_phased, called)
        if isinstance(order, slice):
            return window
        return replace(
            window,
            calls=window.calls.view(np.int16).take(order, axis=1).view(np.int8),
            unphased=window.unphased.take(order, axis=1),
            phase_set=None if window.phase_set is None else window.phase_set.take(order, axis=1),
            called=called and [called[sample] for sample in order],
        )

    def _plan(self, contig: str, start: int, end: int, within: Intervals | None) -> reader.WindowPlan:
        track = self._imported(contig, start, end)
        key = (self.epoch, track.key, start, end, None if within is None else within.fingerprint)
        return memo.get(key, lambda: reader.plan_window(track, start, end, within))

    def _anywhere(self, contig: str, start: int, end: int, samples: np.ndarray, bases: Intervals) -> Window:
        """The SNPs of those of these bases that lie in a range, or elsewhere in the job's regions."""
        bases &= self.regions.get(self._outline(contig).contig, Intervals()) | Intervals(start, end)
        plan = reader.plan_window(self.track(contig), int(bases.starts[0]), int(bases.ends[-1]), bases)
        return reader.read_window(plan, self._selection(samples)[0], True, None)

    def _selection(
        self, samples: np.ndarray, needs_phase: bool = True
    ) -> tuple[SampleColumns, np.ndarray | slice]:
        """The distinct samples, and how to get from them to those asked for."""
        samples = np.asarray(samples, np.int64)

        def make() -> tuple[SampleColumns, np.ndarray | slice]:
            distinct, order = np.unique(samples, return_inverse=True)
            repeated = len(distinct) < len(samples)
            names = [self.samples[sample] for sample in (distinct if repeated else samples).tolist()]
            unphased = self.unphased_samples if needs_phase else ()
            return SampleColumns(names, unphased), order if repeated else slice(None)

        return memo.get((self.epoch, self._identity, samples.tobytes(), needs_phase), make)

    def input_summary(self) -> Mapping[str, str]:
        """The records kept and left out, by reason, among those imported for this job."""
        return self.summary
