"""The variants that a job names, and where they lie in the genomes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import AfterValidator

from tmrca_dask.core.errors import InputError
from tmrca_dask.genomes.assembly import ELSEWHERE_BP, ContigNames
from tmrca_dask.genomes.intervals import Intervals
from tmrca_dask.genomes.sources import Needs
from tmrca_dask.genomes.store import Genomes
from tmrca_dask.genomes.table import rows_by_value, to_numpy
from tmrca_dask.genomes.text import listed, quoted
from tmrca_dask.genomes.variant_tables import FORMS, SPELLINGS, VariantColumns, read_variant_columns
from tmrca_dask.genomes.window import Record

_BATCH = 20_000
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_SPELLINGS = [re.compile(pattern, re.ASCII) for pattern in SPELLINGS]


class Variant(NamedTuple):
    text: str
    """As the job spells it."""
    contig: str | None = None
    position: int | None = None
    id: str | None = None
    allele: str | None = None
    """The selected allele. None asks for the derived one."""
    populations: tuple[str, ...] = ()
    """Where its own row says to date it. Empty leaves that to the analysis."""
    other_allele: str | None = None
    """The site's other allele, where it was given, to tell apart records and strands."""
    allele_is_alt: bool = False
    """Its table has an ALT column, but does not say which allele was selected."""


class Site(NamedTuple):
    contig: str
    """Spelled as in the genomes."""
    position: int
    allele: str
    ancestral: str | None


def parse_variant(text: str) -> Variant:
    stripped = text.strip()
    found = next((match for pattern in _SPELLINGS if (match := pattern.fullmatch(stripped))), None)
    if found is None:
        raise InputError(f"{quoted(text)} is not a variant. Write it as {FORMS}.")
    parts = {name: value for name, value in found.groupdict().items() if value}
    position = int(parts["position"].replace(",", "")) if "position" in parts else None
    allele, other = (parts[name].upper() if name in parts else None for name in ("allele", "other_allele"))
    name = re.sub(r"(?i)^rs(?=\d+$)", "rs", parts["id"]) if "id" in parts else None
    return Variant(text, parts.get("contig"), position, name, allele, (), other)


def _checked(text: str) -> str:
    try:
        parse_variant(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text


VariantText = Annotated[str, AfterValidator(_checked)]
"""A field type, so that a variant which is misspelled in a job is reported with its line."""


@dataclass(frozen=True)
class VariantTable:
    """A file's variants, held as Arrow columns and made into objects only as they are iterated."""

    blocks: Sequence[VariantColumns]

    def __len__(self) -> int:
        return sum(len(block.text) for block in self.blocks)

    def __iter__(self) -> Iterator[Variant]:
        for block in self.blocks:
            cells = (column.to_pylist() for column in block[:-1])
            for text, contig, position, name, allele, labels, other in zip(*cells, strict=True):
                yield Variant(
                    text,
                    contig or None,
                    position or None,
                    name or None,
                    allele or None,
                    _labels(labels) if labels else (),
                    other or None,
                    block.allele_is_alt,
                )

    @property
    def populations(self) -> list[str]:
        """Every label that its rows name."""
        cells = (cell for block in self.blocks for cell in pc.unique(block.populations).to_pylist())
        return list(dict.fromkeys(label for cell in cells for label in _labels(cell)))


def _labels(cell: str) -> tuple[str, ...]:
    return tuple(label.strip() for label in re.split("[,;|]", cell) if label.strip())


def read_variants(url: str) -> VariantTable:
    return VariantTable(read_variant_columns(url))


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
    return {contig: to_numpy(position)[at] for contig, at in rows.items() if contig}, pc.unique(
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
        sought = {
            variant.id
            for variant, records in zip(batch, here, strict=True)
            if variant.id and not any(variant.id in record.id.split(";") for record in records)
        }
        by_id = genomes.find_ids(sorted(sought)) if sought else {}
        _check_build(batch, here, by_id, contigs)
        for variant, records in zip(batch, here, strict=True):
            yield _site(variant, records, by_id.get(variant.id or "", []), contigs)


def _at_position(variant: Variant, contigs: ContigNames, genomes: Genomes) -> list[Record]:
    contig = contigs.match(variant.contig) if variant.contig else None
    return genomes.find(contig, variant.position) if contig and variant.position else []


def _is_elsewhere(variant: Variant, records: Sequence[Record], contigs: ContigNames) -> bool:
    contig = contigs.match(variant.contig or "")
    return bool(variant.position and records) and not any(
        record.contig == contig and abs(record.position - (variant.position or 0)) < ELSEWHERE_BP
        for record in records
    )


def _check_build(
    batch: Sequence[Variant],
    here: Sequence[Sequence[Record]],
    by_id: dict[str, list[Record]],
    contigs: ContigNames,
) -> None:
    moved = [variant for variant in batch if _is_elsewhere(variant, by_id.get(variant.id or "", []), contigs)]
    in_place = sum(
        bool(variant.id) and any(variant.id in record.id.split(";") for record in records)
        for variant, records in zip(batch, here, strict=True)
    )
    if len(moved) > in_place:
        variant = moved[0]
        raise InputError(
            f"The job puts {variant.id} at {variant.contig}:{variant.position}, but the genomes have it at "
            f"{_places(by_id[variant.id or ''])}. The variants are of another build: give positions of the "
            "genomes' build, or IDs alone."
        )


def _site(
    variant: Variant, here: Sequence[Record], named: Sequence[Record], contigs: ContigNames
) -> Site | str:
    if variant.position is None:
        if not named:
            return f"no record in the genomes has the ID {variant.id}: give its position, as in 2:136608646:A"
        if len({(record.contig, record.position) for record in named}) > 1:
            return (
                f"{variant.id} names several sites ({_places(named)}): give the position of the one you mean"
            )
        return _choose_allele(variant, named)
    place = f"{variant.contig}:{variant.position}"
    if named:
        return f"the genomes have {variant.id} at {_places(named)}, not at {place}"
    if not contigs.match(variant.contig or ""):
        return f"the genomes have no contig {variant.contig}, only {listed(list(contigs.names))}"
    if not here:
        return f"the genomes have no variant at {place}: check that this is a VCF position of their build"
    same = [record for record in here if variant.id in record.id.split(";")]
    if (
        not same
        and (variant.id or "").startswith("rs")
        and all(record.id.startswith("rs") for record in here)
    ):
        others = listed([record.id for record in here])
        return f"the variant at {place} is {others}, not {variant.id}: check the build, or drop the ID"
    return _choose_allele(variant, same or here)


def _choose_allele(variant: Variant, records: Sequence[Record]) -> Site | str:
    """Among the records of one position."""
    alleles = " and ".join("/".join(record.alleles) for record in records)
    if variant.allele is None:
        passed = [record for record in records if not record.filtered] or records
        derived = {
            Site(record.contig, record.position, allele, record.ancestral)
            for record in passed
            for allele in record.alleles
            if record.ancestral and allele != record.ancestral
        }
        if len(derived) == 1 and all(record.ancestral for record in passed):
            return derived.pop()
        cause = "it has several derived alleles" if derived else "INFO/AA does not say which is ancestral"
        example = f"{variant.text}:{records[0].alleles[-1]}"
        return f"the site has the alleles {alleles}, and {cause}: give the selected allele, as in {example}"
    given = {variant.allele, variant.other_allele or variant.allele}
    fitting = [record for record in records if given <= set(record.alleles)]
    if not fitting:
        flipped = {allele.translate(_COMPLEMENT)[::-1] for allele in given}
        on_other_strand = any(flipped <= set(record.alleles) for record in records)
        hint = (
            ": that may be the other strand, so give the allele as the genomes do" if on_other_strand else ""
        )
        spelled = "/".join(filter(None, (variant.other_allele, variant.allele)))
        return f"the site has the alleles {alleles}, not {spelled}{hint}"
    record = min(fitting, key=lambda record: (record.filtered, max(map(len, record.alleles))))
    if variant.allele_is_alt and variant.allele == record.ancestral:
        return (
            f"its ALT, {variant.allele}, is the ancestral allele of {alleles}: give the table a column named "
            "`allele` with the selected one"
        )
    return Site(record.contig, record.position, variant.allele, record.ancestral)


def _places(records: Iterable[Record]) -> str:
    return listed(list(dict.fromkeys(f"{record.contig}:{record.position}" for record in records)), 3)
