import itertools
import os

import pytest

from tests.support.vcf import open_vcf, write_lines
from tmrca_dask.genotypes.parse import vcf
from tmrca_dask.genotypes.parse.records import Grid


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def opened(tmp_path):
    """Genomes from records typed as `POS REF ALT CALLS...` on contig 1, with optional KEY=VALUE columns."""
    numbers = itertools.count()

    def line(text):
        options = dict(word.split("=", 1) for word in text.split() if "=" in word)
        position, reference, others, *calls = (word for word in text.split() if "=" not in word)
        fixed = [options.get("CHROM", "1"), position, options.get("ID", "."), reference, others, "."]
        fixed += [options.get(key, default) for key, default in [("FILTER", "."), ("INFO", ".")]]
        return "\t".join([*fixed, options.get("FORMAT", "GT"), *calls])

    def make(*records, needs=None, lengths=None, **options):
        lines = list(map(line, records))
        samples = [f"s{index}" for index in range(lines[0].count("\t") - 8)]
        make.path = write_lines(tmp_path / f"{next(numbers)}.vcf", lines, samples, lengths=lengths)
        return open_vcf(make.path, tmp_path / "cache", needs, **options)

    return make


@pytest.fixture
def small_pieces(monkeypatch):
    """Volumes, rows and chunks so small that a toy file has many of each."""
    monkeypatch.setattr(vcf, "VOLUME_BYTES", {"bgzf": 3000, "none": 12_000})
    monkeypatch.setattr(Grid, "ours", lambda samples, records: Grid(64, 64, min(samples, 3)))
