"""What a worker does for one unit: a replicate of an allele, its origins, or a stretch of a region's SNPs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.dating import calibrated
from tmrca_dask.analyses.allele_age.dating.interface import TMRCA, Replicate, dating_model
from tmrca_dask.analyses.allele_age.dating.neighbours import date_neighbours
from tmrca_dask.analyses.allele_age.dating.star_fit import wanted_ess
from tmrca_dask.analyses.allele_age.locus import Conditions, Locus, Rival
from tmrca_dask.analyses.allele_age.model.spacing import evenly
from tmrca_dask.analyses.allele_age.origins import date_origin, find_origins
from tmrca_dask.analyses.allele_age.params import FEWEST_NON_CARRIERS
from tmrca_dask.analyses.allele_age.pooling import POOLED_DRAWS, pool
from tmrca_dask.analyses.allele_age.reader import Place, Reader
from tmrca_dask.analyses.allele_age.tables import ORIGINS, REPLICATES
from tmrca_dask.analyses.contract import Result, Table
from tmrca_dask.core.errors import Skip
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import ABSENT, MISSING, Genomes

# The alleles of a stretch are read for so many calls at a time.
_CALLS_AT_ONCE = 20_000_000


@dataclass(frozen=True)
class DatedSamples:
    """The samples that are read to date alleles in one population, or to find origins in several."""

    samples: np.ndarray
    """Sorted sample indices. The next two say which of them are in the population and in the reference."""
    in_population: np.ndarray
    in_reference: np.ndarray
    population: np.ndarray
    """For each, the number of the smallest of the named populations that holds it, or -1."""
    is_pooled: bool
    fingerprint: str


@dataclass(frozen=True)
class Setup:
    genomes: Genomes
    conditions: Conditions
    average_recombination: bool


class Allele(NamedTuple):
    base: str | None
    """None for a scan's finished sweep."""
    is_ancestral: bool = False
    rivals: Sequence[Rival] = ()


@dataclass(frozen=True)
class Group:
    """A place and a cohort. Units that have the same one share their reads."""

    identity: str
    setup: Setup = field(compare=False)
    place: Place = field(compare=False)
    cohort: DatedSamples = field(compare=False)
    own_masks: Sequence[Intervals] | None = field(compare=False)
    """Where each of the cohort's samples has a mask of its own."""
    allele: Allele = field(compare=False)


class ReplicateTask(NamedTuple):
    group: Group
    replicate: int

    def compute(self, rng: np.random.Generator) -> Result:
        locus = _shared_locus(self.group)
        locus.check_counts()
        model = dating_model(locus.conditions.method.model)
        found = model.date(locus, self.replicate, rng)
        if evidence := found["evidence"]:
            evidence["tracts"] |= _whose(self.group, evidence["tracts"].pop("column"))
        # The row is made here, as there are many workers and one driver.
        row = _in_table(REPLICATES, pool([found], model, wanted_ess(self.replicate))) | {
            "draws": evidence and evidence["star"].size,
            **{name: found[name] for name in ("carriers", "panel", "sites", "phase_switches")},
        }
        return {"replicate": found, "row": row, "counts": _counts(locus)}


class OriginsTask(NamedTuple):
    group: Group

    def compute(self, _: np.random.Generator) -> Result:
        locus, population = _shared_locus(self.group), self.group.cohort.population
        origins = find_origins(locus)
        count, ages = int(origins["origin"].max()) + 1, []
        # One population's one origin is its row of `ages`.
        for number in range(count if count > 1 or population.max() > 0 or origins["origin"].min() < 0 else 0):
            found = date_origin(locus, origins, number, np.repeat(population, 2))
            ages.append(_in_table(ORIGINS, pool([found], calibrated.MODEL)) if found else {})
        tree = origins["tree"]
        return {
            "members": _whose(self.group, origins["column"])
            | {"origin": origins["origin"], "population": population[origins["column"] // 2]},
            "is_doubtful": origins["is_doubtful"],
            "ages": ages,
            "tree": tree | {"column": np.searchsorted(origins["column"], tree["column"])},
        }


class StretchTask(NamedTuple):
    group: Group
    """Its place is centred on the first of the SNPs."""
    positions: np.ndarray
    bases: np.ndarray
    """S1"""

    def compute(self, rng: np.random.Generator) -> Result:
        group, place = self.group, self.group.place
        shared = _reader(group, np.ones(len(group.cohort.samples)), keeps_centre=True)
        loci = [
            _locus(group, int(position), alleles, shared)
            for position, alleles in zip(self.positions, self._alleles(), strict=True)
        ]
        rows, quantiles = [], np.full((len(loci), POOLED_DRAWS), np.nan, np.float32)
        neighbours = date_neighbours(loci, self.positions - place.position)
        for index, (locus, position, found) in enumerate(
            zip(loci, self.positions.tolist(), neighbours, strict=True)
        ):
            try:
                found = found or self._alone(locus.alleles, position, rng)
            except Skip as skip:
                rows.append({"status": "skipped", "reason": str(skip), "frequency": locus.frequency})
                continue
            rows.append(pool([found], calibrated.MODEL) | _counts(locus) | dated(position, [found]))
            quantiles[index] = evenly(found["posterior"][TMRCA]["draws"], POOLED_DRAWS)
        return {"rows": rows, "quantiles": quantiles}

    def _alone(self, alleles: np.ndarray, position: int, rng: np.random.Generator) -> Replicate:
        locus = _locus(
            self.group, position, alleles, _reader(self.group, _copies(self.group, alleles), position)
        )
        locus.check_counts()
        return calibrated.date(locus, 0, rng, with_evidence=False)

    def _alleles(self) -> np.ndarray:
        group, found = self.group, []
        samples, masks, span = (
            group.cohort.samples,
            group.own_masks,
            (self.positions[0] - 1, self.positions[-1]),
        )
        genomes, sites = group.setup.genomes, Intervals(self.positions - 1, self.positions)
        for some in np.array_split(np.arange(len(samples)), len(samples) * len(sites) // _CALLS_AT_ONCE + 1):
            window = genomes.read(
                group.place.contig, *span, samples[some], sites, masks and [masks[i] for i in some]
            )
            calls = window.phased_calls if group.setup.conditions.phased else window.calls
            alleles = np.full((len(self.positions), calls.shape[1]), MISSING, np.int8)
            rows = np.searchsorted(window.position, self.positions).clip(max=len(window.position) - 1)
            listed = (
                np.flatnonzero(window.position[rows] == self.positions) if len(window.position) else rows[:0]
            )
            code = np.argmax(window.bases[rows[listed]] == self.bases[listed, None], axis=1)
            alleles[listed] = np.where(calls[rows[listed]] < 0, MISSING, calls[rows[listed]] == code[:, None])
            found.append(alleles)
        return np.hstack(found)


def compute(task: ReplicateTask | OriginsTask | StretchTask, rng: np.random.Generator) -> Result:
    return task.compute(rng)


def dated(position: int, replicates: Sequence[Replicate]) -> dict[str, Any]:
    return {
        "status": "done",
        "window_start": position - max(found["reach"][0] for found in replicates),
        "window_end": position + max(found["reach"][1] for found in replicates),
        "effective_size": replicates[0]["effective_size"],
    }


def _counts(locus: Locus) -> dict[str, float]:
    return {
        "frequency": locus.frequency,
        "carriers": len(locus.carriers),
        "non_carriers": len(locus.non_carriers),
    }


def _in_table(table: Table, row: dict[str, Any]) -> dict[str, Any]:
    return {column.name: row[column.name] for column in table.columns if column.name in row}


def _whose(group: Group, columns: np.ndarray) -> dict[str, np.ndarray]:
    person, slot = np.divmod(columns, 2)
    return {"sample": group.cohort.samples[person].astype(np.int32), "haplotype": slot.astype(np.int8)}


@lru_cache(maxsize=1)
def _shared_locus(group: Group) -> Locus:
    setup, place, samples = group.setup, group.place, group.cohort.samples
    if place.callable.total_bp == 0:
        raise Skip("the mask leaves no base of the window")
    if base := group.allele.base:
        alleles = setup.genomes.carriers(
            place.contig, place.position, base, samples, needs_phase=setup.conditions.phased
        )
    else:
        near = (
            max(place.position - place.first_flank_bp // 10, place.start),
            min(place.position + place.first_flank_bp // 10, place.end),
        )
        is_absent = (setup.genomes.read(place.contig, *near, samples).calls == ABSENT).any(axis=0)
        alleles = np.where(is_absent | ~np.repeat(group.cohort.in_population, 2), ABSENT, 1).astype(np.int8)
    locus = _locus(group, place.position, alleles, _reader(group, _copies(group, alleles)))
    if (
        setup.conditions.site_uncertain
        and not locus.has_reference
        and len(locus.non_carriers) < FEWEST_NON_CARRIERS
    ):
        # A scan has found the sweep, which is as good as finished.
        return replace(locus, alleles=np.where(alleles == 0, 1, alleles), is_finished=True)
    return locus


def _copies(group: Group, alleles: np.ndarray) -> np.ndarray:
    return np.sum(alleles.reshape(-1, 2) == 1, axis=1) * group.cohort.in_population


def _reader(
    group: Group, copies: np.ndarray, position: int | None = None, keeps_centre: bool = False
) -> Reader:
    setup, place = group.setup, group.place
    return Reader(
        setup.genomes,
        replace(place, position=position or place.position),
        group.cohort.samples,
        group.own_masks,
        copies,
        phased=setup.conditions.phased,
        average_recombination=setup.average_recombination,
        keeps_centre=keeps_centre,
    )


def _locus(group: Group, position: int, alleles: np.ndarray, reader: Reader) -> Locus:
    place, cohort, allele = group.place, group.cohort, group.allele
    return Locus(
        group.setup.conditions,
        reader,
        (position - place.start - 1, place.end - position),
        alleles,
        np.repeat(cohort.in_population, 2),
        np.repeat(cohort.in_reference, 2),
        is_ancestral=allele.is_ancestral,
        is_pooled=cohort.is_pooled,
        is_finished=allele.base is None,
        rivals=allele.rivals,
        first_flank_bp=place.first_flank_bp,
    )
