"""Dates many SNPs that lie close together, from one read and one packing of the haplotypes."""

from collections.abc import Iterator, Sequence

import numpy as np

from tmrca_dask.analyses.allele_age.dating.calibrated import Subject, describe, infer
from tmrca_dask.analyses.allele_age.dating.interface import TMRCA, Replicate
from tmrca_dask.analyses.allele_age.dating.sample import View, widened
from tmrca_dask.analyses.allele_age.locus import Locus, Reach, paired
from tmrca_dask.analyses.allele_age.model.summaries.vector import (
    MOST_CARRIERS,
    MOST_NON_CARRIERS,
    Stated,
    choose_people,
)
from tmrca_dask.analyses.allele_age.params import FEWEST_CARRIERS, FEWEST_NON_CARRIERS

SHARED_PEOPLE = 320
# An allele is dated alone if the shared people have fewer carriers or others than this, and there are more.
ENOUGH_COPIES = 25
# SNPs with the very same carriers arose on one branch of one tree, and share an age, if no more than this
# many crossovers are expected between them in that time.
SAME_TREE_CROSSOVERS = 0.25


def date_neighbours(loci: Sequence[Locus], offsets_bp: np.ndarray) -> Iterator[Replicate | None]:
    """None for an allele that must be dated alone. Offsets are from the first locus, which does the
    reading."""
    first, conditions, method = loci[0], loci[0].conditions, loci[0].conditions.method
    has_call = np.any([locus.alleles >= 0 for locus in loci], axis=0)
    everyone = paired(np.flatnonzero(has_call))
    columns = np.random.default_rng(0).permutation(everyone)[:SHARED_PEOPLE].ravel()
    is_part = len(columns) < everyone.size
    fewest = (ENOUGH_COPIES, ENOUGH_COPIES) if is_part else (FEWEST_CARRIERS, FEWEST_NON_CARRIERS)
    stated, views = Stated(method.genotype_error, conditions.effective_size), {}

    def view_for(reach: Reach) -> View:
        flank_bp = first.first_reach[0] if reach == first.first_reach else method.flank_bp
        if flank_bp not in views:
            views[flank_bp] = View.read(first, columns, (flank_bp, flank_bp + int(offsets_bp[-1])))
        return views[flank_bp]

    dated: dict[bytes, tuple[float, Replicate]] = {}
    for locus, offset_bp in zip(loci, offsets_bp, strict=True):
        alleles = np.where(columns < 0, 0, locus.alleles[columns])
        alleles = choose_people(
            alleles, min(method.carriers, MOST_CARRIERS), min(method.panel, MOST_NON_CARRIERS)
        )
        reach, result = first.first_reach, None
        while np.count_nonzero(alleles == 1) >= fewest[0] and np.count_nonzero(alleles == 0) >= fewest[1]:
            view = view_for(reach)
            row = int(np.searchsorted(view.region.offset_bp, offset_bp))
            if row == len(view.region.offset_bp) or view.region.offset_bp[row] != offset_bp:
                break
            morgans, carriers = view.region.morgans[row], locus.alleles.tobytes()
            if carriers in dated and _is_on_one_tree(morgans, *dated[carriers]):
                result = dated[carriers][1].copy()
                result["reach"] = list(map(min, result["reach"], locus.extent))
                break
            site = Subject(view, alleles, locus.frequency, reach, stated, conditions.phased, row)
            focus, summaries = site.summarised()
            reach, before = widened(reach, locus.limit, focus, summaries.running_off), reach
            if reach == before:
                found = infer(site, focus, summaries, conditions)
                result = describe(found, site, focus, summaries, conditions, locus.extent, locus.is_pooled)
                dated[carriers] = morgans, result
                break
        yield result


def _is_on_one_tree(morgans: float, dated_morgans: float, dated: Replicate) -> bool:
    return (morgans - dated_morgans) * dated["posterior"][TMRCA]["value"] < SAME_TREE_CROSSOVERS
