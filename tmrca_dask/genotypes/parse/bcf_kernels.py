"""Parsing BCF records into what the VCF kernels give. Contigs, filters and QUAL come out as numbers."""

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.parse.text_kernels import (
    BAD_RECORD,
    CALLS_END,
    CALLS_START,
    DP_FIELD,
    FINE,
    GT_FIELD,
    INFO_END,
    MAX_ALLELE,
    POLYPLOID,
    POSITION,
    emit,
    int64,
)
from tmrca_dask.genotypes.window import ABSENT, MISSING

_TAB, _NEWLINE, _COMMA, _SEMICOLON, _ZERO = b"\t\n,;0"
_FIXED_BYTES = 32


@kernel
def _integer(data: np.ndarray, at: int, width: int) -> int:
    """Signed and little-endian; 0 beyond the data."""
    value = 0
    if width and 0 <= at <= len(data) - width:
        value = int64(np.int8(data[at + width - 1]))
        for byte in range(width - 2, -1, -1):
            value = value << 8 | data[at + byte]
    return value


@kernel
def _typed(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """The start, count and width of the values that the type byte at `at` describes."""
    widths = (0, 1, 2, 4, 8, 4, 0, 1)
    descriptor = int64(data[at]) if at < len(data) - 1 else 0
    count = descriptor >> 4
    if count == 15:
        width = widths[data[at + 1] & 7]
        count = max(_integer(data, at + 2, width), 0)
        at += 1 + width
    return at + 1, count, widths[descriptor & 7]


@kernel
def _emit_number(value: int, terminator: int, out: np.ndarray, at: int) -> int:
    digits = 1
    while value >= 10**digits:
        digits += 1
    for place in range(digits - 1, -1, -1):
        out[at + place] = _ZERO + value % 10
        value //= 10
    out[at + digits] = terminator
    return at + digits + 1


@kernel
def index_records(
    data: np.ndarray, keys: np.ndarray, samples: int
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """As `index_lines`. `keys` numbers AA, END, GT and DP. GT_FIELD and DP_FIELD give their type bytes."""
    numbers = np.empty((len(data) // _FIXED_BYTES + 1, 6), np.int64)
    out = np.empty(4 * len(data) + 64, np.uint8)
    tab, newline, word = int64(_TAB), int64(_NEWLINE), int64(4)
    records, written, start = int64(0), int64(0), int64(0)
    while start + _FIXED_BYTES <= len(data):
        shared_end = start + 8 + _integer(data, start, word)
        end = shared_end + _integer(data, start + 4, word)
        sizes, shape = _integer(data, start + 24, word), _integer(data, start + 28, word)
        if not start + _FIXED_BYTES <= shared_end <= end or shape & 0xFFFFFF != samples:
            return numbers[:0], out[:0], start, BAD_RECORD
        if end > len(data):
            break
        row = numbers[records]
        row[POSITION], row[CALLS_START], row[CALLS_END] = (
            _integer(data, start + 12, word) + 1,
            shared_end,
            end,
        )
        row[INFO_END], row[GT_FIELD], row[DP_FIELD] = 0, -1, -1
        at, alleles = start + _FIXED_BYTES, sizes >> 16 & 0xFFFF
        for text in range(1 + alleles):
            at, count, _ = _typed(data, at)
            if at + count > shared_end:
                return numbers[:0], out[:0], start, BAD_RECORD
            terminator = newline if text == 0 else tab if text == alleles else int64(_COMMA)
            written = emit(data, at, at + count, terminator, out, written)
            at += count
            if text == 0:
                written = _emit_number(_integer(data, start + 20, word) & 0xFFFFFFFF, newline, out, written)
                written = _emit_number(_integer(data, start + 8, word) & 0xFFFFFFFF, tab, out, written)
        at, count, width = _typed(data, at)
        if not alleles or (count and not 0 < width <= 4) or at + count * width > shared_end:
            return numbers[:0], out[:0], start, BAD_RECORD
        for _ in range(count):
            written = _emit_number(max(_integer(data, at, width), 0), int64(_SEMICOLON), out, written)
            at += width
        written = emit(data, at, at, tab, out, written)
        aa_start = aa_end = at
        for _ in range(sizes & 0xFFFF):
            at, _, width = _typed(data, at)
            key = _integer(data, at, width)
            at, count, width = _typed(data, at + width)
            if key == keys[0] and width == 1:
                aa_start, aa_end = at, at + count
            elif key == keys[1]:
                row[INFO_END] = row[POSITION] + _integer(data, start + 16, word) - 1
            at += count * width
        if at > shared_end:
            return numbers[:0], out[:0], start, BAD_RECORD
        written = emit(data, aa_start, aa_end, newline, out, written)
        at = shared_end
        for _ in range(shape >> 24 & 0xFF):
            at, _, width = _typed(data, at)
            key = _integer(data, at, width)
            if key == keys[2]:
                row[GT_FIELD] = at + width
            elif key == keys[3] and row[INFO_END]:
                row[DP_FIELD] = at + width
            at, count, width = _typed(data, at + width)
            at += count * width * samples
        if at > end:
            return numbers[:0], out[:0], start, BAD_RECORD
        records += 1
        start = end
    return numbers[:records], out[:written], start, FINE


@kernel
def _decode_regular(values: np.ndarray, calls: np.ndarray, phased: np.ndarray) -> None:
    """Two bytes a call, without branches. A byte is twice (allele + 1), plus 1 if phased."""
    for slot in range(len(calls)):
        value = values[slot]
        calls[slot] = ABSENT if value == 0x81 else MISSING if value >= 0x80 else (value >> 1) - 1
    for sample in range(len(phased)):
        phased[sample] = values[2 * sample + 1] & 1


@kernel
def decode_calls(
    data: np.ndarray, numbers: np.ndarray, calls: np.ndarray, phased: np.ndarray
) -> tuple[int, int, int]:
    """As `parse_calls`."""
    samples = phased.shape[1]
    for row in range(len(numbers)):
        at, ploidy, width = 0, 0, 1
        if numbers[row, GT_FIELD] >= 0:
            at, ploidy, width = _typed(data, numbers[row, GT_FIELD])
        if ploidy == 2 and width == 1:
            _decode_regular(data[at : at + 2 * samples], calls[row], phased[row])
        else:
            vector_end = 1 - (1 << 8 * width - 1)
            for sample in range(samples):
                for slot in range(max(ploidy, 2)):
                    value = vector_end if ploidy else 0
                    if slot < ploidy:
                        value = _integer(data, at + (sample * ploidy + slot) * width, width)
                    if slot < 2:
                        allele = (value >> 1) - 1 if 0 <= value <= 2 * MAX_ALLELE + 3 else MISSING
                        calls[row, 2 * sample + slot] = ABSENT if value == vector_end else allele
                        phased[row, sample] = value & 1
                    elif value != vector_end:
                        return POLYPLOID, row, sample
        if numbers[row, DP_FIELD] >= 0:
            at, count, width = _typed(data, numbers[row, DP_FIELD])
            for sample in range(samples):
                if calls[row, 2 * sample] == 0 and _integer(data, at + sample * count * width, width) == 0:
                    calls[row, 2 * sample] = MISSING
                    calls[row, 2 * sample + 1] = min(calls[row, 2 * sample + 1], MISSING)
    return FINE, 0, 0
