"""The same verbs as the command line, for Python callers."""

from tmrca_dask.api.jobs import import_genomes, plan, prune, run, status, submit
from tmrca_dask.api.rehearsal import compile_kernels
from tmrca_dask.api.results import load

__all__ = ["compile_kernels", "import_genomes", "load", "plan", "prune", "run", "status", "submit"]
