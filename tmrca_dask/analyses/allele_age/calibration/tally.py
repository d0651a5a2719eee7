"""What is counted, alike on the carriers' haplotypes and on simulated genealogies.

Going outwards, the carriers form groups that share a haplotype. Row 0 of a tally is the main group, whose
haplotype is the ancestor's. Row 1 is the sum of the groups that broke away together, and of their offshoots.
"""

import numpy as np

from tmrca_dask.core.jit import kernel

MORGANS, MUTABILITY, BREAKS, MUTATIONS, SHARED = range(5)
TALLY_SHAPE = (2, 5)
FOLLOWED_SHARE = 0.06


def fewest_followed(carriers: int) -> int:
    """A smaller group is followed no further."""
    return max(2, round(FOLLOWED_SHARE * carriers))


def tally_generations(tally: np.ndarray) -> np.ndarray:
    """The star genealogy's posterior mean age, for one tally or a stack of them."""
    main = tally[..., 0, :]
    return (main[..., BREAKS] + main[..., MUTATIONS] + 1) / (
        main[..., MORGANS] + main[..., MUTABILITY] + 1e-12
    )


@kernel(inline=True)
def count_exposure(tally: np.ndarray, row: int, size: int, morgans: float, mutability: float) -> None:
    tally[row, MORGANS] += size * morgans
    tally[row, MUTABILITY] += size * mutability


@kernel(inline=True)
def count_event(tally: np.ndarray, row: int, changed: int, size: int, is_mutation: bool) -> None:
    """An event on the branch above `changed` carriers of a group. It is charged to the smaller part."""
    minority = min(changed, size - changed)
    tally[row, MUTATIONS if is_mutation else BREAKS] += minority
    if minority > 1:
        # In proportion to the quartets that it splits two and two, which holds at any size of sample.
        rest = float(size - minority)
        tally[row, SHARED] += (
            2 * minority * (minority - 1) * rest * (rest - 1) / ((size - 1.0) * (size - 2) * (size - 3))
        )
