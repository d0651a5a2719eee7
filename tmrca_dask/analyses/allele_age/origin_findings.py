"""What the origins say, in the sentences that the terminal and the page share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tmrca_dask.analyses.section import TimeUnit, estimate
from tmrca_dask.core.messages import counted, listed
from tmrca_dask.inputs.samples import ALL

_UNCERTAIN = "origins_uncertain"
_NAMED_VARIANTS = 4
_DATED_ORIGINS = 6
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
        doubtful += pc.match_substring(firsts["flags"], _UNCERTAIN).true_count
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
    grouped = [rows[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
    with_ages = variants == 1 or len(rows) <= _DATED_ORIGINS
    return [[_count(origins), *(_ages(origins) if with_ages else ())] for origins in grouped]


def _count(origins: Sequence[Row]) -> str:
    first = origins[0]
    shared = len(first["populations"].split(","))
    if len(origins) > 1:
        count, other = f"{len(origins)} origins", "is one older variant"
    else:
        where = f", shared by {shared} populations" if shared > 1 else _where(first)
        count, other = f"one origin{where}", "several"
    doubt = f", or {other}: the data cannot tell" * (_UNCERTAIN in (first["flags"] or ""))
    return f"{first['variant']} has {count}{doubt}."


def _ages(origins: Sequence[Row]) -> list[str]:
    """None for one population's one origin, whose age is that of its row in `ages`."""
    if len(origins) > 1:
        return [
            f"Origin {row['origin']} has {counted(row['carriers'], 'carrier')}{_where(row)}"
            + (f", and a TMRCA of {age}." if (age := _age(row)) else ", and no age.")
            for row in origins
        ]
    (row,) = origins
    if "," in row["populations"] and (age := _age(row)):
        return [f"Together, its {row['carriers']:,} carriers have a TMRCA of {age}."]
    return []


def _where(origin: Row) -> str:
    return f" in {listed(origin['populations'].split(','), 4)}" * (origin["populations"] != ALL)


def _age(origin: Row) -> str:
    if origin["tmrca_generations"] is None:
        return ""
    # The column for the unit is stored, so nothing is converted.
    unit = TimeUnit("years" if "tmrca_years" in origin else "generations", 1.0)
    flags = ", ".join(flag for flag in (origin["flags"] or "").split(",") if flag != _UNCERTAIN)
    return estimate(origin, "tmrca", unit) + f", flagged {flags}" * bool(flags)
