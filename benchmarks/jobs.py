"""What a job costs beyond its science: a second worker, and very many units."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import cohort
from benchmarks.harness import TMRCA, command, parser, watch, write_job

POPULATIONS = 10
CONTIG_BP = 5_000_000


class Bench:
    def __init__(self, folder):
        self.folder = folder
        (vcf,) = cohort.make(folder, 100 * POPULATIONS, POPULATIONS, 1, CONTIG_BP)
        command(*TMRCA, "import", vcf, "-o", folder / "genomes.vcz")

    def common_variants(self, count):
        import zarr

        store = zarr.open_group(self.folder / "genomes.vcz", mode="r")
        calls = store["call_genotype"][:]
        frequency = calls.reshape(len(calls), POPULATIONS, -1).mean(axis=2)
        rows = np.flatnonzero(((frequency > 0.1) & (frequency < 0.85)).all(axis=1))
        rows = rows[np.linspace(0, len(rows) - 1, count).astype(int)]
        positions, alleles = store["variant_position"][:][rows], store["variant_allele"][:][rows, 1]
        return [f"chr1:{position}:{allele}" for position, allele in zip(positions, alleles, strict=True)]

    def job(self, variants, **keys):
        return write_job(
            self.folder / "job.yaml",
            genomes="genomes.vcz",
            samples="samples.tsv",
            output="out",
            mutation_rate=cohort.MUTATION_RATE,
            recombination={"map": "map.txt"},
            analyses={"ages": {"kind": "allele_age", "variants": self.common_variants(variants), **keys}},
        )

    def afresh(self, *arguments):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return watch(*arguments)

    def second_worker(self, variants):
        job = self.job(variants, model="smith2018")
        one, two = (self.afresh(*TMRCA, "run", job, "--workers", count).seconds for count in (1, 2))
        print(f"{variants * POPULATIONS:,} ages: {one:.1f} s on 1 worker, {two:.1f} s on 2: {one / two:.2f}x")

    def many_units(self, units):
        # Small problems, so that the engine's share shows.
        keys = {"model": "smith2018", "window_bp": 100_000, "carriers": 20, "panel": 10, "replicates": 10}
        for count in (units // 10, units):
            job = self.job(count // POPULATIONS // keys["replicates"], **keys)
            first = self.afresh(*TMRCA, "run", job, "--workers", 2)
            files = sum(path.is_file() for path in (self.folder / "out").rglob("*"))
            again = watch(*TMRCA, "run", job, "--workers", 2)
            print(
                f"{count:,} units: {first.seconds:.1f} s, driver {first.driver_bytes / 1e6:.0f} MB, largest "
                f"worker {first.worker_bytes / 1e6:.0f} MB, {files:,} files; resumed in {again.seconds:.1f} s"
            )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=["workers", "units"])
    arguments.add_argument("--variants", type=int, default=400, help="of the long job")
    arguments.add_argument("--units", type=int, default=100_000)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        if "workers" in options.parts:
            bench.second_worker(options.variants)
        if "units" in options.parts:
            bench.many_units(options.units)


if __name__ == "__main__":
    main()
