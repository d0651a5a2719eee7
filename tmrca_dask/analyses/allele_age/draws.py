"""One replicate's chains, for `AnalysisResults.draws`."""

import numpy as np

from tmrca_dask.analyses.allele_age.lookup import RowArrays, dated_rows
from tmrca_dask.analyses.section import Stored
from tmrca_dask.core.errors import InputError


def draws(
    stored: Stored, variant: str | None, population: str | None, replicate: int
) -> dict[str, np.ndarray]:
    """Each quantity's [chains, draws]."""
    row, *others = dated_rows(stored, variant, population)
    if others:
        raise InputError(f"{len(others) + 1:,} ages match. Name one `variant` and one `population`.")
    replicates = RowArrays(stored).chains(row)
    if not 0 <= replicate < len(replicates):
        raise InputError(f"There is no replicate {replicate}: they count from 0 to {len(replicates) - 1}.")
    return {"star_generations": replicates[replicate].astype(float)}
