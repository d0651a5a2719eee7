import time

from distributed import Client
from threadpoolctl import threadpool_info, threadpool_limits

from tests.support import toy
from tmrca_dask.core.blas import one_blas_thread
from tmrca_dask.engine import executor
from tmrca_dask.engine.drive import PoolMap, drive
from tmrca_dask.engine.executor import OnDemandPool, SerialPool
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.placement import Placement
from tmrca_dask.engine.stage_state import StageState

PRIVATE = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def on_demand():
    started = []
    return OnDemandPool(lambda: started.append(SerialPool()) or started[0]), started


def test_only_a_long_estimate_starts_a_cluster():
    pool, started = on_demand()
    pool.expect(1)
    assert PoolMap(pool, Observer())("abs", abs, [-1, -2]) == [1, 2]
    assert not started
    pool.expect(60)
    pool.expect(60)
    assert len(started) == 1


def test_work_that_turns_out_long_moves_to_a_cluster_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(executor, "SMALL_JOB_SECONDS", 0.01)
    pool, started = on_demand()
    assert PoolMap(pool, Observer())("sleep", time.sleep, [0.02]) == [None]
    assert not started
    assert PoolMap(pool, Observer())("abs", abs, range(-5, 0)) == [5, 4, 3, 2, 1]
    assert len(started) == 1


def test_a_callers_client_keeps_its_blas_threads(tmp_path):
    with one_blas_thread():
        assert blas_threads() == {1}
    state = StageState("name", toy.stage({f"unit{at}": "work" for at in range(40)}), 1, str(tmp_path))
    with (
        threadpool_limits(2),
        Client(processes=False, n_workers=1, threads_per_worker=4, **PRIVATE) as client,
    ):
        with Placement(client=client).pool(str(tmp_path), []) as pool:
            drive(pool, state.recipe, state.pending_units(), 2.0, lambda *_: None)
        assert client.submit(blas_threads).result() == {2}
