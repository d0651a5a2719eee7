"""Regions as people write them."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION
from tmrca_dask.core.messages import quoted

_PLACE = r"(\d[\d,_]*(?:\.\d+)?(?:e\+?\d\d?)?) ?([km])?(?:bp?)?"
_REGION = re.compile(rf"([^\s:]+)(?:[: ]+{_PLACE} ?(?:[-\u2013: ]|\.\.) ?{_PLACE})?", re.IGNORECASE)
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}


class NamedRegion(NamedTuple):
    contig: str
    start: int
    """0-based and half-open, though written 1-based with both ends."""
    end: int


def parse_region(text: str) -> NamedRegion:
    if not (found := _REGION.fullmatch(text.strip())):
        raise InputError(f"{quoted(text)} is not a region. Write a contig, or as in 21:40000000-41000000.")
    contig, first, first_unit, last, last_unit = found.groups("")
    if not first:
        return NamedRegion(contig, 0, MAX_POSITION)
    ends = [float(re.sub("[,_]", "", number)) for number in (first, last)]
    # 40-41Mb gives its unit once.
    first_unit = first_unit or (last_unit if ends[0] <= ends[1] else "")
    start, end = round(ends[0] * _UNITS[first_unit.lower()]), round(ends[1] * _UNITS[last_unit.lower()])
    if not start <= end <= MAX_POSITION or (not last_unit and ends[1] % 1):
        raise InputError(f"The region {quoted(text)} must run from one whole position to a later one.")
    return NamedRegion(contig, max(start - 1, 0), end)


def _checked(text: str) -> str:
    try:
        parse_region(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text


RegionText = Annotated[str, AfterValidator(_checked)]
"""A field type, so that a region which is misspelled in a job is reported with its line."""
