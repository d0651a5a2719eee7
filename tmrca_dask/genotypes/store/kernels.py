"""Genotypes from Blosc's bit planes to a window's matrix, and the joining of records into sites."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.parse.calls import PHASED
from tmrca_dask.genotypes.parse.traits import NO_ALLELE, OTHER_ALLELE, UNKNOWN_BASE, Kind
from tmrca_dask.genotypes.window import ABSENT, MISSING

HAS_UNPHASED, HAS_MISSING, HAS_ABSENT, HAS_CALL, HAS_PHASE_SET = 1, 2, 4, 8, 16
_JOINED, _REFERENCE = int(Kind.JOINED), int(Kind.REFERENCE)


@intrinsic
def _lowest_bit(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.uint64), generate


def survey_calls(pairs: np.ndarray, marks: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each record, given each call's two bytes as one uint16: a hash, and four counts.

    The hash is the sum of key x call over samples, so their order does not matter. The counts are the flags,
    the highest allele + 2 (unsigned, so large for an invalid one), heterozygotes, and those without phase.
    """
    hashes = np.empty(len(pairs), np.uint64)
    counts = np.empty((len(pairs), 4), np.int32)
    _survey(pairs, marks, keys, hashes, counts)
    return hashes, counts


@kernel(allocates=False)
def _survey(
    pairs: np.ndarray, marks: np.ndarray, keys: np.ndarray, hashes: np.ndarray, counts: np.ndarray
) -> None:
    for record in range(len(pairs)):
        row, bars = pairs[record], marks[record]
        total, flags, highest = np.uint64(0), np.uint32(HAS_CALL), np.uint32(0)
        heterozygous, unphased = np.uint32(0), np.uint32(0)
        seen, all_phased = np.uint16(0), np.uint8(PHASED)
        for sample in range(len(row)):
            seen, all_phased = np.uint16(seen | row[sample]), np.uint8(all_phased & bars[sample])
        if all_phased and not seen & 0xFEFE:
            highest = np.uint32(2 + (seen > 0))
            for sample in range(len(row)):
                pair = np.uint32(row[sample])
                total += np.uint64(keys[sample]) * np.uint64(pair)
                heterozygous = np.uint32(heterozygous + ((pair ^ pair >> 8) & 1))
        else:
            flags = np.uint32(0)
            for sample in range(len(row)):
                pair = np.uint32(row[sample])
                first, second = np.uint8(pair + 2), np.uint8((pair >> 8) + 2)
                loose = (first != second) & (second != 0) & (bars[sample] & PHASED == 0)
                both = (first != second) & (first > 1) & (second > 1)
                total += np.uint64(keys[sample]) * np.uint64(np.uint32(pair | loose << 16))
                missing = (first <= 1) | (second == 1)
                own = loose * HAS_UNPHASED | missing * HAS_MISSING | (second == 0) * HAS_ABSENT
                flags = np.uint32(flags | own | (first > 1) * HAS_CALL)
                highest = max(highest, np.uint32(max(first, second)))
                heterozygous = np.uint32(heterozygous + both)
                unphased = np.uint32(unphased + (both & loose))
        hashes[record] = total
        counts[record, 0], counts[record, 1] = flags, highest
        counts[record, 2], counts[record, 3] = heterozygous, unphased


@kernel
def blocks_lacking(rows: np.ndarray, width: int, block_bytes: int, decoded: np.ndarray) -> np.ndarray:
    """The blocks that hold any of these rising rows and are not yet decoded."""
    blocks = np.empty(len(decoded), np.int64)
    count = block = 0
    for row in rows:
        while block * block_bytes < (row + 1) * width:
            if (block + 1) * block_bytes > row * width and not decoded[block]:
                blocks[count] = block
                count += 1
            block += 1
    return blocks[:count]


@kernel(allocates=False)
def pack_planes(
    planes: np.ndarray,
    blocks: np.ndarray,
    block_words: int,
    flip: np.uint64,
    nonzero: np.ndarray,
    slots: np.ndarray,
    rare: np.ndarray,
    first_slot: int,
) -> int:
    """Keep blocks of 8 bit planes as one bit a value: whether it is nonzero, after `flip` on plane 0.

    Each word of 64 values that are not all 0 or 1 is copied whole into `rare`. Returns how many were.
    """
    count = 0
    for index in range(len(blocks)):
        block = planes[8 * block_words * index : 8 * block_words * (index + 1)]
        words = len(block) // 8
        target = nonzero[blocks[index] * block_words :]
        block_slots = slots[blocks[index] * block_words :]
        for word in range(words):
            target[word] = 0
            block_slots[word] = -1
        for plane in range(1, 8):
            bits = block[plane * words :]
            for word in range(words):
                target[word] |= bits[word]
        for word in range(words):
            if target[word]:
                for plane in range(8):
                    rare[count, plane] = block[plane * words + word]
                block_slots[word] = first_slot + count
                count += 1
            target[word] |= block[word] ^ flip
    return count


@kernel(allocates=False)
def scatter(
    nonzero: np.ndarray,
    slots: np.ndarray,
    rare: np.ndarray,
    span: tuple[int, int, int],
    rows: np.ndarray,
    out_rows: np.ndarray,
    wanted: np.ndarray,
    out_columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the nonzero values of some rows and columns into zeroed `out`. Time goes by their number.

    `span` is a row's width, then the first and last column wanted.
    `wanted[shift]` has a bit for each wanted column, for a row that starts `shift` bits into a word.
    """
    one = np.uint64(1)
    width, first_column, last_column = span
    for index in range(len(rows)):
        start = rows[index] * width
        first_word, shift = start >> 6, start & 63
        first_offset, last_offset = (shift + first_column) >> 6, (shift + last_column) >> 6
        found = np.uint64(0)
        for offset in range(first_offset, last_offset + 1):
            found |= nonzero[np.uint64(first_word + offset)] & wanted[np.uint64(shift), np.uint64(offset)]
        if not found:
            continue
        for offset in range(first_offset, last_offset + 1):
            word = np.uint64(first_word + offset)
            bits = nonzero[word] & wanted[np.uint64(shift), np.uint64(offset)]
            if not bits:
                continue
            slot, out_row = slots[word], np.uint64(out_rows[index])
            while bits:
                bit: int = _lowest_bit(bits)  # type: ignore[call-arg]  # Numba adds the context.
                bits &= bits - one
                value = one
                if slot >= 0:
                    place = np.uint64(bit)
                    value = rare[slot, 0] >> place & one
                    if rare[slot, 7] >> place & one:
                        value |= np.uint64(0xFE)
                    else:
                        for plane in range(1, 7):
                            value |= (rare[slot, plane] >> place & one) << np.uint64(plane)
                out[out_row, np.uint64(out_columns[np.uint64(64 * offset + bit - shift)])] = np.int8(value)


def plan_sites(
    position: np.ndarray, kind: np.ndarray, bases: np.ndarray, ancestral: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """Group records into SNP sites.

    Returns the row that each record is read into, or -1; the arguments of `join_records`; and each site's
    position, bases and ancestral code. A SNP record is left out if it adds no ALT base to those before it
    at its position, or has another REF base. But records that join SNPs differ elsewhere, so where one is
    among them none is a repeat. Other records count only for calls of `*`, which are missing.
    """
    records, width = bases.shape
    out_row, site_position = np.empty(records, np.int64), np.empty(records, np.int64)
    join_record, join_site = np.empty(records, np.int64), np.empty(records, np.int64)
    recode = np.empty((records, width), np.int8)
    site_bases = np.zeros((records, 4), np.uint8)
    site_ancestral = np.empty(records, np.int8)
    sites, joins = _group_records(
        position, kind, bases, ancestral, out_row, site_position, site_bases, site_ancestral,
        join_record, join_site, recode,
    )  # fmt: skip
    # A site's further records are read into rows after those of the sites.
    further = join_record[:joins][out_row[join_record[:joins]] == records]
    out_row[further] = sites + np.arange(len(further))
    joining = out_row[join_record[:joins]], join_site[:joins].copy(), recode[:joins].copy()
    return out_row, joining, site_position[:sites].copy(), site_bases[:sites], site_ancestral[:sites]


@kernel(allocates=False)
def _group_records(
    position: np.ndarray, kind: np.ndarray, bases: np.ndarray, ancestral: np.ndarray, out_row: np.ndarray,
    site_position: np.ndarray, site_bases: np.ndarray, site_ancestral: np.ndarray,
    join_record: np.ndarray, join_site: np.ndarray, recode: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Fills in the arrays of `plan_sites`, and returns the number of sites and of records to join."""
    records, width = bases.shape
    sites = joins = start = 0
    while start < records:
        stop = start + 1
        joined = kind[start] == _JOINED
        while stop < records and position[stop] == position[start]:
            joined |= kind[stop] == _JOINED
            stop += 1
        # Nearly every site is one record with one ALT base.
        alone = stop == start + 1 and kind[start] <= _JOINED and (width == 2 or bases[start, 2] == NO_ALLELE)
        if alone:
            reference, other, known = bases[start, 0], bases[start, 1], ancestral[start]
            out_row[start], site_position[sites] = sites, position[start]
            site_bases[sites, 0], site_bases[sites, 1] = reference, other
            site_ancestral[sites] = (known == reference) + 2 * (known == other) - 1
            sites, start = sites + 1, stop
            continue
        count = 0
        for record in range(start, stop):
            out_row[record] = -1
            if kind[record] > _JOINED or (count and bases[record, 0] != site_bases[sites, 0]):
                continue
            if not count:
                site_bases[sites, 0], site_position[sites], count = bases[record, 0], position[record], 1
            if joined:
                out_row[record] = sites
            for allele in range(1, width):
                base = bases[record, allele]
                new = base > UNKNOWN_BASE and count < 4
                for code in range(count):
                    new &= site_bases[sites, code] != base
                if new:
                    at = count
                    while at > 1 and site_bases[sites, at - 1] > base:
                        site_bases[sites, at] = site_bases[sites, at - 1]
                        at -= 1
                    site_bases[sites, at] = base
                    out_row[record] = sites
                    count += 1
        if count:
            site_ancestral[sites] = -1
            first = True
            for record in range(start, stop):
                as_stored = True
                recode[joins, 0] = 0
                for allele in range(1, width):
                    base = bases[record, allele]
                    if base == UNKNOWN_BASE and _JOINED < kind[record] < _REFERENCE:
                        out_row[record] = sites
                    own = 0 if base == OTHER_ALLELE else MISSING
                    for code in range(1, count):
                        if site_bases[sites, code] == base:
                            own = code
                    recode[joins, allele] = own
                    as_stored &= own == allele or base == NO_ALLELE
                if out_row[record] < 0:
                    continue
                if not (first and as_stored):
                    join_record[joins], join_site[joins] = record, sites
                    joins += 1
                if not first:
                    out_row[record] = records
                first = False
                for code in range(count):
                    if site_bases[sites, code] == ancestral[record] and site_ancestral[sites] < 0:
                        site_ancestral[sites] = code
            sites += 1
        start = stop
    return sites, joins


@kernel(allocates=False)
def keep_heterozygous(calls: np.ndarray, loose: np.ndarray) -> None:
    """Clear the marks of calls whose phase does not matter."""
    for row in range(len(loose)):
        pairs, marks = calls[row], loose[row]
        for sample in range(len(marks)):
            first, second = pairs[2 * sample], pairs[2 * sample + 1]
            marks[sample] &= (first != second) & (second != ABSENT)


@kernel(allocates=False)
def join_records(
    calls: np.ndarray, loose: np.ndarray, rows: np.ndarray, sites: np.ndarray, recode: np.ndarray
) -> None:
    """Recode each of `rows`, then lay it over its site's row, unless it is that row.

    An ALT allele wins over REF and over a missing call. Two ALTs on one haplotype make it missing, unless the
    call lacks phase and its other slot is free. `loose` marks the calls without phase, or has no rows.
    """
    for index in range(len(rows)):
        row, site = rows[index], sites[index]
        for slot in range(calls.shape[1]):
            allele = calls[row, slot]
            if allele > 0:
                allele = recode[index, allele]
            held = calls[site, slot]
            if row == site or (allele > 0 and held <= 0) or (allele == MISSING and held == 0):
                calls[site, slot] = allele
            elif allele > 0 and allele != held:
                if len(loose) and loose[row, slot >> 1] and calls[site, slot ^ 1] == 0:
                    calls[site, slot ^ 1] = allele
                else:
                    calls[site, slot] = MISSING
        if len(loose):
            for sample in range(loose.shape[1]):
                loose[site, sample] |= loose[row, sample]


@kernel
def settle_ploidy(calls: np.ndarray) -> None:
    """Files write a missing call as `.` or `./.` whatever its ploidy, so give it that of the call before."""
    samples = calls.shape[1] // 2
    second_slot = np.full(samples, MISSING, np.int8)
    for sample in range(samples):
        for site in range(len(calls)):
            if calls[site, 2 * sample] >= 0:
                second_slot[sample] = ABSENT if calls[site, 2 * sample + 1] == ABSENT else MISSING
                break
    for site in range(len(calls)):
        for sample in range(samples):
            if calls[site, 2 * sample] >= 0 or calls[site, 2 * sample + 1] >= 0:
                second_slot[sample] = ABSENT if calls[site, 2 * sample + 1] == ABSENT else MISSING
            else:
                calls[site, 2 * sample], calls[site, 2 * sample + 1] = MISSING, second_slot[sample]
