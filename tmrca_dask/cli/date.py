"""The command that dates variants with no job file."""

import os
import re
from typing import Annotated, Any

import typer

from tmrca_dask.cli.date_flags import ANALYSIS, assign, in_flags
from tmrca_dask.cli.options import ProfileFile, Workers
from tmrca_dask.core.errors import InputError

app = typer.Typer()

_GENOMES = re.compile(r"\.(vcf(\.b?gz)?|bcf|vcz|zarr)/?$", re.IGNORECASE)
_REGION = re.compile(r"[^/]+:[\d,]+-[\d,]+")


def _option(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, show_default=False)


@app.command(no_args_is_help=True)
def date(
    context: typer.Context,
    genomes: Annotated[str, typer.Argument(metavar="VCF", help="VCF, BCF or VCF Zarr.")],
    mutation_rate: Annotated[float, _option("Per base per generation, such as 1.25e-8.", metavar="RATE")],
    variants: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[VARIANT...]",
            help="Such as 2:136608646:A or rs4988235:A, where A is the allele to date. Or a file of them.",
            show_default=False,
        ),
    ] = None,
    regions: Annotated[
        list[str] | None,
        _option(
            "In place of variants, every SNP in 21:40000000-41000000, or in 21.", "--region", metavar="REGION"
        ),
    ] = None,
    min_frequency: Annotated[
        float | None, _option("Leave out a region's rarer SNPs.", metavar="SHARE")
    ] = None,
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
    uncertainty: Annotated[
        list[str] | None,
        _option(
            "Widen intervals for a rate known only to within a factor, as in mutation_rate=1.5. Repeat it "
            "for recombination and generation_years.",
            metavar="RATE=FACTOR",
        ),
    ] = None,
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
    settings: Annotated[
        list[str] | None,
        _option("Any other key of a job, as in recombination.unit=cM.", "--set", metavar="KEY=VALUE"),
    ] = None,
    output: Annotated[
        str | None,
        _option(
            "Default: tmrca-VARIANT here, numbered if another command has that.",
            "--output",
            "-o",
            metavar="FOLDER",
        ),
    ] = None,
    replace: Annotated[
        bool, _option("Overwrite another command's results in --output.", "--replace")
    ] = False,
    cluster: ProfileFile = None,
    workers: Workers = None,
) -> None:
    """Date variants in one line, with no job file."""
    from tmrca_dask.analyses.registry import params_types
    from tmrca_dask.api.arguments import absolute, as_job
    from tmrca_dask.cli.date_folder import named_folder, numbered_folder
    from tmrca_dask.cli.jobs import run_and_show
    from tmrca_dask.spec.job import Job

    if (recombination_rate is None) == (not maps):
        raise InputError("Give either --recombination-rate (1 cM/Mb is 1e-8) or --map, but only one of them.")
    if replace and not output:
        raise InputError("--replace needs --output, to say which results to overwrite.")
    # A shell turns chr*.vcf.gz into several arguments.
    files = [genomes, *filter(_GENOMES.search, variants or ())]
    named = [variant for variant in variants or () if variant not in files]
    chosen, first = _chosen(named, regions or [], min_frequency)

    def paths(given: list[str] | None) -> list[str] | None:
        return given and [absolute(path) for path in given]

    def labels(given: list[str] | None) -> list[str] | None:
        return given and [label.strip() for text in given for label in text.split(",") if label.strip()]

    ages = _given(
        kind="allele_age",
        variants=absolute(chosen) if isinstance(chosen, str) else chosen,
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
        output=absolute(output or "tmrca-" + re.sub(r"\W+", "-", os.path.basename(first))[:60]),
        seed=seed,
        build=build,
        phased=phased or None,
        mutation_rate=mutation_rate,
        generation_years=generation_years,
        effective_size=effective_size,
        recombination=_given(rate=recombination_rate, map=paths(maps)),
        mask=_given(include=paths(include), exclude=paths(exclude)) or None,
        uncertainty=assign({}, "--uncertainty", labels(uncertainty)) or None,
    )
    own_keys = params_types()["allele_age"].model_fields
    for setting in settings or ():
        assign(ages if re.split(r"[.=]", setting)[0].strip() in own_keys else keys, "--set", [setting])
    try:
        job = as_job(keys | {"analyses": {ANALYSIS: ages}})
        with named_folder(job, replace=replace) if output else numbered_folder(job) as placed:
            run_and_show(placed, cluster, workers, verbose=bool(context.obj))
    except InputError as error:
        flags = [flag for parameter in context.command.params for flag in parameter.opts]
        raise InputError(in_flags(str(error), flags, [*Job.model_fields, *own_keys])) from error


def _chosen(named: list[str], regions: list[str], min_frequency: float | None) -> tuple[Any, str]:
    """The job's `variants`, and what to name the output after."""
    regions = [*regions, *filter(_REGION.fullmatch, named)]
    variants = [text for text in named if text not in regions]
    if bool(variants) == bool(regions):
        raise InputError(
            "After the genomes, name either variants, such as 2:136608646:A or rs4988235:A, or a --region."
        )
    if regions:
        return _given(region=regions, min_frequency=min_frequency), regions[0]
    if min_frequency is not None:
        raise InputError("--min-frequency chooses among the SNPs of a --region, so it needs one.")
    listed_in = [text for text in variants if os.path.isfile(text) or re.match(r"[^:]*/|\w+://", text)]
    if listed_in and len(variants) > 1:
        raise InputError(
            f"{listed_in[0]} is a file among the variants. Give variants or one file of them, and put quotes "
            "round a pattern such as --map 'chr*.txt'."
        )
    return listed_in[0] if listed_in else variants, variants[0]


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
