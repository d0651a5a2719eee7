"""Checks of a sample of the genomes against what any real sample shows. `diagnosis` draws the conclusions."""
