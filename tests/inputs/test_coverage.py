"""Which bases a file of variants alone covers."""

import numpy as np
import pytest

from tests.support.samples import Sample, neutral, study_of
from tests.support.saving import write
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.reading import Limit

LENGTH_BP = 3_000_000


def without(sample, start, end):
    return sample.at((sample.position <= start) | (sample.position > end))


def lacks(study, start, end):
    return (Intervals(start, end) - study.callable("1", 0, LENGTH_BP)).total_bp / (end - start)


@pytest.mark.parametrize(
    ("genomes", "gap", "alone", "masked"),
    [
        (1, (1_000_000, 1_100_000), 0, 0),
        (1, (1_000_000, 2_200_000), 1, 0),
        (1, (400_000, 2_600_000), 1, 1),
        (1, (0, 1_500_000), 1, 1),
        (8, (1_000_000, 1_200_000), 1, 0),
        (8, (1_000_000, 2_200_000), 1, 1),
        (8, (2_500_000, LENGTH_BP), 1, 1),
    ],
)
def test_a_mask_vouches_for_gaps_but_not_beyond_the_data(tmp_path, genomes, gap, alone, masked):
    sample = without(neutral(genomes, LENGTH_BP, seed=2), *gap)
    mask = {"include": write(tmp_path / "a.bed", f"1\t0\t{LENGTH_BP}\n")}
    assert lacks(study_of(tmp_path, sample, {"1": LENGTH_BP}), *gap) == alone
    assert lacks(study_of(tmp_path, sample, {"1": LENGTH_BP}, mask=mask), *gap) == masked


def test_targets_vouch_for_the_bases_just_past_the_last_record(tmp_path):
    sample = neutral(1, LENGTH_BP)
    study, last = study_of(tmp_path, sample), sample.position[-1]
    assert study.span("1")[1] == last
    for end, expected in ((last + 5_000, last + 5_000), (2 * last, last)):
        assert study.callable("1", 0, 10**8, Intervals(0, end)).ends[-1] == expected


def on_scaffolds(shortest_bp=0):
    """One genome's records, on the scaffolds of at least this length, and the lengths of all."""
    sample = neutral(1, LENGTH_BP, seed=2)
    ends = np.cumsum(np.random.default_rng(0).lognormal(8, 0.8, 1_000).astype(int) + 500)
    starts = np.append(0, ends[ends < LENGTH_BP])
    lengths = {f"scaffold_{number}": int(bp) for number, bp in enumerate(np.diff(starts))}
    lines = []
    for (name, length), start in zip(lengths.items(), starts, strict=False):
        shifted = Sample(sample.position - start, sample.calls)
        lines += shifted.at(
            (shifted.position > 0) & (shifted.position <= length * (length >= shortest_bp))
        ).lines(name)
    return lines, lengths


@pytest.mark.parametrize(("shortest_bp", "by_mask"), [(0, False), (0, True), (5_000, False)])
def test_scaffolds_count_whole_with_a_record_or_without(tmp_path, shortest_bp, by_mask):
    lines, lengths = on_scaffolds(shortest_bp)
    bed = write(tmp_path / "a.bed", "".join(f"{name}\t0\t{bp}\n" for name, bp in lengths.items()))
    study = (
        study_of(tmp_path, lines, mask={"include": bed}) if by_mask else study_of(tmp_path, lines, lengths)
    )
    found = sum(study.callable(name, *study.span(name)).total_bp for name in study.genomes.contigs)
    assert found == pytest.approx(sum(bp for bp in lengths.values() if bp >= shortest_bp), rel=0.01)
    empty = next(name for name in study.genomes.contigs if study.genomes.extent(name) == (0, 0))
    assert study.genomes.read(empty, 0, lengths[empty], np.array([0])).calls.shape == (0, 2)


def test_scaffolds_of_unknown_length_are_a_limit(tmp_path):
    assert list(study_of(tmp_path, on_scaffolds()[0]).reading.limits) == [Limit.UNKNOWN_LENGTHS]


def test_a_chromosomes_file_does_not_cover_the_headers_other_contigs(tmp_path):
    lengths = {"1": LENGTH_BP, **{f"decoy{number}": 2_000 for number in range(100)}}
    assert list(study_of(tmp_path, neutral(1, LENGTH_BP), lengths).genomes.contigs) == ["1"]
