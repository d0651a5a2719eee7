"""The same verbs as the command line, for Python callers."""

from tmrca_dask.api.jobs import import_genomes, plan, run, status, submit

__all__ = ["import_genomes", "plan", "run", "status", "submit"]
