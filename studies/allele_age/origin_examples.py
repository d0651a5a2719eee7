"""Pairs of clades of simulated carriers, and whether they descend from different mutations."""

import numpy as np

from studies.allele_age.examples import Simulated
from studies.allele_age.observation import draw_flaws
from studies.allele_age.prior import Chance, draw_allele
from studies.learning.regions import neutral_haplotypes
from tmrca_dask.analyses.allele_age.model.grouping import SAMPLED_CARRIERS, Genealogy

RECURRENT_SHARE, OTHER_SWEEP_SHARE = 0.45, 0.55


def simulate_clades(seed: int, batch: int, alleles: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng([seed, batch, 1])
    chance, neutral = Chance(rng), neutral_haplotypes(min(alleles // 20 + 1, 30), rng)
    summaries, apart = [], []
    while alleles:
        recurs = chance(RECURRENT_SHARE)
        allele = draw_allele(chance, recurs or chance(OTHER_SWEEP_SHARE), recurs)
        if allele.derived.sum() < 8 or not (simulated := Simulated.draw(chance, allele, neutral)):
            continue
        alleles -= 1
        if not (focus := simulated.focus(draw_flaws(chance, len(allele.derived) // 2), rng)):
            continue
        carriers = rng.permutation(np.flatnonzero(focus.alleles == 1))[:SAMPLED_CARRIERS]
        genealogy = Genealogy(focus, carriers)
        if len(genealogy.clades) > 1:
            origin = simulated.simulation.origin[carriers] + 1
            main = np.array([np.bincount(origin[clade]).argmax() for clade in genealogy.clades])
            first, second = np.triu_indices(len(main), 1)
            summaries.append(genealogy.clade_summaries())
            apart.append((main[first] != main[second]) & (not allele.is_ancestral))
    return {"summaries": np.concatenate(summaries).astype(np.float16), "apart": np.concatenate(apart)}
