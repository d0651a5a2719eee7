"""What the window says of the population and of how it was sequenced, whatever the allele did."""

import numpy as np

from tmrca_dask.analyses.allele_age.model.summaries.focus import (
    HETEROZYGOUS,
    MINOR,
    PEOPLE,
    Focus,
    log_rate,
    shared_log_lengths,
)
from tmrca_dask.coalescent.bits import Packed, ones
from tmrca_dask.core.jit import kernel

LINKAGE_RHO = np.array([1.5, 6.0, 24.0, 96.0])
LINKAGE_SITES, CONTROLS, CONTROL_PEOPLE, SHARING_PEOPLE = 120, 8, 9, 20
SHARING_PLACES = np.array([0.12, 0.3, 0.7, 0.88])
FREQUENCY_CLASSES = np.array([0.02, 0.04, 0.07, 0.12, 0.25])


def spectrum_summaries(focus: Focus) -> list[np.ndarray]:
    """The frequency spectrum shows growth, crashes and filters. Homozygotes show structure and lost calls."""
    counts, copies = focus.counts[:, focus.rows], focus.copies
    sizes = np.array([len(group) for group in focus.people])
    haplotypes, diversity = 2 * sizes.sum(), float(focus.differences.sum())
    spectrum = np.bincount(copies.astype(np.intp), minlength=haplotypes + 4)
    above = np.append(spectrum[::-1].cumsum()[::-1], 0)[
        np.maximum(FREQUENCY_CLASSES * haplotypes, 3).astype(int)
    ]
    people, minor, heterozygous = (counts[c : c + 3].sum(axis=0) for c in (PEOPLE, MINOR, HETEROZYGOUS))
    # Whether a site is a singleton, rare or common.
    classes = np.stack([copies == 1, (copies > 1) & (copies < 7), copies >= 7]).astype(np.float32)
    expected = minor * (2 * people - minor) / np.maximum(2 * people - 1, 1)
    dense = np.diff(focus.packed.mutability[focus.rows], prepend=focus.packed.mutability[focus.rows][:1])
    return [
        log_rate(spectrum[1:4], diversity),
        log_rate(above - np.append(above[1:], 0), diversity),
        log_rate(counts[MINOR : MINOR + 3] @ classes[:2].T, diversity * sizes[:, None] / sizes.sum()).ravel(),
        np.sqrt(
            np.maximum(1 - (classes[1:] @ heterozygous + 1) / (classes[1:] @ expected + 1), -0.04) + 0.04
        ),
        np.array(
            [
                np.sqrt(max(1 - people.sum() / max(sizes.sum() * np.count_nonzero(people), 1), 0)),
                np.log((dense @ dense + 1e-30) * (len(dense) + 1) / focus.mutability**2 + 0.1),
                np.log1p(diversity),
            ]
        ),
    ]


def linkage_summaries(focus: Focus) -> list[np.ndarray]:
    """Linkage and long shared tracts give the recent size, as other alleles of this frequency do."""
    packed, age, start = focus.packed, focus.pilot_generations, focus.rows.start
    everyone = focus.by_dosage[0] | focus.by_dosage[1] | focus.by_dosage[2]
    haplotypes = 2 * int(np.count_nonzero(focus.dosage >= 0))
    common = start + np.flatnonzero(focus.copies >= max(0.1 * haplotypes, 2))
    squares = np.zeros((2, len(LINKAGE_RHO)))
    _add_linkage(packed, common, everyone, LINKAGE_RHO / (4 * focus.effective_size), squares)

    others = np.concatenate(focus.people)[:SHARING_PEOPLE]
    rows = np.append(-1, common[(SHARING_PLACES * len(common)).astype(int)] if len(common) else common)
    sharing = shared_log_lengths(packed, np.tile(others, (len(rows), 1)), focus.near, rows) + np.log(age)
    lengths = np.sort(np.append(sharing[1:], 0.0))
    controls = _control_log_ages(focus, haplotypes) - np.log(age)
    return [
        np.log((squares[0] + 0.1) / (squares[1] + 1)),
        lengths[(np.array([0.1, 0.5, 0.8, 0.95, 0.99]) * len(lengths)).astype(int)],
        np.array([sharing[0].mean() if len(others) > 1 else 0, len(controls)]),
        np.array([controls.mean(), controls.min(), controls.max()]) if len(controls) else np.zeros(3),
    ]


def _control_log_ages(focus: Focus, haplotypes: int) -> np.ndarray:
    """The rough ages of some other alleles that are about as frequent, and not in the same people."""
    counts, packed = focus.counts[:, focus.rows], focus.packed
    wanted = max(min(focus.frequency, 0.5) * haplotypes, 3)
    minor, people = counts[MINOR : MINOR + 3], counts[PEOPLE : PEOPLE + 3]
    rows = np.flatnonzero((np.abs(focus.copies - wanted) <= 0.35 * wanted) & (focus.copies > 2))
    frequency = minor[:, rows] / np.maximum(2 * people[:, rows], 1)
    pair = slice(0, 2) if len(focus.people[0]) > len(focus.people[2]) else slice(1, 3)
    first, second = frequency[pair]
    rows = rows[np.abs(first - second) < 0.5 * np.maximum(first, second) + 2 / wanted**2]
    rows = focus.rows.start + rows[len(rows) // (2 * CONTROLS) :: len(rows) // CONTROLS + 1]
    bits = (packed.minor_along[:, rows >> 6] >> (rows & 63).astype(np.uint64)).T & np.uint64(1)
    holds = ((bits[:, ::2] | bits[:, 1::2]) > 0) & (focus.dosage >= 0)
    holders = np.argsort(~holds, axis=1, kind="stable")[:, :CONTROL_PEOPLE]
    holders = np.where(np.take_along_axis(holds, holders, axis=1), holders, -1)
    enough = holders[:, 1] >= 0
    lengths = shared_log_lengths(packed, np.ascontiguousarray(holders[enough]), focus.near, rows[enough])
    return np.log(2) - np.nansum(lengths, axis=1) / np.isfinite(lengths).sum(axis=1)


@kernel(allocates=False)
def _add_linkage(
    packed: Packed, common: np.ndarray, people: np.ndarray, morgans: np.ndarray, squares: np.ndarray
) -> None:
    """The sums of genotypes' r^2, and the number of pairs, for sites about so many Morgans apart."""
    half = len(people)
    for step in range(len(morgans)):
        far = 0
        for near in range(0, len(common), len(common) // LINKAGE_SITES + 1):
            a = common[near]
            while far < len(common) and packed.morgans[common[far]] < packed.morgans[a] + morgans[step]:
                far += 1
            if far == len(common):
                break
            b = common[far]
            n = x = y = xx = yy = xy = 0
            for word in range(half):
                called = people[word] & packed.called[a, word] & packed.called[b, word]
                a0, a1 = packed.minor[a, word] & called, packed.minor[a, word + half] & called
                b0, b1 = packed.minor[b, word] & called, packed.minor[b, word + half] & called
                n, x, y = n + ones(called), x + ones(a0) + ones(a1), y + ones(b0) + ones(b1)
                xx, yy = xx + 2 * ones(a0 & a1), yy + 2 * ones(b0 & b1)
                xy += ones(a0 & b0) + ones(a0 & b1) + ones(a1 & b0) + ones(a1 & b1)
            squares[0, step] += (n * xy - x * y) ** 2 / max(
                (n * (xx + x) - x * x) * (n * (yy + y) - y * y), 1
            )
            squares[1, step] += 1
