"""The commands that help with writing a job."""

import json
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from tmrca_dask.core.errors import InputError

app = typer.Typer()

SCHEMA_NAME = "job.schema.json"


@app.command()
def init(
    job: Annotated[Path, typer.Argument(metavar="[JOB.yaml]", help="A new file.")] = Path("job.yaml"),
) -> None:
    """Write a commented starter job, with a schema for editors."""
    from tmrca_dask.cli.display import say

    if job.is_dir():
        job /= "job.yaml"
    if job.exists():
        raise InputError(f"{job} is already there, and was left as it is. Name a new file.")
    try:
        job.parent.mkdir(parents=True, exist_ok=True)
        job.write_bytes(resources.files(__package__).joinpath("starter.yaml").read_bytes())
        if not _is_anothers(schema_path := job.with_name(SCHEMA_NAME)):
            schema_path.write_text(schema_text(), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{job} cannot be written ({error.strerror}). Name another place.") from error
    say(f"Wrote {job}. Fill in its files and rates, then: tmrca run {job}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of job files."""
    print(schema_text(), end="")


def schema_text() -> str:
    from tmrca_dask.spec.schema import job_schema

    return json.dumps(job_schema(), indent=1) + "\n"


def _is_anothers(path: Path) -> bool:
    return path.exists() and b"tmrca-dask job" not in path.read_bytes()
