"""Per-locus TMRCA against short scikit-allel scripts on the same Zarr store, and its memory at full scale."""

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import allel
import numpy as np
import pyarrow.parquet as pq
import zarr

from benchmarks import harness
from tmrca_dask import api
from tmrca_dask.analyses.locus_tmrca.model.population_kernels import mutate_trees, simulate_trees
from tmrca_dask.api import jobs
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.engine.inputs import JobInputs
from tmrca_dask.simulate.files import write_vcf
from tmrca_dask.simulate.scenario import Simulated

LOCUS_BP = 1000
PAPER_LOCI = 37_574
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


def job(store: Path, within: str, gap_bp: int) -> dict[str, object]:
    loci = {"kind": "locus_tmrca", "loci": {"length_bp": LOCUS_BP, "gap_bp": gap_bp}, "within": within}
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


def full_scale(folder: Path) -> None:
    paths = write_genomes(folder / "full", PAPER_LOCI, 2504, theta=0.8, contigs=22)
    store = folder / "full.vcz"
    harness.command(*harness.TMRCA, "import", *paths, "-o", store)
    for within in ("individual", "population"):
        path = harness.write_job(folder / "job.yaml", **job(store, within, 0))
        usage = harness.watch(*harness.TMRCA, "run", path, "--workers", 2)
        rows = pq.read_metadata(f"{store}.results/loci/loci.parquet").num_rows
        print(
            f"2,504 genomes, within {within}: {rows:,} rows in {usage.seconds:.0f} s, "
            f"{usage.cpu_seconds:.0f} CPU s; driver {usage.driver_bytes / 1e6:,.0f} MB, "
            f"largest worker {usage.worker_bytes / 1e6:,.0f} MB"
        )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--full", action="store_true", help="run 37,574 loci by 2,504 genomes instead")
    full = parser.parse_args().full
    with tempfile.TemporaryDirectory() as folder:
        if full:
            full_scale(Path(folder))
        else:
            harness.report(list(comparisons(Path(folder))))


if __name__ == "__main__":
    main()
