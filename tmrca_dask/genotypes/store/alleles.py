"""The variants at one position, of any kind, and who carries them."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tmrca_dask.genotypes.parse.calls import MAX_ALLELE
from tmrca_dask.genotypes.parse.traits import OTHER_ALLELE, UNKNOWN_BASE, Kind, Trait, parse_trait, trimmed
from tmrca_dask.genotypes.store import kernels
from tmrca_dask.genotypes.store.gather import SampleColumns, gather, gather_numbers, plan_fetches
from tmrca_dask.genotypes.store.kernels import HAS_UNPHASED
from tmrca_dask.genotypes.store.memo import memo
from tmrca_dask.genotypes.store.reader import records_in
from tmrca_dask.genotypes.store.rows import RecordTable
from tmrca_dask.genotypes.store.sidecar import decompress_text
from tmrca_dask.genotypes.store.track import RowSlice, Track
from tmrca_dask.genotypes.window import ABSENT, MISSING, Record


class _Line(NamedTuple):
    rows: RowSlice
    record: int
    id: str
    trait: Trait


_Spelled = tuple[_Line, Sequence[str | None]]
"""A record, and its alleles as a variant spells them. None stands for another variant's."""


def _texts(sites: RecordTable) -> list[list[str]]:
    return [decompress_text(text).split("\n") for text in (sites.ids, sites.traits)]


def _line(rows: RowSlice, record: int) -> _Line:
    ids, traits = memo.get((rows.store, rows.row, "text"), partial(_texts, rows.table))
    return _Line(rows, record, ids[record], parse_trait(traits[rows.table.trait[record]]))


def _lines_at(track: Track, position: int) -> list[_Line]:
    """The records at a position, and the SNPs there within any. Those that pass their filters come first."""
    lines = []
    for rows in track.rows(position - 1, position):
        snps = rows.table.joined
        for record in snps.record[snps.position == position].tolist():
            if rows.records.start <= record < rows.records.stop:
                lines.append(_snp_within(_line(rows, record), position - int(rows.table.position[record])))
        lines += [
            _without_snp(_line(rows, record)) for record in records_in(rows, position - 1, position).tolist()
        ]
    return sorted(lines, key=lambda line: line.trait.kind is Kind.FILTERED)


def _snp_within(line: _Line, offset: int) -> _Line:
    """One SNP of a joined record, as a record. It has the ID only if an allele is just that SNP."""
    trait, bases = line.trait, dict(line.trait.snps)[offset]
    reference, *others = (allele.upper() for allele in trait.alleles)
    alone = not offset and any(len("".join(trimmed(reference, other))) == 2 for other in others)
    alleles = tuple(chr(bases[0] if base == OTHER_ALLELE else base) for base in bases)
    snp = trait._replace(alleles=alleles, bases=bases, ancestral=trait.ancestral_base(offset))
    return line._replace(id=line.id if alone else "", trait=snp)


def _without_snp(line: _Line) -> _Line:
    """A joined record's alleles that are more than a SNP at its first base."""
    if line.trait.kind is not Kind.JOINED:
        return line
    reference, *others = line.trait.alleles
    kept = [
        reference if base > UNKNOWN_BASE else other
        for other, base in zip(others, line.trait.bases[1:], strict=True)
    ]
    bases = bytes(
        [
            line.trait.bases[0],
            *(OTHER_ALLELE if base > UNKNOWN_BASE else base for base in line.trait.bases[1:]),
        ]
    )
    return line._replace(
        trait=line.trait._replace(alleles=(reference, *kept), bases=bases, kind=Kind.MULTI_BASE)
    )


class _Variant(NamedTuple):
    """The records at one position whose ALT alleles are of one REF, once trimmed."""

    record: Record
    lines: Sequence[_Spelled]


def _variants_at(track: Track, position: int) -> list[_Variant]:
    groups: dict[tuple[bool, bool, str], list[tuple[_Line, list[str | None]]]] = {}
    for line in _lines_at(track, position):
        reference, *others = (allele.upper() for allele in line.trait.alleles)
        pairs = [trimmed(reference, other) for other in others]
        filtered = line.trait.kind is Kind.FILTERED
        keys = [
            None
            if base == UNKNOWN_BASE or (base == OTHER_ALLELE and pair[0] == pair[1])
            else (filtered, base == OTHER_ALLELE, pair[0])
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
    own_reference, allele = trimmed(reference, trait.ancestral or "")
    return allele if own_reference == alleles[0] and allele in alleles else None


def find_records(track: Track, position: int) -> list[Record]:
    return [variant.record for variant in _variants_at(track, position)]


def _lines_that_count(own: Sequence[_Spelled], everything: Sequence[_Line]) -> list[_Spelled]:
    """As in a window: a variant's records but for those that add no allele, then others that call `*`."""
    lines: list[_Spelled] = []
    given: set[str] = set()
    joined = any(line.trait.kind is Kind.JOINED for line, _ in own)
    for line, spelled in own:
        if joined or not given.issuperset(filter(None, spelled)):
            given.update(filter(None, spelled))
            lines.append((line, spelled))
    for line in everything:
        spanning = Kind.JOINED < line.trait.kind < Kind.REFERENCE and UNKNOWN_BASE in line.trait.bases
        if spanning and all(line != other for other, _ in own):
            lines.append((line, [None] * len(line.trait.bases)))
    return lines


def read_carriers(
    track: Track, position: int, allele: str, selection: SampleColumns, all_phased: bool
) -> np.ndarray:
    """`allele` is that of the first of `find_records` that has it, or `REF>ALLELE` to name the record too."""
    named = re.fullmatch(r"(?:(\w+)>)?(.+)", allele.upper())
    reference, allele = named.groups("") if named else ("", "")
    variants = [
        variant
        for variant in _variants_at(track, position)
        if allele in variant.record.alleles and reference in ("", variant.record.alleles[0])
    ]
    if not variants:
        raise KeyError(f"no allele {allele} at {track.outline.contig}:{position}")
    record, lines = variants[0]
    lines = _lines_that_count(lines, [] if record.filtered else _lines_at(track, position))
    # Codes are single bytes, so the allele asked for comes first.
    ordered = dict.fromkeys([record.alleles[0], allele, *record.alleles])
    codes = {name: min(code, MAX_ALLELE) for code, name in enumerate(ordered)}
    fetches = []
    recode = np.zeros((len(lines), max(len(spelled) for _, spelled in lines)), np.int8)
    for row, (line, spelled) in enumerate(lines):
        for number, (own, base) in enumerate(zip(spelled, line.trait.bases, strict=True)):
            recode[row, number] = codes[own] if own else MISSING * (base == UNKNOWN_BASE)
        fetches += plan_fetches(line.rows, np.array([line.record]), np.array([row]))
    calls = gather(fetches, len(fetches), selection)
    flagged = any(line.rows.table.flags[line.record] & HAS_UNPHASED for line, _ in lines)
    loose = gather(fetches if flagged and not all_phased else (), len(fetches), selection, phase=True).view(
        np.bool_
    )
    kernels.keep_heterozygous(calls, loose)
    kernels.join_records(calls, loose, np.arange(len(fetches)), np.zeros(len(fetches), np.int64), recode)
    carried = np.where(calls[0] < 0, calls[0], calls[0] == codes[allele]).astype(np.int8)
    pairs = carried.reshape(-1, 2)
    unknown = loose[0] & (pairs[:, 0] != pairs[:, 1])
    unknown[selection.unphased] = True
    pairs[unknown & (pairs[:, 1] != ABSENT)] = MISSING
    return carried


def read_phase_sets(track: Track, position: int, selection: SampleColumns) -> np.ndarray:
    """int32[samples]: the phase set of each one's phased heterozygous call at a position, or 0."""
    lines = _lines_at(track, position)
    fetches = [
        fetch
        for row, line in enumerate(lines)
        for fetch in plan_fetches(line.rows, np.array([line.record]), np.array([row]))
    ]
    return gather_numbers(fetches, len(lines), selection, "PS").max(axis=0, initial=0)
