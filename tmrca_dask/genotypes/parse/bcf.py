"""BCF records, decoded by htslib through cyvcf2.

It is handed a run of whole records at a time, since it can neither seek without an index nor read every URL.
"""

import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.parse.calls import (
    HIGH_ALLELE,
    MAX_ALLELE,
    NUMBER_FIELDS,
    PHASED,
    POLYPLOID,
    QUALITY_FIELDS,
    Calls,
    set_fields,
)
from tmrca_dask.genotypes.parse.records import HAS_LEN, HAS_PS, Address, RecordBatch, Records
from tmrca_dask.genotypes.window import ABSENT, MISSING

_NO_MORE = 1 - 2**31
_MAX_CODE = 2 * MAX_ALLELE + 3
_SIZES = struct.Struct("<II")
_OTHER_FIELDS = frozenset(NUMBER_FIELDS + QUALITY_FIELDS)


def record_ends(data: bytes) -> Iterator[int]:
    """Where each whole record ends. Each starts with the sizes of its two halves."""
    end = 0
    while end + _SIZES.size <= len(data):
        end += _SIZES.size + sum(_SIZES.unpack_from(data, end))
        if end <= len(data):
            yield end


def parse(
    header: bytes, data: bytes, samples: int, address: Address, refusal: Exception
) -> tuple[RecordBatch, int]:
    """The whole records at the start of `data`, and the bytes that they take.

    `refusal` is raised for a record that htslib rejects.
    """
    import cyvcf2

    ends = list(record_ends(data))
    used = ends[-1] if ends else 0
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    with tempfile.NamedTemporaryFile(suffix=".bcf") as file:
        file.writelines([header, memoryview(data)[:used]])
        file.flush()
        try:
            with closing(cyvcf2.VCF(file.name)) as reader:
                variants = list(reader)
                formats = [frozenset(variant.FORMAT) for variant in variants]
                records = _records(variants, formats)
        except Exception as error:  # cyvcf2 raises no narrower class.
            raise refusal from error
    if len(variants) != len(ends):
        raise refusal
    return RecordBatch(address, records, partial(_genotypes, variants, formats, samples, refusal)), used


def _records(variants: list[Any], formats: list[frozenset[str]]) -> Records:
    numbers, ids, qualities, traits = [], [], [], []
    for variant, keys in zip(variants, formats, strict=True):
        position, info, others, quality = variant.start + 1, variant.INFO, variant.ALT, variant.QUAL
        end = info.get("END", 0)
        if end and not others and (info.get("SVTYPE") or info.get("SVLEN")):
            end = 0
        length = int(variant.format("LEN").max()) if "LEN" in keys else 0
        flags = HAS_PS * ("PS" in keys) | HAS_LEN * (length > 0)
        numbers.append((position, position + length - 1 if length > 0 else max(int(end), 0), flags))
        ids.append(variant.ID or ".")
        qualities.append("." if quality is None else repr(quality))
        alleles, filters = ",".join([variant.REF, *others]), ";".join(variant.FILTERS)
        traits.append(f"{variant.CHROM}\t{alleles}\t{filters or '.'}\t{info.get('AA', '')}")
        if traits[-1].count("\t") != 3 or "\n" in traits[-1] + ids[-1] or position < 0:
            raise ValueError("a field holds a tab or a line end")
    positions, ends, fields = np.array(numbers, np.int64).reshape(-1, 3).T.copy()
    return Records(positions, ends, fields, ids, qualities, traits)


def _genotypes(
    variants: list[Any],
    formats: list[frozenset[str]],
    samples: int,
    refusal: Exception,
    rows: slice,
    calls: Calls,
) -> None:
    variants, formats = variants[rows], formats[rows]
    try:
        calls.phase_set[:] = calls.block_bp[:] = 0
        for row, (variant, keys) in enumerate(zip(variants, formats, strict=True)):
            # Five times as fast as `variant.genotype.array()`.
            codes = variant.format("GT", int) if "GT" in keys else np.zeros((samples, 2), np.int32)
            _decode(codes.reshape(samples, -1), calls.alleles[row], calls.marks[row])
            if keys & _OTHER_FIELDS:
                set_fields(calls[row : row + 1], partial(_field, variant, keys, samples))
    except Exception as error:
        raise refusal from error


@kernel
def _decode(codes: np.ndarray, alleles: np.ndarray, marks: np.ndarray) -> None:
    """htslib codes an allele as twice (its number + 1), plus 1 if it is in phase with the one before."""
    ploidy = codes.shape[1]
    for sample in range(len(marks)):
        first, second = codes[sample, 0], codes[sample, 1] if ploidy > 1 else np.int32(_NO_MORE)
        alleles[2 * sample] = (first >> 1) - 1 if 0 <= first <= _MAX_CODE else MISSING
        own = (second >> 1) - 1 if 0 <= second <= _MAX_CODE else MISSING
        alleles[2 * sample + 1] = ABSENT if second == _NO_MORE else own
        marks[sample] = second & PHASED | HIGH_ALLELE * (max(first, second) > _MAX_CODE)
    for sample in range(len(marks) if ploidy > 2 else 0):
        for slot in range(ploidy if codes[sample, 2] != _NO_MORE else 0):
            marks[sample] |= POLYPLOID * (codes[sample, slot] > 1)


def _field(variant: Any, keys: frozenset[str], samples: int, name: str) -> np.ndarray | None:
    values = variant.format(name) if name in keys else None
    return None if values is None else values.reshape(1, samples, -1)
