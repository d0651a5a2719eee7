"""Per-locus TMRCA against scikit-allel, PSMC and Gamma-SMC, and its memory at full scale."""

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import allel
import msprime
import numpy as np
import pyarrow.parquet as pq
import zarr

from benchmarks import harness
from studies.locus_tmrca import genomes, peers
from tmrca_dask import api
from tmrca_dask.analyses.locus_tmrca.in_memory import contig_stretch
from tmrca_dask.analyses.locus_tmrca.model.lattice import PairSequence
from tmrca_dask.analyses.locus_tmrca.model.linked import (
    Lattices,
    Rates,
    decode_pairs,
    fit_linked,
    pair_times,
)
from tmrca_dask.analyses.locus_tmrca.model.population_kernels import mutate_trees, simulate_trees
from tmrca_dask.api import jobs
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.engine.inputs import JobInputs
from tmrca_dask.simulate.files import write_vcf
from tmrca_dask.simulate.scenario import Simulated

LOCUS_BP = 1000
PAPER_LOCI = 37_574
REPEAT_BP = 5_000_000
_copies = itertools.count()


def write_genomes(folder: Path, stretches: int, samples: int, theta: float, contigs: int = 1) -> list[Path]:
    """VCFs in which each 1,000 bases have a coalescent tree of their own."""
    folder.mkdir()
    rng, tips = np.random.default_rng(1), 2 * samples
    for contig, part in enumerate(np.array_split(np.arange(stretches), contigs), 1):
        ranks, times = np.empty((part.size, tips - 1), np.int16), np.empty((part.size, tips - 1))
        simulate_trees(0.0, rng, ranks, times)
        lengths = np.cumsum(np.diff(times, prepend=0) * np.arange(tips, 1, -1), axis=1)
        mutations = rng.poisson(lengths[:, -1] * theta / 2)
        calls = np.empty((mutations.sum(), tips), np.int8)
        mutate_trees(ranks, lengths, mutations, 1.0, rng, calls)
        ends = mutations.cumsum()
        # Relatives sit side by side as simulated, which would flatter the compressor.
        for first, last in zip(ends - mutations, ends, strict=True):
            calls[first:last] = calls[first:last, rng.permutation(tips)]
        position = np.concatenate(
            [LOCUS_BP * at + 1 + np.arange(n) * LOCUS_BP // max(n, 1) for at, n in enumerate(mutations)]
        )
        populations = np.full(tips, "P")
        whole = np.array([0.0, part.size * LOCUS_BP])
        write_vcf(
            folder / f"{contig}.vcf.gz",
            str(contig),
            Simulated(position, calls, populations, whole, whole * 1e-8),
        )
    return sorted(folder.iterdir())


def make_store(folder: Path, stretches: int, samples: int) -> Path:
    api.import_genomes(write_genomes(folder, stretches, samples, theta=1), folder / "store.vcz", workers=0)
    return folder / "store.vcz"


def job(store: Path, within: str, gap_bp: int, model: str = "king2016") -> dict[str, object]:
    loci = {
        "kind": "locus_tmrca",
        "loci": {"length_bp": LOCUS_BP, "gap_bp": gap_bp},
        "within": within,
        "model": model,
    }
    return {
        "genomes": str(store),
        "output": f"{store}.results",
        "mutation_rate": 1e-8,
        "analyses": {"loci": loci},
    }


def cold_seconds(work: Callable[[Path], object], store: Path) -> float:
    """On fresh copies of the store, so that no run gains from the chunks that an earlier one decoded."""
    copies = iter([shutil.copytree(store, store.with_name(f"{next(_copies)}.vcz")) for _ in range(4)])
    return harness.best_seconds(lambda: work(next(copies)), 4, time.process_time)


def our_counts(store: Path, gap_bp: int) -> int:
    """The first stage, from opening the store to each block's differences and callable lengths."""
    inputs = JobInputs(jobs.as_job(job(store, "individual", gap_bp)))
    stage = next(inputs.analysis("loci", inputs.study(serial_map)).stages({}))
    rng = np.random.default_rng(0)
    return sum(int(stage.compute(unit.task, rng)["differences"].sum()) for unit in stage.units())


def our_population(store: Path) -> None:
    """From opening the store to the finished tables."""
    api.run(job(store, "population", 0), workers=0, report=False)


def allel_counts(store: Path, gap_bp: int) -> int:
    """Reads one chunk at a time, and looks only at the sites within loci."""
    root = zarr.open_group(store, mode="r")
    genotypes = root["call_genotype"]
    locus, offset = np.divmod(root["variant_position"][:] - 1, LOCUS_BP + gap_bp)
    counts = np.zeros((locus[-1] + 1, genotypes.shape[1]), np.int32)
    for start in range(0, locus.size, genotypes.chunks[0]):
        rows = slice(start, start + genotypes.chunks[0])
        if (inside := offset[rows] < LOCUS_BP).any():
            calls = genotypes[rows]
            heterozygous = allel.GenotypeArray(calls if inside.all() else calls[inside]).is_het()
            loci, firsts = np.unique(locus[rows][inside], return_index=True)
            counts[loci] += np.add.reduceat(heterozygous, firsts, axis=0, dtype=np.int32)
    return int(counts.sum())


def allel_distances_seconds(store: Path) -> float:
    """`pairwise_distance` alone, on haplotypes that are already in memory."""
    root = zarr.open_group(store, mode="r")
    haplotypes = allel.GenotypeArray(root["call_genotype"][:]).to_haplotypes().values
    loci = np.split(haplotypes, np.flatnonzero(np.diff((root["variant_position"][:] - 1) // LOCUS_BP)) + 1)

    def seconds(metric: str, chosen: list[np.ndarray]) -> float:
        return harness.best_seconds(
            lambda: all(allel.pairwise_distance(locus, metric).size for locus in chosen), 1, time.process_time
        )

    return seconds(
        min(("hamming", "cityblock", "sqeuclidean"), key=lambda metric: seconds(metric, loci[:500])), loci
    )


def comparisons(folder: Path) -> Iterator[tuple[str, float, str, float]]:
    stores = {
        samples: make_store(folder / str(samples), stretches, samples)
        for samples, stretches in ((100, PAPER_LOCI), (1000, 8000))
    }
    for (samples, store), gap_bp in itertools.product(stores.items(), (0, 50_000)):
        assert our_counts(store, gap_bp) == allel_counts(store, gap_bp)
        ours, theirs = (
            cold_seconds(partial(count, gap_bp=gap_bp), store) for count in (our_counts, allel_counts)
        )
        yield (
            f"Counting, {samples:,} genomes, loci {gap_bp:,} bases apart",
            ours,
            "scikit-allel and NumPy",
            theirs,
        )
    theirs = allel_distances_seconds(stores[100])
    for name, work in (
        ("analysis", our_population),
        ("job, with its report", lambda copy: api.run(job(copy, "population", 0), workers=0)),
    ):
        yield (
            f"Population {name}, n = 200, {PAPER_LOCI:,} loci",
            cold_seconds(work, stores[100]),
            "pairwise_distance alone",
            theirs,
        )


def decoding(
    folder: Path, psmc: Path | None, gamma_smc: Path | None
) -> Iterator[tuple[str, float, str, float]]:
    """Seconds for each pair and Gb, with every 1,000 bases a locus."""
    for name in ("constant", "bottleneck"):
        contigs = genomes.simulate(genomes.SCENARIOS[name], 4, 1, folder)
        genome_gb = len(contigs) * genomes.CONTIG_BP / 1e9
        decode_seconds, fit_seconds = (each / genome_gb for each in our_decoding(contigs))
        if gamma_smc:
            own = peers.gamma_smc(gamma_smc, contigs, folder).decode_seconds / 10 / genome_gb
            yield f"Decoding, {name}", decode_seconds, "Gamma-SMC, 10 pairs, every 100 bases", own
            fastest = peers.gamma_smc_at_its_fastest(gamma_smc, contigs, folder)
            yield f"Decoding, {name}", decode_seconds, "Gamma-SMC, 190 pairs, every 1,000 bases", fastest
        if psmc:
            theirs = sum(peers.psmc(psmc, contigs, 0, folder)[1:]) / genome_gb
            yield f"Fitting and decoding, {name}", decode_seconds + fit_seconds, "PSMC", theirs


def our_decoding(contigs: list[genomes.Contig]) -> tuple[float, float]:
    """For the average genome: from the positions of its differences to the loci's intervals, and to fit."""
    starts = np.arange(0, genomes.CONTIG_BP, LOCUS_BP)
    lattices = Lattices([contig_stretch(each.callable, starts, starts + LOCUS_BP) for each in contigs])
    differs = [each.haplotypes[:, ::2].T != each.haplotypes[:, 1::2].T for each in contigs]
    sequences = [
        [
            [PairSequence(np.diff(each.position[own] - 1, prepend=0))]
            for each, own in zip(contigs, genome, strict=True)
        ]
        for genome in zip(*differs, strict=True)
    ]

    def fit() -> list:
        return [fit_linked(lattices, each, Rates(genomes.MUTATION_RATE)) for each in sequences]

    def decode() -> None:
        for model, each in zip(models, sequences, strict=True):
            for *_, (decoded,) in decode_pairs(model, lattices, each):
                pair_times(model, decoded.mean, decoded.variance)

    models = fit()
    decode_seconds, fit_seconds = (harness.best_seconds(work, 3, time.process_time) for work in (decode, fit))
    return decode_seconds / len(sequences), fit_seconds / len(sequences)


def full_scale(folder: Path, samples: int, megabases: int, gap_bp: int) -> None:
    """The linked model on one contig: a simulated stretch over and over, its haplotypes shuffled anew."""
    trees = msprime.sim_ancestry(
        samples, population_size=10_000, sequence_length=REPEAT_BP, recombination_rate=1e-8, random_seed=1
    )
    trees = msprime.sim_mutations(trees, 1e-8, model="binary", random_seed=1)
    stretch = np.array([variant.genotypes.astype(np.int8) for variant in trees.variants(copy=False)])
    shifts, rng = np.arange(0, megabases * 1_000_000, REPEAT_BP), np.random.default_rng(1)
    calls = np.vstack([stretch.take(rng.permutation(2 * samples), axis=1) for _ in shifts])
    position = np.add.outer(shifts, trees.sites_position.astype(np.int64) + 1).ravel()
    whole, populations = np.array([0.0, shifts[-1] + REPEAT_BP]), np.full(2 * samples, "P")
    write_vcf(folder / "full.vcf.gz", "1", Simulated(position, calls, populations, whole, whole * 1e-8))
    store = folder / "full.vcz"
    harness.command(*harness.TMRCA, "import", folder / "full.vcf.gz", "-o", store)
    for within in ("individual", "population"):
        path = harness.write_job(folder / "job.yaml", **job(store, within, gap_bp, "linked"))
        usage = harness.watch(*harness.TMRCA, "run", path, "--workers", 2)
        rows = pq.read_metadata(f"{store}.results/loci/loci.parquet").num_rows
        print(
            f"{samples:,} genomes, {megabases} Mb, within {within}: {rows:,} rows in {usage.seconds:.0f} s, "
            f"{usage.cpu_seconds:.0f} CPU s; driver {usage.driver_bytes / 1e6:,.0f} MB, "
            f"largest worker {usage.worker_bytes / 1e6:,.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--psmc", type=Path, help="the program: time decoding against it instead")
    parser.add_argument("--gamma-smc", type=Path, help="the program: likewise")
    parser.add_argument("--full", action="store_true", help="run a large job instead, and watch its memory")
    parser.add_argument("--genomes", type=int, default=2504, help="for --full")
    parser.add_argument("--megabases", type=int, default=50, help="for --full")
    parser.add_argument("--gap-bp", type=int, default=50_000, help="for --full")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.full:
            full_scale(folder, options.genomes, options.megabases, options.gap_bp)
        elif options.psmc or options.gamma_smc:
            harness.report(list(decoding(folder, options.psmc, options.gamma_smc)))
        else:
            harness.report(list(comparisons(folder)))


if __name__ == "__main__":
    main()
