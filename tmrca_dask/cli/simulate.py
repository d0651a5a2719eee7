"""The commands that write genomes with known times, and set results beside them."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tmrca_dask.cli.options import JobFile
from tmrca_dask.core.errors import InputError

if TYPE_CHECKING:
    from tmrca_dask.simulate import Scenario, Simulated

app = typer.Typer(help="Write genomes with known true times.", no_args_is_help=True)

Folder = Annotated[Path, typer.Option("--output", "-o", help="A new folder, or an earlier simulation's.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same files.")]
Contigs = Annotated[int, typer.Option(min=1, help="Independent repeats, each on a contig of its own.")]
Populations = Annotated[int, typer.Option(min=1, help="How many.")]
Individuals = Annotated[int, typer.Option(min=1, help="Sampled from each population.")]
Length = Annotated[int, typer.Option(min=1_000, help="Of each contig.")]
Size = Annotated[float, typer.Option(min=10, help="Diploids in each population.")]
Split = Annotated[float, typer.Option(min=1, help="When the populations parted.")]
Rate = Annotated[float, typer.Option(min=1e-12, max=1e-5, help="Per base per generation.")]
Hotspots = Annotated[float, typer.Option(min=0, max=1, help="The share of recombination in hotspots.")]
Switches = Annotated[float, typer.Option(min=0, max=1, help="Phase switches per heterozygous site.")]
Errors = Annotated[float, typer.Option(min=0, max=1, help="Miscalls per allele at each listed site.")]
Missing = Annotated[float, typer.Option(min=0, max=1, help="The share of genotypes that are missing.")]
Filter = Annotated[float, typer.Option(min=0, max=0.5, help="Leave out sites with a rarer minor allele.")]


@app.command()
def sweep(
    output: Folder,
    advantage: Annotated[float, typer.Option(min=0, max=0.5, help="Selection per copy.")] = 0.02,
    frequency: Annotated[float, typer.Option(min=0.001, max=1, help="That the allele reaches.")] = 0.5,
    dominance: Annotated[float, typer.Option(min=0, max=1, help="0 is recessive, 1 dominant.")] = 0.5,
    stalled_generations: Annotated[int, typer.Option(min=0, max=10**6, help="Since it stopped rising.")] = 0,
    standing_frequency: Annotated[float, typer.Option(min=0, max=1, help="Neutral up to this.")] = 0,
    recurrent_theta: Annotated[float, typer.Option(min=0, max=10, help="4 N x the rate of new origins.")] = 0,
    reference: Annotated[int, typer.Option(min=0, help="Individuals of a diverged panel, named REF.")] = 0,
    contigs: Contigs = 1,
    populations: Populations = 1,
    individuals: Individuals = 150,
    length_bp: Length = 2_000_000,
    effective_size: Size = 10_000,
    split_generations: Split = 5_000,
    mutation_rate: Rate = 1e-8,
    recombination_rate: Rate = 1e-8,
    hotspot_share: Hotspots = 0,
    switch_rate: Switches = 0,
    error_rate: Errors = 0,
    missing_rate: Missing = 0,
    minimum_frequency: Filter = 0,
    seed: Seed = 1,
) -> None:
    """An allele that sweeps in the middle of each contig, from its own origin in each population."""
    from tmrca_dask import simulate as sim

    selected = sim.Sweep(
        advantage, frequency, dominance, stalled_generations, standing_frequency, recurrent_theta
    )
    groups = [sim.Population(f"POP{i + 1}", 2 * individuals, selected) for i in range(populations)]
    groups += [sim.Population(sim.REFERENCE, 2 * reference)] * bool(reference)
    scenario = sim.Scenario(
        tuple(groups),
        length_bp=length_bp,
        history=(sim.Epoch(0, effective_size),),
        split_generations=split_generations,
        mutation_rate=mutation_rate,
        recombination_rate=recombination_rate,
        hotspot_share=hotspot_share,
    )
    flaws = sim.Flaws(switch_rate, error_rate, missing_rate, minimum_frequency)
    _write(output, scenario, contigs, seed, lambda own: sim.degrade(sim.simulate(scenario, own), flaws, own))


@app.command()
def neutral(
    output: Folder,
    alleles: Annotated[int, typer.Option(min=0, help="Common alleles to list on each contig.")] = 1,
    locus_bp: Annotated[int, typer.Option(min=0, help="The length of each locus. 0 lists none.")] = 2_000,
    gap_bp: Annotated[int, typer.Option(min=0, help="Between loci.")] = 8_000,
    contigs: Contigs = 1,
    populations: Populations = 1,
    individuals: Individuals = 50,
    length_bp: Length = 10_000_000,
    effective_size: Size = 10_000,
    split_generations: Split = 5_000,
    mutation_rate: Rate = 1e-8,
    recombination_rate: Rate = 1e-8,
    hotspot_share: Hotspots = 0,
    switch_rate: Switches = 0,
    error_rate: Errors = 0,
    missing_rate: Missing = 0,
    minimum_frequency: Filter = 0,
    seed: Seed = 1,
) -> None:
    """Genomes with no selection: common alleles with their ages, and loci with each individual's TMRCA."""
    from tmrca_dask import simulate as sim

    if not alleles and not locus_bp:
        raise InputError("With --alleles 0 and --locus-bp 0 there is nothing to date. Raise one of them.")
    scenario = sim.Scenario(
        tuple(sim.Population(f"POP{i + 1}", 2 * individuals) for i in range(populations)),
        length_bp=length_bp,
        history=(sim.Epoch(0, effective_size),),
        split_generations=split_generations,
        mutation_rate=mutation_rate,
        recombination_rate=recombination_rate,
        hotspot_share=hotspot_share,
    )
    flaws = sim.Flaws(switch_rate, error_rate, missing_rate, minimum_frequency)

    def make(own: int) -> "Simulated":
        simulated = sim.simulate_neutral(scenario, own, alleles=alleles, locus_bp=locus_bp, gap_bp=gap_bp)
        return sim.degrade(simulated, flaws, own)

    _write(output, scenario, contigs, seed, make)


@app.command()
def demo(output: Folder, seed: Seed = 1) -> None:
    """The genomes of jobs/demo.yaml: three populations, three contigs with sweeps, and one with loci."""
    from tmrca_dask.simulate.demo import demo_contigs
    from tmrca_dask.simulate.files import write_inputs

    write_inputs(output, demo_contigs(seed), {"demo": True, "seed": seed})
    typer.echo(f"Wrote the demo's genomes to {output}")


def _write(
    folder: Path, scenario: "Scenario", contigs: int, seed: int, make: Callable[[int], "Simulated"]
) -> None:
    import shlex
    import sys

    from tmrca_dask.core.identity import digest
    from tmrca_dask.simulate.files import write_inputs, write_job

    names = [str(number + 1) for number in range(contigs)]
    simulations = ((name, make(int(digest(seed, name), 16))) for name in names)
    write_inputs(folder, simulations, {"command": shlex.join(["tmrca", *sys.argv[1:]]), "seed": seed})
    job = shlex.quote(str(write_job(folder, scenario)))
    typer.echo(f"Wrote {folder}. Next: tmrca run {job} && tmrca simulate compare {job}")


@app.command()
def compare(job: JobFile) -> None:
    """Print a finished job's estimates beside the true times of the simulation that it read."""
    from tmrca_dask.api.jobs import as_job
    from tmrca_dask.cli.display import say, show_table
    from tmrca_dask.results.paths import OutputPaths
    from tmrca_dask.results.tables import table_reader
    from tmrca_dask.simulate.compare import compare_ages, compare_loci

    loaded = as_job(job)
    folder = Path(loaded.genomes[0]).parent
    for name, params in loaded.analyses.items():
        read = table_reader(OutputPaths(loaded.output), name)
        if params.kind == "allele_age":
            ages = compare_ages(read("ages"), folder)
            say(f"\n{name}: generations to the carriers' common ancestor, and selection per copy")
            show_table(
                ("variant", "population", "true", "estimate", "95% interval", "true s", "s", "flags"),
                [
                    (
                        row.variant,
                        row.population,
                        _number(row.tmrca_generations_true),
                        _number(row.tmrca_generations),
                        f"{_number(row.tmrca_low_generations)} to {_number(row.tmrca_high_generations)}",
                        _number(row.selection_coefficient_true, ".3f"),
                        _number(row.selection_coefficient, ".3f"),
                        row.flags if row.status == "done" else row.status,
                    )
                    for row in ages.fillna({"flags": ""}).itertuples()
                ],
            )
            say(f"The interval holds the true age in {ages.held.sum()} of {len(ages)} rows.")
        elif params.kind == "locus_tmrca":
            say(f"\n{name}: generations to the common ancestor of each individual's two haplotypes")
            show_table(
                ("individual", "loci", "true mean", "estimated mean", "correlation", "intervals that hold"),
                [
                    (group, f"{loci:,}", _number(true), _number(estimate), f"{r:.2f}", f"{held:.0%}")
                    for group, loci, true, estimate, r, held in compare_loci(read("loci"), folder)
                ],
            )


def _number(value: float | None, style: str = ",.0f") -> str:
    return "-" if value is None or math.isnan(value) else format(value, style)
