"""Which site under a peak is the selected one.

Every carrier of the selected allele lies on a tract of one founder's haplotype. At any other site,
recombination has taken tracts from the carriers, or the allele is older than the sweep and has carriers with
no tract. A network, fitted to simulations, weighs the lengths of the carriers' tracts and of the others'.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.analyses.sweep_scan.model.detection import Odds
from tmrca_dask.analyses.sweep_scan.model.sites import (
    CELLS_IN_WINDOW,
    SiteDesign,
    Sites,
    allele_counts,
    is_common,
    plain,
    spread,
)
from tmrca_dask.core.jit import kernel

SEARCH_CELLS = 5 * CELLS_IN_WINDOW
"""On each side of the peak."""
MOST_SITES = 160
"""Those that a rough score puts first are weighed. The others have too many carriers with no tract."""
FIXED_FREQUENCY = 0.95
"""A sweep that has got so far is as good as finished."""
LISTED, UNLISTED, FIXED = range(3)
"""The selected allele is a SNP of the file; or it is not, and still varies; or nearly everyone has it."""
LONE_SITES = 40
"""A mismatch with no other within this many common SNPs is a mutation or a wrong call, and ends no tract."""
_SEED_HAPLOTYPES = 128
_STAY, _MISMATCH, _MATCH = 0.997, 0.003, 1.15
"""At each common SNP: the chance that a tract goes on, and the likelihood ratios of being on it."""
_SCALES = np.array([0.01, 0.03, 0.1, 0.3, 1], np.float32)
"""Tracts are counted as short or long against each of these."""
_SURPRISE_UNIT = 50


class Options(NamedTuple):
    """What may have been selected: an allele of a SNP, or something unseen in the middle of a cell."""

    kind: np.ndarray
    position: np.ndarray
    row: np.ndarray
    """In the sites, for a LISTED option."""
    allele: np.ndarray
    tract_bp: np.ndarray
    """The median among its carriers."""
    inputs: np.ndarray
    """float32[options, inputs], for the network."""


def options(sites: Sites, reference: np.ndarray, cell: int, track: Odds, design: SiteDesign) -> Options:
    """`sites` are complete haplotypes round the peak's `cell`. `reference` has each allele 1's frequency
    in the reference, or NaN."""
    alleles, position, count = plain(sites.alleles), sites.position, sites.alleles.shape[1]
    counts = allele_counts(alleles)
    common = is_common(counts)
    centre = (cell + 0.5) * design.cell_bp
    founder = (counts[:, 1] > counts[:, 0]).astype(np.int8)
    founder[common], swept = _founder(alleles[common], int(np.searchsorted(position[common], centre)))
    differs = alleles != founder[:, None]
    strict = differs & common[:, None]
    tolerant = _clustered(strict, common.cumsum())

    track = track.between(cell - SEARCH_CELLS, cell + SEARCH_CELLS + 1)
    cells = track.first_cell + np.arange(len(track.log_odds))
    middles = ((cells + 0.5) * design.cell_bp).astype(np.int64)
    places = middles[np.isfinite(track.log_odds)]
    eligible = (position > cells[0] * design.cell_bp) & (position <= (cells[-1] + 1) * design.cell_bp)
    rows = np.flatnonzero(eligible & (common | (sites.polarised & (founder == 1))))

    # A tract ends by recombination and shows it at a SNP, so its length is the mean of three measures.
    bounds = np.concatenate(
        [[min(position[0], places[0]) - 1], position, [max(position[-1], places[-1]) + 1]]
    )
    measures = np.array(
        [bounds, *(np.pad(each, 1, "edge") for each in (sites.places[:, 1], common.cumsum()))]
    )
    left, right = (ends[0, swept] for ends in _tract_ends(tolerant, position, np.array([centre])))
    typical = np.median(measures[:, right] - measures[:, left], axis=1)
    length = (measures[typical > 0] / typical[typical > 0, None]).mean(axis=0)
    # A match is surprising by the share of the other haplotypes that would break it.
    others = ~swept if (~swept).sum() >= 4 else np.ones(count, bool)
    breaking = allele_counts((strict & others).view(np.int8))[:, 1] / others.sum()
    surprise = np.pad(breaking.cumsum(), 1, "edge") / _SURPRISE_UNIT

    def tracts(breaks: np.ndarray, ruler: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        here, ruler = np.interp(at, bounds, ruler - ruler[0]), (ruler - ruler[0]).astype(np.float32)
        left, right = _tract_ends(breaks, position, at)
        return here.astype(np.float32)[:, None] - ruler[left], ruler[right] - here.astype(np.float32)[:, None]

    short = _short_counts(*tracts(tolerant, length, position[rows]), (~differs[rows]).astype(np.float32))
    rough = (~differs[rows]).sum(axis=1) - 3 * short[:, 0, 0, 2]
    rows = np.sort(rows[np.argsort(-rough, kind="stable")[:MOST_SITES]])

    kind = np.repeat([LISTED, UNLISTED, FIXED], [len(rows), len(places), len(places)])
    at = np.concatenate([position[rows], places, places])
    views = [tracts(tolerant, length, at), tracts(strict, surprise, at), tracts(differs, length, at)]
    carries = np.ones((len(at), count), np.float32)
    carries[kind == LISTED] = ~differs[rows]
    total = np.add(*views[0])[kind == UNLISTED]
    carries[kind == UNLISTED] = total**2 / (total**2 + 0.15**2)
    carriers = carries.sum(axis=1)
    columns = []
    for view in views:
        short = _short_counts(*view, carries)
        long = np.maximum(np.stack([carriers, count - carriers], 1)[..., None, None] - short, 0)
        everyone = long.sum(axis=1)
        columns += [np.log(short[:, 0] + 0.2), np.log(long[:, 1] + 0.2)]
        columns.append(np.log1p(everyone.max(axis=0) - everyone)[..., 1:])
    left, right = (np.sqrt(np.abs(each)) for each in views[0])
    columns.append(np.abs(((left - right) * carries).sum(axis=1)) / (carriers + 1))
    pure = np.exp(-_short_counts(*views[0], carries)[:, 0, 0, 1:3])
    columns.append(
        np.arcsinh(carriers[:, None] - (carriers[:, None] * pure)[kind == LISTED].max(axis=0, initial=0))
    )

    def of_sites(values: np.ndarray) -> np.ndarray:
        return np.pad(values.astype(float), (0, 2 * len(places)))

    abroad = np.where(founder == 1, reference, 1 - reference)[rows]
    known = np.isfinite(track.log_odds)
    columns += [
        kind[:, None] == np.arange(3),
        carriers / count,
        np.log((carriers + 0.5) / (count - carriers + 0.5)),
        of_sites(sites.polarised[rows] * (2 * founder[rows] - 1)),
        of_sites(np.isfinite(abroad)),
        of_sites(np.nan_to_num(np.log(abroad + 0.01))),
        np.log1p(np.abs(at - centre) / design.cell_bp),
        *(
            np.arcsinh(np.interp(at, places, each[known] - each[known].max()))
            for each in (track.log_odds, track.location)
        ),
    ]
    region: list[ArrayLike] = [
        np.log([count, swept.mean(), typical[0] / design.cell_bp, typical[2] + 1]),
        np.log([(np.count_nonzero(each & eligible) + 1) / len(places) for each in (common, ~common)]),
        [
            np.arcsinh(track.log_odds[known].max()),
            track.location[known].max(),
            design.unphased,
            sites.polarised.mean(),
        ],
    ]
    columns.append(np.tile(np.concatenate(region), (len(at), 1)))
    left, right = _tract_ends(tolerant, position, at)
    tract_bp = np.sort(
        np.where(carries >= carries.max(axis=1)[:, None] / 2, bounds[right] - bounds[left], np.inf)
    )
    return Options(
        kind,
        at,
        of_sites(rows).astype(int),
        of_sites(founder[rows]).astype(int),
        tract_bp[np.arange(len(at)), np.isfinite(tract_bp).sum(axis=1) // 2],
        np.hstack([np.reshape(each, (len(at), -1)) for each in columns], dtype=np.float32),
    )


def _founder(alleles: np.ndarray, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The haplotype that swept through the place before `row`, and those that have a tract of it there."""
    count = alleles.shape[1]
    columns = spread(count, _SEED_HAPLOTYPES)
    lengths = _pair_lengths(np.ascontiguousarray(alleles[:, columns].T), row)
    # The group that is both large and long, round one of its members.
    partners = np.arange(1, len(columns) + 1)
    merit = -np.sort(-lengths) * partners**0.75 * (partners > max(2, len(columns) // 16))
    member, last = np.unravel_index(merit.argmax(), merit.shape)
    least = np.sort(lengths[member])[::-1][last]
    swept = np.isin(np.arange(count), columns[lengths[member] >= least])
    index = np.arange(1, len(alleles) + 1)
    for _ in range(2):
        halves = _follow(alleles[:row][::-1].copy(), swept)[::-1], _follow(alleles[row:], swept)
        founder = np.concatenate(halves)
        left, right = _tract_ends(
            _clustered(alleles != founder[:, None], index), index, np.array([row + 0.5])
        )
        lengths = (right - left)[0]
        swept = lengths >= 0.25 * np.median(lengths[swept])
    return founder, swept


def _tract_ends(breaks: np.ndarray, position: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int32[places, haplotypes], leftwards and rightwards: the nearest break elsewhere than at each place.

    Rows count from 1, so that 0 and sites + 1 stand for none.
    """
    before, after = np.searchsorted(position, at, "left"), np.searchsorted(position, at, "right")
    return _last_breaks(breaks, before, 1), _last_breaks(breaks, len(position) - after, -1)


@kernel
def _last_breaks(breaks: np.ndarray, stops: np.ndarray, way: int) -> np.ndarray:
    sites, count = breaks.shape
    result = np.empty((len(stops), count), np.int32)
    latest = np.full(count, 0 if way > 0 else sites + 1, np.int32)
    done = 0
    for place in np.argsort(stops):
        while done < stops[place]:
            row = np.int32(done if way > 0 else sites - 1 - done)
            for j in range(count):
                latest[j] = np.int32(row + 1) if breaks[row, j] else latest[j]
            done += 1
        for j in range(count):
            result[place, j] = latest[j]
    return result


@kernel
def _clustered(differs: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """The mismatches that have another within LONE_SITES, by the rows' `rank`."""
    result = np.zeros(differs.shape, np.bool_)
    nearest = np.empty(differs.shape[1], np.int32)
    for way in (1, -1):
        nearest[:] = -(2**30)
        for step in range(len(differs)):
            row = step if way > 0 else len(differs) - 1 - step
            here = np.int32(way * rank[row])
            for j in range(len(nearest)):
                result[row, j] |= differs[row, j] & (here - nearest[j] <= LONE_SITES)
                nearest[j] = here if differs[row, j] else nearest[j]
    return result


@kernel
def _pair_lengths(haplotypes: np.ndarray, row: int) -> np.ndarray:
    """The sites over which each two of int8[haplotypes, sites] match, through the place before `row`."""
    count, sites = haplotypes.shape
    result = np.full((count, count), sites, np.int32)
    for j in range(count):
        for k in range(j):
            first = last = row
            while first > 0 and haplotypes[j, first - 1] == haplotypes[k, first - 1]:
                first -= 1
            while last < sites and haplotypes[j, last] == haplotypes[k, last]:
                last += 1
            result[j, k] = result[k, j] = last - first
    return result


@kernel(reassociate=True)
def _follow(alleles: np.ndarray, swept: np.ndarray) -> np.ndarray:
    """The founder's allele at each row in turn: the vote of those likely to be still on its tract."""
    founder = np.empty(len(alleles), np.int8)
    on_tract = swept.astype(np.float64)
    for row in range(len(alleles)):
        vote = 0.0
        for j in range(len(on_tract)):
            vote += on_tract[j] * (2 * alleles[row, j] - 1)
        founder[row] = vote > 0
        for j in range(len(on_tract)):
            before = on_tract[j] * _STAY
            after = before * (_MATCH if alleles[row, j] == founder[row] else _MISMATCH)
            on_tract[j] = max(after / (after + 1 - before), 1e-30 * swept[j])
    return founder


@kernel(reassociate=True)
def _short_counts(left: np.ndarray, right: np.ndarray, carries: np.ndarray) -> np.ndarray:
    """[places, carriers or others, whole tract or its shorter side, scales]: how many are short.

    A length x is short by the share t² / (t² + x²), on the scale t.
    """
    result = np.empty((len(left), 2, 2, len(_SCALES)), np.float32)
    for place in range(len(left)):
        for index, scale in enumerate(_SCALES):
            square = scale * scale
            whole = side = carried_whole = carried_side = np.float32(0)
            for j in range(left.shape[1]):
                total, least = left[place, j] + right[place, j], min(left[place, j], right[place, j])
                first, second = square / (square + total * total), square / (square + least * least)
                whole, side = whole + first, side + second
                carried_whole += carries[place, j] * first
                carried_side += carries[place, j] * second
            result[place, 0, 0, index], result[place, 0, 1, index] = carried_whole, carried_side
            result[place, 1, 0, index], result[place, 1, 1, index] = (
                whole - carried_whole,
                side - carried_side,
            )
    return result
