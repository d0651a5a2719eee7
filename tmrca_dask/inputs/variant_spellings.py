"""The ways in which people write a variant."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import quoted

FORMS = "2:136608646:A, rs4988235:A, 2:136608646:G:A or rs4988235:2:136608646:A. The allele may be left out"

_BASES = r"[ACGTNacgtn]+|\d"
"""Simulators write digits for bases."""
ALLELE = rf"{_BASES}|<[\w:]+>"
_ALLELES = rf"(?:(?P<other_allele>{_BASES})[:>/])?(?P<allele>{ALLELE})"
_POSITION = r"(?P<position>[1-9]\d{0,11}|[1-9]\d{0,2}(?:,\d{3}){1,3})"
_NAME = r"[^\s:,]+"
SPELLINGS = (
    rf"(?P<contig>{_NAME}):{_POSITION}(?:[:_ ]{_ALLELES})?",
    rf"(?P<id>[Rr][Ss]\d+)(?:[-:_ ]{_ALLELES})?",
    rf"(?P<id>[Rr][Ss]\d+):(?P<contig>{_NAME}):{_POSITION}(?::{_ALLELES})?",
    # gnomAD, GTEx and the Open Targets platform.
    rf"(?P<contig>{_NAME})[-_:]{_POSITION}[-_](?P<other_allele>{_BASES})[-_](?P<allele>{_BASES})(?:_b3[78])?",
    rf"(?P<id>[A-Za-z][^\s:,/]*|\d+[-_A-Za-z][^\s:,/]*)(?::{_ALLELES})?",
)
"""In the syntax that Python and Arrow share. The first that fits holds."""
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
