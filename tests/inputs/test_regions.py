import numpy as np
import pytest

from tests.support.vcf import open_vcf, write_vcf
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION, Intervals
from tmrca_dask.inputs.region_spellings import parse_region
from tmrca_dask.inputs.regions import region_snps


@pytest.mark.parametrize(
    "text",
    ["21:40000000-41000000", "21:40,000,000\u201341,000,000", "21:40-41Mb", "21 4e7 4.1e7", "21:40M..41M"],
)
def test_spellings(text):
    assert parse_region(text) == ("21", 39_999_999, 41_000_000)


def test_a_contig_is_a_region_and_nonsense_is_not():
    assert parse_region("chrX") == ("chrX", 0, MAX_POSITION)
    for text in ("21:5", "21:9-5", "21:a-b", "", "21:40.1-40.7"):
        with pytest.raises(InputError, match="region"):
            parse_region(text)


def test_the_frequent_callable_snps_of_regions(tmp_path):
    calls = np.tile([0, 1, 1, 1, 0, 0], (6, 1))
    calls[2, :4] = 1
    position = [10, 20, 30, 1_000_010, 1_000_020, 1_000_030]
    path = write_vcf(tmp_path / "a.vcf", position, calls, ancestral=["A", "G", "", "", "", ""], phased=False)
    genomes, regions = open_vcf(path, tmp_path), ["chr1:10-20", "1:20-1000020"]

    def listed(min_frequency):
        found = region_snps(genomes, regions, np.arange(2), min_frequency, lambda *_: Intervals(0, 1_000_015))
        return [list(zip(*snps[1:], strict=True)) for snps in found]

    assert listed(0.25) == [[(10, "G", "A", 0.75), (20, "A", "G", 0.25)], [(1_000_010, "G", "", 0.75)]]
    assert listed(0.26) == []
