"""A stage's units, set against what storage holds of them."""

import hashlib
import json
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from tmrca_dask.analyses.contract import Analysis, Stage, Unit
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import to_json
from tmrca_dask.engine.batch import Recipe
from tmrca_dask.results.ledger import ABSENT, DONE, FAILED, IDENTITY, SKIPPED, Ledger
from tmrca_dask.results.parts import StoredOutcome
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import StageRecord

UNIT_LIMIT_BYTES = 32 * 2**30


class StageState:
    """Also the `Outcomes` of the analysis contract. It keeps a few numbers for each unit, never the unit."""

    def __init__(self, analysis: str, stage: Stage, seed: int, parts_url: str) -> None:
        self.stage = stage
        self.recipe = Recipe.of(stage, seed, parts_url)
        self.ledger = Ledger(parts_url)
        self.memory_bytes = 0
        self._inputs = _SharedInputs()
        identities, seconds = bytearray(), array("d")
        for unit in stage.units():
            if unit.memory_bytes > UNIT_LIMIT_BYTES:
                raise InputError(
                    f"analyses.{analysis}: {unit.key} would need about {unit.memory_bytes >> 30:,} GB, and "
                    f"one unit may have {UNIT_LIMIT_BYTES >> 30} GB. Use fewer haplotypes or bases."
                )
            identities += self.recipe.identity(unit).encode()
            seconds.append(unit.seconds)
            self.memory_bytes = max(self.memory_bytes, unit.memory_bytes)
            self._inputs.add(unit)
        # A variant listed twice is computed once.
        self.identities, self._first = np.unique(np.frombuffer(identities, IDENTITY), return_index=True)
        self._listed = len(seconds)
        self.seconds = np.asarray(seconds)[self._first]

    def __getitem__(self, unit: Unit) -> StoredOutcome:
        return self.ledger.outcome(self.recipe.identity(unit))

    def pending(self) -> np.ndarray:
        """For each identity, whether it has still to be computed. A unit that failed is tried again."""
        return self.ledger.statuses(self.identities) >= FAILED

    def pending_units(self) -> Iterator[Unit]:
        wanted = np.zeros(self._listed, bool)
        wanted[self._first[self.pending()]] = True
        return compress(self.stage.units(), wanted)

    def why_pending(self) -> Counter[str]:
        """How many units would run for each reason."""
        stored: dict[str, set[str]] = {}
        for _, table in self.ledger.scan("key", "inputs"):
            for key, inputs in zip(*table.to_pydict().values(), strict=True):
                stored.setdefault(key, set()).add(inputs)
        reasons: Counter[str] = Counter()
        for unit in self.pending_units():
            if unit.key not in stored:
                reasons["new"] += 1
                continue
            now = json.loads(self.recipe.inputs(unit))
            nearest = min((_changed(json.loads(before), now) for before in sorted(stored[unit.key])), key=len)
            reasons[f"{', '.join(nearest)} changed" if nearest else "failed before"] += 1
        return reasons

    def record(self) -> StageRecord:
        counts = np.bincount(self.ledger.statuses(self.identities), minlength=ABSENT).tolist()
        stage = self.stage
        return StageRecord(
            stage.name, stage.version, counts[DONE], counts[SKIPPED], counts[FAILED], self._inputs.view()
        )


def _changed(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name))


class _SharedInputs:
    """For provenance: an input's value if all units share it, or else a digest of its values in turn."""

    def __init__(self) -> None:
        self._latest: dict[str, Any] = {}
        self._hashers: dict[str, Any] = {}

    def add(self, unit: Unit) -> None:
        for name, value in unit.inputs.items():
            latest = self._latest.setdefault(name, value)
            if latest is not value and to_json(latest) != (text := to_json(value)):
                if name not in self._hashers:
                    self._hashers[name] = hashlib.sha256(to_json(latest).encode())
                self._hashers[name].update(text.encode())
            self._latest[name] = value

    def view(self) -> dict[str, Any]:
        digests = {name: {"digest": hasher.hexdigest()[:32]} for name, hasher in self._hashers.items()}
        return dict(json.loads(to_json(self._latest | digests)))


class Stages:
    """An analysis's stages in turn. Compute each one's pending units before asking for the next."""

    def __init__(self, name: str, analysis: Analysis[Any], seed: int, paths: OutputPaths) -> None:
        self.reached: dict[str, StageState] = {}
        self.computed: Any = None
        """What the analysis hands to `collect`, once the last stage has passed."""
        self._name, self._seed, self._paths = name, seed, paths
        self._stages = analysis.stages(self.reached)

    def __iter__(self) -> Iterator[StageState]:
        return self

    def __next__(self) -> StageState:
        try:
            stage = next(self._stages)
        except StopIteration as end:
            if self.computed is None:
                self.computed = self.reached if end.value is None else end.value
            raise
        parts_url = self._paths.parts(self._name, stage.name)
        self.reached[stage.name] = StageState(self._name, stage, self._seed, parts_url)
        return self.reached[stage.name]
