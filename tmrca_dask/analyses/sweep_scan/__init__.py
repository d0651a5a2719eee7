"""`kind: sweep_scan`: haplotype statistics along the genome, and the sweeps that they point to."""
