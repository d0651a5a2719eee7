"""How often a job misreads what its genomes are."""
