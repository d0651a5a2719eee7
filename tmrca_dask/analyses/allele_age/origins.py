"""The origins of an allele's carriers, in time and memory that grow as their number does."""

from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from tmrca_dask.analyses.allele_age.dating import calibrated
from tmrca_dask.analyses.allele_age.dating.interface import Replicate
from tmrca_dask.analyses.allele_age.dating.sample import View, alleles_of
from tmrca_dask.analyses.allele_age.locus import Locus, paired
from tmrca_dask.analyses.allele_age.model.grouping import APART, NON_CARRIERS, SAMPLED_CARRIERS, Genealogy
from tmrca_dask.analyses.allele_age.model.spacing import at_most
from tmrca_dask.analyses.allele_age.params import FEWEST_CARRIERS
from tmrca_dask.analyses.allele_age.pooling import joined_flags
from tmrca_dask.core.errors import Skip

FEWEST_IN_ORIGIN, REPRESENTATIVES, PLACED_AT_ONCE, ROUNDS = 4, 9, 400, 3
SHOWN_SITES = 120
# Carriers that were sampled for fitting nowhere look apart by that choice alone, so they need more evidence.
MISFITS_APART = 0.975
# A population's age is not one to quote if it has two origins, or this share of its carriers in none.
UNPLACED_SHARE = 0.08


class Origins(TypedDict):
    column: np.ndarray
    """Of each carrier, in rising order."""
    origin: np.ndarray
    """Counted from 0, the largest first, and -1 for a carrier that cannot be placed."""
    is_doubtful: bool
    tree: dict[str, np.ndarray]
    """A sample of the carriers, with their joins and their alleles at the nearest sites that vary."""


class _Haplotypes:
    """Some carriers, read beside non-carriers, who give the scale of time."""

    def __init__(self, locus: Locus, carriers: np.ndarray, others: np.ndarray) -> None:
        # All of the carriers if they are few, so that placing them needs no second read.
        wanted = np.union1d(locus.carriers if len(locus.carriers) <= PLACED_AT_ONCE else carriers, others)
        # Whole people, as the diversity is judged by their heterozygosity.
        people = paired(np.union1d(wanted, (wanted ^ 1)[locus.alleles[wanted ^ 1] >= 0]))
        self.columns = people.ravel()
        self.view = View.read(locus, self.columns, locus.first_reach)
        focus = self.view.focus(alleles_of(locus, people), locus.frequency, locus.first_reach)
        self.genealogy = Genealogy(focus, self.rows(carriers))

    def rows(self, columns: np.ndarray) -> np.ndarray:
        order = np.argsort(self.columns)
        return order[np.searchsorted(self.columns, columns, sorter=order)]


def find_origins(locus: Locus) -> Origins:
    """Groups a sample, and places the rest. Those who fit nowhere are sampled in turn, for rare origins."""
    carriers, rng = locus.carriers, np.random.default_rng(0)
    if len(carriers) < FEWEST_CARRIERS:
        raise Skip(f"too few carriers: {len(carriers)}")
    others = np.flatnonzero(locus.alleles == 0)
    others = others[np.argsort(rng.permutation(len(locus.alleles) // 2)[others // 2], kind="stable")][
        :NON_CARRIERS
    ]
    origin, representatives, is_doubtful = np.full(len(carriers), -1), list[np.ndarray](), False
    for attempt in range(ROUNDS):
        unplaced = rng.permutation(carriers[origin < 0])
        sampled = np.concatenate([*representatives, unplaced[:SAMPLED_CARRIERS]])
        haplotypes = _Haplotypes(locus, sampled, others)
        if attempt == 0:
            tree = _tree(haplotypes, sampled)
        grouping = haplotypes.genealogy.grouping(MISFITS_APART if attempt else APART)
        if len(grouping.origins) <= len(representatives):
            break
        members = [haplotypes.columns[rows] for rows in grouping.origins]
        representatives, is_doubtful = (
            [at_most(each, REPRESENTATIVES) for each in members],
            grouping.is_doubtful,
        )
        origin[:] = -1
        for number, each in enumerate(members):
            origin[np.searchsorted(carriers, each)] = number
        known = representatives if len(members) > 1 else [at_most(members[0], REPRESENTATIVES // 2)]
        origin[origin < 0] = _placed(
            locus, haplotypes, carriers[origin < 0], known, grouping.log_heights, others
        )
        if len(unplaced) <= SAMPLED_CARRIERS or np.count_nonzero(origin < 0) < FEWEST_IN_ORIGIN:
            break
    sizes = np.bincount(origin[origin >= 0], minlength=1)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    rank[(sizes < FEWEST_IN_ORIGIN) & (rank > 0)] = -1
    origin = np.where(origin < 0, -1, rank[origin])
    return Origins(column=carriers, origin=origin, is_doubtful=is_doubtful, tree=tree)


def _placed(
    locus: Locus,
    read: _Haplotypes,
    carriers: np.ndarray,
    representatives: list[np.ndarray],
    log_heights: np.ndarray,
    others: np.ndarray,
) -> np.ndarray:
    parts = []
    for some in np.array_split(carriers, len(carriers) // PLACED_AT_ONCE + 1):
        if not np.isin(some, read.columns).all():
            read = _Haplotypes(locus, np.concatenate([*representatives, some]), others)
        parts.append(
            read.genealogy.place(read.rows(some), list(map(read.rows, representatives)), log_heights)
        )
    return np.concatenate(parts)


def _tree(haplotypes: _Haplotypes, sampled: np.ndarray) -> dict[str, np.ndarray]:
    genealogy, region = haplotypes.genealogy, haplotypes.view.region
    calls = region.calls[:, genealogy.carriers]
    is_other = calls != np.sort(calls, axis=1)[:, [len(sampled) // 2]]
    rows = np.flatnonzero(
        np.count_nonzero(is_other & (calls >= 0), axis=1) >= min(FEWEST_CARRIERS, len(sampled) // 3)
    )
    middle = int(np.searchsorted(region.offset_bp[rows], 0))
    rows = rows[max(middle - SHOWN_SITES // 2, 0) : middle + SHOWN_SITES // 2]
    return {
        "column": sampled,
        "joins": genealogy.tree[:, :2].astype(np.int32),
        "join_generations": 2 * genealogy.focus.effective_size * np.exp(genealogy.tree[:, 2]),
        "offset": region.offset_bp[rows],
        "haplotype": np.where(calls[rows] < 0, -1, is_other[rows]).T.astype(np.int8),
    }


def date_origin(locus: Locus, origins: Origins, number: int, population: np.ndarray) -> Replicate | None:
    """As an allele of its own, in the populations where it is found. `population` numbers each column's."""
    members = origins["column"][origins["origin"] == number]
    alleles, where = locus.alleles.copy(), np.isin(population, population[members])
    alleles[origins["column"]] = np.where(origins["origin"] < 0, -1, origins["origin"] == number)
    others = np.count_nonzero(where & (alleles == 0) & (locus.alleles == 1)) / np.count_nonzero(
        where & (alleles >= 0)
    )
    has_own = np.count_nonzero(where & (alleles == 0)) >= FEWEST_CARRIERS
    in_reference = where if has_own and (others or not locus.has_reference) else locus.in_reference
    alone = replace(
        locus, alleles=alleles, in_population=where, in_reference=in_reference, other_origins=others
    )
    try:
        alone.check_counts()
        return calibrated.date(alone, 0, np.random.default_rng(0), with_evidence=False)
    except Skip:
        return None


def with_origin_flags(row: dict[str, Any], origin: np.ndarray, is_doubtful: bool) -> dict[str, Any]:
    """The row of `ages` for carriers with these origins. Several have no one mutation, nor one rate of
    rise."""
    counts, unplaced = np.bincount(origin[origin >= 0]), np.count_nonzero(origin < 0)
    flags = [*row["flags"].split(","), *["origins_uncertain"] * is_doubtful]
    if np.count_nonzero(counts > 1) > 1 or unplaced >= max(UNPLACED_SHARE * len(origin), 3):
        flags.append("multiple_origins")
        row = {
            name: value for name, value in row.items() if not name.startswith(("mutation_age", "selection"))
        }
    return row | {"flags": joined_flags(flags)}
