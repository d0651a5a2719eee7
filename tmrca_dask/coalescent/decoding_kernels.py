"""The forward and backward recursions over steps of a contig, and the sums that are taken from them.

`emission[codes[s]]` is the likelihood of step s in each bin of time. `fresh[s]` marks a step that is not
linked to the one before it. `forward[s]` is the distribution of the time at s given the steps before it, and
`backward[s]` is proportional to the likelihood of the steps after it. The tables are those of `Tables`.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.coalescent.vectors import add, load, multiply, product, scale, store, total
from tmrca_dask.core.jit import kernel

PRIOR, ONES, ZEROS, TIMES = range(4)
"""The rows of `Tables.by_bin`."""


class Tables(NamedTuple):
    """A model as the kernels take it: float32[rows, bins]."""

    emission: np.ndarray
    transition: np.ndarray
    transposed: np.ndarray
    by_bin: np.ndarray


@kernel(allocates=False)
def count_in_steps(edges: np.ndarray, gaps: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts` the positions that `gaps` sum to, all of which lie before the last edge."""
    step, position = 0, 0
    for gap in gaps:
        position += gap
        # Most positions lie a few steps on. Counting those steps spares a branch that cannot be foretold.
        if step + 4 < counts.size:
            near = edges[step + 1 : step + 5]
            step += (
                (near[0] <= position) + (near[1] <= position) + (near[2] <= position) + (near[3] <= position)
            )
        while step + 1 < counts.size and edges[step + 1] <= position:
            step += 1
        counts[step] += 1


@kernel(allocates=False)
def number_kinds(codes: np.ndarray, numbers: np.ndarray, rows: np.ndarray, found: np.ndarray) -> int:
    """Number the distinct codes as they come, with 0 for code 0, so that `found[rows] == codes`."""
    found[0], count = 0, 1
    for step in range(codes.size):
        code = codes[step]
        if code and not numbers[code]:
            numbers[code], found[count] = count, code
            count += 1
        rows[step] = numbers[code]
    return count


@kernel(allocates=False)
def sweep(
    tables: Tables, codes: np.ndarray, fresh: np.ndarray, forward: np.ndarray, backward: np.ndarray
) -> float:
    """Fill `forward` and `backward`, and return the log likelihood."""
    emission, transition, transposed, by_bin = tables
    ahead, behind = load(by_bin, PRIOR), load(by_bin, ONES)
    log_likelihood, likelihood = 0.0, 1.0
    # Both directions share a loop, so that the processor works on one while it waits for the other.
    for step in range(codes.size):
        mirror = codes.size - 1 - step
        if fresh[step]:
            ahead = load(by_bin, PRIOR)
        store(forward, step, ahead)
        store(backward, mirror, behind)
        ahead = multiply(ahead, load(emission, codes[step]))
        behind = multiply(behind, load(emission, codes[mirror]))
        chance = total(ahead)
        ahead = scale(product(ahead, transition), np.float32(1) / chance)
        behind = scale(product(behind, transposed), np.float32(1) / total(behind))
        if fresh[mirror]:
            behind = load(by_bin, ONES)
        likelihood *= chance
        if likelihood < 1e-200:
            log_likelihood, likelihood = log_likelihood + np.log(likelihood), 1.0
    return log_likelihood + np.log(likelihood)


@kernel(allocates=False)
def weigh_steps(
    tables: Tables,
    codes: np.ndarray,
    fresh: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    emission_slopes: np.ndarray,
    by_prior: np.ndarray,
    by_times: np.ndarray,
) -> None:
    """The slopes of the log likelihood, for each of the equal batches into which the steps divide.

    `by_prior[batch]` gets the slope by the prior, and `by_times[batch]` that by the log of each bin's time.
    `forward` and `backward` are overwritten so that the slope by the transitions is `forward.T @ backward`.
    """
    emission, _, _, by_bin = tables
    zeros = load(by_bin, ZEROS)
    size, before = codes.size // len(by_prior), zeros
    for batch in range(len(by_prior)):
        prior_sum, times_sum = zeros, zeros
        for step in range(batch * size, (batch + 1) * size):
            likelihood, ahead = load(emission, codes[step]), load(forward, step)
            onward = multiply(likelihood, load(backward, step))
            onward = scale(onward, np.float32(1) / total(multiply(ahead, onward)))
            times_sum = add(times_sum, multiply(multiply(ahead, onward), load(emission_slopes, codes[step])))
            if fresh[step] or step == 0:
                prior_sum, before = add(prior_sum, onward), zeros
            store(forward, step, before)
            store(backward, step, onward)
            before = multiply(ahead, likelihood)
            before = scale(before, np.float32(1) / total(before))
        store(by_prior, batch, prior_sum)
        store(by_times, batch, times_sum)


@kernel(allocates=False)
def span_moments(
    tables: Tables,
    codes: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    first_step: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
) -> None:
    """`moments[:, i]`: the posterior mean and variance of S, a weighted sum of the times at some steps.

    Span i has `weights[offsets[i]:offsets[i + 1]]` from `first_step[i]` on, with no fresh step inside.
    `earlier` is the forward vector with each path weighted by its sum so far, which gives the cross terms.
    """
    emission, transition, _, by_bin = tables
    times = load(by_bin, TIMES)
    for span in range(first_step.size):
        earlier, mean, square = load(by_bin, ZEROS), 0.0, 0.0
        for place in range(offsets[span], offsets[span + 1]):
            step = first_step[span] + place - offsets[span]
            likelihood = load(emission, codes[step])
            here, behind = multiply(load(forward, step), likelihood), load(backward, step)
            terms = scale(times, weights[place])
            own, earlier = multiply(here, terms), multiply(earlier, likelihood)
            later = add(own, earlier)
            share = np.float32(1) / total(multiply(here, behind))
            mean += total(multiply(own, behind)) * share
            square += total(multiply(multiply(add(later, earlier), terms), behind)) * share
            if place + 1 < offsets[span + 1]:
                earlier = scale(product(later, transition), np.float32(1) / total(here))
        moments[0, span], moments[1, span] = mean, square - mean * mean


@kernel(allocates=False)
def span_forecasts(
    tables: Tables,
    forward: np.ndarray,
    backward: np.ndarray,
    first_step: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
) -> None:
    """As `span_moments`, but the mean alone, and given only the steps outside the span."""
    _, transition, _, by_bin = tables
    for span in range(first_step.size):
        ahead, summed = load(forward, first_step[span]), load(by_bin, ZEROS)
        for place in range(offsets[span], offsets[span + 1]):
            if place > offsets[span]:
                ahead, summed = product(ahead, transition), product(summed, transition)
            summed = add(summed, multiply(ahead, scale(load(by_bin, TIMES), weights[place])))
        behind = load(backward, first_step[span] + offsets[span + 1] - offsets[span] - 1)
        means[span] = total(multiply(summed, behind)) / total(multiply(ahead, behind))
