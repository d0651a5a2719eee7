"""Decides what a job's genomes are, from a probe of them and from what the job states."""

from dataclasses import replace

import numpy as np

from tmrca_dask.core.messages import counted, listed
from tmrca_dask.genotypes.assembly import pseudoautosomal
from tmrca_dask.genotypes.coverage import Coverage
from tmrca_dask.genotypes.diagnosis import samples, sites
from tmrca_dask.genotypes.diagnosis.examination import Examination, Subjects
from tmrca_dask.genotypes.diagnosis.phase import judge_phase
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.reading import Ploidy, Reading
from tmrca_dask.genotypes.treatment import Treatment

__all__ = ["Subjects", "diagnose"]

_WORDS = {
    "variants": "variants only",
    "all_sites": "all sites",
    "gvcf": "a gVCF",
    "targeted": "variants in short stretches, as from RAD tags or exomes",
    "partial": "partly phased",
    "sets": "phased in short sets",
    "pseudo_haploid": "pseudo-haploid",
    "as_written": "diploid",
}


def diagnose(genomes: Genomes, subjects: Subjects) -> tuple[Reading, Coverage]:
    """The coverage holds the genomes as they are to be read. Refuses those that no analysis can use."""
    if subjects.stated.sites:
        every = subjects.stated.sites == "all_sites"
        outlines = {name: each._replace(lists_every_base=every) for name, each in genomes.outlines.items()}
        genomes = replace(genomes, outlines=outlines, epoch=f"{genomes.epoch} {every}")
    exam = Examination(genomes, subjects)
    # Each step sees the probe as the earlier ones have mended it.
    merged_genomes, merged_cohorts = samples.undo_merging(exam)
    hybrids = samples.drop_repeats(exam)
    inbred = samples.find_inbred(exam)
    samples.name_diverged(exam)
    hemizygous = {
        name: found for name in exam.sex_contigs if len(found := samples.find_hemizygous(exam, name))
    }
    phase, never_phased = judge_phase(exam, inbred, hemizygous)
    variants = sites.judge_variants(exam, inbred)
    treatment = Treatment(
        exam.with_unprobed(inbred),
        hemizygous,
        {contig: pseudoautosomal(subjects.build, contig) for contig in hemizygous},
        merged_genomes,
        merged_cohorts,
        subjects.stated.repeats == "masked",
        np.unique(np.concatenate([exam.samples[exam.is_outgroup], hybrids, exam.polyploids])),
    )
    unphased = tuple(genomes.samples[sample] for sample in never_phased.tolist())
    coverage = sites.cover(exam, replace(genomes, treatment=treatment, unphased_samples=unphased))
    kind, huddled = sites.judge_sites(exam, coverage)
    lines = exam.with_unprobed(inbred & exam.used)
    ploidy: Ploidy = (
        "pseudo_haploid" if variants.are_pseudo_haploid else "inbred" if len(lines) else "as_written"
    )
    if ploidy == "inbred":
        exam.notes["Inbred samples"] = f"one haplotype each from {len(lines):,}: {exam.names(lines)}"
    calls = (exam.probe.read_sites - sites.outgroup_sites(exam)) * exam.used.sum()
    reading = Reading(
        sites=kind,
        ascertainment=variants.ascertainment,
        min_frequency=variants.min_frequency,
        ploidy=ploidy,
        phase=phase,
        missing_rate=float(np.count_nonzero(exam.probe.dosage[:, exam.used] < 0) / max(calls, 1)),
        sex_contigs=exam.sex_contigs,
        limits=exam.limits,
        huddled=huddled,
        genome_count=coverage.genome_count,
    )
    return replace(reading, summary={"Read as": _in_words(reading, exam, inbred), **exam.notes}), coverage


def _in_words(reading: Reading, exam: Examination, inbred: np.ndarray) -> str:
    haploid = exam.probe.haploid[exam.used]
    sites, ploidy, phase = (_WORDS.get(key, key) for key in (reading.sites, reading.ploidy, reading.phase))
    if haploid.any() and reading.ploidy == "as_written":
        ploidy = "haploid" if haploid.all() else f"diploid, but {haploid.sum():,} haploid"
    words = [sites, ploidy, *[phase] * (not (haploid | inbred[exam.used]).all())]
    stated = listed(list(exam.stated.model_dump(exclude_defaults=True)))
    basis = counted(exam.probe.read_sites, "SNP") + (f", and by `read_as` for {stated}" if stated else "")
    return f"{'; '.join(words)}; {reading.missing_rate:.1%} of calls missing. Judged on {basis}"
