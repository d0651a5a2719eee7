# yaml-language-server: $schema=job.schema.json
#
# `tmrca plan` checks this job and estimates its cost. `tmrca run` runs it, and resumes it.
# Paths start from this file's folder, and may be URLs such as s3://bucket/chr2.vcf.gz.

genomes: chr*.vcf.gz              # VCF, BCF or VCF Zarr: a path, a glob or a list
# samples: samples.tsv            # sample and population columns. Without it, all are one population
output: results

# These rates have no default, as they differ among species. Ages rest on them.
mutation_rate:                    # per base per generation. Humans: about 1.25e-8
recombination:                    # a rate or a map, but not both. Loci need neither
  rate:                           # per base per generation. 1 cM/Mb is 1e-8
  # map: maps/chr*.txt.gz         # of the genomes' own build
# generation_years: 29            # adds columns in years
# uncertainty: {mutation_rate: 1.5}       # the true rate is within this factor, which widens intervals

# mask:
#   include: accessible.bed       # the bases at which variants could be called
#   exclude: repeats.bed

analyses:                         # each name becomes a folder under `output`
  ages:
    kind: allele_age              # how old is an allele, selected or not?
    variants: ["2:136608646:A"]   # contig:position:allele, or rs4988235:A. Or a file, or {region: "2:1-90000"}
    # populations: [FIN, CEU]     # default: each population in turn
    # reference: [YRI]            # non-carriers from elsewhere, as for a fixed allele
    # model: smith2018            # the model as published. Default: calibrated

  # neutral:
  #   kind: locus_tmrca           # how old is each of many short loci?
  #   loci: {length_bp: 1000, gap_bp: 50000}      # or {bed: loci.bed}
  #   within: individual          # each genome's two copies. Or `pairs` of haplotypes, or a whole `population`

  # scan:
  #   kind: sweep_scan            # where are the sweeps?
  # atlas:
  #   kind: allele_age
  #   variants: {from: scan}      # date the scan's candidates
