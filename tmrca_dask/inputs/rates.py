"""Rates as users give them. One in another unit is refused, with its conversion."""

from typing import Annotated

from pydantic import AfterValidator, Field

CM_PER_MB = 1e-8
"""In Morgans per base."""
MAX_RATE = 1000 * CM_PER_MB
_MIN_RATE = 1e-13
_MAX_MUTATION_RATE = 1e-4


def _recombination_rate(rate: float) -> float:
    if rate > MAX_RATE:
        readings = [f"If it is in cM/Mb, write {rate * CM_PER_MB:.6g}"]
        if rate < 0.1:
            readings += [f"if in Morgans per Mb, {rate / 1e6:.6g}", "if it is rho per base, divide it by 4N"]
        raise ValueError(f"{rate:g} is too high for a rate per base per generation. {'; '.join(readings)}")
    if rate < _MIN_RATE:
        raise ValueError(f"{rate:g} is too low for a rate per base per generation: 1 cM/Mb is 1e-8")
    return rate


def _mutation_rate(rate: float) -> float:
    if rate > _MAX_MUTATION_RATE:
        reading = f"If it is per Mb, write {rate / 1e6:.6g}; if it is theta per base, divide it by 4N"
        if rate >= 0.1:
            reading = f"If it is in units of 1e-8, write {rate * 1e-8:.6g}"
        raise ValueError(f"{rate:g} is too high for a rate per base per generation. {reading}")
    if rate < _MIN_RATE:
        raise ValueError(f"{rate:g} is too low for a rate per base per generation: humans have about 1.3e-8")
    return rate


RecombinationRate = Annotated[float, AfterValidator(_recombination_rate)]
MutationRate = Annotated[float, AfterValidator(_mutation_rate)]
EffectiveSize = Annotated[float, Field(ge=2, le=1e12)]
