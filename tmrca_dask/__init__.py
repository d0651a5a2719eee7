"""Ages of selected alleles and per-locus TMRCAs, on Dask."""

__version__ = "0.1.0"
