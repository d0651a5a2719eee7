"""What the ages say, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.origin_findings import origin_paragraphs
from tmrca_dask.analyses.allele_age.overview import Overview, full_name
from tmrca_dask.analyses.allele_age.params import FromScan
from tmrca_dask.analyses.allele_age.summary import count_flags
from tmrca_dask.analyses.section import estimate, rounded, time_of
from tmrca_dask.core.messages import counted

_NAMED_AGES = 3
_MANY_VARIANTS = 20


def findings(ages: Overview) -> list[str]:
    if not ages.statuses:
        return ["There was no variant to date."]
    if ages.statuses.total() == 1:
        return [*_one_age(ages, ages.row(0)), *_origins(ages), *_cautions(ages)]
    return [*_many_ages(ages), *_origins(ages), *_undated(ages), *_cautions(ages)]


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
            yield _sweep_sentence(chance)
        if np.isfinite(row["selection_coefficient"]):
            value, low, high = (rounded(row[f"selection_coefficient{end}"]) for end in ("", "_low", "_high"))
            yield f"Its advantage per copy is {value} (95% interval {low} to {high})."
    for flag in raised:
        yield f"{flag}: {ages.flags.meanings.get(flag, '').replace('`', '')}"


def _sweep_sentence(chance: float) -> str:
    level = "over 0.99" if chance > 0.99 else "under 0.01" if chance < 0.01 else f"{chance:.2f}"
    return f"At even prior odds, the probability that it rose by selection is {level}."


def _many_ages(ages: Overview) -> Iterator[str]:
    done, total, sound = ages.done.size, ages.statuses.total(), np.flatnonzero(ages.sound)
    if ages.variants == 1:
        yield f"{ages.row(0)['variant']} was dated in {done:,} of {counted(total, 'population')}."
    else:
        where = f" in {counted(ages.populations, 'population')}" * (ages.populations > 1)
        yield f"{counted(ages.variants, 'variant')}{where} gave {counted(done, 'age')}."
    unsound = [flag for flag in ages.raised if flag in ages.flags.unsound]
    if unsound:
        yield f"{counted(done - sound.size, 'age')} must not be quoted, for the flag {' or '.join(unsound)}."
    if sound.size:
        yield _times(ages, sound, "For the rest, the" if unsound else "The")
        yield from _sweeps(ages, sound)
    # The sentence on sweeps has told of `not_a_sweep`.
    if others := [it for it in ages.raised.most_common() if it[0] not in (*unsound, "not_a_sweep")]:
        yield f"Flags to read before quoting: {', '.join(f'{flag} on {count:,}' for flag, count in others)}."


def _times(ages: Overview, sound: np.ndarray, opening: str) -> str:
    def described(index: int) -> str:
        row = ages.row(sound[index])
        name = full_name(row["variant"], row["population"])
        which = f"in {row['population']}" if ages.variants == 1 else f"for {name}"
        return f"{estimate(row, 'tmrca', ages.unit)} {which}"

    subject, times = f"{opening} time to the carriers' common ancestor (TMRCA)", ages.generations[sound]
    if sound.size <= _NAMED_AGES:
        return f"{subject} is {'; '.join(map(described, range(sound.size)))}."
    median = f"{rounded(np.median(times) * ages.unit.per_generation)} {ages.unit.name}"
    young, old = described(int(times.argmin())), described(int(times.argmax()))
    return f"{subject} runs from {young} to {old}." + f" The median is {median}." * (ages.variants > 1)


def _sweeps(ages: Overview, sound: np.ndarray) -> Iterator[str]:
    if not ages.has_network:
        return
    flags = ages.stored.columns("ages", ["flags"])["flags"][sound]
    swept = sound.size - count_flags(flags)["not_a_sweep"]
    every = "both" if sound.size == 2 else f"all {sound.size:,}"
    share = (
        every if swept == sound.size else f"{format(swept, ',') if swept else 'none'} of the {sound.size:,}"
    )
    if sound.size == 1:
        yield _sweep_sentence(ages.row(sound[0])["sweep_probability"])
    else:
        chance = " Among so many, a few neutral alleles will pass by chance."
        yield f"There is strong evidence of a sweep for {share}." + (
            chance * bool(swept and ages.variants >= _MANY_VARIANTS)
        )


def _origins(ages: Overview) -> list[str]:
    if not ages.has_origins:
        return []
    with ages.stored.parquet("origins") as file:
        return list(map(" ".join, origin_paragraphs(file.iter_batches(use_threads=False))))


def _cautions(ages: Overview) -> Iterator[str]:
    params = ages.stored.params
    if ages.done.size and params.published:
        yield "The intervals of smith2018 are too narrow, as it takes the carriers to be independent."
    if ages.done.size and ages.has_network and isinstance(params.variants, FromScan):
        yield "The scan chose alleles that look swept, so their probability of a sweep does not confirm it."


def _undated(ages: Overview) -> Iterator[str]:
    if skipped := ages.statuses["skipped"]:
        yield f"The table says why {counted(skipped, 'row')} could not be dated."
    if failed := ages.statuses["failed"]:
        yield f"{counted(failed, 'row')} failed, and the next run tries again."
