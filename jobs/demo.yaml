# What `make demo` runs, on simulated genomes whose true times are known:
#
#   tmrca simulate demo -o jobs/data/demo
#   tmrca run jobs/demo.yaml
#   tmrca simulate compare jobs/demo.yaml
genomes: data/demo/*.vcf.gz
samples: data/demo/samples.tsv
output: results/demo
seed: 1
mutation_rate: 1.0e-8
generation_years: 29
recombination:
  map: data/demo/map.txt

analyses:
  sweeps:
    kind: allele_age
    variants: ["1:1000000:G", "2:1000000:G", "3:1000000:G"]

  neutral:
    kind: locus_tmrca
    loci: {bed: data/demo/loci.bed}
    within: individual
    individuals: [NORTH_00000, SOUTH_00060, EAST_00120]
