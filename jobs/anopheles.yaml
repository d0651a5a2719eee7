# yaml-language-server: $schema=job.schema.json
#
# A species taken with no genetic map and no ancestral alleles: scan the malaria mosquito Anopheles gambiae for
# sweeps, and date them. For your own species, change the files, the three rates and the two window sizes.
# The rates are rough, and the ages are no better than they are. Insecticide resistance has often arisen several
# times at one gene, so expect the flag `multiple_origins`.
#
# Put these in jobs/data/anopheles/. From the Anopheles gambiae 1000 Genomes Consortium (2020), phase 2, under
# https://ngs.sanger.ac.uk/production/ag1000g/phase2/AR1/
#   samples/samples.meta.txt
#   haplotypes/main/shapeit/ag1000g.phase2.ar1.haplotypes.ARM.gz and ag1000g.phase2.ar1.samples.ARM.gz,
#     for ARM = 3L and 3R. These are SHAPEIT's haps and sample files: convert each pair to a phased ARM.vcf.gz
#     and name its contig ARM. The haps files give only the chromosome's number, so 3L and 3R would be merged.
#     Not confirmed: the names and contents of these two arms' files. They follow those of 2L.
genomes: data/anopheles/3[LR].vcf.gz
samples: data/anopheles/samples.meta.txt
population_column: population
output: results/anopheles
mutation_rate: 3.5e-9      # borrowed from Drosophila. Not confirmed as the Consortium's own choice
generation_years: 0.09     # about 11 generations a year
recombination:
  rate: 1.6e-8             # a uniform 1.6 cM/Mb. stdpopsim has 1.3 to 1.6 for these arms

analyses:
  scan:
    kind: sweep_scan
    populations: [BFgam, UGgam]   # Burkina Faso and Uganda
    window_bp: 20000              # SNPs lie far closer together than in humans

  sweeps:
    kind: allele_age
    variants: {from: scan}
    max_window_bp: 2000000
