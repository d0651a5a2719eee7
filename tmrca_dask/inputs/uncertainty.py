"""How far the true rates may lie from those that a job gives."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field

from tmrca_dask.core.bounds import Z_95
from tmrca_dask.core.model import Model


def _factor(value: float) -> float:
    if value < 1:
        raise ValueError(
            f"{value:g} is under 1. Give a factor: 1 for a rate that is known, 1.2 for one within 20%, "
            "2 for one between half and twice the value given"
        )
    return value


Factor = Annotated[float, AfterValidator(_factor), Field(le=100)]


class Uncertainty(Model):
    """Each true value lies within this factor of the given one, with 95% probability (log-normal)."""

    mutation_rate: Factor = 1.0
    """The factor for `mutation_rate`."""
    recombination: Factor = 1.0
    """The factor for the recombination rate, or for the map's scale."""
    generation_years: Factor = 1.0
    """The factor for `generation_years`. It widens only the intervals in years."""

    @property
    def mutation_rate_log_sd(self) -> float:
        return math.log(self.mutation_rate) / Z_95

    @property
    def recombination_log_sd(self) -> float:
        return math.log(self.recombination) / Z_95

    @property
    def generation_years_log_sd(self) -> float:
        return math.log(self.generation_years) / Z_95

    def time_log_sd(self, mutation_share: float) -> float:
        """Of a time that rests on the mutation rate by this share, and on recombination by the rest."""
        return math.hypot(
            mutation_share * self.mutation_rate_log_sd, (1 - mutation_share) * self.recombination_log_sd
        )
