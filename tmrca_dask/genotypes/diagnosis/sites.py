"""What the records show: which variants were kept, and which bases were seen."""

from typing import NamedTuple

import numpy as np

from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.checks import density
from tmrca_dask.genotypes.checks.heterozygosity import evenly
from tmrca_dask.genotypes.checks.variants import FEWEST_SAMPLES, Linkage, Spectrum
from tmrca_dask.genotypes.coverage import Coverage
from tmrca_dask.genotypes.diagnosis.examination import PANEL, Examination
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.reading import Ascertainment, Limit, Listing

_MOST_DROPPED = 0.08
_TOLERATED_LOSS = 0.03
_ARRAY_DIVERSITY = 2e-4
"""Differences for each base between two haplotypes. The densest human arrays show fewer."""
_LINKAGE_SITES = 6_000


class Variants(NamedTuple):
    ascertainment: Ascertainment = "none"
    min_frequency: float = 0.0
    are_pseudo_haploid: bool = False
    are_linked: bool = False


def judge_variants(exam: Examination, inbred: np.ndarray) -> Variants:
    panel = evenly(np.flatnonzero(~exam.is_outgroup), PANEL)
    single = (inbred | exam.probe.haploid)[panel]
    spectrum = Spectrum(np.ascontiguousarray(exam.probe.dosage[:, panel]), 2 - single)
    found = _by_evidence(exam, spectrum, single.mean() > 0.9) if len(panel) >= FEWEST_SAMPLES else Variants()
    if exam.stated.ascertainment:
        found = found._replace(ascertainment=exam.stated.ascertainment, are_linked=True)
    if exam.stated.ploidy:
        found = found._replace(are_pseudo_haploid=exam.stated.ploidy == "pseudo_haploid")
    if found.ascertainment in ("frequency", "array") and len(spectrum.rows):
        found = found._replace(min_frequency=spectrum.min_frequency)
    _describe(exam, found, spectrum.haplotypes)
    return found


def _by_evidence(exam: Examination, spectrum: Spectrum, is_haploid: bool) -> Variants:
    place = exam.probe.place[spectrum.rows]
    is_common = (spectrum.frequency >= 0.1) & (spectrum.minor >= 4)
    every, common = (
        Linkage.of(spectrum.dosage[rows[:_LINKAGE_SITES]], place[rows[:_LINKAGE_SITES]])
        for rows in (np.arange(len(place)), np.flatnonzero(is_common))
    )
    linked = every.exists or common.exists
    # Genotype errors spoil perfect linkage between common variants sooner than between singletons.
    pruned = every.rises_with_distance or (
        not spectrum.lacks_singletons and every.lacks_pairs_over(0.9, 0.01)
    )
    pseudo_haploid = (
        is_haploid
        and not pruned
        and (common.lacks_pairs_over(0.8, 0.2) or spectrum.has_fourth_gametes(place, exam.probe.read_bp))
    )
    pruned |= not pseudo_haploid and common.lacks_pairs_over(0.55, 0.15)
    thinned = pruned or (linked and density.keeps_apart(each.sites for each in exam.probe.stretches))
    found: Ascertainment = "thinned" if thinned else "none"
    if spectrum.lacks_singletons and not pruned:
        # A bottleneck that leaves no singletons also leaves long haplotypes.
        long = every.share_over(0.5)
        has_cliff = spectrum.has_cliff(sheer=long > 0.6)
        if spectrum.differences < _ARRAY_DIVERSITY * exam.probe.read_bp and (has_cliff or long < 0.4):
            found = "array"
        elif has_cliff and not thinned and not spectrum.is_one_cross:
            found = "frequency"
    return Variants(found, 0.0, pseudo_haploid, linked)


def _describe(exam: Examination, found: Variants, haplotypes: int) -> None:
    if found.are_pseudo_haploid:
        exam.notes["Pseudo-haploid"] = (
            "the calls are pseudo-haploid: none is heterozygous, yet common SNPs do not go together as on "
            "real haplotypes, so each seems to be one of a genome's two alleles, drawn at random"
        )
        mend = "Use diploid calls, imputed if need be. For true lines, say `read_as: {ploidy: inbred}`."
        exam.limit(Limit.PSEUDO_HAPLOID, exam.notes["Pseudo-haploid"], mend)
    if found.ascertainment == "none":
        return
    # A steady population has a share 2f of its differences at minor allele frequencies under f.
    lost_share = max(2 * (found.min_frequency - 1 / haplotypes), 0)
    lacking, cause, effect = {
        "thinned": ("close or strongly linked SNPs", "pruning or thinning", "many times too young"),
        "array": ("singletons", "a genotyping array", "many times too young"),
        "frequency": ("singletons", "a frequency filter", f"at least {lost_share:.0%} too young"),
    }[found.ascertainment]
    finding = f"there are next to no {lacking}, as from {cause}, which makes times from mutations {effect}"
    exam.notes["Missing variants"] = finding
    mend = "Use the unfiltered calls. If these are, say `read_as: {ascertainment: none}`."
    if found.ascertainment == "thinned":
        exam.limit(Limit.THINNED, finding, mend)
    elif found.are_linked and (found.ascertainment == "array" or lost_share > _TOLERATED_LOSS):
        exam.limit(Limit.COMMON_ONLY, finding, mend)


def cover(exam: Examination, genomes: Genomes) -> Coverage:
    subjects, is_outgroup = exam.subjects, exam.is_outgroup
    count = len(genomes.samples) - int(is_outgroup.sum()) - len(exam.polyploids)
    coverage = Coverage(genomes, subjects.masked, subjects.is_listed, count)
    if is_outgroup.any():
        coverage = coverage.without_records_of(
            exam.samples[is_outgroup], evenly(exam.samples[~is_outgroup], PANEL)
        )
    coverage = coverage.with_empty_scaffolds(subjects.lengths)
    if empty := len(coverage.genomes.contigs) - len(genomes.contigs):
        exam.notes["Scaffolds"] = f"{empty:,} short ones have no record, and count as having no variant"
    if coverage.lacks_lengths:
        exam.limit(
            Limit.UNKNOWN_LENGTHS,
            "its scaffolds have few records each, and the header gives no lengths, so the bases without a "
            "variant cannot be counted",
            "Add the lengths with `bcftools reheader --fai`, or give the callable bases as `mask.include`.",
        )
    return coverage


def outgroup_sites(exam: Examination) -> int:
    """Those of the probe at which only an outgroup differs from REF."""
    if not exam.is_outgroup.any():
        return 0
    differs = exam.probe.dosage > 0
    return int(np.sum(differs[:, exam.is_outgroup].any(axis=1) & ~differs[:, ~exam.is_outgroup].any(axis=1)))


def judge_sites(exam: Examination, coverage: Coverage) -> tuple[Listing, list[density.SoughtSnps]]:
    """Also the stretches whose sites huddle, if they do."""
    stretches = [
        sites.within(coverage.callable(sites.contig, int(sites.bases.starts[0]), int(sites.bases.ends[-1])))
        for sites, *_ in exam.probe.stretches
    ]
    if exam.lists_every_base:
        tiling = exam.genomes.outlines[stretches[0].contig].tiling
        if tiling.reference_bp > 2 * tiling.reference_records:
            return "gvcf", []
        if not exam.stated.sites and (dropped := density.dropped_invariants(stretches)) > _MOST_DROPPED:
            raise InputError(
                f"{exam.subjects.source}: it lists invariant sites, but {dropped:.0%} or more of them are "
                "missing a base or two at a time, as when a filter meant for variants drops them, and times "
                "would be too old. Filter both kinds of record alike. Or say what a base with no record is: "
                "invariant, with `read_as: {sites: variants}` and a mask, or not called, with "
                "`read_as: {sites: all_sites}`."
            )
        return "all_sites", []
    ratio = 1.0 if exam.stated.sites else density.clustering(stretches, coverage.genome_count)
    if ratio == 1:
        return "variants", []
    exam.limit(
        Limit.UNKNOWN_COVERAGE,
        f"SNPs lie {ratio:.1f} times as densely beside one another as farther off, as with RAD tags, exomes "
        "and other targets, so most bases seem not to have been sequenced",
        "Give those that were as `mask.include`, a BED file, or use an all-sites VCF. If all were, say "
        "`read_as: {sites: variants}`.",
    )
    return "targeted", stretches
