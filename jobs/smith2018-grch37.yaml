# yaml-language-server: $schema=job.schema.json
#
# The five variants of Smith, Coop, Stephens and Novembre (2018), in the 20 populations of 1000 Genomes
# outside the Americas: at the paper's settings, and again under the calibrated model.
# The paper took one recombination rate for each variant from deCODE's map. This job uses HapMap's map,
# so its ages differ somewhat.
#
# Put these in jobs/data/grch37/. From the 1000 Genomes Project, phase 3, under
# https://ftp.1000genomes.ebi.ac.uk/vol1/ftp/release/20130502/
#   ALL.chrN.phase3_shapeit2_mvncall_integrated_v5b.20130502.genotypes.vcf.gz and .tbi, for N = 2, 4, 12, 15
#   integrated_call_samples_v3.20130502.ALL.panel
# From the International HapMap Consortium, unpacked, under
# https://ftp-trace.ncbi.nih.gov/1000genomes/ftp/technical/working/20110106_recombination_hotspots/
#   HapmapII_GRCh37_RecombinationHotspots.tar.gz
genomes: data/grch37/ALL.chr[0-9]*.genotypes.vcf.gz
samples: data/grch37/integrated_call_samples_v3.20130502.ALL.panel
build: GRCh37
output: results/smith2018-grch37
mutation_rate: 1.6e-8
generation_years: 29
effective_size: 10000
recombination:
  map: data/grch37/genetic_map_GRCh37_chr[0-9]*.txt

analyses:
  published:
    kind: allele_age
    model: smith2018
    variants: &variants
      - "rs4988235:2:136608646:A"   # LCT
      - "rs3827760:2:109513601:G"   # EDAR
      - "rs3811801:4:100244319:A"   # ADH1B
      - "rs1800414:15:28197037:C"   # OCA2
      - "rs642742:12:89299746:C"   # KITLG. Position and allele not confirmed: check them in dbSNP
    # A population with too few carriers of a variant gets a skipped row.
    populations: &populations
      [ESN, GWD, LWK, MSL, YRI, CDX, CHB, CHS, JPT, KHV, CEU, FIN, GBR, IBS, TSI, BEB, GIH, ITU, PJL, STU]

  calibrated:
    kind: allele_age
    variants: *variants
    populations: *populations
