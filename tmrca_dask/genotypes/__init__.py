"""Genotypes: parsing, the Zarr stores, and windows of calls."""
