"""The ends of 95% intervals."""

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959964


def widened(estimate: ArrayLike, bound: ArrayLike, log_sd: ArrayLike) -> np.ndarray:
    """An interval's end, once a log-normal factor of this standard deviation is allowed for too."""
    if not np.any(log_sd):
        return np.asarray(bound)
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = np.log(np.divide(bound, estimate))
        return np.asarray(estimate * np.exp(np.copysign(np.hypot(reach, np.multiply(Z_95, log_sd)), reach)))
