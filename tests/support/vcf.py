"""VCFs written from arrays or lines, and opened as genomes."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.coverage import Coverage
from tmrca_dask.genotypes.sources import Needs, open_genomes, survey

_CODES = {-1: ".", **{code: str(code) for code in range(100)}}


def vcf_lines(position, calls, *, contig="1", alleles=None, ids=None, ancestral=None, phased=True):
    """Records from `calls[sites, 2 * samples]`, where -1 is missing and -2 a haploid's second slot.

    `alleles` lists each site's, REF first (default A and G). `phased` is one flag or [sites, samples].
    """
    calls = np.asarray(calls)
    phased = np.broadcast_to(phased, (len(calls), calls.shape[1] // 2))
    for site, (row, bars) in enumerate(zip(calls.tolist(), phased.tolist(), strict=True)):
        reference, *others = alleles[site] if alleles is not None else "AG"
        genotypes = [
            _CODES[first] if second == -2 else _CODES[first] + "/|"[bar] + _CODES[second]
            for first, second, bar in zip(row[::2], row[1::2], bars, strict=True)
        ]
        name = ids[site] if ids is not None else "."
        info = f"AA={ancestral[site]}" if ancestral is not None and ancestral[site] else "."
        fixed = [contig, str(position[site]), name, reference, ",".join(others) or ".", ".", "PASS", info]
        yield "\t".join([*fixed, "GT", *genotypes])


def write_lines(path, lines, samples, *, lengths=None, header=()):
    """A VCF of these records, bgzipped if `path` ends in .gz. `lengths` maps contigs to lengths or None."""
    head = [
        "##fileformat=VCFv4.3",
        *(f"##contig=<ID={name}{f',length={bp}' if bp else ''}>" for name, bp in (lengths or {}).items()),
        '##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        *header,
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    text = "".join(f"{line}\n" for line in [*head, *lines]).encode()
    Path(path).write_bytes(bgzip(text) if str(path).endswith(".gz") else text)
    return str(path)


def write_vcf(path, position, calls, *, samples=None, contig="1", length=None, **fields):
    """One contig's VCF; see `vcf_lines`. Samples default to s0000, s0001..., which sort in column order."""
    samples = samples or [f"s{index:04d}" for index in range(np.shape(calls)[1] // 2)]
    lines = vcf_lines(position, calls, contig=contig, **fields)
    return write_lines(path, lines, samples, lengths={contig: length})


def bgzip(data, block_bytes=65280):
    blocks = [data[start : start + block_bytes] for start in range(0, len(data), block_bytes)]
    return b"".join(map(_bgzf_block, [*blocks, b""]))


def _bgzf_block(data):
    body = gzip.compress(data, 1 if data else zlib.Z_DEFAULT_COMPRESSION)[10:]
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 17) + body


def open_vcf(paths, cache, needs=None, **options):
    """The genomes of these files, imported under `cache`: all of them, unless `needs` says less."""
    urls = [str(path) for path in (paths if isinstance(paths, list | tuple) else [paths])]
    return open_genomes(survey(urls, **options), needs or Needs(everything=True), str(cache), serial_map)


def uncovered(genomes, contig, start, end):
    """With no mask."""
    coverage = Coverage(genomes, lambda _, *ends: Intervals(*ends), False, len(genomes.samples))
    return Intervals(start, end) - coverage.callable(contig, start, end)
