"""Public files, against htslib's reading of them."""

from collections import Counter

import numpy as np
import pytest

from tests.genotypes.toys import read_all
from tests.support.vcf import open_vcf, uncovered
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.sources import Needs, survey
from tmrca_dask.genotypes.window import ABSENT

REFUSED = {
    "complexfile_passed_000.vcf": "not sorted: 1:30923 comes after <1>:10611",
    "passed_body_alt.vcf": "at 1:1900, HG00097 has allele 1",
    "passed_fileformat_header_001.vcf": "no records",
}


def test_every_vcf_reads_as_htslib_reads_it(real_data, tmp_path):
    import cyvcf2

    paths = sorted([*real_data.glob("*.vcf"), *real_data.glob("*.vcf.gz")])
    assert len(paths) >= 10
    for path in paths:
        reader = cyvcf2.VCF(str(path))
        order = np.argsort(reader.samples)
        records = [record for _, record in zip(range(1500), reader, strict=False)]
        contig, end = records[0].CHROM, records[-1].POS - 1
        window = open_vcf(path, tmp_path, Needs([(contig, 0, end)])).read(
            contig, 0, end, np.arange(len(order))
        )
        snps = [record for record in records if end >= record.POS and record.is_snp and not record.FILTER]
        shared = Counter(record.POS for record in records)
        assert {record.POS for record in snps} <= set(window.position.tolist())
        for record in snps:
            if shared[record.POS] == 1:
                site = np.searchsorted(window.position, record.POS)
                letters = np.array([record.REF, *record.ALT, "", ""], "S1")
                expected = letters[record.genotype.array()[order, :2].ravel()]
                assert np.array_equal(np.append(window.bases[site], [b"", b""])[window.calls[site]], expected)


def test_the_specifications_files_are_read_or_truly_refused(real_data, tmp_path):
    for path in sorted((real_data / "vcf-spec").glob("*.vcf")):
        sites_only = not any(line.count("\t") > 8 for line in path.read_text().splitlines())
        if reason := "no samples" if sites_only else REFUSED.get(path.name):
            with pytest.raises(InputError, match=reason):
                open_vcf(path, tmp_path)
        else:
            genomes = open_vcf(path, tmp_path)
            records = sum(line[:1] not in ("#", "") for line in path.read_text().splitlines())
            assert f"of the {records} imported" in genomes.input_summary()["Sites"]
            assert all((np.diff(read_all(genomes, contig).position) > 0).all() for contig in genomes.contigs)


def test_lactase(real_data, tmp_path):
    genomes = open_vcf(real_data / "LCT_2Mb_FIN.b37.vcf.gz", tmp_path, Needs(ids=["rs4988235"]))
    ((_, *place),) = genomes.locate_ids(["rs4988235"])
    (record,) = genomes.find(*place)
    assert record[:5] == ("2", 136_608_646, "rs4988235", ("G", "A"), "G")
    assert genomes.carriers("chr2", record.position, "A", np.arange(99)).sum() == 117
    elsewhere = open_vcf(real_data / "LCT_WRONG_WINDOW_no_focal_ALL2504.b37.vcf.gz", tmp_path)
    assert elsewhere.find("2", record.position) == []


def test_a_lifted_file_with_its_old_header(real_data):
    path = str(real_data / "LCT_80kb_CEU.b38.vcf")
    assert survey([path]).build == survey([path], build="hg38").build == "GRCh38"
    with pytest.raises(InputError, match="rs4988235 is at 2:135851076"):
        survey([path], build="GRCh37")


@pytest.mark.parametrize("name", ["EDAR_3Mb_CHB_FIN_YRI.b37", "EDAR_3Mb_CHB_CEU_YRI.common_only.b37"])
def test_the_two_long_gaps_near_edar(real_data, tmp_path, name):
    genomes = open_vcf(real_data / f"{name}.vcf.gz", tmp_path, Needs())
    gaps = uncovered(genomes, "2", *genomes.extent("2"))
    assert (gaps.ends - gaps.starts > 100_000).sum() == 2
    assert gaps.total_bp < 350_000


def test_males_are_haploid_outside_the_pseudoautosomal_regions(real_data, tmp_path):
    window = read_all(open_vcf(real_data / "chrX_haploid_males_26.b37.vcf.gz", tmp_path), "23")
    haploids = (window.calls == ABSENT).sum(axis=1)
    assert set(haploids[window.position < 2_699_520]) == {0}
    assert set(haploids[(window.position > 2_699_520) & (window.position < 154_931_044)]) == {11}
