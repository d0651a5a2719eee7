import numpy as np
import pytest
from scipy.linalg import expm

from tmrca_dask.coalescent.bits import as_set, pack
from tmrca_dask.coalescent.site import DIFFERENCES, HISTORY, Flank, pair_log_likelihoods

SIZE = 10_000.0


def unpacked(words, count):
    return np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")[..., :count].astype(bool)


@pytest.mark.parametrize(("sites", "people"), [(1, 1), (63, 64), (64, 65), (200, 31), (129, 130)])
def test_packing_keeps_every_call(sites, people):
    rng = np.random.default_rng(sites)
    calls = (rng.random((sites, 2 * people)) < rng.random((sites, 1))).astype(np.int8) * 2 + 1
    calls[rng.random(calls.shape) < 0.1] = -1
    packed = pack(calls, np.arange(sites), np.arange(sites))
    minor = (calls >= 0) & (calls != packed.major_code[:, None])
    assert (2 * minor.sum(axis=1) <= (calls >= 0).sum(axis=1)).all()
    np.testing.assert_array_equal(unpacked(packed.minor_along, sites).T, minor)
    np.testing.assert_array_equal(unpacked(packed.called_along, sites).T, calls >= 0)
    everyone = as_set(np.ones(2 * people, bool))
    np.testing.assert_array_equal(packed.minor, [as_set(row) for row in minor])
    np.testing.assert_array_equal(packed.called & everyone, [as_set(row >= 0) for row in calls])


def plain_likelihood(morgans, mutability, end):
    """The backward algorithm with exact matrix exponentials. The places are those of the differences."""
    places = np.array([(0, 0), *zip(morgans, mutability, strict=True), end])[: DIFFERENCES + 1]
    beta = np.ones(len(HISTORY.times))
    for index, (crossing, mutating) in reversed(list(enumerate(2 * SIZE * np.diff(places, axis=0)))):
        beta = beta * HISTORY.times if index < len(morgans) else beta
        beta = expm(crossing * HISTORY.generator - np.diag(2 * mutating * HISTORY.times)) @ beta
        beta /= beta.sum()
    return beta


def mean_log_time(likelihood):
    return np.average(np.log(HISTORY.times), weights=likelihood * HISTORY.prior)


@pytest.mark.parametrize("ratio", [0.25, 1, 3])
def test_the_table_of_gaps_agrees_with_exact_transitions(ratio):
    rng, errors, spread = np.random.default_rng(1), [], []
    for _ in range(25):
        mutability = np.sort(rng.uniform(-1, 1, 150)) * 10 ** rng.uniform(-3.5, -2)
        calls = (rng.random((150, 2)) < rng.choice([0.02, 0.3])).astype(np.int8)
        calls[rng.random(150) < 0.1, 0] = -1
        packed, middle, end = (
            pack(calls, ratio * mutability, mutability),
            int(np.sum(mutability < 0)),
            1.1 * np.abs(mutability).max(),
        )
        flanks = (
            Flank(middle - 1, -1, -1, 0.0, 0.0, ratio * end, end),
            Flank(middle, 150, 1, 0.0, 0.0, ratio * end, end),
        )
        places = packed.morgans, packed.mutability
        found = pair_log_likelihoods(
            packed.minor_along, packed.called_along, np.array([[0, 1]]), places, flanks, SIZE
        )
        differing = mutability[(calls[:, 0] != calls[:, 1]) & (calls[:, 0] >= 0)]
        sides = -differing[differing < 0][::-1], differing[differing > 0]
        exact = mean_log_time(
            np.prod([plain_likelihood(ratio * side, side, (ratio * end, end)) for side in sides], axis=0)
        )
        errors.append(mean_log_time(np.exp(found.sum(axis=0)[0])) - exact)
        spread.append(exact)
    # A gap's length is rounded by up to 19%, and its ratio by up to 12%.
    assert np.sqrt(np.mean(np.square(errors))) < np.log(1.19)
    assert abs(np.mean(errors)) < 0.1
    assert np.std(spread) > 1
