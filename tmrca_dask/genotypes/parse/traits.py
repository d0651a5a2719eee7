"""What kind of variant a record is, by its alleles and its FILTER."""

import enum
from functools import lru_cache
from typing import NamedTuple

NO_ALLELE, OTHER_ALLELE, UNKNOWN_BASE = 0, 1, ord("*")
_BASES = frozenset("ACGT0123456789")
"""Simulators and PLINK write digits."""
_ANY_OTHER = frozenset({"<*>", "<NON_REF>", "<X>", "."})
_NO_FAILURE = frozenset({"PASS", "GENOTYPED", "GENOTYPED_ONLY", "TYPED", "TYPED_ONLY", "IMPUTED"})
"""Imputation programs use FILTER to say where a site's calls came from."""
_LONGEST_COMPLEX_BP = 50
_MOST_JOINED_SNPS = 10


class Kind(enum.IntEnum):
    SNP = 0
    JOINED = 1
    """It has SNPs beyond its first base, or beside an indel. Each is read as a site."""
    INDEL = 2
    MULTI_BASE = 3
    SYMBOLIC = 4
    REFERENCE = 5
    FILTERED = 6


class Trait(NamedTuple):
    """The fields that repeat from record to record, so that each combination is interpreted once."""

    contig: str
    alleles: tuple[str, ...]
    """As written, REF first."""
    filters: tuple[str, ...]
    info_aa: str
    kind: Kind
    bases: bytes
    """For each allele: its base, UNKNOWN_BASE, or OTHER_ALLELE for an indel and the like."""
    ancestral: str | None
    snps: tuple[tuple[int, bytes], ...]
    """Of a JOINED record: each SNP's distance from POS, and its `bases`."""

    def ancestral_base(self, offset: int) -> str | None:
        """Of the SNP this far from POS."""
        reference, ancestral = self.alleles[0].upper(), self.ancestral or ""
        # One letter speaks for the first base alone.
        if len(ancestral) != len(reference) or (offset and len(self.info_aa.partition("|")[0]) == 1):
            return None
        return ancestral[offset] if self.snps or ancestral[1:] == reference[1:] else None


@lru_cache(maxsize=1 << 14)
def parse_trait(text: str) -> Trait:
    """From CHROM, the alleles joined by commas, FILTER and INFO/AA, with tabs between them."""
    contig, written, filter_text, info_aa = text.split("\t")
    alleles = tuple(written.removesuffix(",.").split(","))
    filters = tuple(name for name in filter_text.split(";") if name not in ("", "."))
    reference, *others = upper = [allele.upper() for allele in alleles]
    kinds = [_kind(reference, other) for other in others]
    bases = [ord(reference[0]) if reference[:1] in _BASES else OTHER_ALLELE]
    for other, kind in zip(others, kinds, strict=True):
        unknown = other in _ANY_OTHER or (len(other) == len(reference) == 1) or other == "*"
        bases.append(ord(other[0]) if kind is Kind.SNP else UNKNOWN_BASE if unknown else OTHER_ALLELE)
    kind, snps = min(kinds, default=Kind.REFERENCE), _joined_snps(reference, others, kinds, bases)
    if any(name.upper() not in _NO_FAILURE for name in filters):
        kind, snps = Kind.FILTERED, ()
    elif snps:
        kind = Kind.JOINED
    return Trait(contig, alleles, filters, info_aa, kind, bytes(bases), _ancestral(info_aa, upper), snps)


def trimmed(reference: str, allele: str) -> tuple[str, str]:
    """Without the last bases that they share, which joining a site with a deletion adds."""
    while min(len(reference), len(allele)) > 1 and reference[-1] == allele[-1] and allele.isalpha():
        reference, allele = reference[:-1], allele[:-1]
    return reference, allele


def _kind(reference: str, other: str) -> Kind:
    if other in _ANY_OTHER or other == reference:
        return Kind.REFERENCE
    if not (reference.isalnum() and other.isalnum()):
        return Kind.SYMBOLIC
    if len(other) != len(reference):
        return Kind.INDEL
    if other[1:] != reference[1:]:
        return Kind.MULTI_BASE
    return Kind.SNP if {reference[0], other[0]} <= _BASES else Kind.SYMBOLIC


def _joined_snps(
    reference: str, others: list[str], kinds: list[Kind], bases: list[int]
) -> tuple[tuple[int, bytes], ...]:
    """Empty unless some allele is more than a change of the first base, or a plain indel."""
    if len(reference) < 2:
        return ()
    changes = [
        _substitutions(reference, other) if kind <= Kind.MULTI_BASE else {}
        for other, kind in zip(others, kinds, strict=True)
    ]
    if not any(found and kind is not Kind.SNP for found, kind in zip(changes, kinds, strict=True)):
        return ()
    unchanged = [UNKNOWN_BASE if base == UNKNOWN_BASE else OTHER_ALLELE for base in bases[1:]]
    alleles = list(zip(changes, unchanged, strict=True))
    return tuple(
        (offset, bytes([ord(reference[offset]), *(found.get(offset, base) for found, base in alleles)]))
        for offset in sorted(set().union(*changes))
    )


def _substitutions(reference: str, other: str) -> dict[int, int]:
    """The bases that differ, by offset in REF, once any one gap is put where it leaves the fewest.

    None where so many differ that the allele is one event, such as an inversion, and not nearby SNPs.
    """
    aligned, longest = sorted((len(reference), len(other)))
    has_gap = aligned < longest
    if not (reference + other).isalpha() or (has_gap and longest > _LONGEST_COMPLEX_BP):
        return {}
    pairs = list(zip(range(aligned), reference, other, strict=False))
    if has_gap:
        start = len(reference) - aligned
        ending = list(zip(range(start, len(reference)), reference[start:], other[-aligned:], strict=True))
        ways = (pairs[:cut] + ending[cut:] for cut in range(aligned, -1, -1))
        pairs = min(ways, key=lambda way: sum(old != new for _, old, new in way))
    found = {offset: ord(new) for offset, old, new in pairs if old != new and {old, new} <= _BASES}
    return found if len(found) <= max(aligned // 2, 0 if has_gap else _MOST_JOINED_SNPS) else {}


def _ancestral(info_aa: str, alleles: list[str]) -> str | None:
    """1000 Genomes writes `G|||` for a SNP, and `AA|REF|ALT|type` without their shared base for an indel."""
    named, *rest = info_aa.upper().split(",")[0].split("|")
    if len(rest) >= 2 and rest[0] and len(alleles) == 2:
        return alleles[rest.index(named)] if named in rest[:2] else None
    if named in alleles and named not in ("N", "*"):
        return named
    # The site may be split over records, or padded to the length of an indel's REF.
    return named + alleles[0][1:] if named in _BASES else None
