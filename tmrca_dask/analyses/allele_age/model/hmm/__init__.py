"""The haplotype model and its sampler: arrays in, arrays out."""
