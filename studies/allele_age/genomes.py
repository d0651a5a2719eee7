"""A run's genomes. They are kept on disk, so that a study resumes, and new weights are soon judged."""

import pickle
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from cyvcf2 import VCF

from studies.allele_age.scenarios import Condition
from tests.support.vcf import write_vcf
from tmrca_dask.core.identity import digest
from tmrca_dask.simulate import Scenario, Simulated


def genomes(folder: Path, condition: Condition, run: int, seed: int) -> tuple[Scenario, Simulated]:
    path = folder / "genomes" / f"{digest(condition.twin or condition.name, seed)}-{run}.pickle"
    if not path.exists():
        scenario, simulated = condition.draw(run, seed)
        calls = _statistically_phased(simulated) if condition.phase == "shapeit4" else simulated.haplotypes
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_bytes(pickle.dumps((scenario, replace(simulated, haplotypes=np.packbits(calls, axis=1)))))
        draft.replace(path)
    scenario, packed = pickle.loads(path.read_bytes())
    calls = np.unpackbits(packed.haplotypes, axis=1, count=len(packed.population)).view(np.int8)
    return scenario, replace(packed, haplotypes=calls)


def without_phase(calls: np.ndarray) -> np.ndarray:
    return np.sort(calls.reshape(len(calls), -1, 2), axis=2).reshape(calls.shape)


def _statistically_phased(simulated: Simulated) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        write_vcf(
            Path(folder, "in.vcf"), simulated.position, without_phase(simulated.haplotypes), phased=False
        )
        for command in (
            "bcftools view --output-type b --output in.bcf in.vcf",
            "bcftools index in.bcf",
            "shapeit4 --input in.bcf --region 1 --sequencing --output out.bcf",
        ):
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        return np.array(
            [record.genotype.array()[:, :2].ravel() for record in VCF(f"{folder}/out.bcf")], np.int8
        )
