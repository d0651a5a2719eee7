"""An allele's path forwards in time, and the ancestry of a sample back along it."""

import numpy as np
from numpy.typing import NDArray

from tmrca_dask.core.jit import kernel

Floats = NDArray[np.float64]


@kernel
def rise(
    sizes: Floats,
    advantage: float,
    dominance: float,
    target: float,
    standing: float,
    recurrence: float,
    random: np.random.Generator,
) -> Floats:
    """Wright-Fisher frequencies from one copy until `target` is first reached, given that it is.

    `sizes` counts diploids from the mutation onwards, and its last value holds from then on.
    """
    path = [0.0]
    selected = False
    while path[-1] < target:
        copies = int(2 * sizes[min(len(path), len(sizes)) - 1])
        x = path[-1]
        if x == 0.0:
            path = [1.0 / int(2 * sizes[0])]
            selected = False
            continue
        selected = selected or x >= standing
        if selected:
            hybrids = 2 * advantage * dominance * x * (1 - x)
            pure = 2 * advantage * x * x
            x = (x + pure + hybrids) / (1 + pure + 2 * hybrids)
        x += recurrence * (1 - x)
        path.append(random.binomial(copies, min(x, 1.0)) / copies)
    return np.array(path)


@kernel
def structured_ancestry(
    carries: NDArray[np.bool_],
    frequency: Floats,
    sizes: Floats,
    recurrence: float,
    site_bp: int,
    map_bp: Floats,
    map_morgans: Floats,
    random: np.random.Generator,
) -> tuple[Floats, NDArray[np.int64], NDArray[np.int64]]:
    """The coalescent with recombination, in two classes, back to the allele's origin.

    `frequency` and `sizes` have a value a generation, the present first. Lineages coalesce within their
    class. A piece that recombines away from the site joins the carriers with the allele's frequency. A
    lineage is one interval, gaps included: that adds events that no sample sees, and changes nothing else.

    Returns the nodes' times (samples first), edges as (left, right, parent, child), and the nodes on which
    the allele arose.
    """
    times = [0.0] * len(carries)
    edges = [(0, 0, 0, 0)][:0]
    origins = [0][:0]
    length_bp, morgans = int(map_bp[-1]), map_morgans[-1]
    # A lineage is (node, left, right). classes[1] carry the allele.
    classes = [[(i, 0, length_bp) for i in range(len(carries)) if carries[i] == c] for c in (False, True)]
    others, carriers = classes
    now = 0.0
    for generation in range(len(frequency)):
        x, copies = frequency[generation], 2 * sizes[generation]
        last = generation == len(frequency) - 1
        while True:
            k0, k1 = len(others), len(carriers)
            join0 = k0 * (k0 - 1) / 2 / max((1 - x) * copies, 1.0)
            join1 = k1 * (k1 - 1) / 2 / (x * copies)
            arise = k1 * recurrence * (1 - x) / x
            total = join0 + join1 + arise + (k0 + k1) * morgans
            now += random.exponential(1 / total)
            choice = random.random() * total
            if now >= generation + 1:
                if not last or k1 == 0:
                    now = generation + 1.0
                    break
                # One copy is left: whatever still carries the allele descends from it.
                now = max(generation + 1.0, times[-1]) + 1e-6
                choice = join0 if k1 > 1 else -1.0
            if 0 <= choice < join0 + join1:
                group = others if choice < join0 else carriers
                first, second = _take(group, random), _take(group, random)
                for node, left, right in (first, second):
                    edges.append((left, right, len(times), node))
                group.append((len(times), min(first[1], second[1]), max(first[2], second[2])))
                times.append(now)
            elif choice < join0 + join1 + arise:
                node, left, right = _take(carriers, random)
                edges.append((left, right, len(times), node))
                origins.append(len(times))
                others.append((len(times), left, right))
                times.append(now)
            else:
                index = int(random.random() * (k0 + k1))
                group, index = (others, index) if index < k0 else (carriers, index - k0)
                node, left, right = group[index]
                cut = int(np.ceil(_inverse_map(random.random() * morgans, map_bp, map_morgans)))
                if cut <= site_bp:
                    near, far = (node, max(left, cut), right), (node, left, min(right, cut))
                else:
                    near, far = (node, left, min(right, cut)), (node, max(left, cut), right)
                if far[1] >= far[2]:
                    continue
                if near[1] < near[2]:
                    group[index] = near
                else:
                    group[index] = group[-1]
                    group.pop()
                classes[int(random.random() < x)].append(far)
    now = max(now, times[-1]) + 1e-6
    for node, left, right in others:
        edges.append((left, right, len(times), node))
        times.append(now)
    return np.array(times), np.array(edges), np.array(origins)


@kernel
def _take(group: list[tuple[int, int, int]], random: np.random.Generator) -> tuple[int, int, int]:
    index = int(random.random() * len(group))
    group[index], group[-1] = group[-1], group[index]
    return group.pop()


@kernel
def _inverse_map(morgans: float, map_bp: Floats, map_morgans: Floats) -> float:
    i = min(int(np.searchsorted(map_morgans, morgans, side="right")), len(map_bp) - 1)
    share = (morgans - map_morgans[i - 1]) / (map_morgans[i] - map_morgans[i - 1])
    return map_bp[i - 1] + share * (map_bp[i] - map_bp[i - 1])
