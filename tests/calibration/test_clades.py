import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmrca_dask.analyses.allele_age.calibration.clades import read_clades
from tmrca_dask.analyses.allele_age.calibration.tally import BREAKS, MORGANS, MUTATIONS, SHARED
from tmrca_dask.analyses.allele_age.model.hmm.sides import Side

SITES, CARRIERS = 300, 20


def side(carriers, panel):
    bases = 1_000.0 * np.arange(1, len(carriers) + 1)
    codes = np.tile(np.int8([0, 1]), (len(carriers), 1))
    return Side(np.arange(len(carriers)), codes, carriers, panel, 1e-8 * bases, bases)


@pytest.fixture
def haplotypes():
    """Carriers that all have an ancestor of zeros, and a panel at even frequencies."""
    return np.zeros((SITES, CARRIERS), np.int8), np.tile(np.int8([0, 1]), (SITES, 10))


def test_a_shared_crossover_ends_its_clade_and_is_counted_as_shared(haplotypes):
    carriers, panel = haplotypes
    carriers[100::2, :6] = 1
    found = read_clades(side(carriers, panel), 1e-8)
    assert list(found.kept) == [100] * 6 + [SITES] * 14
    assert not found.ancestor.any()
    assert found.tally[0, BREAKS] == 6
    assert found.tally[0, SHARED] == pytest.approx(2 * 6 * 5 * 14 * 13 / (19 * 18 * 17))
    assert found.tally[:, MORGANS] == pytest.approx([1e-5 * (6 * 101 + 14 * SITES), 1e-5 * 6 * 199])


def test_separate_crossovers_that_show_at_one_site_are_not_shared(haplotypes):
    carriers, panel = haplotypes
    carriers[100::2, 0] = carriers[100::3, 1] = 1
    found = read_clades(side(carriers, panel), 1e-8)
    assert (found.tally[0, BREAKS], found.tally[0, SHARED]) == (2, 0)


def test_a_member_with_no_call_leaves_with_its_clade(haplotypes):
    carriers, panel = haplotypes
    carriers[100::2, :6] = 1
    carriers[100, 0] = carriers[100, 10] = -1
    assert list(read_clades(side(carriers, panel), 1e-8).kept) == [100] * 6 + [SITES] * 14


@pytest.mark.parametrize(("mutants", "in_panel"), [(1, 0), (8, 0), (8, 2), (15, 0)])
def test_a_lone_split_at_a_new_allele_is_a_mutation_and_ends_no_tract(haplotypes, mutants, in_panel):
    carriers, panel = haplotypes
    carriers[50, :mutants], panel[50] = 1, np.arange(20) < in_panel
    found = read_clades(side(carriers, panel), 1e-8)
    assert np.all(found.kept == SITES)
    assert list(np.flatnonzero(found.mutated)) == [50]
    assert found.tally[0, MUTATIONS] == min(mutants, CARRIERS - mutants)
    assert not read_clades(side(carriers, panel), 0.0).mutated.any()


def test_a_lone_mismatch_at_a_common_snp_is_ignored(haplotypes):
    carriers, panel = haplotypes
    carriers[50, 3] = 1
    found = read_clades(side(carriers, panel), 1e-8)
    assert list(np.flatnonzero(found.ignored)) == [50]
    assert not found.tally[:, BREAKS:].any()


@given(st.integers(0, 2**32), st.integers(0, 60), st.integers(3, 40), st.floats(0, 0.5), st.floats(0, 0.5))
def test_any_haplotypes_give_a_consistent_reading(seed, sites, count, differing, missing):
    rng = np.random.default_rng(seed)
    calls = np.where(rng.random((sites, count + 5)) < missing, -1, rng.random((sites, count + 5)) < differing)
    found = read_clades(side(calls[:, :count].astype(np.int8), calls[:, count:].astype(np.int8)), 1e-8)
    reach = len(found.ancestor)
    assert np.all((found.kept >= 0) & (found.kept <= reach))
    assert np.all(np.isfinite(found.tally) & (found.tally >= 0))
    assert found.tally[0, BREAKS] <= np.count_nonzero(found.kept < reach)
    mismatches = (calls[:reach, :count] == 1 - found.ancestor[:, None]) & (
        np.arange(reach)[:, None] < found.kept
    )
    assert np.all((found.mutated | found.ignored)[mismatches.any(axis=1)])
