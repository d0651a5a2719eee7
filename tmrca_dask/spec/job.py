"""A job holds the science: inputs, rates and analyses."""

import contextlib
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tmrca_dask.analyses.contract import Params
from tmrca_dask.analyses.registry import params_types
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import quoted, suggestion
from tmrca_dask.core.model import JobPath, Model, OneOrMore, Whole
from tmrca_dask.core.text import SAMPLE
from tmrca_dask.genotypes.reading import ReadAs
from tmrca_dask.inputs.map_formats import Format, Unit, XMap
from tmrca_dask.inputs.rates import EffectiveSize, MutationRate, RecombinationRate
from tmrca_dask.inputs.uncertainty import Uncertainty
from tmrca_dask.spec.document import Document, Node, Problem, read_document
from tmrca_dask.spec.loader import refusal, validate

_MAX_NAME_BYTES = 120
_RESERVED_NAMES = ("report.html", "provenance", "provenance.json")


def _analysis_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w([\w .+-]*[\w+-])?", name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise ValueError(
            "an analysis's name becomes a folder under `output`. Start it with a letter or digit, and use "
            f"only those, spaces and _ . + -, up to {_MAX_NAME_BYTES} bytes"
        )
    if name.casefold() in _RESERVED_NAMES or name.casefold().endswith(".partial"):
        raise ValueError("this name is kept for one of the output's own files. Choose another")
    return name


def _params(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, Mapping):
        return value
    kinds, kind = params_types(), value.get("kind")
    if not isinstance(kind, str) or kind not in kinds:
        cause = "it needs a `kind`." if kind is None else f"there is no kind {quoted(kind)}."
        raise ValueError(f"{cause}{suggestion(str(kind), kinds)} The kinds are {', '.join(kinds)}")
    return kinds[kind].model_validate(value, context=info.context)


def _output(value: str, info: ValidationInfo) -> str:
    return storage.resolve(value, (info.context or {}).get("folder") or os.getcwd())


AnalysisName = Annotated[str, AfterValidator(_analysis_name)]


class RecombinationKeys(Model):
    """Either a uniform `rate` or a `map`."""

    rate: RecombinationRate | None = None
    """Per base per generation: 1 cM/Mb is 1e-8."""
    map: OneOrMore[JobPath] | None = None
    """A genetic map: a path, a glob or a list."""
    average: bool | None = None
    """Use each window's mean rate throughout it. The default depends on the analysis's model."""
    format: Format | None = None
    """The map's layout, where its header or its values don't show it."""
    unit: Unit | None = None
    """Of the map's cumulative column (cM or M), or else of its rates (cM/Mb or per_base)."""
    mean_rate: RecombinationRate | None = None
    """Per base per generation: the rate that 1 stands for in a relative map, or any other map's new mean."""
    contig: str | None = None
    """The contig of a map that names none, in its columns or in its file's name."""
    build: str | None = None
    """The map's own build, which overrides what its name, layout or last position suggests."""

    x_map: XMap | None = None
    """Whether the map of X is `female`, and so scaled by two thirds. A whole human one's length shows it."""

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.rate is None) == (self.map is None):
            raise ValueError("give either `rate` or `map`" + (", not both" if self.map else ""))
        for key in ("format", "unit", "mean_rate", "contig", "build", "x_map"):
            if self.map is None and getattr(self, key) is not None:
                raise ValueError(f"`{key}` describes a map, and does nothing beside `rate`. Remove it")
        return self


class MaskKeys(Model):
    """BED files, each a path, a glob or a list. `{sample}` in a path gives every genome its own."""

    include: OneOrMore[JobPath] | None = None
    """The bases that are callable."""
    exclude: OneOrMore[JobPath] | None = None
    """Bases to leave out."""
    build: str | None = None
    """The masks' own build, which overrides what their names or last positions suggest."""


@dataclass(frozen=True)
class _Origin:
    """Two jobs that say the same are equal, wherever they were read."""

    document: Document = field(compare=False)


class Job(Model):
    """What to compute. Relative paths start from the job file's folder, and any path may be an fsspec URL."""

    genomes: OneOrMore[JobPath]
    """VCF, BCF or VCF Zarr: a path, a glob or a list."""
    samples: JobPath | dict[str, JobPath | Annotated[list[str], Field(min_length=1)]] | None = None
    """A table of samples and populations. Or, for each population, a file of samples or their names."""
    population_column: str | None = None
    """The samples table's column of populations, by name or number. By default, its finest level."""
    output: Annotated[str, Field(min_length=1), AfterValidator(_output)]
    """The folder for results."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 1
    """The same seed gives the same numbers, on any cluster."""
    mutation_rate: MutationRate
    """Per base per generation, such as 1.25e-8."""
    generation_years: Annotated[float, Field(gt=0, le=10_000)] | None = None
    """The years in a generation. It adds the `*_years` columns."""
    effective_size: EffectiveSize | None = None
    """In diploid individuals."""
    recombination: RecombinationKeys | None = None
    """Either `{rate: 1e-8}`, per base per generation, or `{map: FILE}`."""
    uncertainty: Uncertainty = Uncertainty()
    """How far the true rates may lie from those given. Intervals then allow for that."""
    mask: MaskKeys | None = None
    """Which bases are callable."""
    phased: bool = False
    """The genotypes are phased, although they are written with `/`."""
    read_as: ReadAs = ReadAs()
    """Overrides what a run finds the genomes to be."""
    build: str | None = None
    """The genomes' reference build, such as GRCh38. Files that contradict it are refused."""
    analyses: dict[AnalysisName, Annotated[SerializeAsAny[Params], BeforeValidator(_params)]] = Field(
        min_length=1
    )
    """Each name becomes a folder under `output`."""

    _origin: _Origin = PrivateAttr(_Origin(Document("The job", Node(None, 0))))

    def refusal(self, problems: Sequence[Problem]) -> InputError:
        """For problems that show only once the inputs are open, each with its line."""
        return refusal(self._origin.document, problems)

    @field_validator("recombination", "mask", mode="before")
    @classmethod
    def _check_has_keys(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | float | int | list):
            if info.field_name == "mask":
                raise ValueError(
                    "say whether to keep or drop these bases: `mask: {include: FILE}` or `exclude`"
                )
            raise ValueError("write `recombination: {rate: 1e-8}` or `recombination: {map: FILE}`")
        return value

    @field_validator("analyses")
    @classmethod
    def _upstream_first(cls, analyses: dict[str, Params]) -> dict[str, Params]:
        ordered: dict[str, Params] = {}
        for name in analyses:
            with contextlib.suppress(CycleError):
                graph = _ancestry(name, analyses)
                ordered |= {found: analyses[found] for found in TopologicalSorter(graph).static_order()}
        return ordered | analyses


def _ancestry(name: str, analyses: Mapping[str, Params]) -> dict[str, list[str]]:
    """One analysis and all that it reads, each with its own sources."""
    graph: dict[str, list[str]] = {}
    waiting = [name]
    while waiting:
        if (name := waiting.pop()) not in graph:
            graph[name] = [source for source in analyses[name].upstream() if source in analyses]
            waiting += graph[name]
    return graph


def load_job(url: str, *, check_files: bool = True) -> Job:
    """Without `check_files`, the job's inputs need not be there, as for reading its results."""
    return _validated(read_document(url), posixpath.dirname(url), check_files)


def parse_job(mapping: Mapping[str, Any], folder: str, *, check_files: bool = True) -> Job:
    """From the same keys as a job file has, with relative paths starting from `folder`."""
    return _validated(Document("The job", Node(_plain(mapping), 0)), folder, check_files)


def _validated(document: Document, folder: str, check_files: bool) -> Job:
    context = {"folder": folder, "check_path": _check_path if check_files else None}
    job = validate(document, Job, context, _across_keys(document.top.value))
    job._origin = _Origin(document)
    return job


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _check_path(url: str) -> None:
    try:
        storage.expand(url.replace(SAMPLE, "*"))
    except InputError as error:
        hint = " Write paths with /." if "\\" in url else ""
        raise ValueError(str(error).replace(storage.redact(url.replace(SAMPLE, "*")), url) + hint) from None
    except OSError as error:
        raise ValueError(f"{url} cannot be read ({error.strerror or error})") from None


def _across_keys(data: Any) -> Iterator[Problem]:
    if not isinstance(data, Mapping):
        return
    if data.get("population_column") is not None and not isinstance(data.get("samples"), str):
        yield Problem(("population_column",), "it needs a table under `samples`")
    entries = data["analyses"] if isinstance(data.get("analyses"), Mapping) else {}
    folders: dict[str, str] = {}
    analyses: dict[str, Params] = {}
    missing: dict[str, str] = {}
    for name, entry in entries.items():
        other = folders.setdefault(unicodedata.normalize("NFC", name).casefold(), name)
        if other != name:
            message = (
                f"it would share a folder with {quoted(other)} wherever letter case is ignored. Rename one"
            )
            yield Problem(("analyses", name), message)
        with contextlib.suppress(ValidationError, KeyError, TypeError):
            kind = params_types()[entry["kind"]]
            missing |= {key: name for key in kind.requires if key not in data}
            analyses[name] = kind.model_validate(entry)
    for key, name in missing.items():
        # A misspelling of the key is reported as such.
        if not suggestion(key, data.keys() - Job.model_fields.keys()):
            meaning = Job.model_fields[key].description
            yield Problem(("analyses", name), f"it needs the top-level key `{key}`. {meaning}")
    for name, params in analyses.items():
        for source, wanted in params.upstream().items():
            if source not in entries:
                message = (
                    f"it reads {quoted(source)}, but no analysis has that name.{suggestion(source, entries)}"
                )
                yield Problem(("analyses", name), message)
            elif source in analyses and analyses[source].kind != wanted:
                message = (
                    f"it reads {quoted(source)}, which must be of kind {wanted}, not {analyses[source].kind}"
                )
                yield Problem(("analyses", name), message)
            elif source in analyses and name in _ancestry(source, analyses):
                yield Problem(("analyses", name), f"it reads {quoted(source)}, which in turn depends on it")
