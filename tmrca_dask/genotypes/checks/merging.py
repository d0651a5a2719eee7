"""Files of variants that were called apart and then merged, with `./.` wherever one had no record."""

import numpy as np

_FEWEST_SITES = 20
_MOST_BATCHES = 16


def merged_genomes(dosage: np.ndarray) -> np.ndarray:
    """bool[samples]: those that are missing where others are called, and next to never reference."""
    missing = dosage < 0
    silent = np.sum(missing[~missing.all(axis=1)], axis=0)
    called = len(dosage) - missing.sum(axis=0)
    reference = np.sum(dosage == 0, axis=0)
    return (np.minimum(silent, called) >= _FEWEST_SITES) & (reference < 0.02 * np.minimum(silent, called))


def merged_cohorts(dosage: np.ndarray, used: np.ndarray) -> list[np.ndarray]:
    """Sets of samples that are all missing at scattered sites, and either have a variant at every other site
    or lack only unused samples' own. Samples that were not sequenced somewhere are missing in runs instead.
    """
    missing = dosage < 0
    waiting, cohorts = missing.sum(axis=0) >= _FEWEST_SITES, []
    if not waiting.any():
        return []
    scores = missing - missing.mean(axis=0, dtype=np.float32)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
    for _ in range(_MOST_BATCHES):
        if not waiting.any():
            break
        seed = int(np.argmax(waiting))
        members = waiting & (scores[:, seed] @ scores > 0.25)
        members[seed] = True
        waiting &= ~members
        silent = np.asarray(missing[:, members].all(axis=1) & ~missing.all(axis=1))
        if members.sum() < 2 or silent.sum() < _FEWEST_SITES:
            continue
        scattered = np.sum(silent[1:] != silent[:-1]) > len(silent) * silent.mean() * (1 - silent.mean())
        invariant = np.sum(dosage[:, members].max(axis=1) == 0)
        of_unused = not (used & ~members).any() and members[used].any()
        # An array's samples lack most of the common variants too.
        others = dosage[:, ~members]
        common = (np.sum(others > 0, axis=1) >= 4) & (np.sum((others == 0) | (others == 1), axis=1) >= 4)
        is_sparse = common.sum() >= _FEWEST_SITES and silent[common].mean() > 0.6
        if scattered and not is_sparse and (of_unused or invariant < 0.02 * silent.sum()):
            cohorts.append(np.flatnonzero(members))
    return cohorts
