"""The command that dates variants with no job file."""

import os
import re
from typing import Annotated, Any

import typer

from tmrca_dask.cli.options import ProfileFile, Workers
from tmrca_dask.core.errors import InputError

app = typer.Typer()

_GENOMES = re.compile(r"\.(vcf(\.b?gz)?|bcf|vcz|zarr)/?$", re.IGNORECASE)
_OPTION_OF_KEY = {
    "recombination.rate": "--recombination-rate",
    "recombination.map": "--map",
    "mask.include": "--include",
    "mask.exclude": "--exclude",
    "populations": "--population",
    "variants": "VARIANT",
    "genomes": "VCF",
}
_KEY = re.compile(r"(?m)^(?:The job: |  )(?:analyses\.ages\.)?([a-z_.]+)(?:\[\d+\])?:")


def _option(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


@app.command(no_args_is_help=True)
def date(
    context: typer.Context,
    genomes: Annotated[str, typer.Argument(metavar="VCF", help="Phased VCF, BCF or VCF Zarr.")],
    variants: Annotated[
        list[str],
        typer.Argument(
            metavar="VARIANT...",
            help="Such as 2:136608646:A or rs4988235:A, where A is the selected allele. Or a file of them.",
        ),
    ],
    mutation_rate: Annotated[float, _option("Per base per generation, such as 1.25e-8.", metavar="RATE")],
    recombination_rate: Annotated[
        float | None, _option("Per base per generation: 1 cM/Mb is 1e-8. Or give --map.", metavar="RATE")
    ] = None,
    maps: Annotated[
        list[str] | None, _option("A genetic map, or a quoted glob of them.", "--map", metavar="FILE")
    ] = None,
    samples: Annotated[
        str | None, _option("A table of samples and populations, or a list of samples.", metavar="FILE")
    ] = None,
    populations: Annotated[
        list[str] | None,
        _option("Repeat it, or use commas. Default: each in turn.", "--population", "-p", metavar="NAME"),
    ] = None,
    reference: Annotated[
        list[str] | None, _option("Take the non-carriers from this population.", metavar="NAME")
    ] = None,
    generation_years: Annotated[float | None, _option("Adds ages in years.", metavar="YEARS")] = None,
    effective_size: Annotated[float | None, _option("In diploid individuals.", metavar="N")] = None,
    include: Annotated[list[str] | None, _option("The callable bases.", metavar="BED")] = None,
    exclude: Annotated[list[str] | None, _option("Bases to leave out.", metavar="BED")] = None,
    model: Annotated[str | None, _option("calibrated (the default) or smith2018.", metavar="NAME")] = None,
    window_bp: Annotated[str | None, _option("The window's whole width.", metavar="BP")] = None,
    carriers: Annotated[int | None, _option("The most carriers in a replicate.", metavar="N")] = None,
    panel: Annotated[int | None, _option("The most non-carriers in a replicate.", metavar="N")] = None,
    replicates: Annotated[int | None, _option("How many times to resample them.", metavar="N")] = None,
    phased: Annotated[bool, _option("The genotypes are phased, though written with /.", "--phased")] = False,
    build: Annotated[str | None, _option("Refuse files that contradict this build.", metavar="NAME")] = None,
    seed: Annotated[int | None, _option("Default: 1.", metavar="N")] = None,
    output: Annotated[
        str | None,
        _option("Default: tmrca-VARIANT in this folder.", "--output", "-o", metavar="FOLDER"),
    ] = None,
    cluster: ProfileFile = None,
    workers: Workers = None,
) -> None:
    """Date variants in one line, with no job file."""
    from tmrca_dask.api.arguments import absolute, as_job
    from tmrca_dask.cli.jobs import run_and_show

    if (recombination_rate is None) == (not maps):
        raise InputError("Give either --recombination-rate (1 cM/Mb is 1e-8) or --map, but only one of them.")
    # A shell turns chr*.vcf.gz into several arguments.
    files = [genomes, *filter(_GENOMES.search, variants)]
    variants = [variant for variant in variants if variant not in files]
    if not variants:
        raise InputError("Name a variant after the genomes, such as 2:136608646:A or rs4988235:A.")
    listed_in = [text for text in variants if os.path.isfile(text) or re.match(r"[^:]*/|\w+://", text)]
    if listed_in and len(variants) > 1:
        raise InputError(
            f"{listed_in[0]} is a file among the variants. Give variants or one file of them, and put quotes "
            "round a pattern such as --map 'chr*.txt'."
        )
    output = absolute(output or "tmrca-" + re.sub(r"\W+", "-", os.path.basename(variants[0]))[:60])

    def paths(given: list[str] | None) -> list[str] | None:
        return given and [absolute(path) for path in given]

    def labels(given: list[str] | None) -> list[str] | None:
        return given and [label.strip() for text in given for label in text.split(",") if label.strip()]

    ages = _given(
        kind="allele_age",
        variants=absolute(variants[0]) if listed_in else variants,
        populations=labels(populations),
        reference=labels(reference),
        model=model,
        window_bp=window_bp,
        carriers=carriers,
        panel=panel,
        replicates=replicates,
    )
    keys = _given(
        genomes=paths(files),
        samples=samples and absolute(samples),
        output=output,
        seed=seed,
        build=build,
        phased=phased or None,
        mutation_rate=mutation_rate,
        generation_years=generation_years,
        effective_size=effective_size,
        recombination=_given(rate=recombination_rate, map=paths(maps)),
        mask=_given(include=paths(include), exclude=paths(exclude)) or None,
        analyses={"ages": ages},
    )
    try:
        job = as_job(keys)
    except InputError as error:
        raise InputError(_in_options(str(error))) from None
    run_and_show(job, cluster, workers, verbose=bool(context.obj))


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _in_options(message: str) -> str:
    """A job's faults, under the names of the options that the user typed."""

    def option(match: re.Match[str]) -> str:
        indent = "  " * match[0].startswith(" ")
        return indent + _OPTION_OF_KEY.get(match[1], "--" + match[1].replace("_", "-")) + ":"

    return (
        _KEY.sub(option, message)
        .replace("The job has", "The command has")
        .replace(" Relative paths start from the job file's folder.", "")
    )
