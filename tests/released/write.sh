#!/usr/bin/env bash
# Writes VERSION.tar.xz beside this file: simulated inputs, a genotype store and a job's whole output folder,
# as the `tmrca` on PATH stores them. Run it once with each release, and never again.
set -euo pipefail
archive="$(cd "$(dirname "$0")" && pwd)/$(tmrca --version).tar.xz"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

tmrca simulate sweep -o . --populations 2 --individuals 25 --length-bp 1000000 --advantage 0.05 --frequency 0.6
cat > job.yaml <<'JOB'
genomes: 1.vcf.gz
samples: samples.tsv
output: results
mutation_rate: 1e-8
generation_years: 29
recombination: {map: map.txt}
analyses:
  ages: {kind: allele_age, variants: ["1:500000:G", "1:5:G"]}
  published: {kind: allele_age, variants: ["1:500000:G"], populations: [POP1], model: smith2018, replicates: 2}
  loci: {kind: locus_tmrca, loci: {length_bp: 2000, gap_bp: 4000}, individuals: [POP1_00000, POP2_00025]}
  roots: {kind: locus_tmrca, loci: {length_bp: 2000, gap_bp: 4000}, within: population, populations: [POP2]}
  scan: {kind: sweep_scan, populations: [POP1], min_score: 1}
  atlas: {kind: allele_age, variants: {from: scan}, model: smith2018, replicates: 1}
JOB
tmrca import 1.vcf.gz -o genomes.vcz --workers 0
tmrca run job.yaml --workers 0
tar --create --xz --file "$archive" --sort name --owner 0 --group 0 --numeric-owner \
  1.vcf.gz samples.tsv map.txt job.yaml genomes.vcz results
