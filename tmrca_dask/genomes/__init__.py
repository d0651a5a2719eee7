"""Genotypes and their side files: import, windows, samples, maps and masks."""
