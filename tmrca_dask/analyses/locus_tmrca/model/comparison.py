"""Groups' mean times and their ratios, with intervals from a jackknife over stretches of genome."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tmrca_dask.analyses.locus_tmrca.mixture import MIN_LOCI

_LEVEL_ERROR = 0.02
_STRETCHES = 30


@dataclass(frozen=True)
class GroupTimes:
    """A group's time at each locus, not shrunk: shrinking would hide how uncertain their mean is."""

    times: np.ndarray
    exposure: np.ndarray
    """Zero at loci that the group lacks."""
    level_error: float = 0.0
    """The standard error, in log time, of a factor that all its times share."""

    def at_level(self, mean: float) -> "GroupTimes":
        """Tang's times run high in large samples with few mutations, so the posteriors set their mean."""
        if not self.times.any():
            return self
        factor = mean / np.average(self.times, weights=self.exposure)
        return GroupTimes(self.times * factor, self.exposure, _LEVEL_ERROR + abs(np.log(factor)) / 4)

    def mean(self) -> dict[str, float]:
        seen = self.exposure > 0
        mean, low, high = _ratio((self.times * self.exposure)[seen], self.exposure[seen], self.level_error)
        return {"mean_generations": mean, "mean_low_generations": low, "mean_high_generations": high}

    def against(self, other: "GroupTimes") -> dict[str, float]:
        """Both means weight each shared locus alike, so what the groups' masks differ in cancels."""
        weights = np.minimum(self.exposure, other.exposure)
        shared = np.flatnonzero(weights)
        own, theirs = ((group.times * weights)[shared] for group in (self, other))
        if shared.size < MIN_LOCI or not (own.any() and theirs.any()):
            return {"shared_loci": shared.size}
        ratio, low, high = _ratio(own, theirs, np.hypot(self.level_error, other.level_error))
        return {
            "shared_loci": shared.size,
            "mean_generations": own.sum() / weights.sum(),
            "other_mean_generations": theirs.sum() / weights.sum(),
            "ratio": ratio,
            "ratio_low": low,
            "ratio_high": high,
        }


def _ratio(above: np.ndarray, below: np.ndarray, level_error: float) -> tuple[float, float, float]:
    """The ratio of two sums and its 95% interval, by the infinitesimal jackknife of its logarithm."""
    stretches = min(_STRETCHES, above.size)
    if stretches < 2 or not above.any():
        return above.sum() / below.sum(), np.nan, np.nan
    firsts = np.arange(stretches) * above.size // stretches
    pulls = np.add.reduceat(above / above.sum() - below / below.sum(), firsts)
    error = np.sqrt(pulls @ pulls * stretches / (stretches - 1) + level_error**2)
    factor = np.exp(round(stdtrit(stretches - 1, 0.975), 3) * error)
    ratio = above.sum() / below.sum()
    return ratio, ratio / factor, ratio * factor
