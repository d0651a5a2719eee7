# yaml-language-server: $schema=job.schema.json
#
# The human analysis of King and Wakeley (2016): the TMRCA of short loci in one African and one European
# genome, at their locus length, spacing and mutation rate. Their own data were the 37,574 neutral loci of
# Gronau et al. (2011), which come as alignments (http://compgen.cshl.edu/GPhoCS/). This job tiles loci over
# the accessible part of 1000 Genomes instead, so its counts are not theirs. Given a BED file of neutral loci,
# write `loci: {bed: FILE}`.
#
# Put these in jobs/data/grch37/. From the 1000 Genomes Project, phase 3, under
# https://ftp.1000genomes.ebi.ac.uk/vol1/ftp/release/20130502/
#   ALL.chrN.phase3_shapeit2_mvncall_integrated_v5b.20130502.genotypes.vcf.gz and .tbi, for N = 1 to 22
#   integrated_call_samples_v3.20130502.ALL.panel
#   supporting/accessible_genome_masks/20141020.strict_mask.whole_genome.bed
genomes: data/grch37/ALL.chr[0-9]*.genotypes.vcf.gz
samples: data/grch37/integrated_call_samples_v3.20130502.ALL.panel
build: GRCh37
output: results/king-wakeley2016
mutation_rate: 1.75e-8   # the paper's 0.7e-9 a year. The 25 years a generation are our choice
generation_years: 25
mask:
  include: data/grch37/20141020.strict_mask.whole_genome.bed

analyses:
  genomes:
    kind: locus_tmrca
    loci: &loci {length_bp: 1000, gap_bp: 50000}
    within: individual
    individuals: [NA19017, NA12878]   # our choice: LWK, who speak a Bantu language, and CEU
    robbins_bp: 900
    variance_cutoff: 0.1

  # The paper's procedure for larger samples, which it tried only on simulations.
  populations:
    kind: locus_tmrca
    loci: *loci
    within: population
    populations: [LWK, CEU]
    robbins_bp: 900
