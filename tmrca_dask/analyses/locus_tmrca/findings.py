"""What the loci's times say, in sentences."""

import numpy as np

from tmrca_dask.analyses.section import Stored, estimate, one_row, span, time_unit
from tmrca_dask.core.messages import counted

_NOUNS = {"individual": "genome", "pairs": "pair", "population": "population"}


def findings(stored: Stored) -> list[str]:
    groups, unit = stored.columns("groups"), time_unit(stored.job)
    noun = _NOUNS.get(stored.params.within, "group")
    names, index = np.unique(groups["group"], return_inverse=True)
    loci = span(np.bincount(index, np.nan_to_num(groups["loci"])), whole=True)
    found = [f"{loci} loci were measured in {'each of ' * (names.size > 1)}{counted(names.size, noun)}."]
    done = groups["status"] == "done"
    for chromosomes in list(dict.fromkeys(groups["chromosomes"][done]))[:3]:
        rows = np.flatnonzero(done & (groups["chromosomes"] == chromosomes))
        means = groups["mean_generations"][rows]
        young, old = (
            f"{estimate(row, 'mean', unit)} in {row['group']}"
            for row in (one_row(stored, "groups", rows[end]) for end in (means.argmin(), means.argmax()))
        )
        extent = f"runs from {young} to {old}" if rows.size > 1 else f"is {young}"
        found.append(f"On {chromosomes}, the mean TMRCA of a locus {extent}.")
    if unfitted := int((~done).sum()):
        found.append(
            f"No distribution of times was fitted for {counted(unfitted, 'group')}, and the table says why."
        )
    return found
