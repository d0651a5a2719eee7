"""Per-locus TMRCA by empirical Bayes (King and Wakeley 2016)."""
