"""Arguments that several commands take."""

from typing import Annotated

import typer

JobFile = Annotated[str, typer.Argument(metavar="JOB.yaml", help="The job.", show_default=False)]
ProfileFile = Annotated[
    str | None,
    typer.Option("--cluster", metavar="PROFILE.yaml", help="Where to run. Default: this machine's cores."),
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=0, metavar="N", help="The most workers to use. 0 runs without a cluster."),
]
