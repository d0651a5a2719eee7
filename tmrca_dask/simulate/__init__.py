"""Genomes with known true times. Needs the `simulate` extra."""
