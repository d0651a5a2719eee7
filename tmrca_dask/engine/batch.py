"""A batch is one Dask task: neighbouring units, run in turn and published as one part."""

import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.contract import Result, Stage, Status, Unit
from tmrca_dask.clusters.processes import RETIRING
from tmrca_dask.core import storage
from tmrca_dask.core.blas import one_blas_thread
from tmrca_dask.core.errors import Skip, TmrcaError
from tmrca_dask.core.identity import digest, generator, to_json
from tmrca_dask.core.outages import StorageDown, retry_on_outage
from tmrca_dask.core.packing import pack
from tmrca_dask.results.ledger import Receipt
from tmrca_dask.results.parts import UnitRecord, publish_part

# A batch that overruns hands back what it has, so that a poor estimate cannot put much work at risk.
OVERRUN_SECONDS = 60


@dataclass(frozen=True)
class Recipe:
    """How a worker computes and stores the units of one stage."""

    stage: str
    version: int
    seed: int
    compute: Callable[[Any, np.random.Generator], Result]
    parts_url: str

    @classmethod
    def of(cls, stage: Stage, seed: int, parts_url: str) -> "Recipe":
        return cls(stage.name, stage.version, seed, stage.compute, parts_url)

    def identity(self, unit: Unit) -> str:
        return digest(f"{self.stage}/{self.version}/{self.seed}/{unit.identity}".encode())

    def inputs(self, unit: Unit) -> str:
        return to_json({**unit.inputs, "seed": self.seed, "the algorithm's version": self.version})

    def run(self, unit: Unit) -> UnitRecord:
        try:
            result = retry_on_outage(
                lambda: self.compute(unit.task, generator(self.seed, self.stage, unit.key))
            )
            return self.record(unit, "done", "", result)
        except Skip as skip:
            return self.record(unit, "skipped", str(skip), {})
        except StorageDown:
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, TmrcaError) else f"{type(error).__name__}: {error}"
            return self.record(unit, "failed", reason, {"traceback": storage.redact(traceback.format_exc())})

    def record(self, unit: Unit, status: Status, reason: str, result: Result) -> UnitRecord:
        return UnitRecord(
            self.identity(unit), unit.key, self.inputs(unit), status, storage.redact(reason), pack(result)
        )

    def publish(self, records: Sequence[UnitRecord]) -> Receipt:
        url = retry_on_outage(lambda: publish_part(self.parts_url, records))
        return Receipt.of(url, [record.identity for record in records], [record.status for record in records])


class Batch(NamedTuple):
    recipe: Recipe
    units: Sequence[Unit]


@one_blas_thread()
def run_batch(batch: Batch) -> tuple[Receipt, float]:
    """The receipt for the leading units that were run, and the seconds that they took."""
    start = time.monotonic()
    records = []
    for unit in batch.units:
        records.append(batch.recipe.run(unit))
        if time.monotonic() - start > OVERRUN_SECONDS or RETIRING.is_set():
            break
    return batch.recipe.publish(records), time.monotonic() - start
