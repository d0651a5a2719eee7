"""The cost of dating each further variant and population, beside tsinfer + tsdate and the paper's sampler.

Ours is a whole job on one warm worker, reading and collecting included: the CPU time for many variants less
that for a few. Each variant is a simulated sweep on a 1 Mb contig of its own, among 300 haplotypes.
"""

import itertools
import json
import shutil
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness
from tests.support.star_model import papers_chain, plain_flank
from tmrca_dask import api
from tmrca_dask.analyses.allele_age.in_memory import date_haplotypes
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import diagnose
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarModel, fit_published
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, select_side
from tmrca_dask.simulate import Population, Scenario, Simulated, Sweep, simulate, write_inputs

RATE, SIZE = 1e-8, 10_000.0
# Each has over 100 carriers. The jobs differ by whole rounds of these.
SWEEPS = [Sweep(advantage, frequency) for advantage in (0.005, 0.01, 0.02, 0.05) for frequency in (0.4, 0.8)]
ROUNDS = 5
MODES = {"smith2018": {"model": "smith2018"}, "by default": {}, "without origins": {"origins": False}}
PEER_SCRIPT = """
import json, sys, time, numpy, tsdate, tsinfer, zarr
seconds = []
for store in [sys.argv[1], *sys.argv[1:]]:
    start = time.process_time()
    ancestral = numpy.asarray(zarr.open(store)["variant_allele"][:, 0]).astype(str)
    trees = tsinfer.infer(tsinfer.VariantData(store, ancestral))
    tsdate.date(tsdate.preprocess_ts(trees), mutation_rate=1e-8)
    seconds.append(time.process_time() - start)
print(json.dumps(seconds[1:]))
"""


def job(folder: Path, variants: list[str], **keys: object) -> Path:
    shutil.rmtree(folder / "results", ignore_errors=True)
    return harness.write_job(
        folder / "job.yaml",
        genomes="genomes.vcz",
        output="results",
        mutation_rate=RATE,
        recombination={"rate": RATE},
        analyses={"ages": {"kind": "allele_age", "variants": variants, **keys}},
    )


def further_seconds(folder: Path, variants: list[str], keys: dict[str, object]) -> float:
    def run(count: int) -> None:
        ages = api.run(job(folder, variants[:count], **keys), workers=0)["ages"].table("ages")
        assert (ages.status == "done").all(), ages

    few, many = (
        harness.best_seconds(partial(run, count), clock=time.process_time)
        for count in (len(SWEEPS), len(variants))
    )
    return (many - few) / (len(variants) - len(SWEEPS))


def peer_seconds(peers: Path, folder: Path, contigs: list[str]) -> float:
    """The mean over windows, once warm. Converting their input is not counted."""
    stores = [folder / f"peer{contig}.vcz" for contig in contigs]
    for contig, store in zip(contigs, stores, strict=True):
        harness.command(peers / "bin/vcf2zarr", "convert", "-Q", folder / f"{contig}.vcf.gz", store)
    return float(np.mean(json.loads(harness.command(peers / "bin/python", "-c", PEER_SCRIPT, *stores))))


def seconds_per_effective_draw(sweep: Simulated, iterations: int = 400) -> tuple[float, float]:
    """Ours, then the paper's in NumPy. Its chain starts at our answer, and is not charged for its warm-up."""
    truth, rng = sweep.truths[0], np.random.default_rng(1)
    rows = sweep.position != truth.position
    offset = sweep.position[rows] - truth.position
    region = Region(sweep.haplotypes[rows], offset, offset * RATE, offset.astype(float))
    carriers, panel = sweep.columns(truth, 1)[:100], sweep.columns(truth, 0)[:20]
    fit = fit_published(region, carriers, panel, StarModel(RATE, SIZE), rng)
    ours = harness.best_seconds(
        lambda: fit_published(region, carriers, panel, StarModel(RATE, SIZE), rng), clock=time.process_time
    )
    flanks = [plain_flank(select_side(region, side, carriers, panel), RATE, SIZE) for side in range(2)]
    ancestors = [(side.ancestor > 0.5).astype(int) for side in fit.sides]
    start = time.process_time()
    draws = papers_chain(
        flanks, ancestors, fit.draws.mean(), (1, 1e5), 2.4 * fit.draws.std(), iterations, rng
    )
    return ours / fit.ess, (time.process_time() - start) / diagnose(draws[None])[0]


def report_scaling() -> None:
    sweep = simulate(Scenario((Population("POP", 2_000, Sweep(0.05, 0.6)),), length_bp=2_000_000), seed=1)
    arguments = (sweep.haplotypes, sweep.position, sweep.truths[0].position)

    def seconds(**keys: object) -> float:
        keys = {"window_bp": 500_000, "carriers": 100, "panel": 50, "replicates": 1} | keys
        work = partial(date_haplotypes, *arguments, mutation_rate=RATE, recombination_rate=RATE, **keys)
        return harness.best_seconds(work, clock=time.process_time)

    print("\n| Model | Grown | By | Cost grows by |\n|---|---|---|---|")
    growths = (("window_bp", 2_000_000, 4), ("carriers", 1_000, 10), ("panel", 500, 10))
    for model, (key, value, factor) in itertools.product(("smith2018", "calibrated"), growths):
        growth = seconds(model=model, **{key: value}) / seconds(model=model)
        print(f"| {model} | {key} | {factor} | {growth:.1f} |")


def report_origins() -> None:
    """Two origins, each with half of the carriers. Python's own allocations are the memory."""
    populations = tuple(Population(name, 3_000, Sweep(0.05, 0.8), 2_500) for name in "AB")
    both = simulate(Scenario(populations, 400_000, split_generations=800), seed=1)
    print("\n| Carriers | Origins found | CPU seconds, with their ages | Peak MB |\n|---|---|---|---|")
    for step in (10, 1):
        genotypes = both.haplotypes.reshape(len(both.position), -1, 2)[:, ::step].copy()
        work = partial(
            date_haplotypes, genotypes, both.position, 200_000, mutation_rate=RATE, recombination_rate=RATE
        )
        seconds = harness.best_seconds(work, clock=time.process_time)
        tracemalloc.start()
        found, peak_bytes = work(), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"| {round(found.frequency * 6_000 / step):,} | {found.origin.max()} | {seconds:.2f} | "
            f"{peak_bytes / 1e6:.0f} |"
        )


def main() -> None:
    peers = harness.parser(__doc__).parse_args().peers
    sweeps = {
        str(number): simulate(Scenario((Population("POP", 300, sweep),)), seed=number)
        for number, sweep in enumerate(SWEEPS * ROUNDS, 1)
    }
    variants = [f"{contig}:{sweep.truths[0].position}:G" for contig, sweep in sweeps.items()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, sweeps.items())
        api.import_genomes(
            [folder / f"{contig}.vcf.gz" for contig in sweeps], folder / "genomes.vcz", workers=0
        )
        peer = peer_seconds(peers, folder, list(sweeps)[: len(SWEEPS)]) if peers else float("nan")
        rows = [
            (
                f"A further variant, {name}",
                further_seconds(folder, variants, keys),
                "tsinfer + tsdate",
                peer,
            )
            for name, keys in MODES.items()
        ]
        ours, papers = seconds_per_effective_draw(sweeps["5"])
        harness.report([*rows, ("An effective draw", ours, "the paper's sampler in NumPy", papers)])
        usage = harness.watch(*harness.TMRCA, "run", job(folder, variants), "--workers", 1)
    print(f"\nA worker's peak memory: {usage.worker_bytes / 1e6:.0f} MB")
    report_scaling()
    report_origins()


if __name__ == "__main__":
    main()
