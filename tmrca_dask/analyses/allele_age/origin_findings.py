"""What the origins say, in the sentences that the terminal and the page share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tmrca_dask.analyses.section import TimeUnit, estimate
from tmrca_dask.core.messages import counted, listed
from tmrca_dask.inputs.samples import ALL

_NAMED_VARIANTS = 4
_READ_ROWS = 2_000
"""Far more than so few variants have."""

Row = Mapping[str, Any]


def origin_paragraphs(batches: Iterable[pa.RecordBatch]) -> list[list[str]]:
    """From the table `origins`: one for each variant if they are few, and else one for them all."""
    rows: list[Row] = []
    several: list[str] = []
    variants = doubtful = 0
    for batch in batches:
        rows += batch.slice(0, _READ_ROWS - len(rows)).to_pylist()
        firsts, seconds = (batch.filter(pc.equal(batch["origin"], number)) for number in (1, 2))
        variants += len(firsts)
        doubtful += pc.match_substring(firsts["flags"], "origins_uncertain").true_count
        several += seconds["variant"].to_pylist()
    if variants > _NAMED_VARIANTS:
        which = (
            f"{len(several):,} {'has' if len(several) == 1 else 'have'} more than one: {listed(several)}"
            if several
            else "each has one origin"
        )
        doubt = [f"For {doubtful:,}, the data cannot tell several origins from one older variant."]
        return [
            [f"Of the {variants:,} variants whose origins were sought, {which}.", *doubt * bool(doubtful)]
        ]
    starts = [index for index, row in enumerate(rows) if row["origin"] == 1]
    return [_paragraph(rows[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]


def _paragraph(origins: Sequence[Row]) -> list[str]:
    first, populations = origins[0], origins[0]["populations"].split(",")
    if len(origins) > 1:
        count = f"{len(origins)} origins"
        ages = [
            f"Origin {row['origin']} has {counted(row['carriers'], 'carrier')}{_where(row)}"
            + (f", and a TMRCA of {age}." if (age := _age(row)) else ", and no age.")
            for row in origins
        ]
    elif len(populations) > 1:
        count = f"one origin, shared by {len(populations)} populations"
        age = _age(first)
        ages = [f"Together, its {first['carriers']:,} carriers have a TMRCA of {age}."] * bool(age)
    else:
        count, ages = f"one origin{_where(first)}", []
    if "origins_uncertain" in (first["flags"] or ""):
        count += f", or {'is one older variant' if len(origins) > 1 else 'several'}: the data cannot tell"
    return [f"{first['variant']} has {count}.", *ages]


def _where(origin: Row) -> str:
    return f" in {listed(origin['populations'].split(','), 4)}" * (origin["populations"] != ALL)


def _age(origin: Row) -> str:
    if origin["tmrca_generations"] is None:
        return ""
    # The column for the unit is stored, so nothing is converted.
    unit = TimeUnit("years" if "tmrca_years" in origin else "generations", 1.0)
    flags = (origin["flags"] or "").replace(",", ", ")
    return estimate(origin, "tmrca", unit) + f", flagged {flags}" * bool(flags)
