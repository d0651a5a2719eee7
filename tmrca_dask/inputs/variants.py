"""Where the variants that a job names lie in the genomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.messages import listed
from tmrca_dask.genotypes.assembly import ELSEWHERE_BP, ContigNames
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.sources import Needs
from tmrca_dask.genotypes.window import Record
from tmrca_dask.inputs.cells import rows_by_value
from tmrca_dask.inputs.variant_spellings import Variant
from tmrca_dask.inputs.variant_tables import VariantColumns, VariantTable

_BATCH = 100_000
"""Each batch of IDs costs one pass over the genomes' own."""
_MOST_CHECKED = 200
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


Place = tuple[str, int]


class Site(NamedTuple):
    contig: str
    """Spelled as in the genomes."""
    position: int
    allele: str
    """As `Genomes.carriers` takes it: `REF>ALLELE` where another record there has the allele too."""
    ancestral: str | None


def variant_needs(variants: Iterable[Variant], flank_bp: int) -> Needs:
    """The merged windows round variants with a position, and the IDs of those without."""
    positions, ids = _split_table(variants.blocks) if isinstance(variants, VariantTable) else _split(variants)
    regions = [
        (contig, start, end)
        for contig, found in positions.items()
        for start, end in Intervals(np.maximum(found - 1 - flank_bp, 0), found + flank_bp)
    ]
    return Needs(regions=tuple(regions), ids=tuple(ids), id_flank_bp=flank_bp if ids else 0)


def _split(variants: Iterable[Variant]) -> tuple[dict[str, NDArray[np.int64]], list[str]]:
    positions: dict[str, list[int]] = {}
    ids = []
    for variant in variants:
        if variant.contig and variant.position:
            positions.setdefault(variant.contig, []).append(variant.position)
        elif variant.id:
            ids.append(variant.id)
    return {contig: np.array(found) for contig, found in positions.items()}, list(dict.fromkeys(ids))


def _split_table(blocks: Sequence[VariantColumns]) -> tuple[dict[str, NDArray[np.int64]], list[str]]:
    position = pa.concat_arrays([block.position for block in blocks])
    rows = rows_by_value(pa.concat_arrays([block.contig for block in blocks]))
    ids = pa.concat_arrays([block.id for block in blocks]).filter(pc.invert(pc.cast(position, pa.bool_())))
    return {contig: np.asarray(position)[at] for contig, at in rows.items() if contig}, pc.unique(
        ids
    ).to_pylist()


def locate(variants: Iterable[Variant], genomes: Genomes) -> Iterator[Site | str]:
    """For each variant in turn, its site or the reason why it is skipped.

    Refuses a list whose IDs mostly lie elsewhere than it says, since that is another build.
    """
    contigs = ContigNames(genomes.contigs)
    remaining = iter(variants)
    while batch := list(islice(remaining, _BATCH)):
        here = [_at_position(variant, contigs, genomes) for variant in batch]
        sought = [
            variant for variant, records in zip(batch, here, strict=True) if not _with_id(variant, records)
        ]
        places: dict[str | None, list[Place]] = {}
        for name, contig, position in genomes.locate_ids([variant.id for variant in sought if variant.id]):
            places.setdefault(name, []).append((contig, position))
        moved = [variant for variant in sought if _is_elsewhere(variant, places.get(variant.id, ()), contigs)]
        if len(moved) > len(batch) - len(sought):
            raise InputError(
                f"The job puts {moved[0].id} at {moved[0].contig}:{moved[0].position}, but the genomes have "
                f"it at {_spelled(places[moved[0].id])}. The variants are of another build: give positions "
                "of the genomes' build, or IDs alone."
            )
        for variant, records in zip(batch, here, strict=True):
            if variant.position is None:
                yield _site_by_id(variant, places.get(variant.id, ()), genomes)
            else:
                yield _site_by_position(variant, records, places.get(variant.id, ()), contigs, genomes)


def unchecked_ids(variants: Iterable[Variant], genomes: Genomes) -> Mapping[str, str]:
    """For the input summary: says so if variants have both an ID and a position, and the records no ID."""
    contigs = ContigNames(genomes.contigs)
    both = (variant for variant in islice(variants, _MOST_CHECKED) if variant.id and variant.position)
    unchecked = [
        str(variant.id)
        for variant in both
        if (records := _at_position(variant, contigs, genomes)) and not _with_id(variant, records)
    ]
    found = {name for name, _, _ in genomes.locate_ids(unchecked)}
    unchecked = [name for name in dict.fromkeys(unchecked) if name not in found]
    text = (
        f"could not check {listed(unchecked, 3)}, as the genomes have no such ID. The position alone is "
        "used, so make sure that it is of their build"
    )
    return {"Variant IDs": text} if unchecked else {}


def _at_position(variant: Variant, contigs: ContigNames, genomes: Genomes) -> list[Record]:
    contig = contigs.match(variant.contig) if variant.contig else None
    return genomes.find(contig, variant.position) if contig and variant.position else []


def _with_id(variant: Variant, records: Sequence[Record]) -> list[Record]:
    return [record for record in records if variant.id in record.id.split(";")]


def _is_elsewhere(variant: Variant, places: Sequence[Place], contigs: ContigNames) -> bool:
    if not places or not variant.contig or not variant.position:
        return False
    stated = contigs.match(variant.contig)
    return not any(contig == stated and abs(at - variant.position) < ELSEWHERE_BP for contig, at in places)


def _site_by_id(variant: Variant, places: Sequence[Place], genomes: Genomes) -> Site | str:
    if len(places) > 1:
        return f"{variant.id} names several sites ({_spelled(places)}): give the position of the one you mean"
    records = genomes.find(*places[0]) if places else []
    if not _with_id(variant, records):
        return (
            f"no variant in the genomes has the ID {variant.id}: try its position, as CONTIG:POSITION:ALLELE"
        )
    return _choose_allele(variant, records)


def _site_by_position(
    variant: Variant,
    records: Sequence[Record],
    places: Sequence[Place],
    contigs: ContigNames,
    genomes: Genomes,
) -> Site | str:
    place = f"{variant.contig}:{variant.position}"
    if not _with_id(variant, records):
        if places:
            return f"the genomes have {variant.id} at {_spelled(places)}, not at {place}"
        if not (contig := contigs.match(variant.contig or "")):
            return f"the genomes have no contig {variant.contig}, only {listed(list(contigs.names))}"
        if not records:
            start, end = genomes.extent(contig)
            if not start < (variant.position or 0) <= end:
                place += f", beyond their records from {start + 1} to {end}"
            return f"the genomes have no variant at {place}: check that this is a VCF position of their build"
        ids = [record.id for record in records]
        if all(name.startswith("rs") for name in (variant.id or "", *ids)):
            return (
                f"the variant at {place} is {listed(ids)}, not {variant.id}: check the build, or drop the ID"
            )
    return _choose_allele(variant, records)


def _choose_allele(variant: Variant, everything: Sequence[Record]) -> Site | str:
    """Among all the records of one position, or those of them that have the variant's ID."""
    records = _with_id(variant, everything) or everything
    found = _given_allele(variant, records) if variant.allele else _derived_allele(variant, records)
    if isinstance(found, str):
        alleles = " and ".join("/".join(record.alleles) for record in records)
        return f"the site has the alleles {alleles}, {found}"
    record, allele = found
    # A deletion's A is not the A of a SNP at the same position.
    is_plain = record == next(other for other in everything if allele in other.alleles)
    name = allele if is_plain else f"{record.alleles[0]}>{allele}"
    return Site(record.contig, record.position, name, record.ancestral)


def _derived_allele(variant: Variant, records: Sequence[Record]) -> tuple[Record, str] | str:
    records = [record for record in records if not record.filtered] or records
    derived = [
        (record, allele) for record in records for allele in record.alleles if allele != record.ancestral
    ]
    if len(derived) == 1:
        return derived[0]
    is_known = all(record.ancestral for record in records)
    cause = "has several derived alleles" if is_known else "INFO/AA does not say which is ancestral"
    return f"and {cause}: give the selected allele, as in {variant.text}:{records[0].alleles[-1]}"


def _given_allele(variant: Variant, records: Sequence[Record]) -> tuple[Record, str] | str:
    given = [allele for allele in (variant.other_allele, variant.allele) if allele]
    allele = given[-1]
    fitting = [record for record in records if set(given) <= set(record.alleles)]
    if not fitting:
        flipped = {each.translate(_COMPLEMENT)[::-1] for each in given}
        on_other_strand = any(flipped <= set(record.alleles) for record in records)
        hint = (
            ": that may be the other strand, so give the allele as the genomes do" if on_other_strand else ""
        )
        return f"not {'/'.join(given)}{hint}"
    record, *others = [record for record in fitting if not record.filtered] or fitting
    if rival := next((other for other in others if other.alleles[0] != record.alleles[0]), None):
        example = f"{record.contig}:{record.position}:{rival.alleles[0]}:{allele}"
        return f"so {allele} could be either: give the other allele before it, as in {example}"
    if variant.allele_is_alt and allele == record.ancestral:
        return f"and its ALT, {allele}, is the ancestral allele: give the selected one in a column `allele`"
    return record, allele


def _spelled(places: Iterable[Place]) -> str:
    return listed([f"{contig}:{position}" for contig, position in places], 3)
