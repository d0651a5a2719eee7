"""Haplotypes packed into bits, so that a count over people, or a search along two of them, is a few words."""

from typing import Any, NamedTuple

import numpy as np
from numba import extending, types

from tmrca_dask.core.jit import kernel

ONE = np.uint64(1)
ALL = ~np.uint64(0)
# An intrinsic is called without its first argument, which its types cannot say.
intrinsic: Any = extending.intrinsic


class Packed(NamedTuple):
    """A bit is set for a site's rarer allele, and never for a missing call.

    A set of haplotypes is a row of words. Person i's first haplotype is bit i of the row's first half, and
    their second is bit i of its second half.
    """

    minor: np.ndarray
    """uint64[sites, words]: a set of haplotypes for each site."""
    called: np.ndarray
    minor_along: np.ndarray
    """uint64[haplotypes, sites / 64]: a bit for each site. Person i has rows 2i and 2i + 1."""
    called_along: np.ndarray
    major_code: np.ndarray
    """int8[sites]: the commoner allele."""
    morgans: np.ndarray
    """Each site's place on the map."""
    mutability: np.ndarray
    """The mutation rate times the callable bases up to each site."""


@intrinsic
def ones(_: Any, word: Any) -> Any:
    """The number of bits that are set in a uint64."""
    return types.int64(types.uint64), lambda _c, builder, _s, values: builder.ctpop(values[0])


@intrinsic
def lowest(_: Any, word: Any) -> Any:
    """The number of the lowest bit that is set."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), build


@intrinsic
def highest(_: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        zeros = builder.ctlz(values[0], context.get_constant(types.boolean, False))
        return builder.sub(context.get_constant(types.int64, 63), zeros)

    return types.int64(types.uint64), build


@kernel(inline=True)
def beyond(start: int, step: int) -> np.uint64:
    """The bits of its word that lie at `start` or further in the direction of `step`."""
    return ALL << np.uint64(start & 63) if step > 0 else ALL >> np.uint64(63 - (start & 63))


def as_bits(flags: np.ndarray) -> np.ndarray:
    """Packs the last axis of an array of booleans into words."""
    packed = np.packbits(flags, axis=-1, bitorder="little")
    words = np.zeros((*flags.shape[:-1], 8 * (flags.shape[-1] // 64 + 1)), np.uint8)
    words[..., : packed.shape[-1]] = packed
    return words.view(np.uint64)


def as_set(flags: np.ndarray) -> np.ndarray:
    """The set of haplotypes for bool[2 * people], in which a person's two are neighbours."""
    return as_bits(flags.reshape(-1, 2).T).ravel()


def pack(calls: np.ndarray, morgans: np.ndarray, mutability: np.ndarray) -> Packed:
    """`calls` is int8[sites, 2 * people], negative where missing. Any third allele counts as the rarer."""
    sites, haplotypes = calls.shape
    shapes = (sites, 2 * (haplotypes // 2 // 64 + 1)), (haplotypes, sites // 64 + 1)
    minor, missing, minor_along, missing_along = (np.zeros(s, np.uint64) for s in shapes for _ in range(2))
    major_code = np.empty(sites, np.int8)
    _pack(np.ascontiguousarray(calls), major_code, minor, missing, minor_along, missing_along)
    places = (np.ascontiguousarray(values, float) for values in (morgans, mutability))
    return Packed(minor, ~missing, minor_along, ~missing_along, major_code, *places)


@kernel(allocates=False)
def _pack(
    calls: np.ndarray,
    major_code: np.ndarray,
    minor: np.ndarray,
    missing: np.ndarray,
    minor_along: np.ndarray,
    missing_along: np.ndarray,
) -> None:
    half = minor.shape[1] // 2
    for site in range(len(calls)):
        row = calls[site]
        top, least, at_top, called = np.int8(0), np.uint8(127), np.int32(0), np.int32(0)
        for i in range(len(row)):
            top, least = max(top, row[i]), min(least, np.uint8(row[i]))
        for i in range(len(row)):
            at_top, called = np.int32(at_top + (row[i] == top)), np.int32(called + (row[i] >= 0))
        major = major_code[site] = top if 2 * at_top > called else np.int8(least)
        for block in range(0, len(row), 64):
            differing, part = np.uint64(0), row[block : block + 64]
            for i in range(len(part)):
                differing |= np.uint64(part[i] != major) << np.uint64(i)
            while differing:
                column = block + lowest(differing)
                differing &= differing - ONE
                word, bit = (column & 1) * half + (column >> 7), ONE << np.uint64((column >> 1) & 63)
                if row[column] < 0:
                    missing[site, word] |= bit
                    missing_along[column, site >> 6] |= ONE << np.uint64(site & 63)
                else:
                    minor[site, word] |= bit
                    minor_along[column, site >> 6] |= ONE << np.uint64(site & 63)
