"""The age of a selected allele, from the haplotypes that carry it (Smith et al. 2018)."""
