"""What each genome's calls show: merging, collapsed repeats, inbreeding and ploidy."""

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.messages import counted
from tmrca_dask.genotypes.assembly import pseudoautosomal
from tmrca_dask.genotypes.checks import merging, repeats
from tmrca_dask.genotypes.checks.heterozygosity import (
    DIVERGED,
    INBRED,
    diverged_throughout,
    outgroups,
)
from tmrca_dask.genotypes.diagnosis.examination import NOBODY, Examination
from tmrca_dask.genotypes.diagnosis.sex_contigs import SINGLE_COPY_SEX

_WIDE_BP = 5_000_000
"""Longer than a sweep, or a run of homozygosity in an outbred genome."""
_DIVERGED_IN_A_REGION = 3


def undo_merging(exam: Examination) -> tuple[np.ndarray, list[np.ndarray]]:
    """The single genomes and the cohorts that were merged. Also finds the outgroups, which merging hides."""
    dosage, stated = exam.probe.dosage, exam.stated.missing
    judged = stated is None and not exam.lists_every_base and dosage.min(initial=0) < 0
    merged = merging.merged_genomes(dosage) if judged else np.full(len(exam.samples), stated == "reference")
    dosage[:, merged] = np.maximum(dosage[:, merged], 0)
    is_whole = len(exam.samples) + len(exam.polyploids) == len(exam.genomes.samples)
    cohorts = merging.merged_cohorts(dosage, exam.used) if judged and is_whole else []
    for cohort in cohorts:
        dosage[np.ix_((dosage[:, cohort] < 0).all(axis=1), cohort)] = 0
    exam.is_outgroup = outgroups(dosage, exam.used)
    filled = np.intersect1d(np.concatenate([np.flatnonzero(merged), *cohorts]), np.flatnonzero(exam.used))
    if len(filled) and stated is None:
        exam.notes["Merged files"] = (
            f"`./.` is read as reference in {exam.names(exam.samples[filled])}, as it stands just where a "
            "file of their variants alone would have no record. If those calls were not made, say "
            "`read_as: {missing: uncalled}`"
        )
    return exam.with_unprobed(merged), [exam.samples[cohort] for cohort in cohorts]


def drop_repeats(exam: Examination) -> np.ndarray:
    """Takes them out of the probe. Returns the samples of populations that are hybrids instead."""
    probe, found, is_hybrid = exam.probe, Intervals(), np.zeros(len(exam.samples), bool)
    for group in exam.groups() if exam.stated.repeats == "masked" else ():
        own = probe.dosage[:, group]
        heterozygous = np.count_nonzero(own == 1, axis=1)
        excess = repeats.is_excess(np.count_nonzero(own >= 0, axis=1), heterozygous)
        if repeats.are_hybrids(excess[heterozygous > 0]):
            is_hybrid[group] = True
        else:
            found |= repeats.collapsed_repeats(probe.place[excess])
    inside = found.contains(probe.place)
    probe.dosage[inside] = 0
    if len(found):
        exam.notes["Collapsed repeats"] = (
            f"stretches in which nearly every genome is heterozygous are left out: {len(found):,} in the "
            f"{probe.read_bp:,} bases examined, the first at {probe.site(int(inside.argmax()))}"
        )
    if len(named := exam.with_unprobed(is_hybrid & exam.used)):
        exam.notes["Hybrids"] = (
            f"{exam.names(named)} are heterozygous at the same sites throughout, as F1 hybrids, clones and "
            "polyploids are. They are not a randomly mating population"
        )
    return exam.with_unprobed(is_hybrid)


def find_inbred(exam: Examination) -> np.ndarray:
    inbred, diploid = np.zeros(len(exam.samples), bool), ~exam.probe.haploid
    if exam.stated.ploidy:
        return diploid & (exam.stated.ploidy != "as_written")
    for group in exam.groups():
        diversity = exam.probe.diversity(group)
        inbred[group] = diversity.inbred(diploid[group], widely_sampled=exam.probe.reach_bp >= _WIDE_BP)
    # With no autosome to show otherwise, a lack of heterozygotes in some genomes' X is that of males.
    return inbred & (exam.probe is not exam.whole or not exam.sex_contigs or inbred[exam.used].all())


def name_diverged(exam: Examination) -> None:
    is_wide, divergence = exam.probe.reach_bp >= _WIDE_BP, np.ones(len(exam.samples))
    least = DIVERGED if is_wide else _DIVERGED_IN_A_REGION
    for columns in exam.populations():
        if len(columns) >= 3 and (found := (own := exam.probe.diversity(columns)).divergence()).max() > least:
            # In one region, a genome with a haplotype that a sweep passed by is as heterozygous as a hybrid.
            is_apart = diverged_throughout(exam.probe.dosage[:, columns]) & (is_wide | (own.usual > own.own))
            divergence[columns] = np.where(is_apart, found, 1)
    if (far := divergence > least).any():
        exam.notes["Diverged samples"] = (
            f"{exam.names(exam.samples[far])}: up to {divergence.max():.1f} times as far from the rest of "
            "their population as is usual, as another species or a contaminated sample is. They are used: "
            "if they do not belong, remove them from `samples`"
        )


def find_hemizygous(exam: Examination, contig: str) -> np.ndarray:
    """The samples with one copy of a sex chromosome or organelle that are written with two."""
    probe, kind = exam.whole.on(contig.__eq__), exam.sex_contigs[contig]
    twofold = pseudoautosomal(exam.subjects.build, contig)
    if exam.stated.ploidy == "as_written" or not any(each.sites.bases - twofold for each in probe.stretches):
        return NOBODY
    diploid, found = ~probe.haploid, np.zeros(len(exam.samples), bool)
    by_sex = exam.subjects.sexes.get(SINGLE_COPY_SEX.get(kind, ""), NOBODY)
    for group in exam.groups():
        diversity = probe.diversity(group)
        found[group] = diversity.inbred(diploid[group], widely_sampled=probe.reach_bp >= _WIDE_BP)
        # Heterozygous males are those of a pseudoautosomal region, or of a table that is wrong.
        wrong = np.isin(exam.samples[group], by_sex) & diploid[group]
        if not diversity.inbreeding(wrong) < 1 - INBRED:
            wrong &= diversity.own > np.maximum(0.4 * diversity.usual, 20)
        by_sex = np.setdiff1d(by_sex, exam.samples[group[wrong]])
    if kind in ("X", "Z"):
        found &= ~np.isin(exam.samples, np.concatenate([NOBODY, *exam.subjects.sexes.values()]))
    single = np.union1d(exam.with_unprobed(found), np.setdiff1d(by_sex, exam.samples[~diploid]))
    if len(named := np.intersect1d(single, np.concatenate(exam.subjects.populations))):
        exam.notes[f"Ploidy of {contig}"] = (
            f"one haplotype each from {counted(len(named), 'sample')} written with two: {exam.names(named)}"
        )
    return single
