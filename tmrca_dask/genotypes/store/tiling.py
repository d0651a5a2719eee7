"""Whether a file's records tile its contigs, as those of a gVCF or an all-sites VCF do."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.parse.records import Records
from tmrca_dask.genotypes.parse.traits import Kind

_FEWEST_TO_JUDGE = 20


class Tiling(NamedTuple):
    """Counts of records. A reference record has no ALT allele, and any other is a variant."""

    records: int = 0
    abutting: int = 0
    """Those that start at the base after the one before."""
    reference_records: int = 0
    reference_bp: int = 0
    preceded: int = 0
    """Variants with a reference record that ends at the base before."""
    followed: int = 0
    """Variants with a reference record that starts at the base after."""
    backward: int = 0
    """Reference records whose END is before their POS."""

    @staticmethod
    def of(records: Records, rows: slice) -> "Tiling":
        position, end, info_end = records.position[rows], records.end[rows], records.info_end[rows]
        reference = records.kind[rows] == Kind.REFERENCE
        return Tiling(
            len(position),
            int(np.count_nonzero(position[1:] == end[:-1] + 1)),
            int(reference.sum()),
            int((end - position + 1)[reference].sum()),
            int(np.isin(position[~reference] - 1, end[reference]).sum()),
            int(np.isin(end[~reference] + 1, position[reference]).sum()),
            int(np.count_nonzero(reference & (info_end > 0) & (info_end < position))),
        )

    @staticmethod
    def total(tilings: Iterable["Tiling"]) -> "Tiling":
        return Tiling(*map(sum, zip(*tilings, strict=True)))

    @property
    def _has_blocks(self) -> bool:
        """Blocks lie between the variants. Deletions that have lost their ALT lie anywhere."""
        in_blocks_bp, beside = self.reference_bp - self.reference_records, max(self.preceded, self.followed)
        return in_blocks_bp > self.records and 4 * beside >= self.records - self.reference_records

    @property
    def lists_every_base(self) -> bool:
        return self._has_blocks or (self.reference_records > 0 and 2 * self.abutting > self.records)

    def check_ends(self, url: str) -> None:
        """Refuses blocks whose END did not move with their POS. What they cover can't be recovered."""
        if 50 * self.backward > self.records:
            evidence = f"{self.backward:,} of its reference blocks have an END before their POS"
        elif self._has_blocks and self.followed >= max(5 * self.preceded, _FEWEST_TO_JUDGE):
            evidence = "its reference blocks do not end where the next variant starts"
        else:
            return
        raise InputError(
            f"{storage.redact(url)}: {evidence}, as when a liftover moves POS and leaves INFO/END. Use the "
            "gVCF on the build that it was called on, or keep the variants alone (`bcftools view -c1`) "
            "and give the lifted callable regions as `mask.include`."
        )
