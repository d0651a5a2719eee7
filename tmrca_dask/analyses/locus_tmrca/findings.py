"""What the loci's times say, in sentences."""

from collections.abc import Iterator

import numpy as np

from tmrca_dask.analyses.section import (
    Columns,
    Stored,
    TimeUnit,
    estimate,
    has_table,
    one_row,
    rounded,
    select,
    span,
    time_of,
    time_unit,
)
from tmrca_dask.core.messages import counted

_NOUNS = {"individual": "genome", "pairs": "pair", "population": "population"}
_MOST_NAMED = 3


def findings(stored: Stored) -> list[str]:
    groups = stored.columns("groups")
    noun = _NOUNS.get(stored.params.within, "group")
    names, index = np.unique(groups["group"], return_inverse=True)
    loci = span(np.bincount(index, np.nan_to_num(groups["loci"])), whole=True)
    found = [f"{loci} loci were measured in {'each of ' * (names.size > 1)}{counted(names.size, noun)}."]
    done = groups["status"] == "done"
    fitted = list(dict.fromkeys(groups["chromosomes"][done]))
    for chromosomes in fitted[:_MOST_NAMED]:
        extent = _extent(stored, groups, np.flatnonzero(done & (groups["chromosomes"] == chromosomes)))
        found.append(f"On {chromosomes}, the mean TMRCA of a locus {extent}.")
    if fitted and has_table(stored, "history"):
        history = stored.columns("history")
        found += _histories(select(history, history["chromosomes"] == fitted[0]), time_unit(stored.job))
    if unfitted := int((~done).sum()):
        found.append(
            f"No distribution of times was fitted for {counted(unfitted, 'group')}, and the table says why."
        )
    return found


def _extent(stored: Stored, groups: Columns, rows: np.ndarray) -> str:
    unit, own = time_unit(stored.job), select(groups, rows)
    means = own["mean_generations"]
    if stored.params.within == "pairs":
        sides = zip(own["population"], own["other_population"], strict=True)
        pools, index = np.unique(
            [f"between {one} and {other}" if other else f"within {one}" for one, other in sides],
            return_inverse=True,
        )
        means = np.bincount(index, means) / np.bincount(index) * unit.per_generation
        young, old = (
            f"{rounded(means[end])} {unit.name} {pools[end]}" for end in (means.argmin(), means.argmax())
        )
    else:
        young, old = (
            f"{estimate(row, 'mean', unit)} in {row['group']}"
            for row in (one_row(stored, "groups", rows[end]) for end in (means.argmin(), means.argmax()))
        )
    return f"runs from {young} to {old}" if means.size > 1 else f"is {young}"


def _histories(history: Columns, unit: TimeUnit) -> Iterator[str]:
    """Of the first populations, or else genomes. Only changes that the intervals bear out are named."""
    between, pooled = history["other_population"] != "", history["pairs"] > 1
    for name in list(dict.fromkeys(history["group"][~between & (pooled | ~pooled.any())]))[:_MOST_NAMED]:
        own = select(history, (history["group"] == name) & np.isfinite(history["effective_size_low"]))
        if not own["group"].size:
            continue
        least, most = own["effective_size_high"].argmin(), own["effective_size_low"].argmax()
        if own["effective_size_high"][least] < own["effective_size_low"][most]:
            small, large = (
                f"{rounded(own['effective_size'][row])} about {_when(own, int(row), unit)}"
                for row in (least, most)
            )
            yield f"In {name}, the effective size was as low as {small}, and as high as {large}."
    for name in list(dict.fromkeys(history["group"][between]))[:_MOST_NAMED]:
        own = select(history, (history["group"] == name) & np.isfinite(history["relative_rate"]))
        if (joined := own["relative_rate"] > 0.5).any() and not joined[0]:
            yield (
                f"The relative rate of coalescence between {own['population'][0]} and "
                f"{own['other_population'][0]} passes a half about {_when(own, int(joined.argmax()), unit)}."
            )


def _when(spans: Columns, row: int, unit: TimeUnit) -> str:
    return f"{rounded(time_of(spans, 'start', unit)[row])} {unit.name} ago"
