"""Keeps a bounded number of tasks in flight, and tracks down units that kill their workers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tmrca_dask.analyses.contract import Unit
from tmrca_dask.core.errors import TmrcaError
from tmrca_dask.core.outages import retry_on_outage
from tmrca_dask.core.tasks import Argument, Value
from tmrca_dask.engine.batch import Batch, Recipe, run_batch
from tmrca_dask.engine.batching import Batcher
from tmrca_dask.engine.executor import Pool
from tmrca_dask.engine.observer import Advance, Observer
from tmrca_dask.results.ledger import Receipt

# One task runs while the next waits at the scheduler.
_TASKS_PER_SLOT = 2
# Each round of splitting costs several workers, so few rounds are better than small ones.
_PIECES = 16
_KILLED = "killed each worker that ran it. The usual cause is too little memory or wall time."


def drive(
    pool: Pool, recipe: Recipe, units: Iterator[Unit], seconds: float, advance: Advance
) -> list[Receipt]:
    """Run every unit, of `seconds` estimated in all, until a part records it as done, skipped or failed."""
    batcher = Batcher(units, seconds, pool.slots)
    fresh = iter(batcher)
    again: deque[Sequence[Unit]] = deque()
    suspects: list[Unit] = []
    receipts: list[Receipt] = []

    def finish(receipt: Receipt, finished: Sequence[Unit]) -> float:
        receipts.append(receipt)
        estimated_seconds = sum(unit.seconds for unit in finished)
        advance(len(finished), estimated_seconds / (seconds or 1))
        return estimated_seconds

    while True:
        while _room(pool) and (next_units := again.popleft() if again else next(fresh, None)):
            pool.submit(run_batch, Batch(recipe, next_units))
        if not pool.in_flight:
            break
        (_, batch), value, killed_workers = pool.wait()
        if not killed_workers:
            receipt, measured_seconds = value
            count = len(receipt.identities)
            batcher.learn(finish(receipt, batch[:count]), measured_seconds)
            again.extend(_split(batch[count:]))
        elif len(batch) > 1:
            again.extend(_split(batch))
        else:
            suspects.extend(batch)

    # Dask blames every task that a dying worker held, so each suspect runs alone before it is called failed.
    for unit in suspects:
        pool.submit(run_batch, Batch(recipe, [unit]))
        alone = pool.wait()
        if alone.killed_workers:
            finish(recipe.publish([recipe.record(unit, "failed", f"It {_KILLED}", {})]), [unit])
        else:
            finish(alone.value[0], [unit])
    return receipts


def _room(pool: Pool) -> int:
    return max(0, _TASKS_PER_SLOT * pool.slots - pool.in_flight)


def _split(units: Sequence[Unit]) -> list[Sequence[Unit]]:
    size = max(1, -(-len(units) // _PIECES))
    return [units[start : start + size] for start in range(0, len(units), size)]


@dataclass(frozen=True)
class PoolMap:
    """The `TaskMap` that lower layers use, for work that keeps its own state in storage."""

    pool: Pool
    observer: Observer

    def __call__(
        self, description: str, function: Callable[[Argument], Value], arguments: Sequence[Argument]
    ) -> list[Value]:
        if not arguments:
            return []
        values: list[Any] = [None] * len(arguments)
        calls = ((index, function, argument) for index, argument in enumerate(arguments))
        with self.observer.progress(description, len(arguments)) as advance:
            while True:
                for call in islice(calls, _room(self.pool)):
                    self.pool.submit(_indexed_call, call)
                if not self.pool.in_flight:
                    return values
                (index, _, _), values[index], killed_workers = self.pool.wait()
                if killed_workers:
                    raise TmrcaError(f"{description}: a task {_KILLED}")
                advance(1, 1 / len(arguments))


def _indexed_call(call: tuple[int, Callable[[Argument], Value], Argument]) -> Value:
    _, function, argument = call
    return retry_on_outage(lambda: function(argument))
