"""Which contigs are sex chromosomes or organelles."""

from collections.abc import Mapping

import numpy as np

from tmrca_dask.core.contigs import contig_key, named_contigs
from tmrca_dask.genotypes.assembly import HUMAN_LENGTHS
from tmrca_dask.genotypes.diagnosis.probe import Probe
from tmrca_dask.genotypes.reading import ReadAs

SINGLE_COPY_SEX = {"X": "male", "Y": "male", "Z": "female", "W": "female"}
_LETTERS = (*SINGLE_COPY_SEX, "MT")
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "26": "MT"}
"""As PLINK and Eagle write them. Other species have autosomes with these numbers."""


def find_sex_contigs(
    probe: Probe, lengths: Mapping[str, int | None], build: str | None, stated: ReadAs
) -> dict[str, str]:
    if stated.sex_contigs is not None:
        return {
            named_contigs([name], lengths, "read_as.sex_contigs")[0]: letter
            for name, letter in stated.sex_contigs.items()
        }
    spelled = {contig_key(contig): contig for contig in lengths}
    found = {spelled[letter]: letter for letter in _LETTERS if letter in spelled}
    if build in HUMAN_LENGTHS or _may_be_human(probe, lengths, spelled):
        numbered = {number: letter for number, letter in _HUMAN_NUMBERS.items() if letter not in spelled}
        found |= {spelled[number]: letter for number, letter in numbered.items() if number in spelled}
    return found


def _may_be_human(probe: Probe, lengths: Mapping[str, int | None], spelled: Mapping[str, str]) -> bool:
    if spelled.keys() & {"27", "X", "Z"} or (0 < (lengths.get(spelled.get("23", "")) or 0) < 150_000_000):
        return False

    def heterozygosity(contigs: Probe) -> float:
        return np.sum(contigs.dosage == 1) / max(np.sum(contigs.dosage > 0), 1)

    # Y and the mitochondrion have no heterozygotes.
    single = probe.on(lambda contig: contig_key(contig) in ("24", "26"))
    return bool(heterozygosity(single) <= 0.3 * heterozygosity(probe))
