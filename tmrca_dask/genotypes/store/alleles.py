"""The variants at one position, of any kind, and who carries them."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tmrca_dask.genotypes.parse.records import OTHER_ALLELE, UNKNOWN_BASE, Kind, Trait, parse_trait
from tmrca_dask.genotypes.store import kernels
from tmrca_dask.genotypes.store.handle import cache
from tmrca_dask.genotypes.store.kernels import HAS_UNPHASED
from tmrca_dask.genotypes.store.reader import Selection, gather, plan_fetches, records_in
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


def _lines_at(track: Track, position: int) -> list[_Line]:
    """The records at a position, those that pass their filters first."""
    lines = []
    for rows in track.rows(position - 1, position):
        sites = rows.table
        for record in records_in(rows, position - 1, position).tolist():
            ids, traits = cache.get((rows.store, rows.row, "text"), partial(_texts, sites))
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
    lines: Sequence[_Spelled]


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


def _lines_that_count(own: Sequence[_Spelled], everything: Sequence[_Line]) -> list[_Spelled]:
    """As in a window: a variant's records but for those that add no allele, then others that call `*`."""
    lines: list[_Spelled] = []
    given: set[str] = set()
    for line, spelled in own:
        if not given.issuperset(filter(None, spelled)):
            given.update(filter(None, spelled))
            lines.append((line, spelled))
    for line in everything:
        spanning = Kind.SNP < line.trait.kind < Kind.REFERENCE and UNKNOWN_BASE in line.trait.bases
        if spanning and all(line != other for other, _ in own):
            lines.append((line, [None] * len(line.trait.bases)))
    return lines


def read_carriers(
    track: Track, position: int, allele: str, selection: Selection, all_phased: bool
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
    fetches = []
    recode = np.zeros((len(lines), max(len(spelled) for _, spelled in lines)), np.int8)
    for row, (line, spelled) in enumerate(lines):
        for number, (own, base) in enumerate(zip(spelled, line.trait.bases, strict=True)):
            recode[row, number] = record.alleles.index(own) if own else MISSING * (base == UNKNOWN_BASE)
        fetches += plan_fetches(line.rows, np.array([line.record]), np.array([row]))
    calls = gather(fetches, len(fetches), selection)
    flagged = any(line.rows.table.flags[line.record] & HAS_UNPHASED for line, _ in lines)
    loose = gather(fetches if flagged and not all_phased else (), len(fetches), selection, phase=True).view(
        np.bool_
    )
    kernels.keep_heterozygous(calls, loose)
    kernels.join_records(calls, loose, np.arange(len(fetches)), np.zeros(len(fetches), np.int64), recode)
    carried = np.where(calls[0] < 0, calls[0], calls[0] == record.alleles.index(allele)).astype(np.int8)
    pairs = carried.reshape(-1, 2)
    unknown = loose[0] & (pairs[:, 0] != pairs[:, 1])
    unknown[selection.unphased] = True
    pairs[unknown & (pairs[:, 1] != ABSENT)] = MISSING
    return carried
