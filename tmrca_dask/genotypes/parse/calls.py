"""Calls as every format delivers them, and the one policy on which of them count as missing."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window import ABSENT, MISSING

MAX_ALLELE = 126
PHASED, NO_READS, FAILED, HIGH_ALLELE, POLYPLOID = 1, 2, 4, 8, 16
"""A call's marks."""
MISSING_REASONS = ("with no reads", "that fail FORMAT/FT", f"of an allele numbered over {MAX_ALLELE}")
"""The columns that `settle` counts."""
NUMBER_FIELDS = ("PS", "LEN")
"""The FORMAT fields that are stored beside GT."""
DEPTH_FIELDS, ALLELE_DEPTH_FIELDS = ("DP", "MIN_DP"), ("AD", "LAD")
QUALITY_FIELDS = (*DEPTH_FIELDS, *ALLELE_DEPTH_FIELDS, "FT")
"""The FORMAT fields that may make a call missing."""
IMPUTATION_FIELDS = ("DS", "GP")
MAX_NUMBER = 2**31 - 1
_FEWEST_IMPUTED = 3

Fields = Callable[[str], np.ndarray | None]
"""A FORMAT field by name, as [..., samples, values], or None. A missing integer is negative."""


@dataclass(frozen=True)
class Calls:
    alleles: np.ndarray
    """int8[records, 2 * samples]."""
    marks: np.ndarray
    """uint8[records, samples]."""
    phase_set: np.ndarray
    """int32[records, samples]: FORMAT/PS, or 0. It has no columns where the source has no such field."""
    block_bp: np.ndarray
    """Likewise FORMAT/LEN, where the samples of one record have reference blocks of their own."""

    @staticmethod
    def empty(records: int, samples: int, fields: Collection[str]) -> "Calls":
        return Calls(
            np.empty((records, 2 * samples), np.int8),
            np.empty((records, samples), np.uint8),
            *(np.zeros((records, samples * (name in fields)), np.int32) for name in NUMBER_FIELDS),
        )

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.alleles, self.marks, self.phase_set, self.block_bp

    @property
    def numbers(self) -> dict[str, np.ndarray]:
        """Those of NUMBER_FIELDS that it has."""
        pairs = zip(NUMBER_FIELDS, (self.phase_set, self.block_bp), strict=True)
        return {name: array for name, array in pairs if array.shape[1]}

    def __getitem__(self, rows: slice | np.ndarray) -> "Calls":
        return Calls(*(array[rows] for array in self.arrays))


def set_fields(calls: Calls, fields: Fields) -> None:
    """Add what the other FORMAT fields say. The text parser does the same as it goes."""
    depths = [_integers(found[..., 0]) for found in map(fields, DEPTH_FIELDS) if found is not None]
    no_reads, stated = np.zeros((2, *calls.marks.shape), np.bool_)
    for depth in depths:
        no_reads |= depth == 0
        stated |= depth >= 0
    for found in map(fields, ALLELE_DEPTH_FIELDS if not stated.all() else ()):
        if found is not None:
            no_reads |= ~stated & (_integers(found).max(axis=-1) == 0)
    for found in map(fields, IMPUTATION_FIELDS if no_reads.any() else ()):
        if found is not None and found.dtype.kind in "if":
            no_reads &= ~(found[..., 0] >= 0).any(axis=-1, keepdims=True)
    calls.marks[no_reads] |= NO_READS
    if (found := fields("FT")) is not None and found.dtype.kind not in "if":
        passes = _by_text(found[..., 0], lambda text: text.upper() in ("PASS", ".", ""))
        calls.marks[np.broadcast_to(passes == 0, calls.marks.shape)] |= FAILED
    if calls.phase_set.size:
        found = fields("PS")
        calls.phase_set[:] = 0 if found is None else np.maximum(_integers(found[..., 0]), 0)
    if calls.block_bp.size:
        found = fields("LEN")
        lengths = np.zeros(1) if found is None else np.maximum(_integers(found[..., 0]), 0)
        calls.block_bp[:] = np.maximum(lengths, lengths.any(axis=-1, keepdims=True))


def _integers(values: np.ndarray) -> np.ndarray:
    """A field that the header does not declare comes as text."""
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind == "f":
        return np.where(values >= 0, np.ceil(values), MISSING)
    return _by_text(values, _text_number)


def _by_text(values: np.ndarray, number: Callable[[str], int]) -> np.ndarray:
    texts, codes = np.unique(values.astype("T"), return_inverse=True)
    return np.array([number(text) for text in texts.tolist()], np.int64)[codes].reshape(values.shape)


def _text_number(text: str) -> int:
    """A name, as some phase sets have, stands for a large number."""
    if text in ("", "."):
        return MISSING
    if all(word.isdecimal() for word in text.split(",")):
        return max(map(int, text.split(","))) & MAX_NUMBER
    return zlib.adler32(text.encode()) & MAX_NUMBER | 1 << 30


def settle(calls: Calls, is_variant: np.ndarray, is_block: np.ndarray) -> np.ndarray:
    """Make missing the calls that their marks discredit. Returns int32[records, MISSING_REASONS]."""
    counts = np.zeros((len(is_variant), len(MISSING_REASONS)), np.int32)
    if calls.marks.max(initial=0) > PHASED:
        _settle(calls.alleles, calls.marks, is_variant, is_block, counts)
    if calls.phase_set.size:
        first, second = calls.alleles[:, ::2], calls.alleles[:, 1::2]
        calls.phase_set[(first == second) | (second == ABSENT) | (calls.marks & PHASED == 0)] = 0
    return counts


@kernel
def _unread_carriers(alleles: np.ndarray, marks: np.ndarray) -> tuple[int, float]:
    """The calls with no reads that carry an ALT allele, and how many would if they were like the others."""
    found, expected = 0, 0.0
    for record in range(len(marks)):
        unread = read = carriers = 0
        for sample in range(marks.shape[1]):
            if alleles[record, 2 * sample] >= 0:
                carries = max(alleles[record, 2 * sample], alleles[record, 2 * sample + 1]) > 0
                if marks[record, sample] & NO_READS:
                    unread, found = unread + 1, found + carries
                else:
                    read, carriers = read + 1, carriers + carries
        expected += unread * carriers / max(read, 1)
    return found, expected


@kernel
def _settle(
    alleles: np.ndarray, marks: np.ndarray, is_variant: np.ndarray, is_block: np.ndarray, counts: np.ndarray
) -> None:
    """Callers write REF where they have no reads, while imputation gives any genotype there.

    So calls with no reads are kept if they carry ALT alleles about as often as the others do. Where they are
    too few to tell, those that are phased are kept.
    """
    found, expected = _unread_carriers(alleles, marks)
    imputed = found >= max(expected / 4, _FEWEST_IMPUTED)
    too_few = expected < 4 * _FEWEST_IMPUTED
    for record in range(len(marks)):
        for sample in range(marks.shape[1]):
            mark, first, second = (
                marks[record, sample],
                alleles[record, 2 * sample],
                alleles[record, 2 * sample + 1],
            )
            lost = mark & POLYPLOID > 0
            if max(first, second) >= 0 and mark & FAILED:
                lost = True
                counts[record, 1] += 1
            elif max(first, second) == 0 and mark & NO_READS:
                phased = too_few and is_variant[record] and mark & PHASED > 0 and second != ABSENT
                if is_block[record] or not (imputed or phased):
                    lost = True
                    counts[record, 0] += 1
            counts[record, 2] += mark & HIGH_ALLELE > 0
            if lost:
                alleles[record, 2 * sample] = MISSING
                alleles[record, 2 * sample + 1] = min(second, MISSING)
