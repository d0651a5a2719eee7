"""Whether the calls form haplotypes."""

from collections.abc import Mapping

import numpy as np

from tmrca_dask.genotypes.diagnosis.examination import NOBODY, Examination
from tmrca_dask.genotypes.reading import Limit, Phase

_MOST_UNPHASED, _MOST_UNPHASED_SINGLETONS = 0.1, 0.25
_FEW_UNPHASED = 0.05
"""Taken as missing, this share of the heterozygotes makes an allele about 3% too young."""
_FEWEST_CALLS, _FEWEST_ON_A_CONTIG = 20, 500
_LEAST_PHASE_SET_BP = 500_000


def judge_phase(
    exam: Examination, inbred: np.ndarray, hemizygous: Mapping[str, np.ndarray]
) -> tuple[Phase, np.ndarray]:
    """Also the samples that were never phased, as when a few genomes are merged into a phased panel."""
    compared = np.isin(exam.samples, exam.subjects.compared)
    compared = compared if compared.any() else exam.used
    counts: dict[str, np.ndarray] = {}
    for each in exam.whole.stretches:
        contig = each.sites.contig
        twofold = compared & ~inbred & ~np.isin(exam.samples, hemizygous.get(contig, ()))
        counts[contig] = counts.get(contig, 0) + each.phase_counts * twofold
    pooled = sum(counts.values(), np.zeros((5, len(exam.samples)), np.int64))
    is_never = pooled[1] > np.maximum(pooled[0] / 2, _FEWEST_CALLS)
    heterozygous, unphased, singletons, unphased_singletons, _ = pooled[:, ~is_never].sum(axis=1)
    # Inbred lines need no phase, so they weigh as phased samples do.
    weight = np.mean(~inbred[compared])
    shares = {"": pooled[1].sum() / max(pooled[0].sum(), 1)}
    for contig, found in counts.items():
        if found[0].sum() > _FEWEST_ON_A_CONTIG:
            shares[f" on contig {contig}"] = found[1].sum() / found[0].sum()
    where = max(shares, key=shares.__getitem__)
    if shares[where] * weight > _MOST_UNPHASED:
        return _unphased(exam, shares[where], where)
    # Phasing by a panel, by reads or by pedigree leaves out the very mutations that times are counted from.
    if unphased_singletons * weight > max(_MOST_UNPHASED_SINGLETONS * singletons, _FEWEST_CALLS):
        return _unphased(exam, unphased_singletons / singletons, " of singletons")
    breaks = pooled[4, compared].mean()
    if breaks >= 0.5 and (set_bp := exam.whole.read_bp / breaks) < _LEAST_PHASE_SET_BP:
        exam.notes["Phase sets"] = f"phase holds only within sets (FORMAT/PS) of about {set_bp:,.0f} bases"
        exam.limit(
            Limit.PHASE_SETS,
            exam.notes["Phase sets"],
            "This job needs whole haplotypes: join the sets with SHAPEIT or Beagle. If the phase holds "
            "across them already, say `phased: true`.",
        )
        return "sets", NOBODY
    if is_never.any():
        names = exam.names(exam.samples[is_never])
        exam.notes["Unphased samples"] = f"wherever phase matters, missing data: {names}"
    is_partial = unphased * weight > max(_FEW_UNPHASED * heterozygous, _FEWEST_CALLS)
    return "partial" if is_partial else "phased", exam.samples[is_never]


def _unphased(exam: Examination, share: float, where: str) -> tuple[Phase, np.ndarray]:
    exam.limits[Limit.UNPHASED] = (
        f"{exam.subjects.source} is unphased: {share:.0%} of its heterozygous calls{where} are written like "
        "0/1, not 0|1, and this job needs haplotypes. Phase it, with SHAPEIT or Beagle for example. If it is "
        "phased already, say `phased: true`."
    )
    return "unphased", NOBODY
