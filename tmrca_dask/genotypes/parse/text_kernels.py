"""Parsing VCF text."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.parse.calls import (
    ALLELE_DEPTH_FIELDS,
    DEPTH_FIELDS,
    FAILED,
    HIGH_ALLELE,
    IMPUTATION_FIELDS,
    MAX_ALLELE,
    MAX_NUMBER,
    NO_READS,
    PHASED,
    POLYPLOID,
    Calls,
)
from tmrca_dask.genotypes.parse.records import HAS_LEN, HAS_PS
from tmrca_dask.genotypes.window import ABSENT, MISSING

# The columns of a record's numbers.
POSITION, INFO_END, FIELDS, FORMAT_START, CALLS_START, CALLS_END = range(6)
FINE, FEW_COLUMNS, MANY_COLUMNS, BAD_POSITION, BAD_CALL, SECOND_HEADER = range(6)

_TAB, _NEWLINE, _SPACE, _HASH, _COMMA, _DOT, _SLASH = b"\t\n #,./"
_ZERO, _NINE, _COLON, _SEMICOLON, _EQUALS, _BAR, _C, _H = b"09:;=|CH"
_UNUSED, _AA, _END, _STRUCTURAL, _GT, _FT, _PS, _LEN, _DEPTH, _ALLELE_DEPTH, _IMPUTED = range(11)
_KEY_ROLES = {
    "AA": _AA, "END": _END, "SVTYPE": _STRUCTURAL, "SVLEN": _STRUCTURAL,
    "GT": _GT, "FT": _FT, "PS": _PS, "LEN": _LEN,
    **dict.fromkeys(DEPTH_FIELDS, _DEPTH),
    **dict.fromkeys(ALLELE_DEPTH_FIELDS, _ALLELE_DEPTH),
    **dict.fromkeys(IMPUTATION_FIELDS, _IMPUTED),
}  # fmt: skip
_ROLES = np.array([(int.from_bytes(key.encode(), "big"), role) for key, role in _KEY_ROLES.items()])
_PASS = int.from_bytes(b"PASS", "big")
_UPPER_CASE = ~0x20202020
_MAX_FIELDS = 256

# Numba compiles a callee anew for each literal that it is passed, and this hides them.
int64: Callable[[Any], int] = cast(Any, np.int64)
_memchr: Any = types.ExternalFunction("memchr", types.intp(types.intp, types.int32, types.intp))


@kernel(allocates=False)
def _find(text: np.ndarray, byte: int, start: int, end: int) -> int:
    """The first place of `byte` in a range, or its end."""
    base = int64(text.ctypes.data)
    found = _memchr(base + start, np.int32(byte), end - start) if end > start else 0
    return found - base if found else end


@kernel(allocates=False)
def _number(text: np.ndarray, start: int, end: int) -> int:
    value = 0 if 0 < end - start <= 15 else -1
    for at in range(start, end):
        if value < 0 or not _ZERO <= text[at] <= _NINE:
            return -1
        value = value * 10 + text[at] - _ZERO
    return value


@kernel(allocates=False)
def _word(text: np.ndarray, start: int, end: int) -> int:
    """A key of up to seven letters as one number. 0 for a longer one."""
    word = 0
    for at in range(start, min(end, start + 8)):
        if text[at] == _EQUALS:
            return word
        word = word << 8 | text[at]
    return word if end - start < 8 else 0


@kernel(allocates=False)
def _role(text: np.ndarray, start: int, end: int) -> int:
    """What an INFO or FORMAT key is to us."""
    word = _word(text, start, end)
    for known in range(len(_ROLES)):
        if _ROLES[known, 0] == word:
            return int64(_ROLES[known, 1])
    return _UNUSED


@kernel(allocates=False)
def _field_end(text: np.ndarray, at: int, end: int) -> int:
    while at < end and text[at] != _COLON and text[at] != _TAB:
        at += 1
    return at


@kernel(allocates=False)
def _longest_block(text: np.ndarray, at: int, end: int, field: int) -> int:
    """The greatest value that the samples give to one field."""
    longest = own_field = 0
    while at < end:
        stop = _field_end(text, at, end)
        if own_field == field:
            longest = max(longest, _number(text, at, stop))
        at, own_field = stop + 1, own_field + 1 if text[stop] == _COLON else 0
    return longest


@kernel(allocates=False)
def _emit(text: np.ndarray, start: int, end: int, terminator: int, out: np.ndarray, at: int) -> int:
    for offset in range(end - start):
        out[at + offset] = text[start + offset]
    out[at + end - start] = terminator
    return at + end - start + 1


def index_lines(text: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Each whole line's numbers; its ID, QUAL and trait, a line each; the bytes used; and any fault there."""
    numbers = np.empty((len(text) // 10 + 1, 6), np.int64)
    out = np.empty(len(text), np.uint8)
    count, written, used, fault = _index(text, numbers, out, np.empty(9, np.int64))
    return numbers[:count], out[:written], used, fault


@kernel(allocates=False)
def _index(
    text: np.ndarray, numbers: np.ndarray, out: np.ndarray, tabs: np.ndarray
) -> tuple[int, int, int, int]:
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
        info_end, aa_start, aa_end, structural = 0, start, start, False
        at = tabs[6] + 1
        while at < tabs[7]:
            stop = _find(text, int64(_SEMICOLON), at, tabs[7])
            role = _role(text, at, stop)
            if role == _AA:
                aa_start, aa_end = min(at + 3, stop), stop
            elif role == _END:
                info_end = max(_number(text, at + 4, stop), 0)
            structural |= role == _STRUCTURAL
            at = stop + 1
        if structural and text[tabs[3] + 1] == _DOT:
            info_end = 0
        at, field, fields = tabs[7] + 1, int64(0), 0
        while at < tabs[8]:
            stop = _field_end(text, at, tabs[8])
            role = _role(text, at, stop)
            if role == _PS:
                fields |= HAS_PS
            elif role == _LEN:
                length = _longest_block(text, tabs[8] + 1, end, field)
                if length:
                    info_end, fields = position + length - 1, fields | HAS_LEN
            at, field = stop + 1, field + 1
        row = numbers[count]
        row[POSITION], row[INFO_END], row[FIELDS] = position, info_end, fields
        row[FORMAT_START], row[CALLS_START], row[CALLS_END] = tabs[7] + 1, tabs[8] + 1, end
        written = _emit(text, tabs[1] + 1, tabs[2], newline, out, written)
        written = _emit(text, tabs[4] + 1, tabs[5], newline, out, written)
        written = _emit(text, start, tabs[0], tab, out, written)
        written = _emit(text, tabs[2] + 1, tabs[3], int64(_COMMA), out, written)
        written = _emit(text, tabs[3] + 1, tabs[4], tab, out, written)
        written = _emit(text, tabs[5] + 1, tabs[6], tab, out, written)
        written = _emit(text, aa_start, aa_end, newline, out, written)
        count += 1
        start = line_end + 1
    return count, written, start, fault


@kernel(allocates=False)
def _parse_regular(words: np.ndarray, pairs: np.ndarray, marks: np.ndarray) -> bool:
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
        marks[sample] = bar == _BAR
    return wrong == 0


@kernel(inline=True)
def _parse_genotype(text: np.ndarray, at: int) -> tuple[int, int, int, int]:
    """The first two alleles, the marks, and where the genotype ends, which is -1 if it is malformed."""
    first, second, mark, slot, called = MISSING, ABSENT, PHASED, 0, False
    # VCF 4.4 may mark the first allele's phase too.
    at += text[at] == _BAR or text[at] == _SLASH
    while True:
        allele, digits = 0, at
        while _ZERO <= text[at] <= _NINE:
            allele = min(allele * 10 + text[at] - _ZERO, MAX_ALLELE + 1)
            at += 1
        called |= at > digits
        if at == digits:
            if text[at] != _DOT:
                return first, second, mark, -1
            allele, at = MISSING, at + 1
        elif allele > MAX_ALLELE:
            allele, mark = MISSING, mark | HIGH_ALLELE
        first, second = allele if slot == 0 else first, allele if slot == 1 else second
        if text[at] != _BAR and text[at] != _SLASH:
            return first, second, mark | POLYPLOID * (slot > 1 and called), at
        if text[at] == _SLASH:
            mark &= ~PHASED
        at, slot = at + 1, slot + 1


@kernel(inline=True)
def _is_zero(text: np.ndarray, start: int, end: int) -> bool:
    """A number, or a list of them, that is all zeros."""
    for at in range(start, end):
        if text[at] != _ZERO and text[at] != _COMMA and text[at] != _DOT:
            return False
    return end > start and text[start] == _ZERO


@kernel(allocates=False)
def _phase_set(text: np.ndarray, start: int, end: int) -> int:
    """A name stands for a large number, by its Adler-32 checksum."""
    number = _number(text, start, end)
    if number >= 0 or end == start or (end == start + 1 and text[start] == _DOT):
        return max(number, 0) & MAX_NUMBER
    low, high = 1, 0
    for at in range(start, end):
        low = (low + text[at]) % 65521
        high = (high + low) % 65521
    return (high << 16 | low) & MAX_NUMBER | 1 << 30


@kernel(allocates=False)
def _read_format(text: np.ndarray, at: int, end: int, roles: np.ndarray) -> int:
    """Fill in the role of each field. Returns how many fields must be looked at."""
    count, needed, imputed = 0, 0, False
    while at < end and count < len(roles):
        stop = _field_end(text, at, end)
        roles[count] = _role(text, at, stop)
        imputed |= roles[count] == _IMPUTED
        at, count = stop + 1, count + 1
    for field in range(count):
        if _GT <= roles[field] <= (_LEN if imputed else _ALLELE_DEPTH):
            needed = field + 1
        else:
            roles[field] = _UNUSED
    return needed


def parse_calls(text: np.ndarray, numbers: np.ndarray, calls: Calls) -> tuple[int, int, int]:
    """Fill in the calls of these lines. Returns any fault, with its row and sample."""
    # Most phased panels have plain lines alone, and are spared compiling the general parser.
    done = 0 if calls.numbers else _parse_plain_lines(text, numbers, calls.alleles, calls.marks)
    if done == len(numbers):
        return FINE, 0, 0
    fault, row, sample = _parse_lines(
        text, numbers[done:], *calls[done:].arrays, np.empty(_MAX_FIELDS, np.int64)
    )
    return fault, done + row, sample


@kernel
def _parse_plain_lines(text: np.ndarray, numbers: np.ndarray, alleles: np.ndarray, marks: np.ndarray) -> int:
    """As many leading lines as have GT alone, at four bytes a call. Returns how many those are."""
    for row in range(len(numbers)):
        at, end = numbers[row, CALLS_START], numbers[row, CALLS_END]
        if end - at != 4 * marks.shape[1] - 1 or _role(text, numbers[row, FORMAT_START], at - 1) != _GT:
            return row
        if not _parse_regular(text[at : end + 1].view(np.uint32), alleles[row].view(np.uint16), marks[row]):
            return row
    return len(numbers)


@kernel
def _parse_lines(
    text: np.ndarray,
    numbers: np.ndarray,
    alleles: np.ndarray,
    marks: np.ndarray,
    phase_set: np.ndarray,
    block_bp: np.ndarray,
    roles: np.ndarray,
) -> tuple[int, int, int]:
    samples = marks.shape[1]
    for row in range(len(numbers)):
        at, end = numbers[row, CALLS_START], numbers[row, CALLS_END]
        needed = _read_format(text, numbers[row, FORMAT_START], at - 1, roles)
        for sample in range(phase_set.shape[1]):
            phase_set[row, sample] = 0
        for sample in range(block_bp.shape[1]):
            block_bp[row, sample] = numbers[row, FIELDS] & HAS_LEN > 0
        if needed and roles[0] == _GT and end - at == 4 * samples - 1:
            words = text[at : end + 1].view(np.uint32)
            if _parse_regular(words, alleles[row].view(np.uint16), marks[row]):
                continue
        for sample in range(samples):
            if at > end:
                return FEW_COLUMNS, row, sample
            first, second, mark = MISSING, MISSING, 0
            has_depth = no_allele_depth = False
            for field in range(needed):
                role = roles[field]
                if role == _GT:
                    first, second, own, stop = _parse_genotype(text, at)
                    if stop < 0 or (stop < end and text[stop] != _TAB and text[stop] != _COLON):
                        return BAD_CALL, row, sample
                    mark |= own
                else:
                    stop = _field_end(text, at, end)
                if role == _DEPTH:
                    has_depth |= _ZERO <= text[at] <= _NINE
                    mark |= NO_READS * _is_zero(text, at, stop)
                elif role == _ALLELE_DEPTH:
                    no_allele_depth |= _is_zero(text, at, stop)
                elif role == _FT:
                    word = _word(text, at, stop)
                    mark |= FAILED * (stop > at and word != _DOT and word & _UPPER_CASE != _PASS)
                elif role == _PS and phase_set.shape[1]:
                    phase_set[row, sample] = _phase_set(text, at, stop)
                elif role == _LEN and block_bp.shape[1]:
                    block_bp[row, sample] = max(block_bp[row, sample], _number(text, at, stop))
                at = stop
                if text[at] != _COLON:
                    break
                at += 1
            alleles[row, 2 * sample], alleles[row, 2 * sample + 1] = first, second
            marks[row, sample] = mark | NO_READS * (no_allele_depth and not has_depth)
            at = 1 + (at if text[at] == _TAB else _find(text, int64(_TAB), at, end))
        if at <= end:
            return MANY_COLUMNS, row, samples
    return FINE, 0, 0
