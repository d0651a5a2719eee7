"""The commands that run and inspect jobs."""

from typing import TYPE_CHECKING, Annotated

import typer

from tmrca_dask.cli.options import JobFile, ProfileFile, Workers

if TYPE_CHECKING:
    from tmrca_dask.spec.job import Job

app = typer.Typer()


@app.command()
def run(context: typer.Context, job: JobFile, cluster: ProfileFile = None, workers: Workers = None) -> None:
    """Validate, import, compute and collect. Always resumes."""
    from tmrca_dask.api.arguments import as_job

    run_and_show(as_job(job), cluster, workers, verbose=bool(context.obj))


def run_and_show(job: "Job", cluster: str | None, workers: int | None, *, verbose: bool) -> None:
    from tmrca_dask.api import jobs
    from tmrca_dask.cli import display
    from tmrca_dask.cli.progress import TerminalObserver

    try:
        results = jobs.run(job, cluster=cluster, workers=workers, observer=TerminalObserver())
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished work is kept: run the same command again to resume.", err=True)
        raise
    display.show_results(job)
    display.say(f"\nReport: {results.report}")
    display.show_failures(results.status, verbose=verbose)
    raise typer.Exit(int(any(status.failed_units for status in results.status.values())))


@app.command()
def plan(
    job: JobFile,
    cluster: ProfileFile = None,
    workers: Workers = None,
    warm: Annotated[
        bool, typer.Option("--compile", help="Also compile the kernels that the job needs.")
    ] = False,
) -> None:
    """Show what a run would do, why, and at what cost."""
    from tmrca_dask.api import jobs
    from tmrca_dask.cli import display

    display.show_plan(jobs.plan(job, cluster=cluster, workers=workers))
    if warm:
        compile_kernels(job)


@app.command("compile")
def compile_kernels(
    job: Annotated[
        str | None, typer.Argument(metavar="[JOB.yaml]", help="Only this job's.", show_default=False)
    ] = None,
) -> None:
    """Compile the kernels now, so that a first run starts at once."""
    from tmrca_dask.api import rehearsal
    from tmrca_dask.cli import display
    from tmrca_dask.cli.progress import ProgressOnly

    rehearsal.compile_kernels(job, observer=ProgressOnly())
    display.say("The kernels are compiled, for this kind of processor.")


@app.command()
def status(context: typer.Context, job: JobFile) -> None:
    """Show progress and failures, and whether the results are still current."""
    from tmrca_dask.api import jobs
    from tmrca_dask.cli import display

    statuses = jobs.status(job)
    display.show_status(statuses)
    display.show_failures(statuses, verbose=bool(context.obj))
    raise typer.Exit(int(any(status.failed_units for status in statuses.values())))


@app.command()
def submit(
    job: JobFile,
    cluster: Annotated[str, typer.Option(metavar="PROFILE.yaml", help="A batch scheduler's profile.")],
    workers: Workers = None,
) -> None:
    """Hand the driver to the batch scheduler, so that you can log out."""
    from tmrca_dask.api import jobs
    from tmrca_dask.cli import display

    display.say(jobs.submit(job, cluster=cluster, workers=workers))


@app.command("import")
def import_genomes(
    genomes: Annotated[list[str], typer.Argument(metavar="VCF...", help="VCF or BCF files, or globs.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="STORE.vcz", help="The store to write.")],
    cluster: ProfileFile = None,
    workers: Workers = None,
) -> None:
    """Convert genomes to VCF Zarr once, for many jobs."""
    from tmrca_dask.api import jobs
    from tmrca_dask.cli import display
    from tmrca_dask.cli.progress import TerminalObserver

    summary = jobs.import_genomes(
        genomes, output, cluster=cluster, workers=workers, observer=TerminalObserver()
    )
    display.show_statements("Imported", summary)
    display.say(f"Wrote {output}. Name it under `genomes` in a job.")


@app.command()
def prune(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="JOB.yaml...", help="Each job that uses the output folder, or the folder."),
    ],
    everything: Annotated[bool, typer.Option("--all", help="Remove those in use too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much would be freed.")] = False,
) -> None:
    """Remove imported genotypes that no job uses. Results stay."""
    from tmrca_dask.api import jobs
    from tmrca_dask.cli import display

    freed_bytes = jobs.prune(*sources, everything=everything, dry_run=dry_run)
    display.say(f"{'Would free' if dry_run else 'Freed'} {freed_bytes / 1e6:,.1f} MB of imported genotypes.")
