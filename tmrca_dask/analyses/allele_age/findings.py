"""What the ages say, in sentences."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.overview import Overview, full_name
from tmrca_dask.analyses.section import estimate, rounded, time_of
from tmrca_dask.core.messages import counted, listed

_NAMED_VARIANTS = 4


def findings(ages: Overview) -> list[str]:
    if not ages.statuses:
        return ["There was no variant to date."]
    if ages.statuses.total() == 1:
        return [*_one_age(ages, ages.row(0)), *_origins(ages)]
    return [*_many_ages(ages), *_origins(ages), *_undated(ages)]


def _one_age(ages: Overview, row: dict[str, Any]) -> Iterator[str]:
    name = full_name(row["variant"], row["population"])
    if row["status"] != "done":
        yield f"{name} was not dated: {row['reason'].removesuffix('.')}."
        return
    raised = row["flags"].split(",") if row["flags"] else []
    if not ages.sound[0]:
        why = ", ".join(flag for flag in raised if flag in ages.flags.unsound)
        yield f"{name} has no age that can be quoted, as it is flagged {why}."
    else:
        if np.isfinite(row["frequency"]):
            yield f"{name} has a frequency of {row['frequency']:.1%}."
        yield f"The time to the carriers' common ancestor is {estimate(row, 'tmrca', ages.unit)}."
        if np.isfinite(time_of(row, "mutation_age", ages.unit)):
            yield f"The age of the mutation itself is {estimate(row, 'mutation_age', ages.unit)}."
        if np.isfinite(chance := row.get("sweep_probability", np.nan)):
            yield f"At even prior odds, the probability that it rose by selection is {_probability(chance)}."
        if np.isfinite(row["selection_coefficient"]):
            value, low, high = (rounded(row[f"selection_coefficient{end}"]) for end in ("", "_low", "_high"))
            yield f"Its advantage per copy is {value} (95% interval {low} to {high})."
    for flag in raised:
        yield f"{flag}: {ages.flags.meanings.get(flag, '').replace('`', '')}"


def _probability(chance: float) -> str:
    return "over 0.99" if chance > 0.99 else "under 0.01" if chance < 0.01 else f"{chance:.2f}"


def _many_ages(ages: Overview) -> Iterator[str]:
    done, total, sound = ages.done.size, ages.statuses.total(), np.flatnonzero(ages.sound)
    if ages.variants == 1:
        yield f"{ages.row(0)['variant']} was dated in {done:,} of {counted(total, 'population')}."
    else:
        where = f" in {counted(ages.populations, 'population')}" * (ages.populations > 1)
        yield f"{counted(ages.variants, 'variant')}{where} gave {counted(done, 'age')}."
    if sound.size:
        times = ages.generations[sound]
        young, old = (_described(ages, ages.row(sound[end])) for end in (times.argmin(), times.argmax()))
        yield (
            f"Among the {sound.size:,} that can be quoted, the time to the carriers' common ancestor runs "
            f"from {young} to {old}."
            if sound.size > 1
            else f"One can be quoted: the time to the carriers' common ancestor is {young}."
        )
    chances = ages.stored.columns("ages", ["sweep_probability"]).get("sweep_probability")
    if chances is not None and np.isfinite(chances[sound]).any():
        likely = np.count_nonzero(chances[sound] >= 0.95)
        count = f"{likely:,}" if likely else "none"
        yield f"For {count} of those, the probability of a sweep is 0.95 or more."
    unsound = [flag for flag in ages.raised if flag in ages.flags.unsound]
    if unsound:
        yield f"{counted(done - sound.size, 'age')} must not be quoted, for the flag {' or '.join(unsound)}."
    if others := {flag: count for flag, count in ages.raised.most_common() if flag not in unsound}:
        yield f"{'Other flags' if unsound else 'Flags'} to read before quoting: {_tally(others)}."


def _tally(flags: dict[str, int]) -> str:
    return ", ".join(f"{flag} on {count:,}" for flag, count in flags.items())


def _described(ages: Overview, row: dict[str, Any]) -> str:
    which = (
        f"in {row['population']}"
        if ages.variants == 1
        else f"for {full_name(row['variant'], row['population'])}"
    )
    return f"{estimate(row, 'tmrca', ages.unit)} {which}"


def _origins(ages: Overview) -> Iterator[str]:
    if len(ages.origins) <= _NAMED_VARIANTS:
        yield from ages.origins.values()
        return
    several = [
        name
        for name, count in Counter(ages.stored.columns("origins", ["variant"])["variant"]).items()
        if count > 1
    ]
    which = (
        f"{len(several):,} seem to have more than one: {listed(several)}"
        if several
        else "each seems to have one"
    )
    yield f"Of the {len(ages.origins):,} variants whose origins were sought, {which}."


def _undated(ages: Overview) -> Iterator[str]:
    if skipped := ages.statuses["skipped"]:
        yield f"The table says why {counted(skipped, 'row')} could not be dated."
    if failed := ages.statuses["failed"]:
        yield f"{counted(failed, 'row')} failed, and the next run tries again."
