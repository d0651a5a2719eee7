import time

import dask.system
import numba
import psutil
import pytest

from tmrca_dask.analyses.allele_age import warm_up
from tmrca_dask.analyses.allele_age.params import Method
from tmrca_dask.api.spare_cores import compiling_ahead


def helpers():
    return [child for child in psutil.Process().children() if warm_up.__name__ in command_of(child)]


def command_of(process):
    return [] if process.status() == psutil.STATUS_ZOMBIE else process.cmdline()


def compile_a_kernel():
    def never_cached():
        return 1

    never_cached.__module__ = "tmrca_dask.test"
    numba.njit(never_cached)()


@pytest.mark.parametrize("route", warm_up.ROUTES)
def test_each_route_reaches_an_age(route):
    """A helper's faults are silent, so a refusal of its made-up data would only slow a first run."""
    assert warm_up.warm_up(route).tmrca_generations > 0


def test_helpers_start_at_the_first_miss_and_end_with_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(dask.system, "cpu_count", lambda: 2)
    with compiling_ahead([Method(model="smith2018")]):
        assert not helpers()
        compile_a_kernel()
        compile_a_kernel()
        assert len(helpers()) == 1
        while not list(tmp_path.rglob("*.nbc")):
            assert helpers()
            time.sleep(0.1)
    assert not helpers()


def test_one_core_starts_no_helper(monkeypatch):
    monkeypatch.setattr(dask.system, "cpu_count", lambda: 1)
    with compiling_ahead([Method()]):
        compile_a_kernel()
        assert not helpers()
