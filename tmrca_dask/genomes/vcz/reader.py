"""Windows and single variants from a track."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from tmrca_dask.genomes.formats.records import OTHER_ALLELE, UNKNOWN_BASE, Kind, Trait, parse_trait
from tmrca_dask.genomes.intervals import Intervals
from tmrca_dask.genomes.vcz import kernels
from tmrca_dask.genomes.vcz.chunks import Columns
from tmrca_dask.genomes.vcz.kernels import HAS_ABSENT, HAS_MISSING, HAS_UNPHASED
from tmrca_dask.genomes.vcz.part import Part, cache
from tmrca_dask.genomes.vcz.sealed import unsqueeze
from tmrca_dask.genomes.vcz.track import Rows, Track
from tmrca_dask.genomes.window import ABSENT, MISSING, Record, Window


class _Fetch(NamedTuple):
    """Records of one chunk, and the rows that they go to."""

    part: Part
    chunk: int
    rows: np.ndarray
    out_rows: np.ndarray


class Plan(NamedTuple):
    """What reading a range takes, whichever the samples."""

    position: np.ndarray
    bases: np.ndarray
    ancestral: np.ndarray
    fetches: Sequence[_Fetch]
    unphased_fetches: Sequence[_Fetch]
    out_rows: int
    """One for each site, then one for each further record of a site."""
    joins: tuple[np.ndarray, np.ndarray, np.ndarray]
    flags: int


class Selection:
    """Some samples by name, and where each store keeps them."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.nbytes = 400 * len(names) + 50_000
        self._places: dict[tuple[str, bool], tuple[list[tuple[int, Columns]], np.ndarray]] = {}

    def places(self, part: Part, phase: bool) -> tuple[list[tuple[int, Columns]], np.ndarray]:
        """The columns to take from each chunk that has any, and the slots of samples that the store lacks."""
        if (part.url, phase) not in self._places:
            catalog = part.catalog()
            column_of = cache.get(
                (part.epoch, part.url, "columns"),
                lambda: {name: at for at, name in enumerate(catalog.samples)},
            )
            slots, size = 1 if phase else 2, catalog.grid.chunk_samples
            columns = np.array([column_of.get(name, -1) for name in self.names], np.int64)
            columns = (slots * columns[:, None] + np.arange(slots)).ravel()
            chunks = columns // (slots * size)
            found = []
            for chunk in sorted(set(chunks.tolist()) - {-1}):
                out = np.flatnonzero(chunks == chunk)
                found.append((chunk, Columns(slots * size, columns[out] % (slots * size), out)))
            if len(self._places) > 8:
                self._places = {}
            self._places[part.url, phase] = place = found, np.flatnonzero(chunks < 0)
            return place
        return self._places[part.url, phase]


def _fetches(rows: Rows, records: np.ndarray, out_rows: np.ndarray) -> list[_Fetch]:
    """`records` are numbered within the row."""
    grid = rows.part.catalog().grid
    chunks = grid.row_records // grid.chunk_records
    edges = np.searchsorted(records, np.arange(chunks + 1) * grid.chunk_records).tolist()
    return [
        _Fetch(
            rows.part,
            rows.row * chunks + chunk,
            records[low:high] - chunk * grid.chunk_records,
            out_rows[low:high],
        )
        for chunk, (low, high) in enumerate(pairwise(edges))
        if high > low
    ]


def _gather(
    fetches: Sequence[_Fetch], out_rows: int, selection: Selection, phase: bool = False
) -> np.ndarray:
    """Calls as stored or, with `phase`, 1 for each call that lacks it."""
    out = np.zeros((out_rows, len(selection.names) * (1 if phase else 2)), np.int8)
    for part, chunk, rows, targets in fetches:
        places, lacking = selection.places(part, phase)
        for column, columns in places:
            part.copy(phase, (chunk, column), rows, targets, columns, out)
        if len(lacking) and not phase:
            out[np.ix_(targets, lacking)] = MISSING
    return out


def _in_range(rows: Rows, start: int, end: int) -> np.ndarray:
    low, high = np.searchsorted(rows.sites.position[rows.records], (start, end), "right") + rows.records.start
    return np.arange(low, high)


def plan_window(track: Track, start: int, end: int, within: Intervals | None) -> Plan:
    chosen: list[tuple[Rows, np.ndarray]] = []
    for rows in track.rows(start, end):
        records, sites = _in_range(rows, start, end), rows.sites
        if within is not None:
            records = records[within.contains(sites.position[records])]
        if track.lists_every_base:
            records = records[sites.kind[records] < Kind.REFERENCE]
        if len(records):
            chosen.append((rows, records))
    count = sum(len(records) for _, records in chosen)
    position = np.empty(count, np.int64)
    kind, ancestral, flags = np.empty((3, count), np.uint8)
    bases = np.zeros((count, max((rows.sites.bases.shape[1] for rows, _ in chosen), default=2)), np.uint8)
    slices = [
        slice(*ends) for ends in pairwise(accumulate((len(records) for _, records in chosen), initial=0))
    ]
    for (rows, records), here in zip(chosen, slices, strict=True):
        sites = rows.sites
        # A slice is many times faster than a list of rows.
        taken = slice(records[0], records[-1] + 1) if records[-1] - records[0] < len(records) else records
        position[here], kind[here] = sites.position[taken], sites.kind[taken]
        ancestral[here], flags[here] = sites.ancestral[taken], sites.flags[taken]
        bases[here, : sites.bases.shape[1]] = sites.bases[taken]
    out_row, joins, site_position, site_bases, site_ancestral = kernels.plan_sites(
        position, kind, bases, ancestral
    )
    used = out_row >= 0
    seen = int(np.bitwise_or.reduce(flags * used))
    fetches, unphased_fetches = [], []
    for (rows, records), here in zip(chosen, slices, strict=True):
        fetches += _fetches(rows, records[used[here]], out_row[here][used[here]])
        if seen & HAS_UNPHASED:
            loose = used[here] & (flags[here] & HAS_UNPHASED > 0)
            unphased_fetches += _fetches(rows, records[loose], out_row[here][loose])
    site_bases = site_bases.view("S1")
    return Plan(
        site_position, site_bases, site_ancestral, fetches, unphased_fetches, int(used.sum()), joins, seen
    )


def read_window(
    plan: Plan, selection: Selection, all_phased: bool, called: Sequence[Intervals] | None
) -> Window:
    calls = _gather(plan.fetches, plan.out_rows, selection)
    unphased_fetches = () if all_phased else plan.unphased_fetches
    loose = _gather(unphased_fetches, plan.out_rows, selection, phase=True).view(np.bool_)
    sites = len(plan.position)
    if unphased_fetches:
        kernels.keep_heterozygous(calls, loose)
    if len(plan.joins[0]):
        kernels.join_records(calls, loose, *plan.joins)
        if unphased_fetches:
            kernels.keep_heterozygous(calls, loose)
    if plan.flags & HAS_ABSENT and plan.flags & HAS_MISSING:
        kernels.settle_ploidy(calls[:sites])
    return Window(
        plan.position.copy(), plan.bases.copy(), plan.ancestral.copy(), calls[:sites], loose[:sites], called
    )


def called_bases(
    track: Track, start: int, end: int, within: Intervals | None, selection: Selection
) -> list[Intervals]:
    """For each sample, the bases that a record speaks for and that no missing call does."""
    covered = track.covered(start, end) if within is None else track.covered(start, end) & within
    lacking: list[list[Intervals]] = [[] for _ in selection.names]
    for rows in track.rows(start, end):
        sites, here = rows.sites, rows.records
        starts, ends = sites.position[here] - 1, sites.position[here] + sites.span[here]
        wanted = (sites.kind[here] != Kind.FILTERED) & (
            covered.bases_up_to(ends) > covered.bases_up_to(starts)
        )
        if not len(selection.places(rows.part, False)[1]):
            wanted &= sites.flags[here] & HAS_MISSING > 0
        records = np.flatnonzero(wanted)
        calls = _gather(
            _fetches(rows, records + here.start, np.arange(len(records))), len(records), selection
        )
        missing = np.ascontiguousarray(((calls[:, ::2] < 0) | (calls[:, 1::2] == MISSING)).T)
        for sample in np.flatnonzero(missing.any(axis=1)):
            gone = records[missing[sample]]
            lacking[sample].append(Intervals(starts[gone], ends[gone]))
    return [
        covered
        - Intervals(np.concatenate([gap.starts for gap in gaps]), np.concatenate([gap.ends for gap in gaps]))
        if gaps
        else covered
        for gaps in lacking
    ]


class _Line(NamedTuple):
    rows: Rows
    record: int
    id: str
    trait: Trait


def _lines_at(track: Track, position: int) -> list[_Line]:
    """The records at a position, those that pass their filters first."""
    lines = []
    for rows in track.rows(position - 1, position):
        sites = rows.sites
        for record in _in_range(rows, position - 1, position).tolist():
            ids, traits = cache.get(
                (rows.part, rows.row, "text"),
                lambda sites=sites: [unsqueeze(text).split("\n") for text in (sites.ids, sites.traits)],  # type: ignore[misc]
            )
            lines.append(_Line(rows, record, ids[record], parse_trait(traits[sites.trait[record]])))
    return sorted(lines, key=lambda line: line.trait.kind is Kind.FILTERED)


def _trimmed(reference: str, allele: str) -> tuple[str, str]:
    """Without the last bases that they share, which joining a site with a deletion adds."""
    while min(len(reference), len(allele)) > 1 and reference[-1] == allele[-1] and allele.isalpha():
        reference, allele = reference[:-1], allele[:-1]
    return reference, allele


class _Variant(NamedTuple):
    """The records at one position whose ALT alleles are of one REF, once trimmed."""

    record: Record
    lines: Sequence[tuple[_Line, Sequence[str | None]]]
    """Each with its alleles as `record` spells them. None stands for another variant's."""


def _variants_at(track: Track, position: int) -> list[_Variant]:
    groups: dict[tuple[bool, bool, str], list[tuple[_Line, list[str | None]]]] = {}
    for line in _lines_at(track, position):
        reference, *others = (allele.upper() for allele in line.trait.alleles)
        pairs = [_trimmed(reference, other) for other in others]
        filtered = line.trait.kind is Kind.FILTERED
        keys = [
            None if base == UNKNOWN_BASE else (filtered, base == OTHER_ALLELE, pair[0])
            for pair, base in zip(pairs, line.trait.bases[1:], strict=True)
        ]
        for key in dict.fromkeys(filter(None, keys)):
            spelled = [pair[1] if own == key else None for pair, own in zip(pairs, keys, strict=True)]
            groups.setdefault(key, []).append((line, [key[2], *spelled]))
    variants = []
    for (filtered, _, reference), lines in sorted(groups.items(), key=lambda group: group[0]):
        alleles = (
            reference,
            *sorted({allele for _, spelled in lines for allele in spelled[1:] if allele} - {reference}),
        )
        ids = dict.fromkeys(name for line, _ in lines for name in line.id.split(";") if name not in ("", "."))
        ancestral = next(filter(None, (_ancestral(line.trait, alleles) for line, _ in lines)), None)
        record = Record(track.outline.contig, position, ";".join(ids), alleles, ancestral, filtered)
        variants.append(_Variant(record, lines))
    return variants


def _ancestral(trait: Trait, alleles: tuple[str, ...]) -> str | None:
    reference = trait.alleles[0].upper()
    if trait.ancestral == reference:
        return alleles[0]
    own_reference, allele = _trimmed(reference, trait.ancestral or "")
    return allele if own_reference == alleles[0] and allele in alleles else None


def find_records(track: Track, position: int) -> list[Record]:
    return [variant.record for variant in _variants_at(track, position)]


def read_carriers(
    track: Track, position: int, allele: str, selection: Selection, all_phased: bool
) -> np.ndarray:
    """`allele` is that of the first of `find_records` that has it, or `REF>ALLELE` to name the record too."""
    reference, _, allele = (
        allele.upper().partition(">")
        if allele[:1] != "<" and ">" in allele[:-1]
        else ("", "", allele.upper())
    )
    for record, lines in _variants_at(track, position):
        if allele in record.alleles and reference in ("", record.alleles[0]):
            break
    else:
        raise KeyError(f"no allele {allele} at {track.outline.contig}:{position}")
    fetches, given = [], set()
    recode = np.zeros((len(lines), max(len(spelled) for _, spelled in lines)), np.int8)
    for line, spelled in lines:
        # As in a window, a record that adds no allele is left out.
        if not given.issuperset(filter(None, spelled)):
            given.update(filter(None, spelled))
            for number, (own, base) in enumerate(zip(spelled, line.trait.bases, strict=True)):
                recode[len(fetches), number] = (
                    record.alleles.index(own) if own else MISSING * (base == UNKNOWN_BASE)
                )
            fetches += _fetches(line.rows, np.array([line.record]), np.array([len(fetches)]))
    calls = _gather(fetches, len(fetches), selection)
    flagged = any(line.rows.sites.flags[line.record] & HAS_UNPHASED for line, _ in lines)
    loose = _gather(fetches if flagged and not all_phased else (), len(fetches), selection, phase=True).view(
        np.bool_
    )
    kernels.keep_heterozygous(calls, loose)
    kernels.join_records(calls, loose, np.arange(len(fetches)), np.zeros(len(fetches), np.int64), recode)
    carried = np.where(calls[0] < 0, calls[0], calls[0] == record.alleles.index(allele)).astype(np.int8)
    pairs = carried.reshape(-1, 2)
    pairs[loose[0] & (pairs[:, 0] != pairs[:, 1]) & (pairs[:, 1] != ABSENT)] = MISSING
    return carried
