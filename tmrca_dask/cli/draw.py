"""The command that draws one row of a finished job."""

from typing import Annotated

import typer

app = typer.Typer()
_FORMATS = ("pdf", "svg", "png")


@app.command()
def draw(
    job: Annotated[str, typer.Argument(metavar="JOB.yaml", help="The job, or its output folder.")],
    analysis: Annotated[str, typer.Argument(help="Its name in the job.")],
    table: Annotated[str, typer.Argument(help="Such as ages, loci, groups or candidates.")],
    key: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="COLUMN=VALUE...", help="Such as variant=2:136608646:A population=CEU, or row=0."
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="A .pdf, .svg or .png file. Default: a PDF in OUTPUT/figures."),
    ] = None,
) -> None:
    """Draw the evidence behind any one row. An open row of the report shows its own command."""
    from tmrca_dask.api.arguments import absolute
    from tmrca_dask.api.results import load
    from tmrca_dask.cli.display import say
    from tmrca_dask.core import storage
    from tmrca_dask.core.errors import InputError
    from tmrca_dask.core.messages import listed, quoted, suggestion
    from tmrca_dask.report import figures, rows
    from tmrca_dask.results.paths import OutputPaths
    from tmrca_dask.results.stored import open_results

    if bare := [word for word in key or () if "=" not in word]:
        raise InputError(f"{quoted(bare[0])} names no column. Write COLUMN=VALUE, such as population=CEU.")
    file_format = output.rpartition(".")[2].lower() if output else "pdf"
    if file_format not in _FORMATS:
        raise InputError("--output: end the file's name with .pdf, .svg or .png.")
    results = load(job)
    stored = open_results(OutputPaths(results.output), analysis) if analysis in list(results) else None
    if not stored:
        raise InputError(
            f"{quoted(analysis)} has no finished results.{suggestion(analysis, results)} "
            f"These have: {listed(list(results), 60)}."
        )
    if caveat := results.caveat(analysis):
        say(caveat)
    chart = rows.row_chart(stored, table, dict(word.split("=", 1) for word in key or ()))
    usual = storage.numbered(storage.join(results.output, "figures", f"{analysis}-{chart.name}"), ".pdf")
    url = absolute(output) if output else storage.first_free(usual, b"tmrca-dask", 2**27)
    storage.publish(url, figures.render(chart, file_format))
    say(f"Wrote {url}")
