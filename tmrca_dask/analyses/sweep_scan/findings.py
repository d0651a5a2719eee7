"""What a scan says, in sentences."""

import numpy as np

from tmrca_dask.analyses.section import Columns, Stored, estimate, rounded, span, time_of, time_unit
from tmrca_dask.core.messages import counted

_NAMED = 3


def findings(stored: Stored, candidates: Columns) -> list[str]:
    """`candidates` have their ages, and the strongest come first."""
    populations, unit = stored.columns("populations"), time_unit(stored.job)
    done = populations["status"] == "done"
    count, found = candidates["variant"].size, []
    if done.any():
        found.append(
            f"A scan of {span(populations['scored_sites'][done], whole=True)} SNPs in "
            f"{'each of ' * int(done.sum() > 1)}{counted(done.sum(), 'population')} found "
            f"{counted(count, 'candidate sweep') if count else 'no candidate sweep'}."
        )
    for index in range(min(count, _NAMED)):
        row = {name: values[index] for name, values in candidates.items()}
        details = [f"a score of {rounded(row['score'])}"]
        for column, words in (("q_value", "a q value"), ("frequency", "a frequency")):
            details += [f"{words} of {rounded(row[column])}"] if np.isfinite(row.get(column, np.nan)) else []
        found.append(
            f"{'Next' if index else 'The strongest'} is {row['variant']} in {row['population']}, with "
            f"{' and '.join(details)}. "
            f"The site's 95% interval is {row['site_low']:,.0f} to {row['site_high']:,.0f}."
            + f" Its TMRCA is {estimate(row, 'tmrca', unit)}."
            * int(np.isfinite(time_of(row, "tmrca", unit)))
        )
    if missed := int((~done).sum()):
        found.append(f"{counted(missed, 'population')} could not be scanned, and the table says why.")
    return found
