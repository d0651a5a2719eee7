"""The command that redraws a finished job."""

from enum import StrEnum
from typing import Annotated

import typer

app = typer.Typer()


class Format(StrEnum):
    pdf = "pdf"
    svg = "svg"
    png = "png"


@app.command()
def report(
    job: Annotated[str, typer.Argument(metavar="JOB.yaml", help="The job, or its output folder.")],
    figures: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="Also save each figure here. Default with --format: OUTPUT/figures."
        ),
    ] = None,
    file_format: Annotated[
        Format | None, typer.Option("--format", help="Of those files. Default: pdf.")
    ] = None,
) -> None:
    """Rebuild the report from stored results, and save its figures."""
    from tmrca_dask.api.results import load
    from tmrca_dask.cli.display import say
    from tmrca_dask.core import storage

    results = load(job)
    for caveat in results.caveats.values():
        say(caveat)
    for name in results.left_over:
        say(f"{name} is left out: the job no longer has it. Its folder is still there.")
    say(f"Wrote {results.write_report()}")
    if figures or file_format:
        folder = figures or storage.join(results.output, "figures")
        for url in results.save_figures(folder, (file_format or Format.pdf).value):
            say(f"Wrote {url}")
