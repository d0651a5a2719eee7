# yaml-language-server: $schema=job.schema.json
#
# The study of smith2018-grch37.yaml, on the 30x genomes. The samples file names parents, so the children of
# the trios are left out.
#
# Put these in jobs/data/grch38/. From the 1000 Genomes Project (Byrska-Bishop et al. 2022), under
# https://ftp.1000genomes.ebi.ac.uk/vol1/ftp/data_collections/1000G_2504_high_coverage/
#   20130606_g1k_3202_samples_ped_population.txt
#   working/20220422_3202_phased_SNV_INDEL_SV/
#     1kGP_high_coverage_Illumina.chrN.filtered.SNV_INDEL_SV_phased_panel.vcf.gz and .tbi, for N = 2, 4, 12, 15
# HapMap's map as lifted to GRCh38 for Beagle, unzipped there. The job reads its folder no_chr_in_chrom_field/:
# https://bochet.gcc.biostat.washington.edu/beagle/genetic_maps/plink.GRCh38.map.zip
genomes: data/grch38/1kGP_high_coverage_Illumina.chr[0-9]*.vcf.gz
samples: data/grch38/20130606_g1k_3202_samples_ped_population.txt
build: GRCh38
output: results/smith2018-grch38
mutation_rate: 1.6e-8
generation_years: 29
effective_size: 10000
recombination:
  map: data/grch38/no_chr_in_chrom_field/plink.chr[0-9]*.GRCh38.map

analyses:
  published:
    kind: allele_age
    model: smith2018
    variants: &variants
      - "rs4988235:chr2:135851076:A"   # LCT
      - "rs3827760:chr2:108897145:G"   # EDAR
      - "rs3811801:chr4:99323162:A"   # ADH1B. Not confirmed directly: 5,000 bases past rs1229984, as in GRCh37
      - "rs1800414:chr15:27951891:C"   # OCA2
      - "rs642742:chr12:88905969:C"   # KITLG. Position and allele not confirmed: check them in dbSNP
    populations: &populations
      [ESN, GWD, LWK, MSL, YRI, CDX, CHB, CHS, JPT, KHV, CEU, FIN, GBR, IBS, TSI, BEB, GIH, ITU, PJL, STU]

  calibrated:
    kind: allele_age
    variants: *variants
    populations: *populations
