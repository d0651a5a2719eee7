"""The records of several single genomes, joined over one range of places. See `merge` for the terms."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.parse.calls import PHASED, Calls
from tmrca_dask.genotypes.parse.records import HAS_PS, Records
from tmrca_dask.genotypes.parse.traits import NO_ALLELE, UNKNOWN_BASE, Kind, Trait, trimmed
from tmrca_dask.genotypes.window import ABSENT, MISSING

CONTIG_BITS = 40
_ENTRY = np.dtype(
    [
        ("place", "i8"),
        ("record", "i4"),
        ("number", "i1"),
        ("spelling", "O"),
        ("id", "O"),
        ("filter", "O"),
        ("aa", "O"),
    ]
)
"""One ALT allele of one record."""


def _spelling(number: int, trait: Trait) -> str:
    """`REF,ALT` of one allele, as any caller would write it alone. Empty if it names no variant."""
    if number >= len(trait.alleles) or trait.bases[number] == UNKNOWN_BASE:
        return ""
    reference, allele = trait.alleles[0].upper(), trait.alleles[number].upper()
    return "" if allele == reference else ",".join(trimmed(reference, allele))


class Genome:
    """One genome's records, as arrays in order of place."""

    def __init__(
        self,
        read: Sequence[tuple[Records, Calls]],
        numbers: Mapping[str, int],
        lists_every_base: bool,
        unseen: Intervals,
    ) -> None:
        self.lists_every_base, self.unseen = lists_every_base, unseen
        # A first record before all places gives every place one to look back to.
        start = Records(
            np.array([-1]), np.array([0]), np.array([0]), ["."], ["."], [f"{next(iter(numbers))}\tN\t.\t"]
        )
        nothing = Calls(
            np.full((1, 2), MISSING, np.int8), np.zeros((1, 1), np.uint8), *np.zeros((2, 1, 1), np.int32)
        )
        records = Records.join([start, *(records for records, _ in read)])
        origin = records.column(lambda trait: numbers[contig_key(trait.contig)] << CONTIG_BITS, np.int64)
        order = np.argsort(origin + records.position, kind="stable")
        self.place = (origin + records.position)[order]
        self.end = (origin + records.end)[order] if lists_every_base else self.place
        arrays = zip(nothing.arrays, *(calls.arrays for _, calls in read), strict=True)
        self.calls = Calls(*map(np.concatenate, arrays))[order]
        self._leave_out_unknown(records, order)
        self.passes = records.kind[order] != Kind.FILTERED
        self.entries = self._entries(records, order)

    def _leave_out_unknown(self, records: Records, order: np.ndarray) -> None:
        """Calls of `*` and the like are missing, as are those of a record that fails a filter."""
        alleles, width = self.calls.alleles, max(len(trait.bases) for trait in records.traits) + 1
        bases = (
            records.column(lambda trait: trait.bases, f"S{width}").view(np.uint8).reshape(-1, width)[order]
        )
        called = np.take_along_axis(bases, alleles.clip(0, width - 1), axis=1)
        unknown = np.isin(called, (UNKNOWN_BASE, NO_ALLELE)) | (records.kind[order] == Kind.FILTERED)[:, None]
        alleles[unknown & (alleles >= 0)] = MISSING

    def _entries(self, records: Records, order: np.ndarray) -> np.ndarray:
        ids = np.array(records.id, object)
        filters = records.column(
            lambda trait: ";".join(trait.filters) if trait.kind is Kind.FILTERED else ".", object
        )
        info_aa = records.column(lambda trait: trait.info_aa, object)
        found = [np.empty(0, _ENTRY)]
        for number in range(1, min(max(len(trait.alleles) for trait in records.traits), 127)):
            spelling = records.column(partial(_spelling, number), object)[order]
            rows = np.flatnonzero(spelling != "")
            columns = (
                self.place[rows],
                rows,
                number,
                spelling[rows],
                *(text[order[rows]] for text in (ids, filters, info_aa)),
            )
            found.append(np.empty(len(rows), _ENTRY))
            for name, values in zip(_ENTRY.names or (), columns, strict=True):
                found[-1][name] = values
        return np.concatenate(found)

    def background(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its alleles and marks at places where it has no ALT allele of the record's."""
        latest = np.searchsorted(self.place, place, "right") - 1
        furthest = np.searchsorted(reach := np.maximum.accumulate(self.end), reach[latest])
        record = np.where(self.end[latest] >= place, latest, furthest)
        covered = self.end[record] >= place
        alleles = np.minimum(self.calls.alleles[record], 0)
        silence = MISSING if self.lists_every_base else np.where(self.unseen.contains(place), MISSING, 0)
        second = np.where(self._is_haploid(place), ABSENT, silence)
        alleles[~covered] = np.stack(np.broadcast_arrays(silence, second), axis=1)[~covered]
        return alleles, np.where(covered, self.calls.marks[record, 0] | PHASED, PHASED)

    def _is_haploid(self, place: np.ndarray) -> np.ndarray:
        """As its nearest call is."""
        called = np.flatnonzero(self.calls.alleles[:, 0] >= 0)
        if not len(called):
            return np.zeros(len(place), np.bool_)
        midpoints = (self.place[called[1:]] + self.place[called[:-1]]) // 2
        return np.asarray(self.calls.alleles[called[np.searchsorted(midpoints, place)], 1] == ABSENT)


class Joint:
    """A record for each ALT allele of any genome and, if some list every base, blocks between them."""

    def __init__(self, contigs: Sequence[str], low: int, high: int, genomes: Iterable[Genome]) -> None:
        self._genomes = list(genomes)
        own = [
            genome.entries[(genome.entries["place"] >= low) & (genome.entries["place"] < high)]
            for genome in self._genomes
        ]
        entries = np.concatenate(own)
        rank = {text: number for number, text in enumerate(sorted(set(entries["spelling"].tolist())))}
        spelling = np.fromiter(map(rank.__getitem__, entries["spelling"].tolist()), np.int64, len(entries))
        # Of the entries for one allele, the first speaks for it: one that passes, with an ID if any has.
        order = np.lexsort((entries["id"] == ".", entries["filter"] != ".", spelling, entries["place"]))
        is_first = (np.diff(entries["place"][order], prepend=-1) != 0) | (
            np.diff(spelling[order], prepend=-1) != 0
        )
        variants = entries[order[is_first]]
        starts, ends = self._blocks(low, high, variants["place"])
        in_order = np.argsort(np.append(variants["place"], starts), kind="stable")
        self._place = np.append(variants["place"], starts)[in_order]
        row = np.empty(len(entries), np.int64)
        row[order] = np.argsort(in_order)[np.cumsum(is_first) - 1]
        rows = np.split(row, np.cumsum([len(some) for some in own])[:-1])
        self._own = [
            (at, some["record"].copy(), some["number"].copy()) for at, some in zip(rows, own, strict=True)
        ]
        tails = np.append(
            variants["spelling"] + "\t" + variants["filter"] + "\t" + variants["aa"],
            ["N,<*>\t.\t"] * len(starts),
        )
        names = np.array([f"{name}\t" for name in contigs], object)[self._place >> CONTIG_BITS]
        self.records = Records(
            self._place % (1 << CONTIG_BITS),
            np.append(np.zeros(len(variants), np.int64), ends % (1 << CONTIG_BITS))[in_order],
            np.full(len(in_order), HAS_PS * any(genome.calls.phase_set.any() for genome in self._genomes)),
            np.append(variants["id"], ["."] * len(starts))[in_order].tolist(),
            ["."] * len(in_order),
            (names + tails[in_order]).tolist(),
        )

    def _blocks(self, low: int, high: int, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last place of each stretch in which some genome is called, and none changes."""
        listing = [genome for genome in self._genomes if genome.lists_every_base]
        if not listing:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        starts = np.concatenate([genome.place for genome in listing])
        stops = np.concatenate([genome.end for genome in listing]) + 1
        passes = np.concatenate([genome.passes for genome in listing])
        edges = np.unique(np.concatenate([starts, stops, variants, variants + 1]).clip(low, high))
        kept = Intervals(starts[passes] - 1, stops[passes] - 1).contains(edges[:-1]) & ~np.isin(
            edges[:-1], variants
        )
        return edges[:-1][kept], edges[1:][kept] - 1

    def fill(self, rows: slice, calls: Calls) -> None:
        calls.phase_set[:] = 0
        for sample, (genome, (row, record, number)) in enumerate(zip(self._genomes, self._own, strict=True)):
            pairs = calls.alleles[:, 2 * sample : 2 * sample + 2]
            pairs[:], calls.marks[:, sample] = genome.background(self._place[rows])
            inside = np.flatnonzero((row >= rows.start) & (row < rows.stop))
            # Of two records for one allele, the first is used.
            inside = inside[np.argsort(record[inside], kind="stable")]
            target, first = np.unique(row[inside] - rows.start, return_index=True)
            own = genome.calls[record[inside[first]]]
            pairs[target] = np.where(own.alleles < 0, own.alleles, own.alleles == number[inside[first], None])
            calls.marks[target, sample] = own.marks[:, 0]
            if calls.phase_set.size:
                calls.phase_set[target, sample] = own.phase_set[:, 0]
