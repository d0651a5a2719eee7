"""Parsing VCF text."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window import ABSENT, MISSING

# The columns of a record's numbers, which the BCF kernels share.
POSITION, INFO_END, CALLS_START, CALLS_END, GT_FIELD, DP_FIELD = range(6)
FINE, FEW_COLUMNS, MANY_COLUMNS, BAD_POSITION, BAD_CALL, POLYPLOID, SECOND_HEADER, BAD_RECORD = range(8)
MAX_ALLELE = 126

_TAB, _NEWLINE, _SPACE, _HASH, _COMMA, _DOT, _SLASH = b"\t\n #,./"
_ZERO, _NINE, _COLON, _SEMICOLON, _EQUALS, _BAR = b"09:;=|"
_A, _C, _D, _E, _G, _H, _N, _P, _T = b"ACDEGHNPT"

# Numba compiles a callee anew for each literal that it is passed, and this hides them.
int64: Callable[[Any], int] = cast(Any, np.int64)
_memchr: Any = types.ExternalFunction("memchr", types.intp(types.intp, types.int32, types.intp))


@kernel
def _find(text: np.ndarray, byte: int, start: int, end: int) -> int:
    """The first place of `byte` in a range, or its end."""
    base = int64(text.ctypes.data)
    found = _memchr(base + start, np.int32(byte), end - start) if end > start else 0
    return found - base if found else end


@kernel
def _number(text: np.ndarray, start: int, end: int) -> int:
    value = 0 if 0 < end - start <= 15 else -1
    for at in range(start, end):
        if value < 0 or not _ZERO <= text[at] <= _NINE:
            return -1
        value = value * 10 + text[at] - _ZERO
    return value


@kernel
def emit(text: np.ndarray, start: int, end: int, terminator: int, out: np.ndarray, at: int) -> int:
    for offset in range(end - start):
        out[at + offset] = text[start + offset]
    out[at + end - start] = terminator
    return at + end - start + 1


@kernel
def index_lines(text: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Each whole line's numbers; its ID, QUAL and trait, a line each; the bytes used; and any fault there."""
    numbers = np.empty((len(text) // 10 + 1, 6), np.int64)
    out = np.empty(len(text), np.uint8)
    tabs = np.empty(9, np.int64)
    tab, newline = int64(_TAB), int64(_NEWLINE)
    count, written, start, fault = int64(0), int64(0), int64(0), FINE
    while True:
        line_end = _find(text, newline, start, len(text))
        if line_end == len(text):
            break
        end = line_end
        while end > start and text[end - 1] <= _SPACE:
            end -= 1
        if end == start or text[start] == _HASH:
            if end - start > 2 and text[start + 1] == _C and text[start + 2] == _H:
                fault = SECOND_HEADER
                break
            start = line_end + 1
            continue
        at = start
        for column in range(9):
            tabs[column] = _find(text, tab, at, end)
            at = min(tabs[column] + 1, end)
        position = _number(text, tabs[0] + 1, tabs[1])
        if tabs[8] == end or position < 0:
            fault = FEW_COLUMNS if tabs[8] == end else BAD_POSITION
            break
        info_end, aa_start, aa_end = 0, start, start
        at = tabs[6] + 1
        while at < tabs[7]:
            stop = _find(text, int64(_SEMICOLON), at, tabs[7])
            if stop - at > 3 and text[at] == _A and text[at + 1] == _A and text[at + 2] == _EQUALS:
                aa_start, aa_end = at + 3, stop
            elif stop - at > 4 and (text[at], text[at + 1], text[at + 2], text[at + 3]) == (
                _E,
                _N,
                _D,
                _EQUALS,
            ):
                info_end = max(_number(text, at + 4, stop), 0)
            at = stop + 1
        row = numbers[count]
        row[POSITION], row[INFO_END], row[CALLS_START], row[CALLS_END] = position, info_end, tabs[8] + 1, end
        row[GT_FIELD] = row[DP_FIELD] = -1
        at, field = tabs[7] + 1, 0
        while at < tabs[8]:
            stop = _find(text, int64(_COLON), at, tabs[8])
            if stop - at == 2 and text[at] == _G and text[at + 1] == _T:
                row[GT_FIELD] = field
            elif stop - at == 2 and text[at] == _D and text[at + 1] == _P and info_end:
                row[DP_FIELD] = field
            at, field = stop + 1, field + 1
        written = emit(text, tabs[1] + 1, tabs[2], newline, out, written)
        written = emit(text, tabs[4] + 1, tabs[5], newline, out, written)
        written = emit(text, start, tabs[0], tab, out, written)
        written = emit(text, tabs[2] + 1, tabs[3], int64(_COMMA), out, written)
        written = emit(text, tabs[3] + 1, tabs[4], tab, out, written)
        written = emit(text, tabs[5] + 1, tabs[6], tab, out, written)
        written = emit(text, aa_start, aa_end, newline, out, written)
        count += 1
        start = line_end + 1
    return numbers[:count], out[:written], start, fault


@kernel
def _parse_regular(words: np.ndarray, pairs: np.ndarray, phased: np.ndarray) -> bool:
    """The usual line, four bytes a call such as `0|1` and a tab, without branches. False if it is not one."""
    wrong = 0
    for sample in range(len(words)):
        word = words[sample]
        first, bar, second = np.uint8(word), np.uint8(word >> 8), np.uint8(word >> 16)
        left = np.uint8(255) if first == _DOT else np.uint8(first - _ZERO)
        right = np.uint8(255) if second == _DOT else np.uint8(second - _ZERO)
        wrong |= ((left > 9) & (first != _DOT)) | ((right > 9) & (second != _DOT))
        wrong |= ((bar != _BAR) & (bar != _SLASH)) | (np.uint8(np.uint8(word >> 24) - _TAB) > 4)
        pairs[sample] = np.uint16(left) | np.uint16(right) << 8
        phased[sample] = bar == _BAR
    return wrong == 0


@kernel
def _field(text: np.ndarray, at: int, end: int, field: int) -> int:
    """Where a sample's field starts, or -1 if the sample leaves it out."""
    while field > 0 and at < end and text[at] != _TAB:
        field -= text[at] == _COLON
        at += 1
    return at if field == 0 else -1


@kernel
def parse_calls(
    text: np.ndarray, numbers: np.ndarray, calls: np.ndarray, phased: np.ndarray
) -> tuple[int, int, int]:
    """Fill in the genotypes of these lines. Returns any fault, with its row and sample."""
    samples = phased.shape[1]
    for row in range(len(numbers)):
        at, end = numbers[row, CALLS_START], numbers[row, CALLS_END]
        gt_field, dp_field = numbers[row, GT_FIELD], numbers[row, DP_FIELD]
        if gt_field == 0 and end - at == 4 * samples - 1:
            words = text[at : end + 1].view(np.uint32)
            if _parse_regular(words, calls[row].view(np.uint16), phased[row]):
                continue
        for sample in range(samples):
            if at > end:
                return FEW_COLUMNS, row, sample
            first, second, bar = MISSING, MISSING, False
            cursor = at if gt_field == 0 else _field(text, at, end, gt_field)
            if cursor >= 0:
                second, bar = ABSENT, True
                # VCF 4.4 may mark the first allele's phase too.
                cursor += text[cursor] == _BAR or text[cursor] == _SLASH
                for slot in range(3):
                    if slot == 2:
                        return POLYPLOID, row, sample
                    allele, digits = 0, cursor
                    while _ZERO <= text[cursor] <= _NINE:
                        allele = min(allele * 10 + text[cursor] - _ZERO, MAX_ALLELE + 1)
                        cursor += 1
                    if cursor == digits and text[cursor] != _DOT:
                        return BAD_CALL, row, sample
                    if cursor == digits or allele > MAX_ALLELE:
                        allele = MISSING
                        cursor += cursor == digits
                    first, second = (allele, second) if slot == 0 else (first, allele)
                    if text[cursor] != _BAR and text[cursor] != _SLASH:
                        break
                    bar = text[cursor] == _BAR
                    cursor += 1
                if cursor < end and text[cursor] != _TAB and text[cursor] != _COLON:
                    return BAD_CALL, row, sample
            if dp_field >= 0 and first == 0:
                depth = _field(text, at, end, dp_field)
                if depth >= 0 and text[depth] == _ZERO:
                    first, second = MISSING, min(second, MISSING)
            calls[row, 2 * sample], calls[row, 2 * sample + 1], phased[row, sample] = first, second, bar
            at = max(at, cursor)
            at = 1 + (at if text[at] == _TAB else _find(text, int64(_TAB), at, end))
        if at <= end:
            return MANY_COLUMNS, row, samples
    return FINE, 0, 0
