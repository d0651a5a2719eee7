# yaml-language-server: $schema=job.schema.json
#
# A dated atlas of sweeps: scan the autosomes of 1000 Genomes, and date each candidate in the
# population where it was found. This is work for a cluster: `tmrca plan` estimates how much.
# The six populations of the Americas are recently admixed, which the model does not allow for, and are left out.
#
# Put these in jobs/data/grch37/. From the 1000 Genomes Project, phase 3, under
# https://ftp.1000genomes.ebi.ac.uk/vol1/ftp/release/20130502/
#   ALL.chrN.phase3_shapeit2_mvncall_integrated_v5b.20130502.genotypes.vcf.gz and .tbi, for N = 1 to 22
#   integrated_call_samples_v3.20130502.ALL.panel
#   supporting/accessible_genome_masks/20141020.pilot_mask.whole_genome.bed
# From the International HapMap Consortium, unpacked, under
# https://ftp-trace.ncbi.nih.gov/1000genomes/ftp/technical/working/20110106_recombination_hotspots/
#   HapmapII_GRCh37_RecombinationHotspots.tar.gz
genomes: data/grch37/ALL.chr[0-9]*.genotypes.vcf.gz
samples: data/grch37/integrated_call_samples_v3.20130502.ALL.panel
build: GRCh37
output: results/atlas
mutation_rate: 1.25e-8
generation_years: 29
recombination:
  map: data/grch37/genetic_map_GRCh37_chr[0-9]*.txt
mask:
  include: data/grch37/20141020.pilot_mask.whole_genome.bed

analyses:
  scan:
    kind: sweep_scan
    populations:
      [ESN, GWD, LWK, MSL, YRI, CDX, CHB, CHS, JPT, KHV, CEU, FIN, GBR, IBS, TSI, BEB, GIH, ITU, PJL, STU]

  atlas:
    kind: allele_age
    variants: {from: scan}
