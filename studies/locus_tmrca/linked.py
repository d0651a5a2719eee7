"""Measure `model: linked` through whole jobs on recombining genomes, beside PSMC and Gamma-SMC if given."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from studies.locus_tmrca import peers
from studies.locus_tmrca.genomes import (
    CONTIG_BP,
    MUTATION_RATE,
    RECOMBINATION_RATE,
    SCENARIOS,
    Contig,
    Scenario,
    root_times,
    simulate,
    write_vcf,
)
from tmrca_dask import api
from tmrca_dask.analyses.locus_tmrca.in_memory import contig_stretch
from tmrca_dask.analyses.locus_tmrca.model.lattice import Lattice, PairSequence
from tmrca_dask.coalescent.decoding import PairModel, decode
from tmrca_dask.coalescent.transitions import History, time_edges

HELD_OUT_SEED = 1_000_000
"""Settings were chosen on seeds below this."""
LOCUS_BP = peers.LOCUS_BP
_OWN_PAIRS = [(2 * genome, 2 * genome + 1) for genome in range(10)]
_TIMES = ["tmrca_generations", "tmrca_low_generations", "tmrca_high_generations"]

Rows = Iterator[dict[str, Any]]


class Jobs:
    """Runs jobs on some simulated contigs."""

    def __init__(self, contigs: Sequence[Contig], folder: Path) -> None:
        self.contigs, self.folder = contigs, Path(tempfile.mkdtemp(dir=folder))
        self.keys = {
            "genomes": str(write_vcf(self.folder / "g.vcf.gz", contigs)),
            "mutation_rate": MUTATION_RATE,
        }
        if len(contigs[0].callable) > 1:
            self.keys |= self.mask([list(each.callable) for each in contigs])

    def mask(self, ranges: Sequence[Sequence[tuple[int, int]]]) -> dict[str, Any]:
        rows = (
            f"{each.name}\t{a}\t{b}\n" for each, own in zip(self.contigs, ranges, strict=True) for a, b in own
        )
        (self.folder / "mask.bed").write_text("".join(rows))
        return {"mask": {"include": str(self.folder / "mask.bed")}}

    def true_map(self) -> dict[str, Any]:
        with (self.folder / "map.txt").open("w") as file:
            file.write("chr\tposition\tcM\n")
            for each in self.contigs:
                at = each.recombination.position
                rows = zip(
                    at.astype(int) + (at == 0), 100 * each.recombination.get_cumulative_mass(at), strict=True
                )
                file.writelines(f"{each.name}\t{position}\t{distance:.8f}\n" for position, distance in rows)
        return {"recombination": {"map": str(self.folder / "map.txt")}}

    def run(
        self, top: dict[str, Any] | None = None, length_bp: int = LOCUS_BP, gap_bp: int = 0, **params: Any
    ) -> None:
        entry = {"kind": "locus_tmrca", "loci": {"length_bp": length_bp, "gap_bp": gap_bp}, **params}
        job = {**self.keys, **(top or {}), "output": str(self.folder / "out"), "analyses": {"a": entry}}
        assert api.run(job, workers=0, report=False).complete

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "out" / "a" / f"{name}.parquet")

    def loci(self, truth: np.ndarray, length_bp: int = LOCUS_BP) -> pd.DataFrame:
        """With `row` and `column` into `truth[groups, all tiles]`, and its value."""
        loci = self.table("loci")
        loci["row"] = pd.factorize(loci.group)[0]
        loci["column"] = ((loci.contig.astype(int) - 1) * CONTIG_BP + loci.start) // length_bp
        return loci.assign(truth=truth[loci.row, loci.column])


def errors(truth: Any, mean: Any, low: Any = np.nan, high: Any = np.nan) -> dict[str, float]:
    return {
        "rmse": np.sqrt(np.mean((mean - truth) ** 2)),
        "rmse_log2": np.sqrt(np.mean(np.log2(mean / truth) ** 2)),
        "mean_over_true": np.mean(mean) / np.mean(truth),
        "coverage": 100 * np.mean((low <= truth) & (truth <= high)) if np.ndim(low) else np.nan,
        "fold": np.median(high / low),
    }


def scored(loci: pd.DataFrame) -> dict[str, float]:
    return errors(loci.truth, *(loci[name] for name in _TIMES))


def true_history(scenario: Scenario, edges: np.ndarray) -> History:
    debugger = scenario.demography().debug()
    _, apart = debugger.coalescence_rate_trajectory(edges[:-1], {"sampled": 2}, double_step_validation=False)
    return History.from_prior(edges, -np.diff(apart, append=0))


def told_the_truth(scenario: Scenario, contigs: Sequence[Contig], step_bp: int = 250) -> np.ndarray:
    """[genomes, loci]: our decoder in short steps, with the true history and mean rate of recombination."""
    history = true_history(scenario, time_edges(100, 400_000))
    model = PairModel(history, 2 * MUTATION_RATE * step_bp, RECOMBINATION_RATE * step_bp)
    starts, found = np.arange(0, CONTIG_BP, LOCUS_BP), []
    for contig in contigs:
        lattice = Lattice(contig_stretch(contig.callable, starts, starts + LOCUS_BP), step_bp)
        differences = (
            contig.position[contig.haplotypes[:, a] != contig.haplotypes[:, b]] - 1 for a, b in _OWN_PAIRS
        )
        steps = (lattice.steps(PairSequence(np.diff(each, prepend=0))) for each in differences)
        found.append([decode(model, each, lattice.spans).mean for each in steps])
    return np.hstack(found)


def pair_truth(contigs: Sequence[Contig], length_bp: int = LOCUS_BP) -> np.ndarray:
    return np.hstack([each.pair_times(_OWN_PAIRS, length_bp) for each in contigs])


def pairs(options: argparse.Namespace, folder: Path) -> Rows:
    """1 kb loci in 10 genomes of 20 Mb. `over_own` is squared error over the least that own counts allow."""
    for name in ("constant", "bottleneck", "admixture", "hotspots", "masked"):
        scenario = SCENARIOS[name]
        contigs = simulate(scenario, 4, options.seed, options.cache)
        jobs, truth = Jobs(contigs, folder), pair_truth(contigs)
        jobs.run()
        loci = jobs.loci(truth)
        at = loci.row.to_numpy(), loci.column.to_numpy()
        # The best estimate from a count is the mean truth of the loci that have it, and about its length.
        best = loci.groupby([loci.differences, loci.callable_bp // 100]).truth.transform("mean")
        found = {
            "linked": loci[_TIMES].to_numpy().T,
            "told the truth": told_the_truth(scenario, contigs)[at][None],
        }
        jobs.run(model="king2016")
        found["king2016"] = jobs.table("loci")[_TIMES].to_numpy().T
        if scenario.hotspots:
            jobs.run(jobs.true_map())
            found["linked, with the map"] = jobs.table("loci")[_TIMES].to_numpy().T
        if options.gamma_smc:
            path = options.cache / f"gamma-{name}-{options.seed}.npy"
            if not path.exists():
                np.save(path, peers.gamma_smc(options.gamma_smc, contigs, folder).times)
            found["Gamma-SMC"] = np.load(path)[:, at[0], at[1]]
        subsets = dict.fromkeys(found, loci.row >= 0)
        if options.psmc:
            few = loci.row < options.psmc_genomes
            paths = [
                options.cache / f"psmc-{name}-{options.seed}-{each}.npy"
                for each in range(options.psmc_genomes)
            ]
            for genome, path in enumerate(paths):
                if not path.exists():
                    np.save(path, peers.psmc(options.psmc, contigs, genome, folder).times)
            found["PSMC"] = np.hstack(list(map(np.load, paths)))[:, at[0][few], at[1][few]]
            found["linked, PSMC's genomes"] = found["linked"][:, few]
            subsets |= dict.fromkeys(["PSMC", "linked, PSMC's genomes"], few)
        for method, times in found.items():
            true = loci.truth[subsets[method]].to_numpy()
            over_own = np.mean((times[0] - true) ** 2) / np.mean((best[subsets[method]] - true) ** 2)
            yield {"scenario": name, "method": method, "over_own": over_own, **errors(true, *times)}


def lengths(options: argparse.Namespace, folder: Path) -> Rows:
    """Other loci, after the bottleneck. `over_king2016` is the ratio of squared errors."""
    contigs = simulate(SCENARIOS["bottleneck"], 4, options.seed, options.cache)
    jobs = Jobs(contigs, folder)
    for length_bp, gap_bp, alone in (
        (200, 1_800, False),
        (1_000, 50_000, False),
        (10_000, 0, False),
        (100_000, 0, False),
        (1_000, 9_000, True),
        (1_000, 49_000, True),
    ):
        sequenced = [(start, start + length_bp) for start in range(0, CONTIG_BP, length_bp + gap_bp)]
        jobs.run(jobs.mask([sequenced] * len(contigs)) if alone else None, length_bp, gap_bp)
        loci = jobs.loci(pair_truth(contigs, length_bp), length_bp)
        row = {"length_bp": length_bp, "gap_bp": gap_bp, "only_loci_sequenced": alone}
        yield {**row, **_against_mixture(jobs, loci)}


def unlinked(options: argparse.Namespace, folder: Path) -> Rows:
    """Loci that lie end to end in the file, each from a place far from its neighbours' places."""
    for name, loci_count in (
        ("constant", 500),
        ("constant", 5_000),
        ("bottleneck", 5_000),
        ("admixture", 5_000),
    ):
        contigs = simulate(SCENARIOS[name], 4, options.seed, options.cache)
        rng = np.random.default_rng(options.seed)
        chosen = rng.permutation(len(contigs) * CONTIG_BP // LOCUS_BP)[:loci_count]
        position = np.concatenate(
            [each.position - 1 + CONTIG_BP * index for index, each in enumerate(contigs)]
        )
        place = np.full(len(contigs) * CONTIG_BP // LOCUS_BP, -1)
        place[chosen] = np.arange(loci_count)
        moved = place[position // LOCUS_BP] * LOCUS_BP + position % LOCUS_BP + 1
        order = np.argsort(moved)[np.count_nonzero(moved <= 0) :]
        calls = np.vstack([each.haplotypes for each in contigs])[order]
        jobs = Jobs([Contig("1", contigs[0].trees, moved[order], calls, contigs[0].callable, None)], folder)
        for given in (None, {"recombination": {"rate": RECOMBINATION_RATE}}):
            jobs.run({**(given or {}), **jobs.mask([[(0, loci_count * LOCUS_BP)]])})
            loci = jobs.loci(pair_truth(contigs)[:, chosen])
            yield {
                "scenario": name,
                "loci": loci_count,
                "rate_given": bool(given),
                **_against_mixture(jobs, loci),
            }


def _against_mixture(jobs: Jobs, loci: pd.DataFrame) -> dict[str, float]:
    ours, theirs = (np.mean((loci[f"{name}_generations"] - loci.truth) ** 2) for name in ("tmrca", "mixture"))
    return {
        "flanks_used": jobs.table("groups").flanks_used.mean(),
        "over_king2016": ours / theirs,
        **scored(loci),
    }


def histories(options: argparse.Namespace, folder: Path) -> Rows:
    """10 genomes of 100 Mb, from 1,000 to 50,000 generations ago. Factors are the worst over the spans."""
    for name in ("constant", "bottleneck", "zigzag", "admixture"):
        scenario = SCENARIOS[name]
        jobs = Jobs(simulate(scenario, 20, options.seed + 1, options.cache), folder)
        jobs.run(gap_bp=50_000)
        table = jobs.table("history").query("end_generations > 1001 and start_generations < 50_000")
        edges = np.union1d(table.start_generations, table.end_generations)
        rates = true_history(scenario, np.r_[0, edges, np.inf]).rates[
            edges.searchsorted(table.start_generations) + 1
        ]
        changes = [time for time, _ in scenario.sizes] + [scenario.split] * bool(scenario.minor_share)
        middle = np.sqrt(table.start_generations * table.end_generations).to_numpy()[:, None]
        table = table.assign(
            error=np.abs(np.log(table.coalescence_rate / rates)),
            held=(table.effective_size_low <= 0.5 / rates) & (0.5 / rates <= table.effective_size_high),
            steady=(np.abs(np.log(middle / np.maximum(changes, 1))) > np.log(2) / 2).all(axis=1),
        )
        for groups, rows in (
            ("population", table[table.pairs > 1]),
            ("each genome", table[table.pairs == 1]),
        ):
            yield {
                "scenario": name,
                "groups": groups,
                "typical_factor": np.exp(np.sqrt(np.mean(rows.error**2))),
                "worst_factor": np.exp(rows.groupby("group").error.max().median()),
                "away_from_changes": np.exp(rows[rows.steady].groupby("group").error.max().median()),
                "coverage": 100 * rows.held.mean(),
            }


def samples(options: argparse.Namespace, folder: Path) -> Rows:
    """The root of a sample's tree, on 10 Mb."""
    cells = [(name, 10, LOCUS_BP) for name in SCENARIOS if name != "zigzag"]
    for name, genomes, length_bp in (
        *cells,
        ("bottleneck", 2, LOCUS_BP),
        ("bottleneck", 100, LOCUS_BP),
        ("bottleneck", 10, 10_000),
    ):
        contigs = simulate(SCENARIOS[name], 2, options.seed, options.cache, genomes)
        jobs, starts = Jobs(contigs, folder), np.arange(0, CONTIG_BP, length_bp)
        jobs.run(length_bp=length_bp, within="population")
        truth = np.hstack([root_times(each.trees, starts, starts + length_bp) for each in contigs])
        loci = jobs.loci(truth[None], length_bp)
        row = {
            "scenario": name,
            "haplotypes": 2 * genomes,
            "length_bp": length_bp,
            **_against_mixture(jobs, loci),
        }
        yield {**row, "king2016_over_true": loci.mixture_generations.mean() / loci.truth.mean()}


def main() -> None:
    parts = {part.__name__: part for part in (pairs, lengths, unlinked, histories, samples)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    parser.add_argument("--seed", type=int, default=HELD_OUT_SEED)
    parser.add_argument("--cache", type=Path, default=Path("build/locus-genomes"))
    parser.add_argument("--psmc", type=Path, help="the program")
    parser.add_argument("--psmc-genomes", type=int, default=2, help="how many of each ten it decodes")
    parser.add_argument("--gamma-smc", type=Path, help="the program")
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            table = pd.DataFrame(parts[name](options, Path(folder)))
        print(
            f"\n{parts[name].__doc__}\n{table.to_string(index=False, float_format='{:.5g}'.format)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
