"""A fit of the star genealogy, as the arrays and totals that are stored."""

import numpy as np

from tmrca_dask.analyses.allele_age.dating.interface import StarEvidence
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import ENOUGH_ESS
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarFit, tract_ends
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region


def wanted_ess(replicate: int) -> int:
    """The first replicate alone has enough, so that no replicate depends on how many there are."""
    return 100 if replicate else ENOUGH_ESS


def star_evidence(
    fit: StarFit, region: Region, carriers: np.ndarray, mutation_rate: float, replicate: int
) -> StarEvidence:
    """`carriers` are the locus's columns. A censored tract adds its length, but no break."""
    evidence = StarEvidence(
        star=fit.draws.astype(np.float32),
        star_generations=fit.draws.mean(),
        ess=fit.ess,
        rhat=fit.rhat,
        breaks=sum((1 - side.censored).sum() for side in fit.sides),
        tract_morgans=sum(side.tract_morgans.sum() for side in fit.sides),
        mutation_count=sum(side.mutation_probability.sum() for side in fit.sides),
        tract_mutability=mutation_rate * sum(side.tract_bp.sum() for side in fit.sides),
        tracts=_tracts(fit, region, carriers),
    )
    if replicate == 0:
        evidence["ancestor"], evidence["mutations"] = _ancestor(fit, region), _mutations(fit, region)
    return evidence


def _tracts(fit: StarFit, region: Region, carriers: np.ndarray) -> dict[str, np.ndarray]:
    tracts = {"column": carriers.astype(np.int32)}
    for name, side in zip(("left", "right"), fit.sides, strict=True):
        ends = tract_ends(region.offset_bp[side.side.rows[: side.reach]])
        tracts[f"{name}_offset"] = np.rint(ends[side.kept].mean(axis=0)).astype(np.int32)
        tracts[f"{name}_censored"] = side.censored.astype(np.float16)
    return tracts | {"mutations": (fit.sides[0].mutations + fit.sides[1].mutations).astype(np.float16)}


def _ancestor(fit: StarFit, region: Region) -> dict[str, np.ndarray]:
    """At each site that some tract may cover, from left to right: the likelier allele."""
    halves = []
    for side, step in zip(fit.sides, (-1, 1), strict=True):
        sites = np.flatnonzero(side.covered > 0)[::step]
        ones = side.ancestor[sites]
        rows, codes = side.side.rows[sites], side.side.codes[sites, (ones > 0.5).astype(int)]
        halves.append(
            {
                "offset": region.offset_bp[rows].astype(np.int32),
                **(
                    {"code": codes}
                    if region.bases is None
                    else {"base": region.bases[rows, codes].view(np.uint8)}
                ),
                "probability": np.maximum(ones, 1 - ones).astype(np.float16),
                "covered": side.covered[sites].astype(np.float16),
            }
        )
    return _joined(halves)


def _mutations(fit: StarFit, region: Region) -> dict[str, np.ndarray]:
    return _joined(
        [
            {
                "offset": region.offset_bp[side.side.rows[side.mutation_site]].astype(np.int32),
                "carrier": side.mutation_carrier.astype(np.int32),
                "probability": side.mutation_probability.astype(np.float16),
            }
            for side in fit.sides
        ]
    )


def _joined(halves: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([half[name] for half in halves]) for name in halves[0]}
