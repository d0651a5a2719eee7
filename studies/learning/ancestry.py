"""The structured coalescent round one site, back along an allele's trajectory, and the haplotypes it gives.

A lineage is one stretch of sequence, in one deme, linked to the allele or not. Only stretches that overlap or
touch may coalesce, which is the SMC' approximation. Once the demes have merged, whatever is too far from the
site to feel the allele is copied from neutral haplotypes that were simulated before. That saves most of the
work.

Places are given twice, from the site: in Morgans, and in mutations per generation (`mutability`).
"""

from typing import NamedTuple

import numpy as np

from studies.learning.trajectories import Demography
from tmrca_dask.core.jit import kernel

COPY, MUTATE, ROOT, CONVERT = range(4)
LEFT, RIGHT, FROM, TO, SINCE = range(5)
MOST_LINEAGES, MOST_EVENTS = 30_000, 400_000
# At time t, sequence more than this over t Morgans away has forgotten the allele.
LINKED_CROSSOVERS = 10.0


class Steps(NamedTuple):
    """Spans of time in which nothing changes, the latest first."""

    end_generations: np.ndarray
    frequency: np.ndarray
    epoch: np.ndarray


class Sequence(NamedTuple):
    morgans: np.ndarray
    """Rising, through 0 at the site."""
    mutability: np.ndarray
    conversions: float
    """Gene conversions for each mutation."""
    conversion_mutability: float
    """The length of one."""


class Events(NamedTuple):
    """What happened, the latest first. Lineages are numbered by slots, which are used again."""

    what: np.ndarray
    """int32[events, 3]: the kind, the slot that changes, and the slot that it copies."""
    where: np.ndarray
    """[events, 2]: the two ends in mutability or, for a mutation, its place and rough time."""
    slots: int
    tmrca_generations: np.ndarray
    """At the site, of the sampled non-carriers and of the carriers that `dated` marks."""
    origin: np.ndarray
    """For each sampled carrier, a number that those from one mutation share."""
    origin_generations: np.ndarray
    """[origins, 2]: each one's TMRCA, and the age of its mutation."""


@kernel
def trace_ancestry(
    deme: np.ndarray,
    carries: np.ndarray,
    dated: np.ndarray,
    steps: Steps,
    demography: Demography,
    recurrence: float,
    sequence: Sequence,
    merged_generations: float,
    until_generations: float,
    rng: np.random.Generator,
) -> Events:
    """Runs at least `until_generations`. Nothing is copied before `merged_generations`.

    An ancestry that grows too large comes back with no slots.
    """
    n, demes = len(deme), demography.size.shape[1]
    groups = 2 * demes
    span = np.empty((MOST_LINEAGES, 5))
    members, count = np.empty((groups, MOST_LINEAGES), np.int32), np.zeros(groups, np.int64)
    free, spare, slots = np.empty(MOST_LINEAGES, np.int32), 0, n
    what, where = np.empty((MOST_EVENTS, 3), np.int32), np.empty((MOST_EVENTS, 2))
    # The dated samples below each lineage at the site. `tmrca` has each allele's, and then each clade's.
    below, tmrca = np.zeros((MOST_LINEAGES, 2), np.int32), np.zeros(2 + n)
    leader, origin, arisen = np.empty(MOST_LINEAGES, np.int32), np.full(n, -1), 0
    clade, arose = np.arange(n), np.zeros((n, 2))
    low, high = sequence.morgans[0], sequence.morgans[-1]
    for i in range(n):
        span[i, LEFT], span[i, RIGHT], span[i, SINCE] = low, high, 0.0
        span[i, FROM], span[i, TO] = sequence.mutability[0], sequence.mutability[-1]
        below[i, int(carries[i])], leader[i] = dated[i], i
        _join(members, count, 2 * deme[i] + int(carries[i]), i)
    wanted = (below[:n, 0].sum(), below[:n, 1].sum())
    pending = int(wanted[0] > 1) + int(wanted[1] > 1)
    # `clock` holds the mutability left until the next mutation, and the number of events logged.
    clock, now = np.array([rng.exponential(), 0.0]), 0.0
    joining, leaving, weight = np.empty(groups), np.empty(groups), np.empty((groups, demes + 1))
    rates = np.empty(groups)

    step, epoch, end = -1, steps.epoch[0], 0.0
    while pending or now < until_generations:
        step = min(step + 1, len(steps.epoch) - 1)
        x = steps.frequency[step]
        end = steps.end_generations[step] if steps.end_generations[step] < np.inf else 1.3 * end + 1
        for entered in range(epoch + 1, steps.epoch[step] + 1):
            _move_all(members, count, demography.ancestry[entered], x, rng)
        epoch = steps.epoch[step]
        has_allele = x.max() > 0
        for group in range(groups):
            home, linked = group // 2, group % 2
            share = x[home] if linked else 1 - x[home]
            joining[group] = 1 / max(2 * demography.size[epoch, home] * share, 0.2)
            for other in range(demes):
                there = x[other] if linked else 1 - x[other]
                weight[group, other] = demography.migration[epoch, home, other] * there * (other != home)
            weight[group, demes] = recurrence * (1 - x[home]) * linked * has_allele
            if share == 0 and count[group]:
                if linked and weight[group].sum() == 0 and has_allele:
                    weight[group, :demes] = x
                if weight[group].sum() == 0:
                    weight[group, demes] = 1.0
                    joining[group] = 1e9
                weight[group] *= 1e4 / weight[group].sum()
            else:
                weight[group] /= max(share, 1e-9)
            leaving[group] = weight[group].sum()
        # The first copy is the ancestor of every lineage that still carries the allele.
        for group in range(groups):
            if joining[group] == 1e9:
                joining[group] = 0.0
                i = 0
                while i < count[group]:
                    j = i + 1
                    while j < count[group]:
                        a, b = members[group, i], members[group, j]
                        if _touch(span, a, b):
                            _coalesce(span, a, b, now, clock, sequence, what, where, rng)
                            pending -= _merge_site(span, a, b, below, leader, clade, wanted, tmrca, now)
                            _leave(members, count, group, j)
                            free[spare], spare, j = b, spare + 1, i
                        j += 1
                    i += 1

        if now >= merged_generations and now * max(-low, high) > 1.6 * LINKED_CROSSOVERS:
            low, high = max(low, -LINKED_CROSSOVERS / now), min(high, LINKED_CROSSOVERS / now)
            start = np.interp(low, sequence.morgans, sequence.mutability)
            stop = np.interp(high, sequence.morgans, sequence.mutability)
            for group in range(groups):
                for i in range(count[group] - 1, -1, -1):
                    a = members[group, i]
                    _mutate(span, a, now, clock, sequence, what, where, rng)
                    if span[a, LEFT] < low:
                        _log(what, where, clock, ROOT, a, 0, span[a, FROM], min(span[a, TO], start))
                        span[a, LEFT], span[a, FROM] = low, start
                    if span[a, RIGHT] > high:
                        _log(what, where, clock, ROOT, a, 0, max(span[a, FROM], stop), span[a, TO])
                        span[a, RIGHT], span[a, TO] = high, stop
                    if span[a, LEFT] >= span[a, RIGHT]:
                        _leave(members, count, group, i)
                        free[spare], spare = a, spare + 1

        width = high - low
        while True:
            total = 0.0
            for group in range(groups):
                k = count[group]
                rates[group] = k * (width + leaving[group] + 0.5 * (k - 1) * joining[group])
                total += rates[group]
            now += rng.standard_exponential() / total
            if now >= end:
                now = end
                break
            choice, group = rng.random() * total, 0
            while group < groups - 1 and choice >= rates[group]:
                choice -= rates[group]
                group += 1
            k = count[group]
            if k == 0:
                continue
            # One uniform number picks the lineage, the kind of event and its place or partner.
            each = rates[group] / k
            i = min(int(choice / each), k - 1)
            choice -= i * each
            a = members[group, i]
            if choice < width:
                cut = low + choice
                if span[a, LEFT] < cut < span[a, RIGHT]:
                    if slots == MOST_LINEAGES or clock[1] > MOST_EVENTS - 2 * MOST_LINEAGES:
                        return Events(what[:0], where[:0], 0, tmrca, origin, arose)
                    _mutate(span, a, now, clock, sequence, what, where, rng)
                    if spare:
                        spare -= 1
                        b = free[spare]
                    else:
                        b, slots = slots, slots + 1
                    place = _mutability_at(sequence, cut)
                    for column in range(5):
                        span[b, column] = span[a, column]
                    first, second = (a, b) if cut > 0 else (b, a)
                    span[first, RIGHT], span[first, TO] = cut, place
                    span[second, LEFT], span[second, FROM] = cut, place
                    below[b, 0] = below[b, 1] = 0
                    _log(what, where, clock, COPY, a, b, span[b, FROM], span[b, TO])
                    _join(members, count, group - group % 2 + int(rng.random() < x[group // 2]), b)
                elif has_allele and (0 < cut <= span[a, LEFT] or span[a, RIGHT] <= cut < 0):
                    _leave(members, count, group, i)
                    _join(members, count, group - group % 2 + int(rng.random() < x[group // 2]), a)
            elif choice < width + leaving[group]:
                choice, other = choice - width, 0
                while other < demes and choice >= weight[group, other]:
                    choice -= weight[group, other]
                    other += 1
                _leave(members, count, group, i)
                _join(members, count, group ^ 1 if other == demes else 2 * other + group % 2, a)
                if other == demes and group % 2 and span[a, LEFT] < 0 < span[a, RIGHT]:
                    for sample in range(n):
                        if clade[sample] == leader[a] and carries[sample] and origin[sample] < 0:
                            origin[sample] = arisen
                    arose[min(arisen, n - 1), 0], arose[min(arisen, n - 1), 1] = tmrca[2 + leader[a]], now
                    arisen += 1
            elif k > 1:
                j = min(int((choice - width - leaving[group]) / (0.5 * joining[group])), k - 2)
                j += j >= i
                b = members[group, j]
                if _touch(span, a, b):
                    _coalesce(span, a, b, now, clock, sequence, what, where, rng)
                    pending -= _merge_site(span, a, b, below, leader, clade, wanted, tmrca, now)
                    _leave(members, count, group, j)
                    free[spare], spare = b, spare + 1

    for group in range(groups):
        for a in members[group, : count[group]]:
            _mutate(span, a, now, clock, sequence, what, where, rng)
            _log(what, where, clock, ROOT, a, 0, span[a, FROM], span[a, TO])
    logged = int(clock[1])
    return Events(
        what[:logged], where[:logged], slots if logged < MOST_EVENTS - 1 else 0, tmrca[:2], origin, arose
    )


@kernel(inline=True)
def _join(members: np.ndarray, count: np.ndarray, group: int, slot: int) -> None:
    members[group, count[group]] = slot
    count[group] += 1


@kernel(inline=True)
def _leave(members: np.ndarray, count: np.ndarray, group: int, index: int) -> None:
    count[group] -= 1
    members[group, index] = members[group, count[group]]


@kernel(inline=True)
def _touch(span: np.ndarray, a: int, b: int) -> bool:
    return (span[a, LEFT] <= span[b, RIGHT]) & (span[b, LEFT] <= span[a, RIGHT])


@kernel(allocates=False)
def _mutability_at(sequence: Sequence, morgans: float) -> float:
    i = min(max(np.searchsorted(sequence.morgans, morgans), 1), len(sequence.morgans) - 1)
    share = (morgans - sequence.morgans[i - 1]) / (sequence.morgans[i] - sequence.morgans[i - 1])
    return sequence.mutability[i - 1] + share * (sequence.mutability[i] - sequence.mutability[i - 1])


@kernel(allocates=False)
def _log(
    what: np.ndarray,
    where: np.ndarray,
    clock: np.ndarray,
    kind: int,
    a: int,
    b: int,
    start: float,
    end: float,
) -> None:
    row = int(clock[1])
    what[row, 0], what[row, 1], what[row, 2], where[row, 0], where[row, 1] = kind, a, b, start, end
    clock[1] = min(row + 1, MOST_EVENTS - 1)


@kernel(allocates=False)
def _mutate(
    span: np.ndarray,
    a: int,
    now: float,
    clock: np.ndarray,
    sequence: Sequence,
    what: np.ndarray,
    where: np.ndarray,
    rng: np.random.Generator,
) -> None:
    length = span[a, TO] - span[a, FROM]
    clock[0] -= length * (now - span[a, SINCE]) * (1 + sequence.conversions)
    middle, span[a, SINCE] = (span[a, SINCE] + now) / 2, now
    while clock[0] < 0:
        clock[0] += rng.standard_exponential()
        place = span[a, FROM] + length * rng.random()
        kind = MUTATE if rng.random() * (1 + sequence.conversions) < 1 else CONVERT
        end = min(place + sequence.conversion_mutability, span[a, TO])
        _log(what, where, clock, kind, a, a, place, middle if kind == MUTATE else end)


@kernel(allocates=False)
def _coalesce(
    span: np.ndarray,
    a: int,
    b: int,
    now: float,
    clock: np.ndarray,
    sequence: Sequence,
    what: np.ndarray,
    where: np.ndarray,
    rng: np.random.Generator,
) -> None:
    _mutate(span, a, now, clock, sequence, what, where, rng)
    _mutate(span, b, now, clock, sequence, what, where, rng)
    _log(what, where, clock, COPY, b, a, span[b, FROM], span[b, TO])
    span[a, LEFT], span[a, FROM] = min(span[a, LEFT], span[b, LEFT]), min(span[a, FROM], span[b, FROM])
    span[a, RIGHT], span[a, TO] = max(span[a, RIGHT], span[b, RIGHT]), max(span[a, TO], span[b, TO])


@kernel(allocates=False)
def _merge_site(
    span: np.ndarray,
    a: int,
    b: int,
    below: np.ndarray,
    leader: np.ndarray,
    clade: np.ndarray,
    wanted: tuple[int, int],
    tmrca: np.ndarray,
    now: float,
) -> int:
    """Passes on the samples below `b` at the site. Returns how many of the two TMRCAs that settles."""
    if not span[b, LEFT] < 0 < span[b, RIGHT]:
        return 0
    if below[a, 0] + below[a, 1] == 0:
        leader[a] = leader[b]
    else:
        tmrca[2 + leader[a]] = now
    for sample in range(len(clade)):
        if clade[sample] == leader[b]:
            clade[sample] = leader[a]
    settled = 0
    for allele in range(2):
        below[a, allele] += below[b, allele]
        if tmrca[allele] == 0 and below[a, allele] == wanted[allele] > 1:
            tmrca[allele], settled = now, settled + 1
    return settled


@kernel
def _move_all(
    members: np.ndarray, count: np.ndarray, ancestry: np.ndarray, x: np.ndarray, rng: np.random.Generator
) -> None:
    before, held = members[:, : count.max()].copy(), count.copy()
    count[:] = 0
    for group in range(len(held)):
        linked = group % 2
        weight = ancestry[group // 2] * (x if linked else 1 - x)
        weight = np.cumsum(weight if weight.sum() > 0 else ancestry[group // 2])
        for slot in before[group, : held[group]]:
            source = min(np.searchsorted(weight, rng.random() * weight[-1], side="right"), len(x) - 1)
            _join(members, count, 2 * source + linked, slot)


@kernel
def replay(
    events: Events,
    samples: int,
    site_mutability: np.ndarray,
    copied_row: np.ndarray,
    neutral: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The samples' alleles, int8[sites, samples], from playing the events forwards.

    A site is a new mutation where `copied_row` is -1, and otherwise that row of `neutral`, which has a bit
    for each of its haplotypes. Roots that overlap copy different ones.
    """
    sites, one = len(site_mutability), np.uint64(1)
    bits = np.zeros((events.slots, sites // 64 + 1), np.uint64)
    haplotypes = 64 * neutral.shape[1]
    old = np.zeros((neutral.shape[1], sites), np.uint64)
    for site in range(sites):
        if copied_row[site] >= 0:
            old[:, site] = neutral[copied_row[site]]
    roots = np.flatnonzero(events.what[:, 0] == ROOT)
    source, busy_until = np.empty(len(events.what), np.int64), np.full(haplotypes, -np.inf)
    for event in roots[np.argsort(events.where[roots, 0])]:
        source[event] = int(rng.random() * haplotypes)
        while busy_until[source[event]] > events.where[event, 0]:
            source[event] = int(rng.random() * haplotypes)
        busy_until[source[event]] = events.where[event, 1]

    for event in range(len(events.what) - 1, -1, -1):
        kind, slot, other = events.what[event, 0], events.what[event, 1], events.what[event, 2]
        first = np.searchsorted(site_mutability, events.where[event, 0])
        if kind == MUTATE:
            bits[slot, first >> 6] |= one << np.uint64(first & 63)
            continue
        end = np.searchsorted(site_mutability, events.where[event, 1])
        donor = source[event] if kind == ROOT else int(rng.random() * haplotypes) if kind == CONVERT else 0
        for word in range(first >> 6, (end + 63) >> 6):
            low, high = max(first - 64 * word, 0), min(end - 64 * word, 64)
            if high <= low:
                continue
            mask = (~np.uint64(0) >> np.uint64(64 - high + low)) << np.uint64(low)
            value = bits[other, word]
            if kind != COPY:
                value, column = np.uint64(0), old[donor >> 6, 64 * word :]
                for bit in range(np.uint64(low), np.uint64(high)):
                    value |= ((column[bit] >> np.uint64(donor & 63)) & one) << bit
            bits[slot, word] = (bits[slot, word] & ~mask) | (value & mask)

    calls, words = np.empty((sites, samples), np.int8), bits[:samples].T.copy()
    for site in range(sites):
        row, shift = words[site >> 6], np.uint64(site & 63)
        for sample in range(samples):
            calls[site, sample] = (row[sample] >> shift) & one
    return calls
