"""Where the loci lie, and how they fall into blocks and into sets that are fitted together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tmrca_dask.analyses.locus_tmrca.params import MAX_LOCUS_BP, LociParams, LocusTmrcaParams
from tmrca_dask.analyses.study import Study
from tmrca_dask.core.contigs import named_contigs
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.messages import listed, problem, quoted, suggestion
from tmrca_dask.genotypes.assembly import Assembly
from tmrca_dask.inputs.masks import Bed, read_bed

AUTOSOMES = "autosomes"
MAX_LOCI = 10_000_000
FLANK_BP = 200_000
"""How far from a block without sites its samples' ploidy is looked for."""
STRETCH_BP = 10_000_000
"""No block of loci, and no region of flanks, crosses a multiple of this."""
_BLOCK_LOCUS_BP = 1_000_000
_BLOCK_LOCI = 5_000


@dataclass(frozen=True)
class ContigLoci:
    """Loci of one contig, in order of position."""

    contig: str
    starts: np.ndarray
    ends: np.ndarray
    rates: np.ndarray
    """Multiples of the job's mutation rate."""

    @classmethod
    def none(cls, contig: str) -> "ContigLoci":
        return cls(contig, np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return self.starts.size

    def __getitem__(self, rows: slice | np.ndarray) -> "ContigLoci":
        return ContigLoci(self.contig, self.starts[rows], self.ends[rows], self.rates[rows])

    @cached_property
    def bases(self) -> Intervals:
        return Intervals(self.starts, self.ends)

    @cached_property
    def span(self) -> tuple[int, int]:
        return int(self.starts[0]), int(self.ends.max())

    @property
    def flanked(self) -> tuple[int, int]:
        return max(self.span[0] - FLANK_BP, 0), self.span[1] + FLANK_BP

    def bases_within(self, intervals: Intervals) -> np.ndarray:
        return intervals.bases_up_to(self.ends) - intervals.bases_up_to(self.starts)

    def stretches(self) -> Iterator["ContigLoci"]:
        """Cut on a fixed lattice, so that a change to the loci leaves distant blocks as they were."""
        return self._runs(self.starts // STRETCH_BP)

    def blocks(self) -> Iterator["ContigLoci"]:
        for stretch in self.stretches():
            sizes = np.maximum(stretch.ends - stretch.starts, _BLOCK_LOCUS_BP // _BLOCK_LOCI)
            yield from stretch._runs((np.cumsum(sizes) - 1) // _BLOCK_LOCUS_BP)

    def _runs(self, labels: np.ndarray) -> Iterator["ContigLoci"]:
        firsts = np.flatnonzero(np.diff(labels, prepend=-1)).tolist()
        return (self[first:last] for first, last in pairwise([*firsts, len(self)]))


def estimated_blocks(span_bp: int, locus_bp: int) -> int:
    return max(span_bp // STRETCH_BP, locus_bp // _BLOCK_LOCUS_BP) + 1


def place(params: LocusTmrcaParams, study: Study, contigs: Sequence[str]) -> tuple[list[ContigLoci], int]:
    """The loci on these contigs, in their order, and how many there are on any contig."""
    genomes = study.genomes
    if not params.loci.bed:
        spans = {contig: span for contig in contigs if np.ptp(span := study.span(contig))}
        tiles = tile(params.loci, spans, genomes.contigs)
        return tiles, sum(map(len, tiles))
    found = {
        loci.contig: loci
        for loci in read_loci(params.loci.bed, params.loci.rate_column, Assembly(genomes.contigs, None))
    }
    if not found.keys() & set(contigs):
        raise problem(
            params.loci.bed,
            f"it has no locus on {listed(contigs)}, only on {listed(list(found)) or 'none'}. "
            "Name its contigs as the genomes do.",
        )
    return [found[contig] for contig in contigs if contig in found], sum(map(len, found.values()))


def contigs_apart(params: LocusTmrcaParams, study: Study) -> set[str]:
    if params.fit_apart is None:
        return set(study.reading.sex_contigs)
    return set(named_contigs(params.fit_apart, study.genomes.contigs, "fit_apart"))


def tile(
    params: LociParams, extents: Mapping[str, tuple[int, int]], lengths: Mapping[str, int | None]
) -> list[ContigLoci]:
    """Tiles count from each contig's first base, so they stay put whatever part of it the data holds."""
    period = params.length_bp + params.gap_bp
    ranges = {
        contig: range((start + params.gap_bp) // period * period, end, period)
        for contig, (start, end) in extents.items()
    }
    if (total := sum(map(len, ranges.values()))) > MAX_LOCI:
        raise InputError(
            f"`loci` gives {total:,} loci, and the limit is {MAX_LOCI:,}. Raise `length_bp` or `gap_bp`."
        )
    tiles = []
    for contig, steps in ranges.items():
        starts = np.arange(steps.start, steps.stop, period)
        ends = np.minimum(starts + params.length_bp, max(lengths[contig] or 2**62, steps.stop))
        tiles.append(ContigLoci(contig, starts, ends, np.ones(starts.size)))
    return tiles


def read_loci(url: str, rate_column: str | None, assembly: Assembly) -> list[ContigLoci]:
    """A BED file's distinct loci, with contigs spelled as in the genomes where they have them."""
    bed = read_bed(url)
    rates = _relative_rates(bed, rate_column) if rate_column else np.ones(bed.starts.size)
    if bed.starts.size > MAX_LOCI:
        raise problem(url, f"it has {bed.starts.size:,} loci, and the limit is {MAX_LOCI:,}.")
    if (lengths := bed.ends - bed.starts).max() > MAX_LOCUS_BP:
        raise bed.table.problem(
            int(lengths.argmax()),
            f"a locus may have {MAX_LOCUS_BP:,} bases, and this has {lengths.max():,}. To tile a region, "
            "give it as `mask.include`, and set `length_bp` and `gap_bp`.",
        )
    pieces: dict[str, list[np.ndarray]] = {}
    for name, rows in bed.rows.items():
        last = rows[bed.ends[rows].argmax()]
        assembly.check_end(url, bed.table.lines[last], name, bed.ends[last])
        pieces.setdefault(assembly.contigs.match(name) or name, []).append(rows[lengths[rows] > 0])
    found = []
    for contig, parts in pieces.items():
        rows = np.concatenate(parts)
        rows = rows[np.lexsort((bed.ends[rows], bed.starts[rows]))]
        repeat = (np.diff(bed.starts[rows], prepend=-1) == 0) & (np.diff(bed.ends[rows], prepend=-1) == 0)
        if (clash := repeat & (np.diff(rates[rows], prepend=0) != 0)).any():
            raise bed.table.problem(
                int(rows[clash.argmax()]), "this locus is listed twice, with two rates. Keep one."
            )
        if rows.size:
            found.append(ContigLoci(contig, bed.starts[rows], bed.ends[rows], rates[rows])[~repeat])
    return found


def _relative_rates(bed: Bed, column_name: str) -> np.ndarray:
    table = bed.table
    names = [name.casefold() for name in table.header]
    if column_name.casefold() in names:
        column = names.index(column_name.casefold())
    elif column_name.isdecimal() and 3 < int(column_name) <= table.width:
        column = int(column_name) - 1
    else:
        raise problem(
            table.url,
            f"it has no column {quoted(column_name)} for `rate_column`."
            f"{suggestion(column_name, table.header)} Give a name from its header, or a number from 4 up.",
        )
    rates = table.numbers(column)
    if not 0.05 < np.median(rates) < 20:
        raise problem(
            table.url,
            f"{table.name(column)} has a median of {np.median(rates):.3g}, and should hold rates relative to "
            "`mutation_rate`, which are near 1. Divide rates per base by `mutation_rate`.",
        )
    if (wrong := (rates < 1e-4) | (rates > 1e4)).any():
        raise table.problem(
            int(wrong.argmax()), "a relative rate lies between 0.0001 and 10,000. Mend or remove the row."
        )
    return rates
