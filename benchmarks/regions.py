"""Every common SNP of a region, beside Relate and tsinfer + tsdate: the CPU time, and the errors on the same
alleles.

Relate, which is told the true N, is left out unless it is on PATH. Ours is a whole job from a genotype store,
in a warm process. No peer is charged for converting its input.
"""

import json
import resource
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from studies.allele_age.__main__ import HELD_OUT_SEED
from studies.allele_age.scenarios import GRID, NEUTRAL, SIZE, Condition
from tmrca_dask import api
from tmrca_dask.simulate import Simulated, write_inputs

RATE = 1e-8
RUNS = ((GRID, range(0, 12, 2)), (NEUTRAL[0], range(6)), (NEUTRAL[1], range(2)))
TSDATE_SCRIPT = """
import json, sys, time, numpy, tsdate, tsinfer, zarr
for line in sys.stdin:
    start = time.process_time()
    ancestral = numpy.asarray(zarr.open(line.strip())["variant_allele"][:, 0]).astype(str)
    trees = tsinfer.infer(tsinfer.VariantData(line.strip(), ancestral))
    trees = tsdate.date(tsdate.preprocess_ts(trees), mutation_rate=1e-8)
    oldest = [max(site.mutations, key=lambda each: each.time) for site in trees.sites() if site.mutations]
    ages = {int(trees.sites_position[each.site]): [trees.nodes_time[each.node], each.time] for each in oldest}
    print(json.dumps([time.process_time() - start, ages]), flush=True)
"""
Dated = tuple[float, dict[int, tuple[float, float]]]
"""CPU seconds, and by position the TMRCA and the mutation's age."""


def ours(folder: Path, recombination_rate: float) -> Dated:
    job = {
        "genomes": folder / "genomes.vcz",
        "output": folder / "results",
        "mutation_rate": RATE,
        "recombination": {"rate": recombination_rate},
        "analyses": {"ages": {"kind": "allele_age", "variants": {"region": "1", "min_frequency": 0.05}}},
    }
    shutil.rmtree(folder / "results", ignore_errors=True)
    start = time.process_time()
    ages = api.run(job, workers=0, report=False)["ages"].table("ages").set_index("position")
    times = zip(ages.tmrca_generations, ages.mutation_age_generations, strict=True)
    return time.process_time() - start, dict(zip(ages.index, times, strict=True))


def relate(folder: Path, simulated: Simulated, recombination_rate: float) -> Dated:
    calls, rate = simulated.haplotypes, 1e8 * recombination_rate
    rows = zip(simulated.position, calls, strict=True)
    lines = (f"1 s{at} {at} A G {' '.join(map(str, row))}\n" for at, row in rows if 0 < row.sum() < len(row))
    (folder / "in.haps").write_text("".join(lines))
    people = "".join(f"p{index} p{index} 0\n" for index in range(calls.shape[1] // 2))
    (folder / "in.sample").write_text(f"ID_1 ID_2 missing\n0 0 0\n{people}")
    (folder / "in.map").write_text(f"pos rate map\n0 {rate} 0\n{10**7} {rate} {10 * rate}\n")
    files = "--haps in.haps --sample in.sample --map in.map -o out"
    command = f"Relate --mode All -m {RATE} -N {2 * SIZE} --seed 1 {files}"
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    table = pd.read_csv(folder / "out.mut", sep=";", index_col=False).query("age_begin > 0")
    times = zip(table.age_begin, (table.age_begin + table.age_end) / 2, strict=True)
    return seconds, dict(zip(table.pos_of_snp, times, strict=True))


def tsdate(peers: Path, process: subprocess.Popen, folder: Path) -> Dated:
    harness.command(peers / "bin/vcf2zarr", "convert", "-Qf", folder / "1.vcf.gz", folder / "peer.vcz")
    print(folder / "peer.vcz", file=process.stdin, flush=True)
    seconds, ages = json.loads(process.stdout.readline())
    return seconds, {int(position): times for position, times in ages.items()}


def measure(
    peers: Path, process: subprocess.Popen, condition: Condition, run: int
) -> list[dict[str, object]]:
    scenario, simulated = condition.draw(run, HELD_OUT_SEED)
    # tsinfer fails on a site at the contig's last base.
    rows = simulated.position < simulated.length_bp
    simulated = replace(simulated, position=simulated.position[rows], haplotypes=simulated.haplotypes[rows])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, [("1", simulated)])
        api.import_genomes([folder / "1.vcf.gz"], folder / "genomes.vcz", workers=0)
        found = {
            "ours": ours(folder, scenario.recombination_rate),
            "tsinfer + tsdate": tsdate(peers, process, folder),
        }
        if shutil.which("Relate"):
            found["Relate"] = relate(folder, simulated, scenario.recombination_rate)
    rows = []
    for tool, (seconds, ages) in found.items():
        for truth in simulated.truths:
            true = truth.tmrca_generations, truth.mutation_age_generations
            tmrca, mutation = np.log2(np.divide(ages.get(truth.position, (np.nan, np.nan)), true))
            rows.append(
                {
                    "condition": condition.name,
                    "tool": tool,
                    "seconds": seconds,
                    "tmrca": tmrca,
                    "mutation": mutation,
                }
            )
    return rows


def rmse(errors: pd.Series) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def main() -> None:
    peers = harness.parser(__doc__).parse_args().peers
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([peers / "bin/python", "-W", "ignore", "-c", TSDATE_SCRIPT], **pipes) as process:
        measure(peers, process, NEUTRAL[1], 2)  # Compiles everyone's kernels.
        rows = [row for each, runs in RUNS for run in runs for row in measure(peers, process, each, run)]
    groups = pd.DataFrame(rows).groupby(["condition", "tool"], sort=False)
    print(
        groups.agg({"seconds": "mean", "tmrca": ["count", "mean", rmse], "mutation": ["mean", rmse]})
        .round(2)
        .to_string()
    )


if __name__ == "__main__":
    main()
