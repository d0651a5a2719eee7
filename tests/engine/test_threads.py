"""Numbers are the same for any count of workers and threads, on a caller's own client."""

import sys

import pandas as pd
import pytest
import xarray as xr
from distributed import Client

import tmrca_dask as td
from tmrca_dask.engine import batching

PRIVATE = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
LOCI = {"kind": "locus_tmrca", "loci": {"length_bp": 2000, "gap_bp": 4000}}
INDIVIDUALS = [f"POP1_{index:05d}" for index in range(4)]


def common_variants(folder, count):
    calls = xr.open_zarr(folder / "genomes.vcz", consolidated=False, mask_and_scale=False)
    frequency = calls.call_genotype.values.reshape(calls.sizes["variants"], 2, -1).mean(axis=2)
    positions = calls.variant_position.values[((frequency > 0.2) & (frequency < 0.7)).all(axis=1)]
    return [f"1:{position}:G" for position in positions[positions > 200_000][:count]]


@pytest.fixture
def eager_switching():
    """Threads take turns far more often than usual, so that a race shows in a small job."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("eager_switching")
def test_every_analysis_gives_a_serial_runs_numbers(job, monkeypatch):
    monkeypatch.setattr(batching, "_MOST_UNITS", 1)
    folder = job["output"].parent
    job["recombination"] = {"rate": 1e-8}
    # Replicates of few carriers widen one variant's window by different amounts.
    ages = {"kind": "allele_age", "variants": common_variants(folder, 2), "carriers": 5}
    job["analyses"] = {
        "ages": ages | {"populations": ["POP1"], "variants": ages["variants"][:1], "replicates": 16},
        "published": ages | {"model": "smith2018", "window_bp": 200_000, "replicates": 3},
        "loci": LOCI | {"individuals": INDIVIDUALS},
        "roots": LOCI | {"within": "population"},
        "scan": {"kind": "sweep_scan", "min_score": 1},
    }
    serial = td.run(job, workers=0, report=False)
    with Client(processes=False, n_workers=2, threads_per_worker=4, **PRIVATE) as client:
        threaded = td.run(job | {"output": folder / "threaded"}, client=client, report=False)
    assert threaded.complete
    for name, expected in serial.items():
        for table in expected.tables:
            pd.testing.assert_frame_equal(
                threaded[name].table(table), expected.table(table), check_exact=True
            )
        for dataset in expected.datasets:
            xr.testing.assert_identical(threaded[name].dataset(dataset), expected.dataset(dataset))
