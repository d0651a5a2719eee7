"""The same verbs as the command line, for Python callers."""

from tmrca_dask.api.jobs import import_genomes, plan, run, status, submit
from tmrca_dask.api.results import load

__all__ = ["import_genomes", "load", "plan", "run", "status", "submit"]
