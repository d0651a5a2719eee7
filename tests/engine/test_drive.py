import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import toy
from tmrca_dask.analyses.contract import Stage, Unit
from tmrca_dask.core.errors import InputError
from tmrca_dask.engine import batch
from tmrca_dask.engine.batching import LONGEST_SECONDS, Batcher
from tmrca_dask.engine.drive import PoolMap, drive
from tmrca_dask.engine.executor import SerialPool
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.placement import Placement
from tmrca_dask.engine.stage_state import StageState
from tmrca_dask.results.parts import DamagedPart
from tmrca_dask.spec.profile import load_profile

ORDERS = {f"unit{index}": "work" for index in range(40)}


def census_of(stage, folder, seed=1):
    return StageState("name", stage, seed, str(folder))


def run(stage, folder, pool=None, seed=1):
    """Each unit's outcome as a later run would read it, and how many units this run computed."""
    state = census_of(stage, folder, seed)
    counts = []
    drive(
        pool or SerialPool(),
        state.recipe,
        state.pending_units(),
        2.0,
        lambda count, _: counts.append(count),
    )
    state = census_of(stage, folder, seed)
    return {unit.key: state[unit] for unit in stage.units()}, sum(counts)


def draws(outcomes):
    return {
        key: outcome.load()["draws"].tolist() for key, outcome in outcomes.items() if outcome.status == "done"
    }


def test_numbers_follow_the_seed_and_not_order_or_batching(tmp_path, monkeypatch):
    expected = draws(run(toy.stage(ORDERS), tmp_path / "a")[0])
    assert len(set(map(tuple, expected.values()))) == len(ORDERS)
    assert draws(run(toy.stage(ORDERS), tmp_path / "a", seed=2)[0]) != expected
    monkeypatch.setattr(batch, "OVERRUN_SECONDS", 0)
    assert draws(run(toy.stage(dict(reversed(ORDERS.items()))), tmp_path / "b")[0]) == expected
    assert len(list((tmp_path / "b").iterdir())) == len(ORDERS)


def test_only_new_and_failed_units_run_again(tmp_path):
    outcomes, _ = run(toy.stage(ORDERS | {"a": "skip", "b": "raise"}), tmp_path)
    assert [(outcomes[key].status, outcomes[key].reason) for key in "ab"] == [
        ("skipped", "told to"),
        ("failed", "ValueError: told to"),
    ]
    grown = toy.stage(ORDERS | {"a": "skip", "b": "work", "c": "work"})
    assert census_of(grown, tmp_path).why_pending() == {"failed before": 1, "new": 1}
    outcomes, computed = run(grown, tmp_path)
    assert (computed, outcomes["b"].status) == (2, "done")
    assert run(grown, tmp_path)[1] == 0


@pytest.mark.parametrize(
    ("stage", "seed", "reason"),
    [
        (toy.stage(ORDERS, rate=2), 1, "rate changed"),
        (toy.stage(ORDERS, rate=1, mask="f00"), 2, "mask, seed changed"),
        (toy.stage(ORDERS, version=2, rate=1), 1, "the algorithm's version changed"),
    ],
)
def test_a_change_reruns_and_says_why(tmp_path, stage, seed, reason):
    run(toy.stage(ORDERS, rate=1), tmp_path)
    assert census_of(stage, tmp_path, seed).why_pending() == {reason: len(ORDERS)}


@pytest.mark.parametrize("kept_share", [0, 0.5, 0.999])
def test_a_cut_off_part_is_computed_again(tmp_path, kept_share):
    outcomes, _ = run(toy.stage(ORDERS), tmp_path)
    expected = draws(outcomes)
    part = Path(outcomes["unit0"].part_url)
    part.write_bytes(part.read_bytes()[: int(kept_share * part.stat().st_size)])
    again, computed = run(toy.stage(ORDERS), tmp_path)
    assert computed == sum(outcome.part_url == str(part) for outcome in outcomes.values())
    assert draws(again) == expected


def test_no_flipped_byte_in_a_part_is_believed(tmp_path):
    stage = toy.stage({"only": "work"})
    (unit,) = stage.units()
    part = Path(run(stage, tmp_path, seed=77)[0]["only"].part_url)
    content = np.frombuffer(part.read_bytes(), np.uint8)
    for offset in range(0, len(content), 7):
        part.write_bytes((content ^ (np.arange(len(content)) == offset).astype(np.uint8)).tobytes())
        state = census_of(stage, tmp_path, seed=77)
        if not state.pending().all():
            with pytest.raises(DamagedPart):
                state[unit].load()
            assert not part.exists()


def test_a_unit_listed_twice_is_computed_once(tmp_path):
    assert run(Stage("toy", 1, lambda: iter([Unit("a", {}, "work", 1)] * 2), toy.obey), tmp_path)[1] == 1


def test_a_unit_beyond_the_memory_limit_is_refused(tmp_path):
    huge = Stage("toy", 1, lambda: iter([Unit("a", {}, "work", 1, memory_bytes=2**40)]), toy.obey)
    with pytest.raises(InputError, match="1,024 GB"):
        census_of(huge, tmp_path)


def test_provenance_has_shared_inputs_by_value_and_others_by_digest(tmp_path):
    def inputs(*maps):
        units = [Unit(name, {"rate": 1e-8, "map": name}, "work", 1) for name in maps]
        return census_of(Stage("toy", 1, lambda: iter(units), toy.obey), tmp_path).record().inputs

    assert inputs("a") == {"rate": 1e-8, "map": "a"}
    assert len({json.dumps(inputs(*maps)) for maps in ("ab", "ac", "cb", "abc")}) == 4


def test_a_cluster_gives_the_same_numbers_and_finds_the_unit_that_kills_workers(tmp_path):
    expected = draws(run(toy.stage(ORDERS), tmp_path / "serial")[0])
    with Placement(load_profile(None), workers=2).pool(str(tmp_path), [batch.__name__]) as pool:
        assert PoolMap(pool, Observer())("abs", abs, range(-9, 0)) == list(range(9, 0, -1))
        outcomes, _ = run(toy.stage({"killer": "die"} | ORDERS), tmp_path / "cluster", pool)
    assert draws(outcomes) == expected
    assert "killed each worker" in outcomes["killer"].reason


@given(st.lists(st.tuples(st.floats(0, 20), st.sampled_from("ab")), max_size=200), st.integers(1, 50))
def test_batches_hold_each_unit_once_and_stay_short(costs, slots):
    units = [Unit(str(index), {}, None, seconds, place) for index, (seconds, place) in enumerate(costs)]
    batches = list(Batcher(units, sum(unit.seconds for unit in units), slots))
    assert [unit for units in batches for unit in units] == units
    assert all(sum(unit.seconds for unit in units[:-1]) < 2 * LONGEST_SECONDS for units in batches)
