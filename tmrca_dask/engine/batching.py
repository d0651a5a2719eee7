"""Cuts a stream of units into batches: long while there is much to do, and shorter as workers would idle."""

from collections.abc import Iterable, Iterator

from tmrca_dask.analyses.contract import Unit

SHORTEST_SECONDS = 0.25
LONGEST_SECONDS = 30.0
_BATCHES_PER_SLOT = 4
# What a batch costs the driver and scheduler, with a margin. Shorter batches than this allows starve workers.
_DISPATCH_SECONDS = 0.008
_MOST_UNITS = 2_000
_MOST_RESULT_BYTES = 16 * 2**20


class Batcher:
    def __init__(self, units: Iterable[Unit], estimated_seconds: float, slots: int) -> None:
        self._units = units
        self._slots = slots
        self._left_seconds = estimated_seconds
        self._least_seconds = min(_DISPATCH_SECONDS * slots, estimated_seconds / slots)
        # Estimates come from another machine. A second of agreement damps the first few timings.
        self._estimated_seconds = self._measured_seconds = 1.0

    def learn(self, estimated_seconds: float, measured_seconds: float) -> None:
        self._estimated_seconds += estimated_seconds
        self._measured_seconds += measured_seconds

    def __iter__(self) -> Iterator[list[Unit]]:
        batch: list[Unit] = []
        seconds, result_bytes, target_seconds = 0.0, 0, self._target_seconds()
        for unit in self._units:
            # Parting neighbours repeats their read, so it waits until the batch is twice its size.
            slack = 2 if batch and unit.neighbourhood == batch[-1].neighbourhood != "" else 1
            if batch and (
                seconds >= slack * target_seconds
                or len(batch) >= slack * _MOST_UNITS
                or result_bytes >= slack * _MOST_RESULT_BYTES
            ):
                self._left_seconds -= seconds
                yield batch
                batch, seconds, result_bytes, target_seconds = [], 0.0, 0, self._target_seconds()
            batch.append(unit)
            seconds += unit.seconds
            result_bytes += unit.result_bytes
        if batch:
            yield batch

    def _target_seconds(self) -> float:
        """In the units' own estimated seconds."""
        slowness = self._measured_seconds / self._estimated_seconds
        share_seconds = slowness * self._left_seconds / (_BATCHES_PER_SLOT * self._slots)
        share_seconds = max(share_seconds, self._least_seconds)
        # The floor stays in estimated seconds: compiling makes a first batch look slow.
        return max(SHORTEST_SECONDS, min(share_seconds, LONGEST_SECONDS) / slowness)
