"""The evidence on a job's genomes, and the findings so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.messages import listed
from tmrca_dask.genotypes.assembly import pseudoautosomal
from tmrca_dask.genotypes.checks.heterozygosity import evenly
from tmrca_dask.genotypes.diagnosis.probe import CallableBases, take_probe
from tmrca_dask.genotypes.diagnosis.sex_contigs import find_sex_contigs
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.reading import Limit, ReadAs

PANEL = 300
"""The most samples whose spectrum and linkage are judged."""
NOBODY = np.empty(0, np.int64)
_MOST_USED = 4_096
_FEWEST_IN_A_GROUP = 4


@dataclass(frozen=True)
class Subjects:
    """What the job says of the genomes. Samples are indices."""

    source: str
    """The files' name, for messages."""
    populations: Sequence[np.ndarray]
    """The samples that it uses, each in one."""
    compared: np.ndarray
    """Those whose haplotypes are compared with others', so that their phase matters."""
    sexes: Mapping[str, np.ndarray]
    masked: CallableBases
    own_masked: CallableBases
    """With the own mask of one genome too, if each has one."""
    is_listed: bool
    """A mask lists the callable bases."""
    lengths: Mapping[str, int | None]
    build: str | None
    stated: ReadAs


class Examination:
    """A column is a place in `samples`, and a boolean mask is over columns."""

    def __init__(self, genomes: Genomes, subjects: Subjects) -> None:
        self.genomes, self.subjects, self.stated = genomes, subjects, subjects.stated
        self.limits: dict[Limit, str] = {}
        self.notes: dict[str, str] = {}
        self.polyploids = np.flatnonzero(np.isin(genomes.samples, list(genomes.polyploids)))
        used = np.sort(np.concatenate(subjects.populations))
        if len(refused := np.intersect1d(used, self.polyploids)):
            raise InputError(genomes.polyploids[genomes.samples[refused[0]]])
        others = np.setdiff1d(np.arange(len(genomes.samples)), np.append(used, self.polyploids))
        # A subset of a filtered file has singletons, and one genome has no spectrum: it takes the others.
        self.samples = np.union1d(evenly(used, _MOST_USED), evenly(others, PANEL))
        self.used = np.isin(self.samples, used)
        self.is_outgroup = np.zeros(len(self.samples), bool)
        self.whole = take_probe(genomes, self.samples, self._bases)
        self.sex_contigs = find_sex_contigs(self.whole, genomes.contigs, subjects.build, self.stated)
        autosomal = self.whole.on(lambda contig: contig not in self.sex_contigs)
        self.probe = autosomal if len(autosomal.dosage) else self.whole
        """The autosomes, if the job has any. Its `dosage` is mended as faults are found."""

    @property
    def lists_every_base(self) -> bool:
        outlines = [self.genomes.outlines[each.sites.contig] for each in self.probe.stretches]
        return 2 * sum(outline.lists_every_base for outline in outlines) > len(outlines)

    def populations(self) -> list[np.ndarray]:
        """The columns of each."""
        return [np.flatnonzero(np.isin(self.samples, members)) for members in self.subjects.populations]

    def groups(self) -> list[np.ndarray]:
        """Populations too small to judge go together, with the unused samples that are no outgroup."""
        large = [columns for columns in self.populations() if len(columns) >= _FEWEST_IN_A_GROUP]
        rest = np.setdiff1d(np.flatnonzero(~self.is_outgroup), np.concatenate([NOBODY, *large]))
        return [*large, rest] if len(rest) else large

    def with_unprobed(self, found: np.ndarray) -> np.ndarray:
        """The samples of a mask. In a huge cohort, those not probed are as nearly all of their population."""
        chosen = [self.samples[found]]
        for members, columns in zip(self.subjects.populations, self.populations(), strict=True):
            if len(columns) and found[columns].mean() > 0.9:
                chosen.append(np.setdiff1d(members, self.samples))
        return np.unique(np.concatenate(chosen))

    def names(self, samples: np.ndarray) -> str:
        return listed([self.genomes.samples[sample] for sample in samples.tolist()], 4)

    def limit(self, limit: Limit, finding: str, mend: str) -> None:
        self.limits[limit] = f"{self.subjects.source}: {finding}. {mend}"

    def _bases(self, contig: str, start: int, end: int) -> Intervals:
        """Males' pseudoautosomal regions would hide that they have one X."""
        bases = self.subjects.own_masked(contig, start, end)
        return bases - pseudoautosomal(self.subjects.build, contig) or bases
