"""All that the engine knows of an analysis.

An analysis yields stages of units. The engine computes the units that storage lacks, and hands back their
outcomes, from which the analysis builds its next stage. What it returns at the end is handed to `collect`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from tmrca_dask.core.identity import digest
from tmrca_dask.core.model import Model

if TYPE_CHECKING:
    # Reading a job needs only `Params`, and should not wait for numba.
    from tmrca_dask.analyses.study import Needs, Settings, Study, Survey

Status = Literal["done", "skipped", "failed"]
Result = dict[str, Any]
"""What a unit computes: numeric arrays, numbers, text, None, and lists or dicts of these."""


@dataclass(frozen=True)
class Unit:
    """One piece of science, such as a replicate of a variant in a population."""

    key: str
    """Its coordinates, readable and spelled one way. With the job's seed, they fix its random numbers."""
    inputs: Mapping[str, Any]
    """Everything else that affects the result: settings by value, data by digest. `plan` shows the names."""
    task: Any
    """The argument of `Stage.compute`. Objects that neighbouring units share are sent once a batch."""
    seconds: float
    """Estimated CPU time, for batching and for `plan`."""
    neighbourhood: str = ""
    """Consecutive units with the same value share a read, so batches are cut where it changes."""
    memory_bytes: int = 0
    """Estimated peak. A job with a unit beyond the limit is refused."""
    result_bytes: int = 0
    """Estimated size of the result, which keeps parts small."""

    @cached_property
    def identity(self) -> str:
        return digest(self.key, self.inputs)


@dataclass(frozen=True)
class Stage:
    name: str
    version: int
    """Raise it when `compute` gives other numbers, or another layout, for the same inputs."""
    units: Callable[[], Iterator[Unit]]
    """The same units in the same order at every call. Lazy, as there may be millions."""
    compute: Callable[[Any, np.random.Generator], Result]
    """A module-level function that runs on a worker. It raises `Skip` where science has no answer."""
    final: bool = True
    """False if more stages follow, whose cost `plan` must then forecast."""


class Outcome(Protocol):
    """How a unit ended. Small enough to put in a later unit's task, so that a worker loads the result."""

    @property
    def status(self) -> Status: ...
    @property
    def reason(self) -> str: ...
    @property
    def identity(self) -> str:
        """Stands for the result's content: put it among the inputs of a unit that loads it."""

    def load(self) -> Result:
        """The result of a unit that is done. Arrays are read-only. Fastest in the order of the units."""


class Outcomes(Protocol):
    def __getitem__(self, unit: Unit) -> Outcome: ...


class Column(NamedTuple):
    name: str
    type: pa.DataType
    meaning: str


@dataclass(frozen=True)
class Table:
    """A result table, declared once for the writer, the report and the reference."""

    name: str
    row: str
    """What one row stands for."""
    columns: Sequence[Column]


class TableWriter(Protocol):
    def add_row(self, row: Mapping[str, Any]) -> None:
        """Columns left out, None and NaN are empty."""

    def add_columns(self, columns: Mapping[str, Any]) -> None:
        """Many rows at once, as NumPy or Arrow arrays. A scalar stands for the same value in every row."""


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: Any
    """NumPy's, or `str`. Text is appended all at once, which fixes its width."""
    meaning: str
    coordinates: tuple[str, ...] = ()
    """The variables that label it, for xarray."""


@dataclass(frozen=True)
class Dataset:
    """A Zarr store of results, declared once for the writer and the reference."""

    name: str
    version: int
    variables: Mapping[str, Variable]
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Of the dimensions that never vary, for an array to which nothing is appended."""


class DatasetWriter(Protocol):
    def append(self, values: Mapping[str, Any]) -> None:
        """Lengthen each of these variables along its first dimension."""

    def length(self, name: str) -> int:
        """How much has been appended to a variable."""

    def create(self, name: str, shape: Sequence[int], chunks: Sequence[int]) -> Any:
        """In place of `append`: a Zarr array, every part of which the caller then assigns."""


class Output(Protocol):
    """Where `collect` writes. Nothing is visible to users until it has returned."""

    def table(self, table: Table) -> AbstractContextManager[TableWriter]:
        """Columns named `*_years` are filled from `*_generations`, or dropped with no generation time."""

    def dataset(self, dataset: Dataset) -> AbstractContextManager[DatasetWriter]: ...

    def note(self, text: str) -> None:
        """One plain sentence that the user must see with the results."""


@dataclass(frozen=True)
class Forecast:
    """A rough size of the work, from file headers alone, for `plan` before the genomes are imported."""

    units: int
    seconds: float
    memory_bytes: int
    collect_seconds: float
    """For the tables, which a run builds anew if anything has changed."""


@dataclass(frozen=True)
class Summary:
    """What the terminal shows of the results: a few dozen rows at most, ready to print."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=tuple)


TableReader = Callable[[str], Iterator[pa.RecordBatch]]
"""Streams one finished table, given its name."""


class Params(Model):
    """An entry under `analyses`. Each subclass narrows `kind` to its own name."""

    requires: ClassVar[tuple[str, ...]] = ()
    """The job's top-level keys that this kind cannot do without."""

    kind: str

    def upstream(self) -> Mapping[str, str]:
        """The name and kind of each analysis whose tables this one reads."""
        return {}

    def with_first_defaults(self) -> Params:
        """As release 0.1.0 recorded the same entry, where a default has changed since."""
        return self


ParamsType = TypeVar("ParamsType", bound=Params)


class Analysis(ABC, Generic[ParamsType]):
    tables: ClassVar[Sequence[Table]]

    def __init__(self, params: ParamsType, study: Study, upstream: Mapping[str, TableReader]) -> None:
        """Subclasses check their inputs here and raise `InputError`, so that nothing is computed first."""
        self.params = params
        self.study = study
        self.upstream = upstream

    @classmethod
    @abstractmethod
    def needs(cls, params: ParamsType, settings: Settings, survey: Survey) -> Needs:
        """What to import. Refuses whatever can be refused from headers and side files."""

    @classmethod
    @abstractmethod
    def forecast(cls, params: ParamsType, settings: Settings, survey: Survey) -> Forecast: ...

    @abstractmethod
    def input_summary(self) -> Mapping[str, str]:
        """What this analysis made of its inputs, by topic. Shown before computing, and kept as provenance."""

    @abstractmethod
    def stages(self, outcomes: Mapping[str, Outcomes]) -> Iterator[Stage]:
        """Each stage in turn. When the generator resumes, `outcomes` has that stage's, under its name.

        It returns whatever `collect` needs of the stages, and keeps none of that on the analysis.
        """

    @abstractmethod
    def collect(self, computed: Any, output: Output, /) -> None:
        """Write the tables and arrays, streaming. Failed units must show, and never pass for complete.

        `computed` is what `stages` returned, or its `outcomes` if it returned nothing.
        """

    @classmethod
    @abstractmethod
    def summary(cls, read: TableReader) -> Summary: ...
